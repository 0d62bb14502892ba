"""`smoke`: generates text with a project's bundles, or with anyone's."""

from collections.abc import Sequence
from pathlib import Path

from ..findings import Finding, Report, Run
from ..host import files
from ..loader.bundle import Bundle, read_bundle
from ..pipeline import Pipeline
from ..verify.generating import SmokePlan, check_generation
from .inputs.subjects import open_inputs


def smoke_inputs(paths: Sequence[Path], plan: SmokePlan) -> Report:
    report = Report()
    with open_inputs(paths) as subjects, files.scratch() as cache:
        for subject in subjects:
            result = check_generation(subject.bundle, plan, cache)
            result.add(subject.bundle.target.name, subject.unopened)
            _add_unreadable(result, subject.bundle)
            result.waive(subject.claim.waivers)
            report.extend(result, subject.label)
    return report


def smoke_project(pipeline: Pipeline, plan: SmokePlan) -> Report:
    report, project = Report(), pipeline.project
    for each in pipeline.targets.values():
        each.check_ready("patch")
    with project.exclusive():
        for each in pipeline.targets.values():
            bundle = read_bundle(each.bring_up_to_date(), each.target)
            result = check_generation(bundle, plan, project.compiler_cache, project.reports)
            _add_unreadable(result, bundle)
            result.waive(each.entry.waivers)
            report.extend(result)
    return report


def _add_unreadable(report: Report, bundle: Bundle) -> None:
    """Otherwise a damaged runtime would be skipped as absent, and another bundle's run pass."""
    for name, (rule, message) in bundle.unreadable.items():
        report.add(bundle.target.name, [Finding.of(rule, name, message)])


def rows(report: Report) -> list[list[str]]:
    """A row for each run, under a heading."""
    table = [["target", "backend", "on", "adapter", "sampler", "result"]]
    for run in report.runs:
        place = f"{run.on} ({run.machine})" if run.machine else run.on
        cells = [run.target, run.backend, place, run.adapter or "-", run.sampler or "-"]
        table.append([*cells, _result(run)])
    if len({run.bundle for run in report.runs}) > 1:
        table[0].insert(0, "bundle")
        for row, run in zip(table[1:], report.runs, strict=True):
            row.insert(0, run.bundle)
    return table


def _result(run: Run) -> str:
    result = "passed" if run.ok else "FAILED"
    if run.tokens_per_second is not None:
        result += f", {run.tokens_per_second:.1f} tokens/s"
    return result
