"""The file of `package.index`: what a wrapper commits, to find and check a release's files."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from ..errors import InTheWayError
from ..host import files
from .index import Artifact


class Entry(Struct, frozen=True, omit_defaults=True):
    name: str
    url: str | None
    sha256: str
    size: int
    target: str | None = None  # only a bundle has one


class ReleaseIndex(Struct, frozen=True):
    schema: int
    version: str
    artifacts: list[Entry]

    @classmethod
    def of(
        cls, version: str, artifacts: Iterable[Artifact], url_of: Callable[[str], str | None]
    ) -> "ReleaseIndex":
        entries = [
            Entry(each.name, url_of(each.name), each.sha256, each.size, each.target)
            for each in artifacts
        ]
        return cls(1, version, entries)


def read_release_index(path: Path) -> ReleaseIndex | None:
    """None if there is no such file, or it is no index."""
    try:
        return msgspec.convert(files.read_record(path), ReleaseIndex)
    except msgspec.ValidationError:
        return None


def refuse_other_file(path: Path) -> None:
    """`index` may name a file of the user's by mistake."""
    if os.path.lexists(path) and not read_release_index(path):
        raise InTheWayError(path)


def write_release_index(path: Path, index: ReleaseIndex) -> None:
    refuse_other_file(path)
    if read_release_index(path) != index:  # whatever line ends it was checked out with
        files.write(path.resolve(), files.json_bytes(msgspec.to_builtins(index)), durable=True)
