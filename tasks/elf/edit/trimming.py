"""Writes a copy of a library that has only some of its dynamic symbols."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO

from .. import packed_relocations
from ..dynamic import LINKAGE_TAGS, OTHER_STRING_TAGS, SIZED_TABLES, Dynamic, Tag
from ..hash_tables import GnuHashTable, SysvHashTable, gnu_hash, pack_gnu_table, pack_sysv_table
from ..image import (
    SHF_ALLOC,
    SHT_DYNSYM,
    SHT_GNU_HASH,
    SHT_HASH,
    SHT_STRTAB,
    SHT_VERDEF,
    SHT_VERNEED,
    SHT_VERSYM,
    MalformedError,
    Section,
    encode,
)
from ..library import Library
from ..records import (
    DYNAMIC_ENTRY,
    R_INFO,
    R_INFO_OFFSET,
    ST_SHNDX,
    ST_SHNDX_OFFSET,
    SYMBOL,
    VERSYM,
    DynamicEntry,
)
from ..relocations import SYMBOL_SHIFT, SymbolRelocation, symbol_relocations
from ..symbols import SHN_UNDEF
from ..versions import VER_NDX_GLOBAL, Definition, NeededFile, pack_definitions, pack_needs
from .growth import write_at
from .shrinking import ShrunkLayout

_SECTION_TYPES = {
    Tag.SYMTAB: SHT_DYNSYM,
    Tag.STRTAB: SHT_STRTAB,
    Tag.HASH: SHT_HASH,
    Tag.GNU_HASH: SHT_GNU_HASH,
    Tag.VERSYM: SHT_VERSYM,
    Tag.VERDEF: SHT_VERDEF,
    Tag.VERNEED: SHT_VERNEED,
}
# Tables that hold the indexes of symbols, and that no linker writes for our targets by default.
_UNSUPPORTED_TABLES: dict[int, str] = {
    Tag.REL: "DT_REL",
    34: "DT_SYMTAB_SHNDX",
    0x6000000F: "DT_ANDROID_REL",
    0x40000026: "DT_CREL",
    0x6FFFFEFE: "DT_MOVETAB",
    0x6FFFFEFF: "DT_SYMINFO",
}

_STRING_TAGS = (*LINKAGE_TAGS, *OTHER_STRING_TAGS)
_SYMBOLS_PER_GNU_BUCKET = 4  # as lld has it


def write_trimmed(
    stream: IO[bytes], library: Library, kept: Collection[int], texts: Iterable[str], page_size: int
) -> None:
    """`kept` holds indexes of symbols. `texts` join the string table, if there is room for them."""
    sections = _table_sections(library)
    _check_nothing_else_holds_indexes(library, sections)
    relocations = symbol_relocations(library)
    tables = _build_tables(library, kept, may_not_rise=_packed_symbols(relocations))
    contents = {sections[tag]: table for tag, table in tables.contents.items()}
    strings = _with_texts(tables.contents[Tag.STRTAB], texts)
    layout = ShrunkLayout(library.image, {**contents, sections[Tag.STRTAB]: strings}, page_size)
    if not layout.fits:
        strings = tables.contents[Tag.STRTAB]
        layout = ShrunkLayout(library.image, contents, page_size)
    if not layout.fits:
        raise MalformedError("its symbol tables would no longer fit in their place")

    layout.write(stream)
    new_values = {tag: layout.new_address(section) for tag, section in sections.items()}
    new_values[Tag.STRSZ] = len(strings)
    stream.seek(layout.new_offset(library.dynamic.segment.offset))
    for tag, value in tables.entries:
        stream.write(DYNAMIC_ENTRY.pack(DynamicEntry(tag, new_values.get(tag, value))))
    for offset, field in _renumbered_fields(library, relocations, tables.new_indexes):
        write_at(stream, layout.new_offset(offset), field)


def _with_texts(strings: bytes, texts: Iterable[str]) -> bytes:
    for text in texts:
        data = encode(text) + b"\0"
        if data not in strings:
            strings += data
    return strings


def _table_sections(library: Library) -> dict[int, Section]:
    """The section of each table that trimming writes again, by the table's dynamic tag."""
    image, values = library.image, library.dynamic.values
    if not image.sections:
        raise MalformedError("it has no section headers to tell what lies between its tables")
    loaded = [section for section in image.sections if section.flags & SHF_ALLOC]
    by_type_and_address = {(section.type, section.address): section for section in loaded}
    sections: dict[int, Section] = {}
    for tag, section_type in _SECTION_TYPES.items():
        if tag not in values:
            continue
        section = by_type_and_address.get((section_type, values[tag]))
        if not section or section.offset != image.offset_of(values[tag], section.size, tag.name):
            raise MalformedError(f"no section header agrees with its DT_{tag.name}")
        sections[tag] = section
    return sections


def _check_nothing_else_holds_indexes(library: Library, tables: dict[int, Section]) -> None:
    sections, values = library.image.sections, library.dynamic.values
    for tag, name in _UNSUPPORTED_TABLES.items():
        if tag in values:
            raise MalformedError(f"it has a {name} table, whose symbols cannot be renumbered")
    known = [range(values[tag], values[tag] + 1) for tag in tables]
    for tag, size_tag in SIZED_TABLES.items():
        if values.get(tag):
            known.append(range(values[tag], values[tag] + values[size_tag]))
    symbol_table = sections.index(tables[Tag.SYMTAB])
    for section in sections:
        is_known = any(section.address in addresses for addresses in known)
        if section.link == symbol_table and section.size and not is_known:
            raise MalformedError(f"its section {section.name} refers to symbols in an unknown way")


def _packed_symbols(relocations: Sequence[SymbolRelocation]) -> set[int]:
    """The symbols whose index may not rise, because a packed table has no room for more digits."""
    return {each.symbol_index for each in relocations if each.file_offset is None}


def _renumbered_fields(
    library: Library, relocations: Sequence[SymbolRelocation], new_indexes: Mapping[int, int]
) -> Iterator[tuple[int, bytes]]:
    """Each offset in the file that has to change, with its new bytes."""
    packed_infos = {}
    for relocation in relocations:
        old_info = (relocation.symbol_index << SYMBOL_SHIFT) | relocation.type
        new_info = (new_indexes[relocation.symbol_index] << SYMBOL_SHIFT) | relocation.type
        if new_info == old_info:
            continue
        if relocation.file_offset is None:
            packed_infos[old_info] = new_info
        else:
            yield relocation.file_offset + R_INFO_OFFSET, R_INFO.pack(new_info)
    if packed_infos:
        image, values = library.image, library.dynamic.values
        table_range = values[Tag.ANDROID_RELA], values[Tag.ANDROID_RELASZ], "DT_ANDROID_RELA"
        table = packed_relocations.with_lower_infos(image.read(*table_range), packed_infos)
        yield image.offset_of(*table_range), table


@dataclass(frozen=True)
class SymbolTables:
    contents: dict[int, bytes]  # by the dynamic tag that holds the table's address
    new_indexes: dict[int, int]  # of each symbol, by its old one
    entries: list[DynamicEntry]  # they name the new strings, but still have the old addresses


def _build_tables(library: Library, kept: Collection[int], may_not_rise: set[int]) -> SymbolTables:
    """No table gets larger. Nor does the index of any symbol in `may_not_rise`."""
    dynamic, symbols = library.dynamic, library.symbols
    names = {index: symbols.raw_name(index) for index in sorted(kept)}
    contents: dict[int, bytes] = {}
    order = list(names)
    if Tag.GNU_HASH in dynamic.values:
        order, contents[Tag.GNU_HASH] = _hash_for_gnu(library, names, may_not_rise)
    if Tag.HASH in dynamic.values:
        old_header = SysvHashTable(library.image, dynamic.values[Tag.HASH]).header
        bucket_count = min(old_header.bucket_count, len(order))
        contents[Tag.HASH] = pack_sysv_table([names[index] for index in order], bucket_count)

    old_offsets = {symbols.entry(index).st_name for index in order} | _other_strings(dynamic)
    contents[Tag.STRTAB], offsets = _pack_strings(dynamic, old_offsets)
    symbol_table = bytearray()
    for entry in map(symbols.entry, order):
        symbol_table += SYMBOL.pack(entry._replace(st_name=offsets[entry.st_name]))
    contents[Tag.SYMTAB] = bytes(symbol_table)
    if symbols.versions:
        contents[Tag.VERSYM] = b"".join(VERSYM.pack(symbols.versions[index]) for index in order)
    if dynamic.definitions:
        contents[Tag.VERDEF] = _pack_definitions(dynamic, offsets)
    if dynamic.needed_files:
        contents[Tag.VERNEED] = _pack_needs(dynamic, offsets)

    entries = []
    for tag, value in dynamic.entries:
        entries.append(DynamicEntry(tag, offsets[value] if tag in _STRING_TAGS else value))
    return SymbolTables(contents, {old: new for new, old in enumerate(order)}, entries)


def _hash_for_gnu(
    library: Library, names: dict[int, bytes], may_not_rise: set[int]
) -> tuple[list[int], bytes]:
    """The order of symbols that a GNU hash table demands, and the table."""
    old = GnuHashTable(library.image, library.dynamic.values[Tag.GNU_HASH]).header
    unhashed = [index for index in names if index < old.first_symbol]
    hashes = {index: gnu_hash(name) for index, name in names.items() if index >= old.first_symbol}
    bucket_count = old.bucket_count  # by which the symbols are sorted already
    if may_not_rise.isdisjoint(hashes):
        bucket_count = min(bucket_count, len(hashes) // _SYMBOLS_PER_GNU_BUCKET + 1)
    hashed = sorted(hashes, key=lambda index: hashes[index] % bucket_count)
    template = old._replace(bucket_count=bucket_count, first_symbol=len(unhashed))
    return unhashed + hashed, pack_gnu_table([hashes[index] for index in hashed], template)


def _other_strings(dynamic: Dynamic) -> set[int]:
    """The offsets of the strings that are not the names of symbols."""
    offsets = {value for tag, value in dynamic.entries if tag in _STRING_TAGS}
    offsets.update(file.name_offset for file in dynamic.needed_files)
    return offsets | dynamic.version_strings


def _pack_strings(dynamic: Dynamic, old_offsets: Iterable[int]) -> tuple[bytes, dict[int, int]]:
    """A table of these strings in their old order, and the new offset of each by its old one."""
    table = bytearray(1)  # the empty string comes first
    offsets = {0: 0}
    old_end = 1  # of the last string that was copied
    for offset in sorted(set(old_offsets) - {0}):
        if offset >= old_end:  # otherwise it is the tail of the last one, and stays so
            text = dynamic.raw_string(offset) + b"\0"
            table += text
            old_end = offset + len(text)
        offsets[offset] = len(table) - (old_end - offset)
    return bytes(table), offsets


def _pack_definitions(dynamic: Dynamic, offsets: dict[int, int]) -> bytes:
    definitions = []
    for definition in dynamic.definitions:
        names = [offsets[old] for old in definition.name_offsets]
        definitions.append(Definition(definition.record, names))
    return pack_definitions(definitions)


def _pack_needs(dynamic: Dynamic, offsets: dict[int, int]) -> bytes:
    files = []
    for file in dynamic.needed_files:
        versions = [each._replace(vna_name=offsets[each.vna_name]) for each in file.versions]
        files.append(NeededFile(offsets[file.name_offset], versions))
    return pack_needs(files)


def make_undefined(copy: IO[bytes], library: Library, indexes: Iterable[int]) -> None:
    """Turn some exports into imports, in a copy of the library that only a linker will read."""
    image, tables = library.image, library.dynamic.values
    for index in indexes:
        symbol = image.offset_of(tables[Tag.SYMTAB] + index * SYMBOL.size, SYMBOL.size, "a symbol")
        write_at(copy, symbol + ST_SHNDX_OFFSET, ST_SHNDX.pack(SHN_UNDEF))
        if Tag.VERSYM in tables:
            version = tables[Tag.VERSYM] + index * VERSYM.size
            offset = image.offset_of(version, VERSYM.size, "a symbol's version")
            write_at(copy, offset, VERSYM.pack(VER_NDX_GLOBAL))
