"""A library's dynamic relocations, plain or packed.

A runtime has hundreds of thousands, so they are read a field at a time, as views of the tables.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from . import packed_relocations
from .dynamic import DF_STATIC_TLS, SIZED_TABLES, Tag
from .image import EM_AARCH64, EM_X86_64, MalformedError
from .library import Library
from .packed_relocations import Columns
from .records import R_INFO, RELA

R_X86_64_TPOFF64 = 18
R_X86_64_TLSDESC = 36
R_AARCH64_TLS_TPREL = 1030
_INITIAL_EXEC_RELOCATION = {EM_X86_64: R_X86_64_TPOFF64, EM_AARCH64: R_AARCH64_TLS_TPREL}
_TYPE_MASK = 0xFFFFFFFF  # in r_info
SYMBOL_SHIFT = 32  # in r_info
_WORD_SIZE = R_INFO.size
_WORD_BITS = 64


class SymbolRelocation(NamedTuple):
    address: int
    type: int
    addend: int
    symbol_index: int
    file_offset: int | None  # of the whole entry, or None if it is packed


_listed: WeakKeyDictionary[Library, list[SymbolRelocation]] = WeakKeyDictionary()
_distinct_infos: WeakKeyDictionary[Library, set[int]] = WeakKeyDictionary()


def symbol_relocations(library: Library) -> list[SymbolRelocation]:
    """Every dynamic relocation that names a symbol, once for each table that it lies in."""
    if library not in _listed:
        _listed[library] = _list_symbol_relocations(library)
    return list(_listed[library])


def _list_symbol_relocations(library: Library) -> list[SymbolRelocation]:
    found = []
    for table, start in relocation_tables(library):
        for position, info in enumerate(table.infos):
            if info <= _TYPE_MASK:  # it names no symbol
                continue
            addend = table.addends[position].to_bytes(_WORD_SIZE, "little")
            relocation = SymbolRelocation(
                address=table.addresses[position],
                type=info & _TYPE_MASK,
                addend=int.from_bytes(addend, "little", signed=True),
                symbol_index=info >> SYMBOL_SHIFT,
                file_offset=None if start is None else start + position * RELA.size,
            )
            found.append(relocation)
    return found


def highest_symbol_index(library: Library) -> int:
    """The last symbol that a relocation names, or 0."""
    return max(_infos(library), default=0) >> SYMBOL_SHIFT


def has_initial_exec_tls(library: Library) -> bool:
    """Not every linker sets the flag that says so, so the relocations are searched too."""
    if library.dynamic.has_flag(Tag.FLAGS, DF_STATIC_TLS):
        return True
    return _INITIAL_EXEC_RELOCATION[library.image.machine] in relocation_types(library)


def symbols_relocated_by(library: Library, types: Collection[int]) -> set[int]:
    """The indexes of the symbols that relocations of these types name. 0 stands for none."""
    return {info >> SYMBOL_SHIFT for info in _infos(library) if info & _TYPE_MASK in types}


def relocation_types(library: Library) -> set[int]:
    return {info & _TYPE_MASK for info in _infos(library)}


def pointer_targets(library: Library) -> Iterator[int]:
    """Every addend. That of a pointer into the library itself is the address that it points to."""
    for columns, _ in relocation_tables(library):
        yield from columns.addends
    table = _read_table(library, Tag.RELR) + _read_table(library, Tag.ANDROID_RELR)
    with library.path.open("rb") as stream:
        for address in _relr_addresses(table):  # RELR keeps each addend in the pointer itself
            stream.seek(library.image.offset_of(address, _WORD_SIZE, "a relocated pointer"))
            yield int.from_bytes(stream.read(_WORD_SIZE), "little")


def _infos(library: Library) -> set[int]:
    """Each value of r_info that occurs. Most relocations share one, so there are few."""
    if library not in _distinct_infos:
        infos: set[int] = set()
        for table, _ in relocation_tables(library):
            infos.update(table.infos)
        _distinct_infos[library] = infos
    return _distinct_infos[library]


def relocation_tables(library: Library) -> Iterator[tuple[Columns, int | None]]:
    """Each table that has addends, with its offset in the file if it is plain."""
    if data := _read_table(library, Tag.ANDROID_RELA):
        yield packed_relocations.unpack(data, most=library.image.size // _WORD_SIZE), None
    for tag in (Tag.RELA, Tag.JMPREL):
        if data := _read_table(library, tag):
            words, step = _words(data, RELA.size), RELA.size // _WORD_SIZE
            start = library.image.offset_of(library.dynamic.values[tag], len(data), tag.name)
            yield Columns(words[0::step], words[1::step], words[2::step]), start


def _words(table: bytes, entry_size: int) -> memoryview:
    if len(table) % entry_size:
        raise MalformedError("a relocation table ends in the middle of an entry")
    return memoryview(table).cast("Q")


def _relr_addresses(table: bytes) -> Iterator[int]:
    """An even entry is an address. An odd one is a bitmap of the words that come next."""
    next_address = 0
    for entry in _words(table, _WORD_SIZE):
        if entry % 2 == 0:
            yield entry
            next_address = entry + _WORD_SIZE
            continue
        for bit in range(1, _WORD_BITS):
            if entry & (1 << bit):
                yield next_address
            next_address += _WORD_SIZE


def _read_table(library: Library, tag: Tag) -> bytes:
    address = library.dynamic.values.get(tag)
    size = library.dynamic.values.get(SIZED_TABLES[tag])
    if not address or not size:
        return b""
    return library.image.read(address, size, f"DT_{tag.name}")
