"""A target's archive, with its manifest, licence and notice, and its archive of debug files."""

import calendar
import hashlib
import io
import posixpath
import tarfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

import msgspec

from ..findings import Summary
from ..host import files
from ..manifests.archive import (
    GENERATOR,
    MANIFEST,
    FileRecord,
    Floors,
    Manifest,
    Origin,
    Provenance,
    WaiverRecord,
    is_debug_file,
)
from ..pins import Pins, TargetPins
from ..pins.model import LICENCES_FOLDER
from ..targets import is_named_as_library
from .compress import GzipWriter

EPOCH = (1980, 1, 1, 0, 0, 0)
"""The time of every member: the earliest that a zip file can hold."""


@dataclass(frozen=True)
class Contents:
    """The files of a bundle."""

    folder: Path
    provenance: Mapping[str, Provenance]  # by file name
    digest: Callable[[Path], str] = files.sha256


def write_archive(
    path: Path, contents: Contents, pins: Pins, entry: TargetPins, summary: Summary
) -> Manifest:
    """Nothing of the machine gets in: not the time, the user, the umask, or which checks ran."""
    texts = {
        "LICENSE": (files.DATA / "LICENSE").read_bytes(),
        "NOTICE": _notice(pins.version, contents.provenance).encode(),
    }
    target = entry.target
    floors = {
        "page_size": target.page_size,
        **target.floor_field(target.floor or ()),
        "cpu_features": summary.cpu_features,
    }
    manifest = Manifest(
        version=pins.version,
        revision=pins.revision or msgspec.UNSET,
        commit=pins.commit,
        target=target.name,
        floors=msgspec.convert(floors, Floors),
        system_libraries=list(target.system_libraries),
        samplers=dict(summary.samplers),
        files=_file_records(contents, texts),
        waivers=[
            WaiverRecord(each.rule, each.file, each.reason, each.symbol) for each in entry.waivers
        ],
    )
    texts = {MANIFEST: files.json_bytes(msgspec.to_builtins(manifest)), **texts}
    with _new_tar(path) as tar:
        for name, text in texts.items():
            tar.addfile(_header(entry.folder, name, len(text)), io.BytesIO(text))
        members = {name: contents.folder / name for name in contents.provenance}
        programs = [name for name, each in contents.provenance.items() if each.source.executable]
        _add_files(tar, entry.folder, members, programs)
    return manifest


def _add_files(
    tar: tarfile.TarFile, folder: str, members: Mapping[str, Path], programs: Collection[str] = ()
) -> None:
    for name, file in sorted(members.items()):
        header = _header(folder, name, file.stat().st_size)
        if is_named_as_library(name) or name in programs:
            header.mode = 0o755
        with file.open("rb") as content:
            tar.addfile(header, content)


def _file_records(contents: Contents, texts: Mapping[str, bytes]) -> list[FileRecord]:
    records = []
    for name, provenance in sorted(contents.provenance.items()):
        path = contents.folder / name
        digest, size = contents.digest(path), path.stat().st_size
        records.append(FileRecord(name, digest, size, provenance.source, provenance.edits))
    for name, text in texts.items():
        digest = hashlib.sha256(text).hexdigest()
        records.append(FileRecord(name, digest, len(text), Origin(generated=GENERATOR), []))
    return records


@contextmanager
def _new_tar(path: Path) -> Iterator[tarfile.TarFile]:
    with path.open("wb") as stream, GzipWriter(stream) as compressed:
        sink = cast(IO[bytes], compressed)
        with tarfile.TarFile(
            fileobj=sink, mode="w", format=tarfile.PAX_FORMAT, copybufsize=files.CHUNK
        ) as tar:
            yield tar


def _header(folder: str, name: str, size: int) -> tarfile.TarInfo:
    header = tarfile.TarInfo(posixpath.join(folder, name))
    header.size = size
    header.mtime = calendar.timegm(EPOCH)
    header.mode = 0o644
    return header


def _notice(version: str, provenance: Mapping[str, Provenance]) -> str:
    """The Apache licence asks that changed files be marked as such."""
    lines = []
    for name, record in sorted(provenance.items()):
        if changes := _changes(name, record):
            lines.append(name)
            lines += [f"  - {change}" for change in changes]
    changed = "No file was changed."
    if lines:
        changed = "These files were changed:\n\n" + "\n".join(lines)
    if any(name.startswith(f"{LICENCES_FOLDER}/") for name in provenance):
        changed += f"\n\nMore licence texts and notices are in {LICENCES_FOLDER}/."
    return (
        f"This bundle holds LiteRT-LM {version}, by Google and the LiteRT-LM authors, "
        "under the Apache License 2.0\n"
        f"(see LICENSE). It was packaged with {GENERATOR}; "
        f"{MANIFEST} gives the source of every file.\n\n{changed}\n"
    )


def _changes(name: str, record: Provenance) -> list[str]:
    source = record.source
    changes = []
    if source.member and posixpath.basename(source.member) != posixpath.basename(name):
        changes.append(f"renamed from {source.member}")
    changes += [f"built with the patch {patch}" for patch in source.patches or ()]
    changes += [f"built with the added file {path}" for path in source.overlay or ()]
    if source.prepare:
        scripts = ", ".join(source.sources or source.prepare)
        changes.append(f"built from source that was changed by {scripts}")
    return changes + record.edits


def write_symbols(path: Path, build_folders: Sequence[Path]) -> None:
    members = {}
    for folder in build_folders:
        for name in files.names_under(folder):
            if is_debug_file(name):
                members[name] = folder / name
    with _new_tar(path) as tar:
        _add_files(tar, "", members)
