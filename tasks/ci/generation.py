"""The smoke test of a workflow, where a run that could not be made is a failure."""

from ..errors import BundlerError
from ..examine import smoke
from ..findings import Report, render
from ..host import log
from ..pins import Pins
from ..pipeline import Pipeline
from ..pipeline.project import Project
from ..verify.generating import SmokePlan
from .runners import BACKENDS_ON_RUNNERS, select


def require_generation(project: Project, pins: Pins) -> None:
    """Generate on every backend that a runner has for each target."""
    for name, entry in pins.targets.items():
        if entry.smoke == ():
            log.result(f"{name} was not run: its pins have `smoke: []`.")
        elif name not in BACKENDS_ON_RUNNERS:
            log.result(f"{name} was not run: it needs a device.")
        else:
            plan = SmokePlan(BACKENDS_ON_RUNNERS[name])
            report = smoke.smoke_project(Pipeline(project, select(pins, name)), plan)
            render.print_report(report, smoke.rows(report))
            _check(name, plan, report)


def _check(target: str, plan: SmokePlan, report: Report) -> None:
    ran = [run.backend for run in report.runs]
    missing = [backend for backend in plan.backends if backend not in ran]
    if missing:
        raise BundlerError(
            f"{target} was not run on {' or '.join(missing)}, so it has not passed.",
            "Give the job what the report above says it lacks, or set `smoke: []` for the target.",
        )
    if not report.ok:
        raise BundlerError(f"{target} failed the smoke test.", "See the findings above.")
