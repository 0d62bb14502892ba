"""The facts about a bundle that a comparison needs. They outlast the bundle's files."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from ... import engine
from ...elf.library import Library
from ...elf.symbols import STT_FUNC, STT_IFUNC
from ...engine import c_api
from ...findings import Report, render
from ...host import files, log
from ...loader.bundle import Bundle
from ...pins import Waiver
from ...pins.model import RESERVED_NAMES
from ...targets import RUNTIME, is_named_as_library
from ...verify import Tools
from ..audit import audit_subject
from ..inputs.subjects import open_inputs
from .headers import Headers, read_headers

_UPSTREAM_API = re.compile(r"litert_lm_\w+|LiteRt[A-Z]\w*")
_ANY_C_NAME = re.compile(r"[A-Za-z]\w*")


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
    c_abi: c_api.Shape | None  # None without a runtime that has a C API
    is_c_abi_certain: bool  # or only its family
    headers: Headers
    waivers: tuple[Waiver, ...] = ()  # those of its manifest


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


def take_snapshot(folder: Path, bundle: Bundle, report: Report) -> Snapshot:
    runtime = engine.find_runtime(bundle.libraries.values())

    def key_of(name: str) -> str:
        if runtime and name == runtime.name and RUNTIME not in bundle.libraries:
            return RUNTIME
        return name

    names = _own_files(folder)
    found = {}
    for name in names:
        path = folder / name
        file = File(name, path.stat().st_size, files.sha256(path))
        if library := bundle.libraries.get(name):
            file = _with_interface(file, library, is_runtime=library is runtime)
        found[key_of(name)] = file

    c_abi, is_certain = None, False
    if runtime and key_of(runtime.name) == RUNTIME and runtime.exports(engine.ENTRY_POINT):
        c_abi, is_certain = c_api.shape_of(runtime), c_api.is_shape_certain(runtime)
    findings = report.findings + [finding for finding, _reason in report.waived]
    summary = report.bundles[0]
    return Snapshot(
        target=summary.target,
        files=found,
        floor=render.floor_text(summary.floor),
        cpu=render.cpu_text(summary),
        samplers=render.samplers_text(summary.samplers),
        findings=frozenset(f"{each.rule} ({key_of(each.file)})" for each in findings),
        report=report,
        c_abi=c_abi,
        is_c_abi_certain=is_certain,
        headers=read_headers(folder, names, bundle.target),
    )


def _own_files(folder: Path) -> list[str]:
    """A folder below that has libraries is a bundle of its own."""
    names = [name for name in files.names_under(folder) if (folder / name).is_file()]
    other_bundles = tuple(
        f"{posixpath.dirname(name)}/" for name in names if "/" in name and is_named_as_library(name)
    )
    return [
        name for name in names if name not in RESERVED_NAMES and not name.startswith(other_bundles)
    ]


def _with_interface(file: File, library: Library, *, is_runtime: bool) -> File:
    """Add what the library needs and exports."""
    api_name = _ANY_C_NAME
    if is_runtime or library.exports("LiteRtCreateEnvironment"):
        # Upstream's libraries also export internal C and Rust functions, which are not API.
        api_name = _UPSTREAM_API
    functions = set()
    other_exports = 0
    for symbol in library.symbols.exports():
        if symbol.type in (STT_FUNC, STT_IFUNC) and api_name.fullmatch(symbol.name):
            functions.add(symbol.name)
        else:
            other_exports += 1
    return replace(
        file,
        needed=library.linkage.needed,
        functions=frozenset(functions),
        other_exports=other_exports,
    )


def snapshots_of(path: Path, tools: Tools) -> dict[PurePath, Snapshot]:
    """The bundles of one input, by their places in it."""
    snapshots: dict[PurePath, Snapshot] = {}
    with open_inputs([path]) as subjects:
        for subject in subjects:
            for skipped in subject.unopened:
                log.warning(skipped.reason)
            report = audit_subject(subject, tools)
            snapshot = take_snapshot(subject.folder, subject.bundle, report)
            snapshots[subject.place] = replace(snapshot, waivers=subject.claim.waivers)
    return snapshots


def changed_shapes(old: Snapshot, new: Snapshot) -> tuple[c_api.Shape, c_api.Shape] | None:
    """The old and the new shape of the C API, if they are known to differ."""
    if not old.c_abi or not new.c_abi or old.c_abi == new.c_abi:
        return None
    if old.c_abi.family != new.c_abi.family or (old.is_c_abi_certain and new.is_c_abi_certain):
        return old.c_abi, new.c_abi
    return None
