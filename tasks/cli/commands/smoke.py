"""`smoke`: generates text with bundles, wherever this host can run them."""

import re
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from ...errors import BundlerError
from ...examine import smoke
from ...findings import Report, render
from ...host import log
from ...pins import load_pins
from ...pins.model import BACKENDS
from ...pipeline import Pipeline
from ...pipeline.project import Project
from ...smoke.dialogue import UsersModel
from ...verify.generating import SmokePlan


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="by default, the bundles of pins.yaml"
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument("--backend", choices=BACKENDS, help="by default, both")
    parser.add_argument(
        "--serial", metavar="S", help="the Android device, as `adb devices` lists it"
    )
    parser.add_argument("--model", type=Path, metavar="FILE", help="your own .litertlm model")
    parser.add_argument("--prompt", metavar="TEXT", help="the prompt for --model")
    parser.add_argument("--expect", metavar="REGEX", help="what the text of --model must contain")


def run(options: Namespace) -> int:
    plan = SmokePlan(
        backends=(options.backend,) if options.backend else BACKENDS,
        serial=options.serial,
        users_model=_users_model(options),
    )
    if options.paths:
        report = smoke.smoke_inputs(options.paths, plan)
    else:
        project = Project(Path.cwd())
        pipeline = Pipeline(project, load_pins(project.pins))
        plans = [plan]
        if not plan.users_model:
            plans += [replace(plan, users_model=each) for each in smoke.pinned_models(pipeline)]
        report = smoke.smoke_project(pipeline, plans)

    shortfall = _shortfall(report, options.serial)
    if options.json:
        render.print_json_report(report, smoke.rows(report), done=not shortfall)
    else:
        for each in report.runs:
            if each.model and each.text:
                log.result(smoke.describe_answer(each))
        render.print_report(report, smoke.rows(report))
    if shortfall:
        raise shortfall
    return 0 if report.ok else 1


def _shortfall(report: Report, serial: str | None) -> BundlerError | None:
    """Why the report is no pass, even if it has no finding."""
    if not report.runs:
        return BundlerError(
            "Nothing could be run, so nothing has passed.",
            "The report says what each bundle lacks.",
        )
    if serial and serial not in [each.on for each in report.runs]:
        return BundlerError(
            f"Nothing was run on device {serial}.",
            "Name an Android bundle that suits it, or leave --serial out.",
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
