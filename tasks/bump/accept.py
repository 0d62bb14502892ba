"""`accept`: records what each bundle offers, for later bundles to be held to."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..examine.diff import Change, Comparison, compare_interfaces
from ..findings import Report, Waiver
from ..findings.rules import BUMP_RULES
from ..host import files
from ..interface import Interface, check_compatibility, read_record
from ..pins import load_pins
from ..pipeline import Pipeline, TargetPipeline
from ..pipeline.project import Project
from ..text import listing


@dataclass
class Acceptance:
    changes: Comparison = field(default_factory=dict)  # by record
    report: Report = field(default_factory=Report)


def accept(project: Project) -> Acceptance:
    """A target that fails another rule keeps the record that it has."""
    pins = load_pins(project.pins)
    outcome = Acceptance()
    recorded = {name: read_record(project.record(name)) for name in project.recorded_targets()}
    with project.exclusive():
        targets = Pipeline(project, pins).targets
        for target in targets.values():
            target.check_ready("verify")
        with ThreadPoolExecutor(len(targets)) as pool:
            results = dict(zip(targets, pool.map(_examine, targets.values()), strict=True))
        for name in dict.fromkeys([*targets, *recorded]):
            path = project.record(name)
            title = str(path.relative_to(project.root))
            if name not in targets:
                path.unlink()
                outcome.changes[title] = [Change("removed", "the pins no longer have this target")]
                continue
            report, interface = results[name]
            outcome.report.extend(replace(report, skipped=[]))
            if interface:
                outcome.changes[title] = _record(path, recorded.get(name), interface)
                outcome.report.extend(_what_is_accepted(recorded.get(name) or interface, interface))
            else:
                outcome.changes[title] = [Change("not written", "the bundle does not pass")]
    return outcome


def _examine(target: TargetPipeline) -> tuple[Report, Interface | None]:
    target.bring_up_to_date()
    report = target.examine(compare=False)
    return report, target.interface() if report.ok else None


def _record(path: Path, old: Interface | None, new: Interface) -> list[Change]:
    count = sum(len(functions) for functions in new.files.values())
    summary = f"{count} functions in {listing(new.files)}"
    if old == new:  # whatever line ends it was checked out with
        return [Change("unchanged", summary)]
    files.write(path.resolve(), new.encode(), durable=True)
    written = Change("written", summary)
    return [written, *(compare_interfaces(old, new) if old else ())]


def _what_is_accepted(old: Interface, new: Interface) -> Report:
    """The breaks, and what no later comparison can see."""
    report = Report()
    report.add(new.target, check_compatibility(old, new))
    report.waive([Waiver(rule, None, "accepted") for rule in BUMP_RULES])
    return report
