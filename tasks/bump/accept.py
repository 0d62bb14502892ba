"""`accept`: records what each bundle offers, for later bundles to be held to."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from ..errors import BundlerError
from ..examine.diff import Change, Comparison, compare_interfaces
from ..findings import Report
from ..host import files, log
from ..interface import Interface, read_record
from ..pins import load_pins
from ..pipeline import Pipeline, TargetPipeline
from ..pipeline.project import Project


@dataclass
class Acceptance:
    changes: Comparison = field(default_factory=dict)  # by record
    report: Report = field(default_factory=Report)


def accept(project: Project) -> Acceptance:
    """A target that fails another rule keeps the record that it has."""
    pins = load_pins(project.pins)
    outcome = Acceptance()
    with project.exclusive(), files.scratch(project.scratch) as no_records:
        targets = Pipeline(replace(project, trial_records=no_records), pins).targets
        for target in targets.values():
            target.check_ready("verify")
        with ThreadPoolExecutor(len(targets)) as pool:
            results = dict(zip(targets, pool.map(_examine, targets.values()), strict=True))
        for name in dict.fromkeys([*targets, *project.recorded_targets()]):
            path = project.record(name)
            title = str(path.relative_to(project.root))
            if name not in targets:
                path.unlink()
                outcome.changes[title] = [Change("removed", "the pins no longer have this target")]
                continue
            report, interface = results[name]
            outcome.report.extend(report)
            if interface:
                outcome.changes[title] = _record(project, interface)
            else:
                outcome.changes[title] = [Change("not written", "the bundle does not pass")]
    return outcome


def _examine(target: TargetPipeline) -> tuple[Report, Interface | None]:
    target.bring_up_to_date()
    report = target.examine()
    return report, target.interface() if report.ok else None


def _record(project: Project, new: Interface) -> list[Change]:
    path = project.record(new.target)
    try:
        old = read_record(path)
    except BundlerError as error:
        log.warning(f"{error.problem} It is replaced.")
        old = None
    count = sum(len(functions) for functions in new.files.values())
    summary = f"{len(new.files)} files and {count} functions"
    if old == new:  # whatever line ends it was checked out with
        return [Change("unchanged", summary)]
    files.write(path.resolve(), new.encode(), durable=True)
    return [Change("written", summary), *(compare_interfaces(old, new) if old else ())]
