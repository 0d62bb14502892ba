"""`diff --check`: what a bump from the old input to the new one would refuse."""

from collections.abc import Sequence

from ...findings import Finding, Report
from ...findings.rules import RuleId
from ...interface import check_compatibility
from .snapshot import Pair


def check_pairs(pairs: Sequence[Pair], lost_files: Sequence[str] = ()) -> Report:
    """No waiver is stale here: it may be meant for another release than the old input."""
    report = Report()
    for pair in pairs:
        verdict = Report()
        if pair.new:
            verdict.extend(pair.new.report)
        if pair.old and pair.new:
            losses = Report()
            losses.add(pair.new.target, check_compatibility(pair.old.interface, pair.new.interface))
            losses.waive(pair.new.waivers)
            verdict.extend(losses)
        if pair.old and (not pair.new or pair.new.target != pair.old.target):
            verdict.extend(_dropped(pair.old.target, pair.old.target, "bundle", pairs))
        report.extend(verdict, pair.title)
    for name in lost_files:
        report.extend(_dropped("release", name, "file", pairs))
    report.findings = [finding.for_audit() for finding in report.findings]
    return report


def _dropped(target: str, name: str, kind: str, pairs: Sequence[Pair]) -> Report:
    """It has no manifest of its own, so any other may waive it, but only by its name."""
    message = f"The old input has this {kind}, and the new one does not."
    remedy = f"Restore it, or waive this rule with `file: {name}` in a target that remains."
    report = Report()
    report.add(target, [Finding.of(RuleId.DROPPED_FILE, name, message, remedy)])
    for pair in pairs:
        if pair.new:
            report.waive([waiver for waiver in pair.new.waivers if waiver.file == name])
    return report
