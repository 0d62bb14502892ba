"""The facts about a bundle that a comparison needs. They outlast the bundle's files."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from ...findings import Report
from ...host import log
from ...interface import Interface, interface_of, with_facts
from ...pins import Waiver
from ...verify import Tools
from ..audit import audit_bundle
from ..inputs.bundles import open_inputs


@dataclass(frozen=True)
class Snapshot:
    """A baseline is one too, with no report."""

    interface: Interface
    report: Report = field(default_factory=Report)
    waivers: tuple[Waiver, ...] = ()  # those of its manifest
    relative_path: PurePath = field(default_factory=PurePath)  # within its input

    @property
    def target(self) -> str:
        return self.interface.target

    @property
    def findings(self) -> set[str]:
        """Each as "rule (file)", the waived ones included."""
        found = self.report.findings + [finding for finding, _reason in self.report.waived]
        return {f"{each.rule} ({self.interface.key_of(each.file)})" for each in found}


@dataclass(frozen=True)
class Pair:
    title: str
    old: Snapshot | None
    new: Snapshot | None
    required: Sequence[str] = ()  # the names and globs under the pins' `require.exports`


def snapshots_of(path: Path, tools: Tools) -> dict[PurePath, Snapshot]:
    """The bundles of one input, by their relative paths in it."""
    snapshots: dict[PurePath, Snapshot] = {}
    with open_inputs([path]) as bundles:
        for audited in bundles:
            for skipped in audited.unopened:
                log.warning(skipped.reason)
            report = audit_bundle(audited, tools)
            folder, bundle = audited.folder, audited.bundle
            interface = with_facts(interface_of(folder, bundle), folder, bundle, report.bundles[0])
            snapshots[audited.relative_path] = Snapshot(
                interface, report, audited.declared.waivers, audited.relative_path
            )
    return snapshots
