"""What must hold between a library and its edited copy before the copy is kept.

This checks bytes, pages and hash tables. lief_check.py checks symbols, versions and relocations.
The copy is read afresh from disk, so that nothing depends on the editor's own account.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from ..elf import records
from ..elf.dynamic import LINKAGE_TAGS, MOVABLE_TABLES, OTHER_STRING_TAGS, Linkage, Tag
from ..elf.edit.linkage import last_resort_entries, spare_entries
from ..elf.hash_tables import GnuHashTable, SysvHashTable
from ..elf.image import (
    PT_DYNAMIC,
    PT_INTERP,
    PT_LOAD,
    PT_NOTE,
    PT_PHDR,
    SHF_ALLOC,
    SHT_DYNAMIC,
    SHT_NOBITS,
    SHT_NOTE,
    SHT_STRTAB,
    Image,
    Section,
    Segment,
    read_range,
)
from ..elf.library import Library
from ..elf.pages import page_faults
from ..elf.relocations import relocation_tables
from ..host.files import CHUNK
from ..targets import Target

MOST_GROWTH = 256 * 1024  # in bytes, not counting a copy of the string table
_EDITABLE_TAGS = {*LINKAGE_TAGS, *MOVABLE_TABLES, Tag.STRSZ, Tag.VERNEEDNUM}

_PT_GNU_PROPERTY = 0x6474E553
# The segments that an edit may move, split or drop.
_EDITABLE_SEGMENTS = (PT_LOAD, PT_PHDR, PT_DYNAMIC, PT_INTERP, PT_NOTE, _PT_GNU_PROPERTY)
_HASH_TABLES: dict[Tag, type[GnuHashTable | SysvHashTable]] = {
    Tag.GNU_HASH: GnuHashTable,
    Tag.HASH: SysvHashTable,
}


class _Span(NamedTuple):
    offset: int
    size: int


def check_bytes_unchanged(
    old: Library, new: Library, wanted: Linkage, target: Target, *, trimmed: bool = False
) -> str | None:
    """The first way in which `new` is not just `old` with the wanted linkage."""
    if new.linkage != wanted:
        return "the result does not have the linkage that was asked for"
    already_broken = page_faults(old.image, target)
    for rule, message in page_faults(new.image, target).items():
        if rule not in already_broken:
            return f"the result would break {rule}. {message.removesuffix('.')}"
    growth = _growth(old, new)
    if growth > MOST_GROWTH:
        return f"it would grow by {growth} bytes"
    droppable = [*spare_entries(old), *last_resort_entries(old)]
    if _other_entries(old, droppable) != _other_entries(new, droppable):
        return "its other dynamic entries would change"
    return _broken_by_trimming(old, new) if trimmed else _broken_by_relinking(old, new)


def _broken_by_relinking(old: Library, new: Library) -> str | None:
    if not _keeps_segments(old.image, new.image):
        return "its segments would change"
    if old.symbols.unreachable() != new.symbols.unreachable():
        return "a hash table would miss one of its exports"
    offset = _first_changed_chunk(old, new)
    if offset is not None:
        return f"its code or data would change after offset {offset:#x}"
    return None


def _growth(old: Library, new: Library) -> int:
    growth = new.image.size - old.image.size
    if new.dynamic.values[Tag.STRTAB] != old.dynamic.values[Tag.STRTAB]:
        growth -= len(new.dynamic.strings)
    return growth


def _keeps_segments(old: Image, new: Image) -> bool:
    return all(load in new.loads or _holds_only_moved_tables(old, load) for load in old.loads)


def _holds_only_moved_tables(image: Image, load: Segment) -> bool:
    """Whether this is a segment that an earlier edit added, which a later one may replace."""
    types = {section.type for section in image.sections_in(load)}
    return bool(types) and types <= {SHT_STRTAB, SHT_DYNAMIC}


def _other_entries(
    library: Library, droppable: list[records.DynamicEntry]
) -> list[tuple[int, int | str]]:
    """The dynamic entries that the editor may neither change nor drop."""
    entries: list[tuple[int, int | str]] = []
    for entry in library.dynamic.entries:
        if entry.d_tag in OTHER_STRING_TAGS:
            entries.append((entry.d_tag, library.dynamic.string(entry.d_val)))
        elif entry.d_tag not in _EDITABLE_TAGS and entry not in droppable:
            entries.append(entry)
    return entries


def _first_changed_chunk(old: Library, new: Library) -> int | None:
    for offset, size in _fixed_chunks(old):
        before = read_range(old.path, offset, size, "the file")
        after = read_range(new.path, offset, size, "the file")
        if before != after:
            return offset
    return None


def _fixed_chunks(library: Library) -> Iterator[_Span]:
    """All of the file that lies between the editable spans, in chunks."""
    end_of_file = _Span(library.image.size, 0)
    position = 0
    for span in sorted([*_editable_spans(library), end_of_file]):
        for offset in range(position, span.offset, CHUNK):
            yield _Span(offset, min(CHUNK, span.offset - offset))
        position = max(position, span.offset + span.size)


def _editable_spans(library: Library) -> Iterator[_Span]:
    """The headers and tables that are compared by their meaning, and not byte for byte."""
    image, dynamic, symbols = library.image, library.dynamic, library.symbols
    yield _Span(records.E_PHNUM_OFFSET, records.E_PHNUM.size)
    most_segments = len(image.segments) + 1
    yield _Span(image.segments_offset, records.PROGRAM_HEADER.size * most_segments)
    yield _Span(image.sections_offset, records.SECTION_HEADER.size * len(image.sections))
    yield _Span(dynamic.segment.offset, dynamic.segment.file_size)
    table_sizes = {
        Tag.STRTAB: len(dynamic.strings),
        Tag.SYMTAB: len(symbols.table),
        Tag.VERSYM: records.VERSYM.size * symbols.count,
        Tag.VERNEED: dynamic.needs_size,
    }
    for tag, size in table_sizes.items():
        if tag in dynamic.values:
            yield _Span(image.offset_of(dynamic.values[tag], 0, tag.name), size)


def _broken_by_trimming(old: Library, new: Library) -> str | None:
    """Here offsets differ, so the files are compared section by section."""
    if not _hash_tables_find_every_export(new):
        return "a hash table would miss one of its exports"
    if _without_symbols(old) != _without_symbols(new):
        return "its relocations would change in more than their symbols"
    if _fixed_segments(old.image) != _fixed_segments(new.image):
        return "its segments would change"
    if len(old.image.sections) != len(new.image.sections):
        return "its sections would change"
    for before, after in zip(old.image.sections, new.image.sections, strict=True):
        if not _is_rewritten(old, before) and not _same_section(old, new, before, after):
            return f"its code or data would change in {before.name}"
    return None


def _hash_tables_find_every_export(library: Library) -> bool:
    exports = set(range(library.symbols.count)) - library.symbols.unexported()
    for tag, kind in _HASH_TABLES.items():
        if tag in library.dynamic.values:
            table = kind(library.image, library.dynamic.values[tag])
            if any(
                each not in table.candidates(library.symbols.raw_name(each)) for each in exports
            ):
                return False
    return True


def _without_symbols(library: Library) -> list[bytes]:
    """The addresses, types and addends of all relocations."""
    columns = []
    for table, _ in relocation_tables(library):
        types = memoryview(table.infos.tobytes()).cast("I")[::2]  # the low half of each r_info
        columns += [table.addresses.tobytes(), types.tobytes(), table.addends.tobytes()]
    return columns


def _fixed_segments(image: Image) -> list[Segment]:
    fixed = [segment for segment in image.segments if segment.type not in _EDITABLE_SEGMENTS]
    return [replace(segment, offset=0) for segment in fixed]


def _is_rewritten(library: Library, section: Section) -> bool:
    """Whether it is the dynamic section or a table of symbols, which are compared by meaning."""
    tables = [library.dynamic.values.get(tag) for tag in MOVABLE_TABLES]
    return section.type == SHT_DYNAMIC or _is_loaded_at(section, tables)


def _is_loaded_at(section: Section, addresses: Collection[int | None]) -> bool:
    return bool(section.flags & SHF_ALLOC) and section.address in addresses


def _same_section(old: Library, new: Library, before: Section, after: Section) -> bool:
    may_move = before.type == SHT_NOTE or before.name == ".interp"
    address = after.address if may_move else before.address
    if replace(before, address=address, offset=after.offset) != after:
        return False
    if before.flags & SHF_ALLOC and before.size:
        if not may_move and _mapping(old.image, before) != _mapping(new.image, after):
            return False
        relocations = (Tag.RELA, Tag.JMPREL, Tag.ANDROID_RELA)
        if _is_loaded_at(before, [old.dynamic.values.get(tag) for tag in relocations]):
            return True
    return before.type == SHT_NOBITS or _same_bytes(old.image, new.image, before, after)


def _mapping(image: Image, section: Section) -> tuple[int, ...] | None:
    """How the loader maps a section: the permissions, the alignment and the zero fill."""
    for load in image.loads:
        if load.address <= section.address and section.address + section.size <= load.end:
            is_stored = section.type != SHT_NOBITS
            if is_stored and section.offset - load.offset != section.address - load.address:
                return None
            return load.flags, load.align, load.size - load.file_size
    return None


def _same_bytes(old: Image, new: Image, before: Section, after: Section) -> bool:
    for start in range(0, before.size, CHUNK):
        size = min(CHUNK, before.size - start)
        old_bytes = read_range(old.path, before.offset + start, size, "a section")
        if old_bytes != read_range(new.path, after.offset + start, size, "a section"):
            return False
    return True
