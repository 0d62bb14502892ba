"""Gives a library a new linkage: within the room that it has, or else in one new segment.

General ELF editors shift the whole image to make room, and then have to rewrite every symbol and
relocation. LIEF 1.0 shifts by 4 KB whatever the page size, gives packed relocations the wrong
symbols, and leaves a .bss header that makes strip drop the section. Here nothing that code refers
to ever moves.
"""

import re
from typing import IO, NamedTuple

from ..dynamic import DF_1_NOW, DF_BIND_NOW, LINKAGE_TAGS, MOVABLE_TABLES, Dynamic, Linkage, Tag
from ..image import (
    EM_AARCH64,
    EM_X86_64,
    SHF_EXECINSTR,
    SHT_PROGBITS,
    SHT_VERNEED,
    SHT_VERSYM,
    MalformedError,
    encode,
)
from ..library import Library
from ..records import DYNAMIC_ENTRY, VERSYM, DynamicEntry
from ..versions import VER_NDX_GLOBAL, VERSYM_INDEX, NeededFile, pack_needs
from .growth import NewSegment, edit_section_header, write_at
from .references import refers_to
from .string_room import StringRoom

# New values for dynamic entries, by tag. None removes the entry.
_Changes = dict[int, int | None]
_FIELD_SIZE = 8  # of d_tag and of d_val

# `_fini` as glibc's crti.o and crtn.o make it when nothing is linked between them.
_EMPTY_FINI = {
    EM_X86_64: re.compile(
        rb"(\xf3\x0f\x1e\xfa)?"  # endbr64
        rb"\x48\x83\xec\x08"  # sub $8, %rsp
        rb"\x48\x83\xc4\x08"  # add $8, %rsp
        rb"\xc3"  # ret
    ),
    EM_AARCH64: re.compile(
        rb"(\x1f\x20\x03\xd5)?"  # nop
        rb"\xfd\x7b\xbf\xa9"  # stp x29, x30, [sp, #-16]!
        rb"\xfd\x03\x00\x91"  # mov x29, sp
        rb"\xfd\x7b\xc1\xa8"  # ldp x29, x30, [sp], #16
        rb"\xc0\x03\x5f\xd6"  # ret
    ),
}
_LONGEST_EMPTY_FINI = 20


class _Strings(NamedTuple):
    offsets: dict[str, int]
    larger_table: bytes | None  # the table to move to a new segment, if the old one had no room


def set_linkage(stream: IO[bytes], library: Library, wanted: Linkage, page_size: int) -> None:
    """`stream` is a copy of the library, open for reading and writing."""
    dynamic = library.dynamic
    strings = _place_strings(stream, library, wanted)
    changes = _write_version_needs(stream, library, wanted, strings.offsets)
    if strings.larger_table:
        changes[Tag.STRSZ] = len(strings.larger_table)

    entries = _new_entries(dynamic, wanted, strings.offsets, changes)
    capacity = dynamic.segment.file_size // DYNAMIC_ENTRY.size - 1  # the last slot is for DT_NULL
    dropped = _entries_to_drop(library, excess=max(len(entries) - capacity, 0))
    entries_fit = dropped is not None
    if dropped:
        entries = [entry for entry in entries if entry not in dropped]

    if strings.larger_table or not entries_fit:
        segment = NewSegment(stream, library.image, page_size)
        if strings.larger_table:
            segment.put_strings(dynamic.values[Tag.STRTAB], strings.larger_table)
        entries = [_follow_move(entry, segment.moved) for entry in entries]
        if not entries_fit:
            segment.put_dynamic(_pack_entries(entries, len(entries)))
        segment.finish()
    if entries_fit:
        write_at(stream, dynamic.segment.offset, _pack_entries(entries, capacity))


def _entries_to_drop(library: Library, excess: int) -> list[DynamicEntry] | None:
    """What makes room for `excess` more entries. None if the section has to move instead."""
    spare = spare_entries(library)
    if excess <= len(spare):
        return spare[:excess]
    # The loader would neither read nor relocate the old entries, so nothing else may read them.
    segment = library.dynamic.segment
    if not refers_to(library, range(segment.address, segment.end, _FIELD_SIZE)):
        return None
    spare += last_resort_entries(library)
    if excess <= len(spare):
        return spare[:excess]
    raise MalformedError(
        f"its dynamic section is too small by {excess - len(spare)} of its entries, "
        "and cannot move because the library refers to it (as _DYNAMIC)"
    )


def _write_at_address(
    stream: IO[bytes], library: Library, address: int, data: bytes, what: str
) -> None:
    write_at(stream, library.image.offset_of(address, len(data), what), data)


def _place_strings(stream: IO[bytes], library: Library, wanted: Linkage) -> _Strings:
    """Write the linkage's strings into the string table, or else add them to a copy of it."""
    texts = [text for _, text in wanted.entries()]
    texts += [need.file for need in wanted.version_needs]
    texts = list(dict.fromkeys(texts))
    room = StringRoom(library)
    if room.place(texts):
        for address, data in room.writes.items():
            _write_at_address(stream, library, address, data, "a string")
        return _Strings(room.offsets, larger_table=None)

    offsets = {}
    table = bytearray(library.dynamic.strings)
    for text in texts:
        offsets[text] = len(table)
        table += encode(text) + b"\0"
    return _Strings(offsets, larger_table=bytes(table))


def _new_entries(
    dynamic: Dynamic, wanted: Linkage, offsets: dict[str, int], changes: _Changes
) -> list[DynamicEntry]:
    """The entries of the new linkage, and then the library's others in their old order."""
    entries = [DynamicEntry(tag, offsets[text]) for tag, text in wanted.entries()]
    for tag, old_value in dynamic.entries:
        value = changes.get(tag, old_value)
        if tag not in LINKAGE_TAGS and value is not None:
            entries.append(DynamicEntry(tag, value))
    return entries


def _follow_move(entry: DynamicEntry, moved: dict[int, int]) -> DynamicEntry:
    if entry.d_tag in MOVABLE_TABLES and entry.d_val in moved:
        return DynamicEntry(entry.d_tag, moved[entry.d_val])
    return entry


def _pack_entries(entries: list[DynamicEntry], capacity: int) -> bytes:
    """The entries, with DT_NULL in each unused slot and in one more at the end."""
    table = b"".join(map(DYNAMIC_ENTRY.pack, entries))
    return table.ljust(DYNAMIC_ENTRY.size * (capacity + 1), b"\0")


def _write_version_needs(
    stream: IO[bytes], library: Library, wanted: Linkage, offsets: dict[str, int]
) -> _Changes:
    """Write the table again in its place, with files renamed or removed as the linkage says."""
    dynamic = library.dynamic
    if not dynamic.needed_files:
        return {}
    new_names = wanted.version_files
    kept = []
    for file in dynamic.needed_files:
        # A file's versions are renamed or removed together, so the first speaks for all.
        index = file.versions[0].vna_other & VERSYM_INDEX
        if index in new_names:
            kept.append(NeededFile(offsets[new_names[index]], file.versions))
    table = pack_needs(kept).ljust(dynamic.needs_size, b"\0")
    address = dynamic.values[Tag.VERNEED]
    _write_at_address(stream, library, address, table, "the version-needs table")
    if len(kept) == len(dynamic.needed_files):
        return {}
    _unversion_imports(stream, library, library.linkage.version_files.keys() - new_names.keys())
    return _set_needed_file_count(stream, library, len(kept))


def _unversion_imports(stream: IO[bytes], library: Library, removed: set[int]) -> None:
    """Let the imports that asked for a removed version accept any."""
    if not library.symbols.versions:
        return
    table = bytearray()
    for version in library.symbols.versions:
        is_removed = (version & VERSYM_INDEX) in removed
        table += VERSYM.pack(VER_NDX_GLOBAL if is_removed else version)
    address = library.dynamic.values[Tag.VERSYM]
    _write_at_address(stream, library, address, bytes(table), "the symbols' versions")


def _set_needed_file_count(stream: IO[bytes], library: Library, count: int) -> _Changes:
    """Record how many files the version-needs table has left, and retire it if there are none."""
    changes: _Changes = {Tag.VERNEEDNUM: count}
    retired_types = []
    if count == 0:
        changes = {Tag.VERNEED: None, Tag.VERNEEDNUM: None}
        retired_types.append(SHT_VERNEED)
        if Tag.VERDEF not in library.dynamic.values:
            # glibc crashes if symbols have versions and there is no table to look them up in.
            changes[Tag.VERSYM] = None
            retired_types.append(SHT_VERSYM)
    for section in library.image.sections:
        if section.type == SHT_VERNEED:
            edit_section_header(stream, library.image, section, sh_info=count)
        if section.type in retired_types:
            edit_section_header(stream, library.image, section, sh_type=SHT_PROGBITS)
    return changes


def spare_entries(library: Library) -> list[DynamicEntry]:
    """The entries that say nothing new, the least useful first."""
    dynamic = library.dynamic
    spare = []
    if dynamic.values.get(Tag.FLAGS_1) == DF_1_NOW and dynamic.has_flag(Tag.FLAGS, DF_BIND_NOW):
        spare.append(DynamicEntry(Tag.FLAGS_1, DF_1_NOW))  # DT_FLAGS says the same
    if Tag.RELACOUNT in dynamic.values:  # only a hint that speeds up loading
        spare.append(DynamicEntry(Tag.RELACOUNT, dynamic.values[Tag.RELACOUNT]))
    return spare


def last_resort_entries(library: Library) -> list[DynamicEntry]:
    """More that loading does not depend on, for a section that is full and cannot move.

    DT_PREINIT_ARRAY is not among them: glibc runs it for a library that is opened with dlopen.
    """
    values = library.dynamic.values
    entries = []
    if _has_empty_fini(library):
        entries.append(DynamicEntry(Tag.FINI, values[Tag.FINI]))
    if Tag.SYMENT in values:  # glibc never reads it, and Bionic checks it only if it is there
        entries.append(DynamicEntry(Tag.SYMENT, values[Tag.SYMENT]))
    return entries


def _has_empty_fini(library: Library) -> bool:
    image, address = library.image, library.dynamic.values.get(Tag.FINI)
    for section in image.sections:
        if section.address == address and section.flags & SHF_EXECINSTR:
            code = image.read(section.address, min(section.size, _LONGEST_EMPTY_FINI), "its code")
            return bool(_EMPTY_FINI[image.machine].match(code))
    return False
