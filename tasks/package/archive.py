"""A target's archive, with its manifest, licence and notice, and its archive of debug files."""

import calendar
import hashlib
import io
import posixpath
import tarfile
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ..findings import Summary
from ..host import files
from ..manifests.archive import (
    GENERATOR,
    MANIFEST,
    BuildInputs,
    DeviceRequirements,
    FileRecord,
    Manifest,
    Origin,
    Provenance,
    WaiverRecord,
    is_debug_file,
)
from ..pins import Pins, TargetPins
from ..targets import is_named_as_library
from .compress import write_gzip
from .notices import licence_texts

EPOCH = (1980, 1, 1, 0, 0, 0)
"""The time of every member: the earliest that a zip file can hold."""


@dataclass(frozen=True)
class Contents:
    """The files of a bundle."""

    folder: Path
    provenance: Mapping[str, Provenance]  # by file name
    digest: Callable[[Path], str] = files.sha256
    builds: Mapping[str, BuildInputs] = field(default_factory=dict)


def write_archive(
    path: Path, contents: Contents, pins: Pins, entry: TargetPins, summary: Summary
) -> Manifest:
    """Nothing of the machine gets in: not the time, the user, the umask, or which checks ran."""
    texts = licence_texts(pins.version, contents.provenance, contents.builds)
    target = entry.target
    requirements = {
        "page_size": target.page_size,
        **target.os_version_field(target.floor or ()),
        "cpu_features": summary.cpu_features,
    }
    manifest = Manifest(
        version=pins.version,
        revision=pins.revision or msgspec.UNSET,
        commit=pins.commit,
        target=target.name,
        floors=msgspec.convert(requirements, DeviceRequirements),
        system_libraries=list(target.system_libraries),
        samplers=dict(summary.samplers),
        files=_file_records(contents, texts),
        waivers=[
            WaiverRecord(each.rule, each.file, each.reason, each.symbol) for each in entry.waivers
        ],
        builds=dict(contents.builds) or msgspec.UNSET,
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
        records.append(
            FileRecord(
                name, digest, size, provenance.source, provenance.edits, provenance.components
            )
        )
    for name, text in texts.items():
        digest = hashlib.sha256(text).hexdigest()
        records.append(FileRecord(name, digest, len(text), Origin(generated=GENERATOR), []))
    return records


@contextmanager
def _new_tar(path: Path) -> Iterator[tarfile.TarFile]:
    with tempfile.TemporaryFile(dir=path.parent) as plain:
        with tarfile.TarFile(
            fileobj=plain, mode="w", format=tarfile.PAX_FORMAT, copybufsize=files.CHUNK
        ) as tar:
            yield tar
        write_gzip(plain, path)


def _header(folder: str, name: str, size: int) -> tarfile.TarInfo:
    header = tarfile.TarInfo(posixpath.join(folder, name))
    header.size = size
    header.mtime = calendar.timegm(EPOCH)
    header.mode = 0o644
    return header


def write_symbols(path: Path, build_folders: Sequence[Path]) -> None:
    members = {}
    for folder in build_folders:
        for name in files.names_under(folder):
            if is_debug_file(name):
                members[name] = folder / name
    with _new_tar(path) as tar:
        _add_files(tar, "", members)
