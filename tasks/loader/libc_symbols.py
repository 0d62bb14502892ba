"""Which library of a libc has which symbol since when.

The embedded toolchain carries this table, to make its stub libraries from. Its format is described
in the README of ziglang/libc-abi-tools.
"""

import functools
import io
import threading
from collections.abc import Iterator
from dataclasses import dataclass

from ..host.toolchain.programs import zig_folder
from ..targets import Version

_HIGH_BIT = 0x80  # marks the last item of a list; in LEB128, that more bytes follow
_LOW_BITS = 0x7F
_LIBRARY_INDEX_BITS = 0x1F


@dataclass(frozen=True)
class _Entry:
    """One library has one symbol on some targets."""

    symbol: str
    target_mask: int  # a bit for each of the table's targets
    library_index: int
    version_indexes: list[int]


@dataclass(frozen=True)
class _Table:
    libraries: list[str]
    versions: list[Version]
    triples: list[str]
    entries: list[_Entry]


_reading = threading.Lock()  # the targets' threads all ask at once, and one reading serves them


@functools.cache
def libc_symbols(libc: str, triple: str) -> dict[str, dict[str, Version]]:
    """Symbol -> library (`c`, `m`, `dl` and so on) -> first version."""
    with _reading:
        table = _read_table(libc)
    target_bit = 1 << table.triples.index(triple)
    symbols: dict[str, dict[str, Version]] = {}
    for entry in table.entries:
        if not entry.target_mask & target_bit:
            continue
        library = table.libraries[entry.library_index]
        since = min(table.versions[index] for index in entry.version_indexes)
        owners = symbols.setdefault(entry.symbol, {})
        if library not in owners or since < owners[library]:
            owners[library] = since
    return symbols


@functools.cache
def _read_table(libc: str) -> _Table:
    reader = _Reader((zig_folder() / "lib" / "libc" / libc / "abilists").read_bytes())
    libraries = reader.strings()
    versions = reader.versions()
    triples = reader.strings()
    functions = list(reader.entries(have_sizes=False))
    variables = list(reader.entries(have_sizes=True))  # thread-local ones follow, and are not read
    return _Table(libraries, versions, triples, functions + variables)


class _Reader:
    """Reads the parts of an `abilists` file, in order."""

    def __init__(self, content: bytes) -> None:
        self._stream = io.BytesIO(content)

    def strings(self) -> list[str]:
        count = self._byte()
        return [self._string() for _ in range(count)]

    def versions(self) -> list[Version]:
        versions: list[Version] = []
        for _ in range(self._byte()):
            major, minor, _patch = self._stream.read(3)
            versions.append((major, minor))
        return versions

    def entries(self, *, have_sizes: bool) -> Iterator[_Entry]:
        count = int.from_bytes(self._stream.read(2), "little")
        symbol = None
        for _ in range(count):
            if symbol is None:  # only the first of a symbol's entries holds its name
                symbol = self._string()
            target_mask = self._leb128()
            if have_sizes:
                self._leb128()
            library = self._byte()
            yield _Entry(symbol, target_mask, library & _LIBRARY_INDEX_BITS, self._indexes())
            if library & _HIGH_BIT:
                symbol = None

    def _byte(self) -> int:
        return self._stream.read(1)[0]

    def _string(self) -> str:
        text = bytearray()
        while byte := self._byte():
            text.append(byte)
        return text.decode()

    def _indexes(self) -> list[int]:
        indexes = []
        while True:
            byte = self._byte()
            indexes.append(byte & _LOW_BITS)
            if byte & _HIGH_BIT:
                return indexes

    def _leb128(self) -> int:
        value = 0
        shift = 0
        while True:
            byte = self._byte()
            value |= (byte & _LOW_BITS) << shift
            if not byte & _HIGH_BIT:
                return value
            shift += 7
