"""Edits a library's linkage within the room that the file already has, so that nothing in it moves."""

import struct
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

from .dynamic import DF_1_NOW, DF_BIND_NOW, LINKAGE_TAGS, OTHER_STRING_TAGS, Linkage, Tag
from .image import encode
from .library import Library
from .symbols import ENTRY

Writes = dict[int, bytes]
"""Bytes to write, by address."""


def plan_writes(library: Library, wanted: Linkage) -> Writes | None:
    """The writes that give `library` the `wanted` linkage, or None if it has no room."""
    dynamic = library.dynamic
    if len(wanted.version_needs) != len(library.linkage.version_needs):
        return None
    slots = dynamic.segment.file_size // 16
    others = [entry for entry in dynamic.entries if entry[0] not in LINKAGE_TAGS]
    spare = list(_spare_entries(library))
    while len(wanted.entries()) + len(others) >= slots:  # the last slot is DT_NULL
        if not spare:
            return None
        others.remove(spare.pop(0))
    renamed = {old.file: new.file for old, new in zip(library.linkage.version_needs, wanted.version_needs, strict=True)}
    strings = _Strings(library)
    if not strings.place([*(text for _, text in wanted.entries()), *renamed.values()]):
        return None
    writes = strings.writes
    for field, offset in dynamic.file_fields.items():
        writes[field] = struct.pack("<I", strings.offsets[renamed[dynamic.string(offset)]])
    entries = [(tag, strings.offsets[text]) for tag, text in wanted.entries()] + others
    writes[dynamic.segment.address] = b"".join(struct.pack("<QQ", *e) for e in entries).ljust(16 * slots, b"\0")
    return writes


def _spare_entries(library: Library) -> Iterator[tuple[int, int]]:
    """Entries that a loader can do without, the most useless first."""
    dynamic = library.dynamic
    if dynamic.values.get(Tag.FLAGS_1) == DF_1_NOW and dynamic.has_flag(Tag.FLAGS, DF_BIND_NOW):
        yield Tag.FLAGS_1, DF_1_NOW  # DT_FLAGS says the same
    if Tag.RELACOUNT in dynamic.values:
        yield Tag.RELACOUNT, dynamic.values[Tag.RELACOUNT]  # a hint for speed


class _Strings:
    """Finds places for new strings in a full string table."""

    def __init__(self, library: Library) -> None:
        self.dynamic, self.symbols = library.dynamic, library.symbols
        self.table = self.dynamic.strings
        self.offsets: dict[str, int] = {}
        self.writes: Writes = {}
        self.in_use = self.dynamic.version_strings | {v for t, v in self.dynamic.entries if t in OTHER_STRING_TAGS}
        self.symbol_names = sorted(self.symbols.name_offsets)

    def place(self, texts: list[str]) -> bool:
        old = {value for tag, value in self.dynamic.entries if tag in LINKAGE_TAGS}
        old |= set(self.dynamic.file_fields.values())
        present = {self.dynamic.string(offset): offset for offset in sorted(old)}
        for text in texts:
            offset = present[text] if text in present else self.table.find(encode(text) + b"\0")
            if offset >= 0:
                self.offsets[text] = offset
        self.in_use |= set(self.offsets.values())
        holes = [(o, self._size(o)) for o in sorted(old) if self._is_alone(o, symbols=0)]
        base = self.dynamic.values[Tag.STRTAB]
        self.writes |= {base + offset: bytes(size) for offset, size in holes}
        for text in sorted({*texts} - {*self.offsets}, key=lambda text: (-len(text), text)):
            data = encode(text) + b"\0"
            hole = next((hole for hole in holes if hole[1] >= len(data)), None)
            if hole:
                holes.remove(hole)
            elif not (hole := self._fold_a_name(len(data))):
                return False
            self.offsets[text] = hole[0]
            self.writes[base + hole[0]] = data.ljust(hole[1], b"\0")
            holes.append((hole[0] + len(data), hole[1] - len(data)))
        return True

    def _size(self, offset: int) -> int:
        return len(self.dynamic.raw_string(offset)) + 1

    def _is_alone(self, offset: int, symbols: int) -> bool:
        """Whether a string shares its bytes with nothing but the given number of symbols."""
        end = offset + self._size(offset)
        return (
            offset > 0
            and self.table[offset - 1] == 0
            and not any(offset <= used < end for used in self.in_use)
            and bisect_left(self.symbol_names, end) - bisect_left(self.symbol_names, offset) == symbols
        )

    def _fold_a_name(self, size: int) -> tuple[int, int] | None:
        """Free the bytes of a symbol's name by pointing the symbol at the tail of a longer name.

        GNU ld shares tails by itself. lld, which links LiteRT-LM, does not.
        """
        offsets = self.symbols.name_offsets.tolist()
        names = [self.dynamic.raw_string(offset)[::-1] for offset in offsets]
        for short, long in pairwise(sorted(range(len(names)), key=names.__getitem__)):
            length = len(names[short])
            if length + 1 >= size and names[long].startswith(names[short]) and self._is_alone(offsets[short], 1):
                if self.dynamic.values[Tag.STRTAB] + offsets[long] in self.writes:
                    continue
                tail = offsets[long] + len(names[long]) - length
                self.in_use |= {tail, offsets[short]}
                self.writes[self.dynamic.values[Tag.SYMTAB] + short * ENTRY.size] = struct.pack("<I", tail)
                return offsets[short], length + 1
        return None
