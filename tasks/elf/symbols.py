"""The dynamic symbols of a library.

A name is looked up through the library's own hash table, as the loader does. That reveals a
damaged table, and the 220,000 exports of a runtime never have to become Python objects.
"""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from .dynamic import Dynamic, Tag
from .hash_tables import GnuHashTable, SysvHashTable
from .image import SHT_DYNSYM, Image, MalformedError, encode
from .records import ST_INFO_OFFSET, ST_NAME, ST_SHNDX, ST_SHNDX_OFFSET, SYMBOL, VERSYM, SymbolEntry
from .versions import VER_NDX_GLOBAL, VER_NDX_LOCAL, VERSYM_HIDDEN, VERSYM_INDEX

STT_OBJECT = 1
STT_FUNC = 2
STT_TLS = 6
STT_IFUNC = 10

STB_LOCAL = 0
STB_WEAK = 2
STB_GNU_UNIQUE = 10

SHN_UNDEF = 0

_BINDING_SHIFT = 4  # in st_info
_TYPE_MASK = 0xF
_WILDCARD = re.compile(r"[*?\[]")
_LOCAL_INFO = re.compile(rb"[\x00-\x0f]")  # an st_info with the binding STB_LOCAL


class Symbol(NamedTuple):
    name: str
    type: int
    weak: bool
    version_index: int  # VER_NDX_LOCAL or VER_NDX_GLOBAL if it has no version
    hidden: bool  # `name@V`, not the default `name@@V`
    unique: bool  # STB_GNU_UNIQUE, which only glibc binds to


class Symbols:
    def __init__(self, image: Image, dynamic: Dynamic) -> None:
        self._dynamic = dynamic
        self._hash_table = _read_hash_table(image, dynamic)
        address = dynamic.required(Tag.SYMTAB)
        self.count = self._hash_table.symbol_count
        section = image.section(SHT_DYNSYM)
        if section and section.address == address:
            # If a library exports nothing, GNU ld's hash table does not count its imports.
            self.count = max(self.count, section.size // SYMBOL.size)
        self.table = image.read(address, self.count * SYMBOL.size, "the symbol table")

        self.versions: memoryview | None = None  # each symbol's entry in the DT_VERSYM table
        if Tag.VERSYM in dynamic.values:
            size = self.count * VERSYM.size
            data = image.read(dynamic.values[Tag.VERSYM], size, "the symbols' versions")
            self.versions = memoryview(data).cast("H")

        # This raises an error if any name lies outside the string table.
        dynamic.raw_string(max(self.name_offsets, default=0))
        self._unexported = self._find_unexported()
        self.imports = tuple(self._read_imports())
        self._check_versions_are_known()

    @property
    def name_offsets(self) -> memoryview:
        """The st_name of every symbol, as a view of the table."""
        return memoryview(self.table).cast("I")[:: SYMBOL.size // ST_NAME.size]

    @property
    def _section_indexes(self) -> memoryview:
        """The st_shndx of every symbol, as a view of the table."""
        first, step = ST_SHNDX_OFFSET // ST_SHNDX.size, SYMBOL.size // ST_SHNDX.size
        return memoryview(self.table).cast("H")[first::step]

    def definitions(self, name: str) -> list[Symbol]:
        """The exports of that name, one for each version."""
        return list(self.definitions_by_index(name).values())

    def definitions_by_index(self, name: str) -> dict[int, Symbol]:
        found = {}
        for index in self._hash_table.candidates(encode(name)):
            symbol = self.export(index)
            if symbol and symbol.name == name:
                found[index] = symbol
        return found

    def entry(self, index: int) -> SymbolEntry:
        return SYMBOL.unpack(self.table, index * SYMBOL.size)

    def raw_name(self, index: int) -> bytes:
        return self._dynamic.raw_string(self.entry(index).st_name)

    def matching(self, patterns: Iterable[str]) -> dict[str, dict[int, Symbol]]:
        """For each name or glob, the exports that match it, by their indexes."""
        matches = {pattern: self.definitions_by_index(pattern) for pattern in patterns}
        globs = list(filter(_WILDCARD.search, matches))
        if not globs:
            return matches
        # One pass serves all the globs, and only a name with one of their literal prefixes is read.
        prefixes = tuple(encode(_WILDCARD.split(glob)[0]) for glob in globs)
        strings = self._dynamic.strings
        for index, offset in enumerate(self.name_offsets):
            if strings.startswith(prefixes, offset) and (symbol := self.export(index)):
                for glob in globs:
                    if fnmatchcase(symbol.name, glob):
                        matches[glob][index] = symbol
        return matches

    def unexported(self) -> set[int]:
        """The indexes of the imports and of the local symbols, the null symbol among them."""
        return set(self._unexported)

    def _find_unexported(self) -> set[int]:
        indexes = {index for index, shndx in enumerate(self._section_indexes) if shndx == SHN_UNDEF}
        infos = self.table[ST_INFO_OFFSET :: SYMBOL.size]
        indexes.update(match.start() for match in _LOCAL_INFO.finditer(infos))
        return indexes

    def exports(self, step: int = 1) -> Iterator[Symbol]:
        """The exports, in the order of the table. A larger step gives a sample."""
        for index in range(0, self.count, step):
            if symbol := self.export(index):
                yield symbol

    def unreachable(self, sample: int = 500) -> list[str]:
        """Exports that the hash table does not lead to, among an even sample."""
        step = self.count // sample + 1
        return [symbol.name for symbol in self.exports(step) if not self.definitions(symbol.name)]

    def _read_imports(self) -> Iterator[Symbol]:
        for index in sorted(self.unexported()):
            if symbol := self._global_symbol(index, self.entry(index)):
                yield symbol

    def export(self, index: int) -> Symbol | None:
        entry = self.entry(index)
        if entry.st_shndx == SHN_UNDEF:
            return None
        return self._global_symbol(index, entry)

    def _global_symbol(self, index: int, entry: SymbolEntry) -> Symbol | None:
        """None for a local symbol, which takes no part in linking."""
        binding = entry.st_info >> _BINDING_SHIFT
        if binding == STB_LOCAL:
            return None
        version = self.versions[index] if self.versions else VER_NDX_GLOBAL
        name = self._dynamic.string(entry.st_name)
        kind = entry.st_info & _TYPE_MASK
        weak = binding == STB_WEAK
        unique = binding == STB_GNU_UNIQUE
        hidden = bool(version & VERSYM_HIDDEN)
        return Symbol(name, kind, weak, version & VERSYM_INDEX, hidden, unique)

    def _check_versions_are_known(self) -> None:
        known = {VER_NDX_LOCAL, VER_NDX_GLOBAL}
        known.update(self._dynamic.version_definitions, self._dynamic.linkage.version_files)
        for version in set(self.versions or ()):
            if (version & VERSYM_INDEX) not in known:
                raise MalformedError("a symbol has a version that no version table defines")


def _read_hash_table(image: Image, dynamic: Dynamic) -> GnuHashTable | SysvHashTable:
    if Tag.GNU_HASH in dynamic.values:
        return GnuHashTable(image, dynamic.values[Tag.GNU_HASH])
    if Tag.HASH in dynamic.values:
        return SysvHashTable(image, dynamic.values[Tag.HASH])
    raise MalformedError("it has no hash table")
