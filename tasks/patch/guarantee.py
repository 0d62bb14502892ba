"""What must hold between a library and its edited copy before the copy is kept.

The copy is read afresh from disk, so that nothing rests on what the editor believes it wrote.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from ..elf import records
from ..elf.dynamic import LINKAGE_TAGS, MOVABLE_TABLES, OTHER_STRING_TAGS, Linkage, Tag
from ..elf.edit.linkage import last_resort_entries, spare_entries
from ..elf.image import SHT_DYNAMIC, SHT_STRTAB, Image, Segment, read_range
from ..elf.library import Library
from ..elf.pages import page_faults
from ..elf.versions import VER_NDX_GLOBAL, VERSYM_INDEX
from ..host.files import CHUNK
from ..targets import Target
from .trim_guarantee import broken_by_trimming

MOST_GROWTH = 256 * 1024  # in bytes, not counting a copy of the string table
_EDITABLE_TAGS = {*LINKAGE_TAGS, *MOVABLE_TABLES, Tag.STRSZ, Tag.VERNEEDNUM}
_BLOCK_SIZE = 4096  # string tables are compared in blocks of this size


class _Span(NamedTuple):
    offset: int
    size: int


def broken_guarantee(
    old: Library, new: Library, wanted: Linkage, target: Target, kept: Collection[int] | None = None
) -> str | None:
    """The first way in which `new` is not just `old` with the wanted linkage.

    `kept` holds the old indexes of the symbols that remain, or is None if all do.
    """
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
    if kept is not None:
        return broken_by_trimming(old, new, kept)
    return _broken_by_relinking(old, new)


def _broken_by_relinking(old: Library, new: Library) -> str | None:
    if not _keeps_segments(old.image, new.image):
        return "its segments would change"
    if not _same_symbols(old, new):
        return "its symbols would change"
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


def _same_symbols(old: Library, new: Library) -> bool:
    return (
        _same_fields_but_names(old, new)
        and _same_names(old, new)
        and _same_versions(old, new)
        and old.dynamic.version_definitions == new.dynamic.version_definitions
        and old.symbols.unreachable() == new.symbols.unreachable()
    )


def _same_fields_but_names(old: Library, new: Library) -> bool:
    """For speed, the tables are compared as columns of 32-bit words. Column 0 is st_name."""
    before = memoryview(old.symbols.table).cast("I")
    after = memoryview(new.symbols.table).cast("I")
    columns = records.SYMBOL.size // before.itemsize
    return all(before[column::columns] == after[column::columns] for column in range(1, columns))


def _same_names(old: Library, new: Library) -> bool:
    """For speed, a name is read only if its offset has changed, or the bytes near it have."""
    changed = _changed_offsets(old.dynamic.strings, new.dynamic.strings)
    for before, after in zip(old.symbols.name_offsets, new.symbols.name_offsets, strict=True):
        may_differ = before != after or before in changed
        if may_differ and old.dynamic.raw_string(before) != new.dynamic.raw_string(after):
            return False
    return True


def _changed_offsets(old_table: bytes, new_table: bytes) -> range:
    """A range that holds the offset of every string of the old table that differs in the new."""
    changed_blocks = []
    for start in range(0, len(old_table), _BLOCK_SIZE):
        end = min(start + _BLOCK_SIZE, len(old_table))
        if old_table[start:end] != new_table[start:end]:
            changed_blocks.append(start)
    if not changed_blocks:
        return range(0)
    # A string may start before the first changed block and run into it.
    previous_terminator = old_table.rfind(b"\0", 0, changed_blocks[0])
    return range(previous_terminator, changed_blocks[-1] + _BLOCK_SIZE)


def _same_versions(old: Library, new: Library) -> bool:
    """Each symbol keeps its version, unless the need for that version was removed."""
    removed = old.linkage.version_files.keys() - new.linkage.version_files.keys()
    if not removed:
        return old.symbols.versions == new.symbols.versions
    expected = []
    for version in old.symbols.versions or ():
        is_removed = (version & VERSYM_INDEX) in removed
        expected.append(VER_NDX_GLOBAL if is_removed else version)
    if not new.symbols.versions:  # the table may go only if no symbol has a version left
        return all(version <= VER_NDX_GLOBAL for version in expected)
    return list(new.symbols.versions) == expected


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
