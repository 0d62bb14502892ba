"""`accept`: writes each target's API baseline, with which later bundles are compared."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..examine.diff import Comparison, Snapshot, compare
from ..findings import Report, Waiver
from ..findings.rules import BUMP_RULES
from ..host import files
from ..interface import Interface, check_compatibility, next_baseline, read_baseline
from ..pins import load_pins
from ..pipeline import Pipeline
from ..pipeline.project import Project
from ..text import listing
from .old_bundle import take_snapshot


@dataclass
class Acceptance:
    files: list[str] = field(default_factory=list)  # a line on what became of each baseline
    changes: Comparison = field(default_factory=dict)  # by target
    report: Report = field(default_factory=Report)


def accept(project: Project) -> Acceptance:
    """A target that fails another rule keeps its old baseline."""
    pins = load_pins(project.pins)
    outcome = Acceptance()
    saved = {
        name: read_baseline(project.baseline(name)) for name in project.targets_with_baseline()
    }
    with project.exclusive():
        targets = Pipeline(project, pins).targets
        for target in targets.values():
            target.check_ready("verify")
        with ThreadPoolExecutor(len(targets)) as pool:
            results = dict(zip(targets, pool.map(take_snapshot, targets.values()), strict=True))
        for name in dict.fromkeys([*targets, *saved]):
            path = project.baseline(name)
            if name in targets:
                fate = _update(path, saved.get(name), results[name], outcome)
            else:
                path.unlink()
                fate = "removed, since the pins no longer have this target"
            outcome.files.append(f"{path.relative_to(project.root)}: {fate}")
    return outcome


def _update(path: Path, old: Interface | None, bundle: Snapshot, outcome: Acceptance) -> str:
    outcome.report.extend(replace(bundle.report, skipped=[], runs=[]))
    if not bundle.report.ok:
        return "not written, since the bundle does not pass"
    outcome.report.extend(_what_is_accepted(old or bundle.interface, bundle.interface))
    new = next_baseline(old, bundle.interface)
    count = sum(len(functions) for functions in new.files.values())
    summary = f"{count} functions in {listing(new.files, 4)}"
    if old == new:  # whatever line ends it was checked out with
        return f"unchanged, {summary}"
    files.write(path.resolve(), new.encode(), durable=True)
    outcome.changes[new.target] = compare(old, bundle.interface) if old else []
    return f"written, {summary}"


def _what_is_accepted(old: Interface, new: Interface) -> Report:
    """The breaks, and what no later comparison can see."""
    report = Report()
    report.add(new.target, check_compatibility(old, new))
    report.waive([Waiver(rule, None, "accepted") for rule in BUMP_RULES])
    return report
