"""`smoke`: generates text with bundles, wherever this host can run them."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...errors import BundlerError
from ...examine import smoke
from ...findings import Report, render
from ...findings.verdicts import require_checked
from ...host import log
from ...pins import load_pins
from ...pins.model import BACKENDS
from ...pipeline import Pipeline
from ...pipeline.project import Project
from ...smoke.dialogue import UsersModel
from ...text import listing
from ...verify.generating import SmokePlan


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="by default, the bundles of pins.yaml"
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--strict", action="store_true", help="fail if a bundle could not be run")
    parser.add_argument("--backend", choices=BACKENDS, help="by default, both")
    parser.add_argument(
        "--serial", metavar="S", help="the Android device, as `adb devices` lists it"
    )
    parser.add_argument("--model", type=Path, metavar="FILE", help="your own .litertlm model")
    parser.add_argument("--prompt", metavar="TEXT", help="the prompt for --model")
    parser.add_argument(
        "--expect",
        metavar="REGEX",
        help="a regular expression that the reply of --model must contain",
    )


def run(options: Namespace) -> int:
    plan = SmokePlan(
        backends=(options.backend,) if options.backend else BACKENDS,
        serial=options.serial,
        users_model=_users_model(options),
    )
    models = []
    if options.paths:
        report = smoke.smoke_inputs(options.paths, plan)
    else:
        project = Project(Path.cwd())
        pipeline = Pipeline(project, load_pins(project.pins))
        if not plan.users_model:
            models = smoke.pinned_models(pipeline)
        plans = [plan, *map(plan.for_pinned_model, models)]
        report = smoke.smoke_project(pipeline, plans)

    shortfall = _shortfall(report, options.serial, models)
    is_done = not shortfall and not (options.strict and report.fails_strict)
    if options.json:
        render.print_json_report(report, smoke.rows(report), done=is_done)
    else:
        for each in report.runs:
            if each.model and each.text:
                log.result(smoke.describe_answer(each))
        render.print_report(report, smoke.rows(report))
    if shortfall:
        raise shortfall
    if options.strict:
        require_checked(report)
    return 0 if report.ok else 1


def _shortfall(report: Report, serial: str | None, models: list[UsersModel]) -> BundlerError | None:
    """Why the report is no pass, even if it has no finding."""
    if not report.runs:
        return BundlerError(
            "Nothing could be run, so nothing has passed.",
            "The report says what each bundle lacks.",
        )
    if serial and serial not in [each.on for each in report.runs]:
        return BundlerError(
            f"Nothing was run on device {serial}.",
            "Name an Android bundle that the device can run, or leave --serial out.",
        )
    if not_run := smoke.models_not_run(report, models):
        return BundlerError(
            f"pins.yaml: {listing(not_run)} under `models` was run nowhere.",
            "The report says why. A real model needs a target for this machine's CPU, or a device.",
        )
    return None


def _users_model(options: Namespace) -> UsersModel | None:
    if not options.model:
        if options.prompt is not None or options.expect is not None:
            raise BundlerError(
                "--prompt and --expect are for --model.", "Name a model, or drop them."
            )
        return None
    if not options.model.is_file():
        raise BundlerError(f"{options.model} is not a file.", "Name a .litertlm model.")
    if not options.prompt:
        raise BundlerError("--model needs a prompt.", 'Add one, as in --prompt "Hello".')
    if options.prompt.encode(errors="replace").decode() != options.prompt:
        raise BundlerError("--prompt is not valid text.", "Type it in a UTF-8 terminal.")
    try:
        expect = re.compile(options.expect) if options.expect is not None else None
    except (re.error, OverflowError) as error:
        raise BundlerError(
            f"--expect is not a regular expression: {error}.", "Correct it, in Python's syntax."
        ) from None
    return UsersModel(str(options.model), options.model.absolute, options.prompt, expect)
