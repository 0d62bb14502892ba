"""What a workflow asks of the pins: each target's runner, what that lacks, and the smoke test."""

import os
from dataclasses import replace

from ..errors import BundlerError
from ..examine import smoke
from ..findings import Report, render
from ..host import log
from ..host.toolchain import programs
from ..pins import BazelBuild, Pins, TargetPins
from ..pipeline import Pipeline
from ..pipeline.project import Project
from ..text import listing
from ..verify.generating import SmokePlan

BACKENDS_ON_RUNNERS = {"linux-x86_64": ("cpu", "gpu"), "linux-arm64": ("cpu",)}
"""For the Linux targets. Only the x86-64 runner has SwiftShader."""

_BACKENDS_ON_BIONIC = ("cpu",)


def select(pins: Pins, target: str) -> Pins:
    """The pins with one target, or with `all`."""
    if target == "all":
        return pins
    if target not in pins.targets:
        raise BundlerError(
            f"pins.yaml has no target {target}.", f"Name one of {', '.join(pins.targets)}."
        )
    return replace(pins, targets={target: pins.targets[target]})


def jobs(pins: Pins, step: str) -> list[dict[str, str]]:
    """A workflow's matrix. What is packaged for linux-arm64 is loaded on a real arm64 CPU."""
    # The setup action names the runners, unless an earlier release wrote it.
    x86_64_runner = os.environ.get("X86_64_RUNNER", "ubuntu-24.04")
    arm64_runner = os.environ.get("ARM64_RUNNER", "ubuntu-24.04-arm")
    matrix = []
    for name, entry in pins.targets.items():
        runner = x86_64_runner
        if name == "linux-arm64" and (step == "package" or not _suits_qemu(entry)):
            runner = arm64_runner
        matrix.append({"target": name, "runner": runner})
    return matrix


def _suits_qemu(entry: TargetPins) -> bool:
    """qemu's sysroot has only the C and C++ libraries, and a user's build may not cross-compile."""
    return not entry.target.system_libraries and not entry.is_slow_to_build


def needs(pins: Pins) -> dict[str, str]:
    """The outputs that switch on the optional steps of the setup action."""
    outputs = {}
    for entry in pins.targets.values():
        if entry.target.android and pins.ndk and not programs.optional_ndk(pins.ndk):
            outputs["ndk"] = pins.ndk
        if entry.target.android:
            outputs["bionic"] = "true"
        if any(build.kind == BazelBuild.kind for build in entry.builds):
            outputs["bazel"] = "true"
    return outputs


def obstacles(pins: Pins) -> list[str]:
    """What these pins ask for that a workflow on GitHub's runners cannot give."""
    found = []
    for name, entry in pins.targets.items():
        for backend in entry.smoke or ():
            if backend not in BACKENDS_ON_RUNNERS.get(name, _BACKENDS_ON_BIONIC):
                found.append(
                    f"`smoke` of {name} names {backend}, which GitHub's runners cannot run. "
                    "Its jobs will fail until you give them a runner of your own."
                )
        if name == "linux-arm64" and entry.target.system_libraries and entry.smoke != ():
            found.append(
                f"{name} has `system_libraries`, which qemu's sysroot may lack. If the bundle "
                "links such a library, the weekly bump cannot run the bundle, and fails until you "
                "drop its `--strict`."
            )
    for path in pins.package.extra:
        found.append(f"`extra` names {path}. Commit it, or add a step that builds it to the jobs.")
    return found


def require_generation(project: Project, pins: Pins) -> None:
    """Generate on every backend that a runner has for each target, and run the pinned models.

    Those run on the CPU only, since SwiftShader is too slow for a real model.
    """
    for name, entry in pins.targets.items():
        if entry.smoke == ():
            log.result(f"{name} was not run, with any model: its pins have `smoke: []`.")
            continue
        pipeline = Pipeline(project, select(pins, name))
        plan = SmokePlan(BACKENDS_ON_RUNNERS.get(name, _BACKENDS_ON_BIONIC), usual_only=True)
        models = smoke.pinned_models(pipeline)
        on_cpu = replace(plan, backends=("cpu",))
        report = smoke.smoke_project(pipeline, [plan, *map(on_cpu.for_pinned_model, models)])
        render.print_report(report, smoke.rows(report))
        if not_run := smoke.models_not_run(report, models):
            text = f"This job did not run {listing(not_run)} on {name}."
            log.result(text)
            render.annotate("warning", "litert-bundler", text)
        _check(name, report)


def _check(target: str, report: Report) -> None:
    """Whether an Android bundle has to run is for `--strict` to say, in the step before."""
    ran = [run.backend for run in report.runs]
    missing = [backend for backend in BACKENDS_ON_RUNNERS.get(target, ()) if backend not in ran]
    is_accepted = bool(report.gaps) and not report.fails_strict
    if missing and not is_accepted:
        raise BundlerError(
            f"{target} was not run on {' or '.join(missing)}, so it has not passed.",
            "Give the job what the report above says it lacks, or set `smoke: []` for the target.",
        )
    if not report.ok:
        raise BundlerError(f"{target} failed the smoke test.", "See the findings above.")
