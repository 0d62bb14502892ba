"""Runs the pinned models on the new bundles, and compares the runs with those on the old ones."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..examine import smoke
from ..examine.diff import Change, Topic
from ..findings import Report, Run, Skipped
from ..findings.rules import RuleId
from ..pipeline import Pipeline, TargetPipeline
from ..verify.generating import SmokePlan

_SLOWEST_UNREMARKED = 0.5  # of the old decode rate


class _Figure(NamedTuple):
    field: str  # of a Run
    form: str
    digits: int
    scale: float = 1


_FIGURES = (
    _Figure("tokens_per_second", "{} tokens/s", 1),
    _Figure("seconds_to_first_token", "first token after {} s", 3),
    _Figure("peak_memory_bytes", "peak memory {} MB", 0, 1e6),
)


def try_models(new: Pipeline, old_bundles: Mapping[str, Path]) -> tuple[list[Change], Report]:
    """One run at a time, so that the rates can be compared.

    `old_bundles` are scratch copies, by target.
    """
    changes, report = [], Report()
    for model in smoke.pinned_models(new):
        has_run = False
        for name, target in new.targets.items():
            plan = SmokePlan.for_pins(target.entry.smoke).for_pinned_model(model)
            result = smoke.smoke_target(target, [plan])
            report.extend(result)
            for run in result.runs:
                has_run = True
                if run.ok:
                    lines = _compare(run, plan, target, old_bundles.get(name))
                    changes += [Change(Topic.MODELS, line) for line in lines]
        if not has_run:
            text = f"{model.name} was not run on any target; the report says why"
            changes.append(Change(Topic.MODELS, f"WARNING: {text}"))
            report.add(
                "any target", [Skipped.of(RuleId.GENERATE_FAILED, text, model.name, gap=True)]
            )
    return changes, report


def _compare(
    new: Run, plan: SmokePlan, target: TargetPipeline, old_bundle: Path | None
) -> list[str]:
    heading, old = f"{new.model} on {new.target}, {new.backend}", None
    if old_bundle:
        plan = replace(plan, backends=(new.backend,))
        runs = smoke.smoke_inputs([old_bundle], plan, logs=old_bundle.parent).runs
        old = next((run for run in runs if run.machine == new.machine), None)
    figures = "; ".join(_figures(old, new))
    if not old or not old.ok:
        why = "the old bundle could not run it" if old_bundle else "the old bundle is not available"
        if not old_bundle and target.entry.is_slow_to_build:
            why = "the old bundle would have to be built from source"
        figures += f". There is no old figure: {why}"
    lines = [f"{heading}: {figures}"]
    if old and old.text is not None and old.text != new.text:
        lines.append(
            f"WARNING: {heading} answers differently\n  old: {old.text!r}\n  new: {new.text!r}"
        )
    rates = old.tokens_per_second if old else None, new.tokens_per_second
    if rates[0] and rates[1] and rates[1] < rates[0] * _SLOWEST_UNREMARKED:
        lines.append(f"WARNING: {heading} decodes at less than half of the old rate")
    return lines


def _figures(old: Run | None, new: Run) -> Iterator[str]:
    for figure in _FIGURES:
        values = [getattr(run, figure.field) for run in (old, new) if run]
        if values[-1]:
            numbers = [f"{value / figure.scale:.{figure.digits}f}" for value in values if value]
            yield figure.form.format(" -> ".join(numbers))
