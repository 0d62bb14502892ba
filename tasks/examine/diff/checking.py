"""`diff --check`: what a bump from the old input to the new one would refuse."""

from collections.abc import Sequence

from ...findings import Finding, Report
from ...findings.rules import RuleId
from .breaks import check_compatibility
from .comparing import Pair


def check_pairs(pairs: Sequence[Pair]) -> Report:
    """No waiver is stale here: it may be meant for another release than the old input."""
    report = Report()
    for pair in pairs:
        verdict = Report()
        if pair.new:
            verdict.extend(pair.new.report)
            verdict.findings = [finding.for_audit() for finding in verdict.findings]
        if pair.old and pair.new:
            losses = Report()
            losses.add(pair.new.target, check_compatibility(pair.old, pair.new))
            losses.waive(pair.new.waivers)
            verdict.extend(losses)
        if pair.old and (not pair.new or pair.new.target != pair.old.target):
            verdict.extend(_dropped_bundle(pair.old.target, pairs))
        report.extend(verdict, pair.title)
    return report


def _dropped_bundle(target: str, pairs: Sequence[Pair]) -> Report:
    """It has no manifest any more, so any other may waive it, but only by the target's name."""
    message = "The old input has this bundle, and the new one does not."
    remedy = f"Restore it, or waive this rule with `file: {target}` in a target that remains."
    report = Report()
    report.add(target, [Finding.of(RuleId.DROPPED_FILE, target, message, remedy)])
    for pair in pairs:
        if pair.new:
            report.waive([waiver for waiver in pair.new.waivers if waiver.file == target])
    return report
