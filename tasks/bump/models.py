"""Runs the pinned models on the new bundles, and compares their speed with that on the old ones."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ..examine import smoke
from ..examine.diff import Change
from ..findings import Report, Run, Skipped
from ..findings.rules import RuleId
from ..pipeline import Pipeline
from ..verify.generating import SmokePlan

_SLOWEST_UNREMARKED = 0.5  # of the old decode rate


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
                changes += _speeds(run, plan, old_bundles.get(name))
        if not has_run:
            text = f"{model.name} was run on no target, so it is untried; the report says why"
            changes.append(Change("WARNING", text))
            report.add(
                "any target", [Skipped.of(RuleId.GENERATE_FAILED, text, model.name, gap=True)]
            )
    return changes, report


def _speeds(run: Run, plan: SmokePlan, old_bundle: Path | None) -> list[Change]:
    rate, subject = run.tokens_per_second, f"{run.model} on {run.target}, {run.backend}"
    if not rate:
        return []
    if not old_bundle:
        return [Change("decode rate", f"{subject}: {rate:.1f} tokens/s")]
    plan = replace(plan, backends=(run.backend,))
    before = smoke.smoke_inputs([old_bundle], plan, logs=old_bundle.parent)
    in_same_place = [each for each in before.runs if each.machine == run.machine]
    old_rate = next((each.tokens_per_second for each in in_same_place), None)
    if not old_rate:
        return [Change("decode rate", f"{subject}: {rate:.1f} tokens/s; none on the old bundle")]
    changes = [Change("decode rate", f"{subject}: {old_rate:.1f} -> {rate:.1f} tokens/s")]
    if rate < old_rate * _SLOWEST_UNREMARKED:
        changes.append(Change("WARNING", f"{subject} decodes at less than half of the old rate"))
    return changes
