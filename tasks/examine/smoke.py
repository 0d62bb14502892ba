"""`smoke`: generates text with a project's bundles, or with anyone's."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path

from ..fetch.store import Store
from ..findings import Finding, Report, Run
from ..host import files
from ..loader.bundle import Bundle, read_bundle
from ..pipeline import Pipeline, TargetPipeline
from ..pipeline.project import Project
from ..smoke.dialogue import UsersModel
from ..verify.generating import SmokePlan, check_generation
from .inputs.bundles import open_inputs


def smoke_inputs(paths: Sequence[Path], plan: SmokePlan, logs: Path | None = None) -> Report:
    report, downloads = Report(), Project(Path()).downloads
    with open_inputs(paths) as bundles, files.scratch() as runners:
        for audited in bundles:
            result = check_generation(audited.bundle, plan, runners, logs, downloads)
            result.add(audited.bundle.target.name, audited.unopened)
            _add_unreadable(result, audited.bundle)
            result.waive(audited.declared.waivers)
            result.accept_gaps(audited.declared.waivers)
            report.extend(result, audited.label)
    return report


def smoke_project(pipeline: Pipeline, plans: Sequence[SmokePlan]) -> Report:
    report = Report()
    for each in pipeline.targets.values():
        each.check_ready("patch")
    with pipeline.project.exclusive():
        for each in pipeline.targets.values():
            report.extend(smoke_target(each, plans))
    return report


def smoke_target(target: TargetPipeline, plans: Sequence[SmokePlan]) -> Report:
    report, project = Report(), target.project
    bundle = read_bundle(target.bring_up_to_date(), target.target)
    for plan in plans:
        report.extend(
            check_generation(
                bundle, plan, project.compiler_cache, project.reports, project.downloads
            )
        )
    _add_unreadable(report, bundle)
    report.waive(target.entry.waivers)
    report.accept_gaps(target.entry.opt_outs)
    return report


def pinned_models(pipeline: Pipeline) -> list[UsersModel]:
    """Each is fetched and checked once, and only if it is about to run."""
    project = pipeline.project
    store = Store(project.downloads, project.root, project.scratch)
    models = []
    for each in pipeline.pins.models:
        locate = cache(partial(store.get_model, each.source))
        models.append(UsersModel(each.source.label, locate, each.prompt, each.expect))
    return models


def models_not_run(report: Report, models: Iterable[UsersModel]) -> list[str]:
    ran = {run.model for run in report.runs}
    return list(dict.fromkeys(model.name for model in models if model.name not in ran))


def _add_unreadable(report: Report, bundle: Bundle) -> None:
    """Otherwise a damaged runtime would be skipped as absent, and another bundle's run pass."""
    for name, (rule, message) in bundle.unreadable.items():
        report.add(bundle.target.name, [Finding.of(rule, name, message)])


def rows(report: Report) -> list[list[str]]:
    """A row for each run, under a heading."""
    table = [["target", "backend", "on", "adapter", "sampler", "result"]]
    for run in report.runs:
        environment = f"{run.on} ({run.machine})" if run.machine else run.on
        cells = [run.target, run.backend, environment, run.adapter or "-", run.sampler or "-"]
        table.append([*cells, _result(run)])
    if len({run.bundle for run in report.runs}) > 1:
        table[0].insert(0, "bundle")
        for row, run in zip(table[1:], report.runs, strict=True):
            row.insert(0, run.bundle)
    if any(run.model for run in report.runs):
        table[0].append("model")
        for row, run in zip(table[1:], report.runs, strict=True):
            row.append(run.model or "the tiny model")
    return table


def describe_answer(run: Run) -> str:
    """What a user's model said, and how fast."""
    lines = [f"{run.target} on {run.backend}: {run.text}"]
    figures = {
        "{} tokens": run.tokens,
        "prefill {:.1f} tokens/s": run.prefill_tokens_per_second,
        "decode {:.1f} tokens/s": run.tokens_per_second,
        "first token after {:.3f} s": run.seconds_to_first_token,
        "peak memory {:.0f} MB": (run.peak_memory_bytes or 0) / 1e6,
    }
    if measured := [form.format(value) for form, value in figures.items() if value]:
        lines.append(", ".join(measured))
    return "\n  ".join(lines)


def _result(run: Run) -> str:
    result = "passed" if run.ok else "FAILED"
    if run.tokens_per_second is not None:
        result += f", {run.tokens_per_second:.1f} tokens/s"
    return result
