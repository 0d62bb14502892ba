"""Finds room for new strings inside a full string table.

The alternative is a larger copy of the table, which in a runtime is 9 to 20 MB.
"""

from bisect import bisect_left
from itertools import pairwise
from typing import NamedTuple

from ..dynamic import LINKAGE_TAGS, OTHER_STRING_TAGS, Tag
from ..image import encode
from ..library import Library
from ..records import ST_NAME, SYMBOL


class _Hole(NamedTuple):
    """Bytes of the table that nothing refers to any more."""

    offset: int
    size: int


class StringRoom:
    """Plans where strings go. The caller makes the `writes` only if `place` succeeds."""

    def __init__(self, library: Library) -> None:
        self.offsets: dict[str, int] = {}  # of each placed string in the table
        self.writes: dict[int, bytes] = {}  # by address
        self._dynamic = library.dynamic
        self._symbols = library.symbols
        self._table_address = library.dynamic.values[Tag.STRTAB]
        self._sorted_name_offsets = sorted(library.symbols.name_offsets)
        self._reserved = set(library.dynamic.version_strings)  # offsets of strings that must stay
        for tag, value in library.dynamic.entries:
            if tag in OTHER_STRING_TAGS:
                self._reserved.add(value)

    def place(self, texts: list[str]) -> bool:
        """Fill `offsets` and `writes`, and return whether every text found room."""
        old_offsets = self._old_linkage_offsets()
        self._reuse_existing(texts, old_offsets)
        holes = self._erase_unused(old_offsets)
        missing = set(texts) - self.offsets.keys()
        for text in sorted(missing, key=lambda text: (-len(text), text)):  # the longest first
            data = encode(text) + b"\0"
            hole = _take_hole(holes, len(data)) or self._free_a_symbol_name(len(data))
            if not hole:
                return False
            self.offsets[text] = hole.offset
            self.writes[self._table_address + hole.offset] = data.ljust(hole.size, b"\0")
            holes.append(_Hole(hole.offset + len(data), hole.size - len(data)))
        return True

    def _old_linkage_offsets(self) -> list[int]:
        offsets = {value for tag, value in self._dynamic.entries if tag in LINKAGE_TAGS}
        offsets.update(file.name_offset for file in self._dynamic.needed_files)
        return sorted(offsets)

    def _reuse_existing(self, texts: list[str], old_offsets: list[int]) -> None:
        """Place the texts that the table already holds, if only as the tail of another string."""
        old_linkage = {self._dynamic.string(offset): offset for offset in old_offsets}
        for text in texts:
            offset = old_linkage.get(text)
            if offset is None:
                offset = self._dynamic.strings.find(encode(text) + b"\0")
            if offset >= 0:
                self.offsets[text] = offset
                self._reserved.add(offset)

    def _erase_unused(self, old_offsets: list[int]) -> list[_Hole]:
        holes = []
        for offset in old_offsets:
            if self._is_unshared(offset, symbol_count=0):
                hole = _Hole(offset, self._size_at(offset))
                self.writes[self._table_address + offset] = bytes(hole.size)
                holes.append(hole)
        return holes

    def _size_at(self, offset: int) -> int:
        """The size of a string, with its terminator."""
        return len(self._dynamic.raw_string(offset)) + 1

    def _is_unshared(self, offset: int, symbol_count: int) -> bool:
        """Whether the only users of a string's bytes are the given number of symbols."""
        end = offset + self._size_at(offset)
        if offset == 0 or self._dynamic.strings[offset - 1] != 0:
            return False  # it is the table's empty string, or the tail of another
        if any(offset <= reserved < end for reserved in self._reserved):
            return False
        names = self._sorted_name_offsets
        return bisect_left(names, end) - bisect_left(names, offset) == symbol_count

    def _free_a_symbol_name(self, size: int) -> _Hole | None:
        """Free the bytes of a symbol's name by pointing the symbol at the tail of a longer name.

        GNU ld shares tails by itself. lld, which links LiteRT-LM, does not.
        """
        offsets = self._symbols.name_offsets.tolist()
        # Sorting the reversed names puts a name just before one that ends with it.
        reversed_names = [self._dynamic.raw_string(offset)[::-1] for offset in offsets]
        indexes = sorted(range(len(offsets)), key=reversed_names.__getitem__)
        for short, long in pairwise(indexes):
            short_name, long_name = reversed_names[short], reversed_names[long]
            if len(short_name) + 1 < size or not long_name.startswith(short_name):
                continue
            long_is_overwritten = self._table_address + offsets[long] in self.writes
            if long_is_overwritten or not self._is_unshared(offsets[short], symbol_count=1):
                continue
            tail = offsets[long] + len(long_name) - len(short_name)
            self._reserved.update((tail, offsets[short]))
            symbol_address = self._dynamic.values[Tag.SYMTAB] + short * SYMBOL.size
            self.writes[symbol_address] = ST_NAME.pack(tail)
            return _Hole(offsets[short], len(short_name) + 1)
        return None


def _take_hole(holes: list[_Hole], size: int) -> _Hole | None:
    """Remove the first hole that is large enough from the list, and return it."""
    for hole in holes:
        if hole.size >= size:
            holes.remove(hole)
            return hole
    return None
