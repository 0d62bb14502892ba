"""The facts about a bundle that a comparison needs. They outlast the bundle's files."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

from ...elf.library import Library
from ...findings import Report, render
from ...host import files, log
from ...interface import Interface, interface_of
from ...loader.bundle import Bundle
from ...pins import Waiver
from ...verify import Tools
from ..audit import audit_subject
from ..inputs.subjects import open_inputs


@dataclass(frozen=True)
class File:
    name: str
    size: int
    sha256: str
    needed: tuple[str, ...] = ()
    functions: frozenset[str] = frozenset()  # the C API
    other_exports: int = 0

    @property
    def is_library(self) -> bool:
        return bool(self.functions or self.other_exports or self.needed)


@dataclass(frozen=True)
class Snapshot:
    """Files are keyed by name, except the runtime: its key is RUNTIME, whatever it is named."""

    target: str
    files: Mapping[str, File]
    floor: str
    cpu: str
    samplers: str
    findings: frozenset[str]  # each as "rule (file)", the waived ones included
    report: Report
    interface: Interface
    waivers: tuple[Waiver, ...] = ()  # those of its manifest
    place: PurePath = field(default_factory=PurePath)  # within its input


@dataclass(frozen=True)
class ChangedFile:
    old: File
    new: File

    @property
    def needed_added(self) -> list[str]:
        return sorted(set(self.new.needed) - set(self.old.needed))

    @property
    def needed_removed(self) -> list[str]:
        return sorted(set(self.old.needed) - set(self.new.needed))

    @property
    def functions_added(self) -> list[str]:
        return sorted(self.new.functions - self.old.functions)

    @property
    def functions_removed(self) -> list[str]:
        return sorted(self.old.functions - self.new.functions)


@dataclass(frozen=True)
class FileChanges:
    """What the text, the JSON and the rules all go by."""

    added: list[File]
    dropped: list[File]
    changed: list[ChangedFile]


def file_changes(old: Snapshot | None, new: Snapshot | None) -> FileChanges:
    before, after = old.files if old else {}, new.files if new else {}
    changes = FileChanges(added=[], dropped=[], changed=[])
    for key in sorted(before.keys() | after.keys()):
        if key not in before:
            changes.added.append(after[key])
        elif key not in after:
            changes.dropped.append(before[key])
        elif before[key] != after[key]:
            changes.changed.append(ChangedFile(before[key], after[key]))
    return changes


def take_snapshot(folder: Path, bundle: Bundle, report: Report, interface: Interface) -> Snapshot:
    found = {}
    for name, functions in interface.files.items():
        path = folder / name
        file = File(name, path.stat().st_size, files.sha256(path), functions=frozenset(functions))
        if library := bundle.libraries.get(name):
            file = _with_linkage(file, library)
        found[interface.key_of(name)] = file
    findings = report.findings + [finding for finding, _reason in report.waived]
    summary = report.bundles[0]
    return Snapshot(
        target=summary.target,
        files=found,
        floor=render.floor_text(summary.floor),
        cpu=render.cpu_text(summary),
        samplers=render.samplers_text(summary.samplers),
        findings=frozenset(f"{each.rule} ({interface.key_of(each.file)})" for each in findings),
        report=report,
        interface=interface,
    )


def _with_linkage(file: File, library: Library) -> File:
    others = sum(symbol.name not in file.functions for symbol in library.symbols.exports())
    return replace(file, needed=library.linkage.needed, other_exports=others)


def snapshots_of(path: Path, tools: Tools) -> dict[PurePath, Snapshot]:
    """The bundles of one input, by their places in it."""
    snapshots: dict[PurePath, Snapshot] = {}
    with open_inputs([path]) as subjects:
        for subject in subjects:
            for skipped in subject.unopened:
                log.warning(skipped.reason)
            report = audit_subject(subject, tools)
            interface = interface_of(subject.folder, subject.bundle)
            snapshot = take_snapshot(subject.folder, subject.bundle, report, interface)
            snapshots[subject.place] = replace(
                snapshot, waivers=subject.claim.waivers, place=subject.place
            )
    return snapshots
