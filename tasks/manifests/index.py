"""dist/manifest.json: the index of the published files."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from ..host import files
from .archive import GENERATOR, Manifest


class Artifact(msgspec.Struct, frozen=True, omit_defaults=True):
    """One file of dist/."""

    name: str
    sha256: str
    size: int
    recipe: str  # of an archive, a digest of the pins that it was made from; otherwise empty
    target: str | None = None  # only an archive has this and, but for `inputs`, what follows
    manifest: Manifest | None = None
    made_by: dict[str, str] | None = None  # the releases of the programs that decide its bytes
    # The digests of the project's files that it was made from. None where a build looked in vain.
    inputs: dict[str, str | None] | None = None
    symbols: "Artifact | None" = None  # its debug files, which the index also lists on their own


@dataclass(frozen=True)
class ArtifactFile:
    """An artifact, and where its bytes can be read."""

    artifact: Artifact
    path: Path

    def with_symbols(self) -> list["ArtifactFile"]:
        """This file, and then the archive of debug files that lies beside it, if it has one."""
        symbols = self.artifact.symbols
        if not symbols:
            return [self]
        return [self, ArtifactFile(symbols, self.path.with_name(symbols.name))]


def _seal(entry: dict[str, Any]) -> str:
    """A digest of an entry's other fields, which shows that the entry has not been edited."""
    fields = {key: value for key, value in entry.items() if key != "seal"}
    return files.fingerprint(fields)[:16]


def encode_index(
    artifacts: Iterable[Artifact],
    version: str | None = None,
    revision: int | str = 0,
    url_of: Callable[[str], str | None] = lambda _name: None,
) -> bytes:
    entries = {}
    for artifact in artifacts:
        entry = msgspec.to_builtins(artifact)
        if url := url_of(artifact.name):
            entry["url"] = url
        entry["seal"] = _seal(entry)
        entries[entry["seal"]] = entry
    index: dict[str, object] = {"schema": 1, "generator": GENERATOR}
    if version:
        index["version"] = version
    if revision:
        index["revision"] = revision
    index["artifacts"] = list(entries.values())
    return files.json_bytes(index)


def read_index(path: Path) -> list[Artifact]:
    """The entries that are as we wrote them. An absent or foreign file has none."""
    try:
        return list(_decode_index(path.read_bytes()))
    except OSError:
        return []


@functools.lru_cache(maxsize=8)  # each target reads the same two files
def _decode_index(content: bytes) -> list[Artifact]:
    index = files.decode_record(content)
    entries = index.get("artifacts")
    if index.get("generator") != GENERATOR or not isinstance(entries, list):
        return []
    artifacts = []
    for entry in entries:
        try:
            artifact = msgspec.convert(entry, Artifact)
        except msgspec.ValidationError:
            continue
        if entry.get("seal") == _seal(entry) and files.is_plain_name(artifact.name):
            artifacts.append(artifact)
    return artifacts
