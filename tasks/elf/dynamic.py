"""The dynamic section of a 64-bit little-endian library."""

from dataclasses import dataclass
from enum import IntEnum

from . import versions
from .image import PT_DYNAMIC, Image, MalformedError, Segment, decode
from .records import DYNAMIC_ENTRY, VERNAUX, VERNEED, DynamicEntry


class Tag(IntEnum):
    """The DT_ constants that are read or written here."""

    NEEDED = 1
    PLTRELSZ = 2
    HASH = 4
    STRTAB = 5
    SYMTAB = 6
    RELA = 7
    RELASZ = 8
    RELAENT = 9
    STRSZ = 10
    SYMENT = 11
    INIT = 12
    FINI = 13
    SONAME = 14
    RPATH = 15
    REL = 17
    RELSZ = 18
    PLTREL = 20
    TEXTREL = 22
    JMPREL = 23
    INIT_ARRAY = 25
    FINI_ARRAY = 26
    INIT_ARRAYSZ = 27
    FINI_ARRAYSZ = 28
    RUNPATH = 29
    FLAGS = 30
    RELRSZ = 35
    RELR = 36
    RELRENT = 37
    ANDROID_REL = 0x6000000F
    ANDROID_RELSZ = 0x60000010
    ANDROID_RELA = 0x60000011
    ANDROID_RELASZ = 0x60000012
    ANDROID_RELR = 0x6FFFE000
    ANDROID_RELRSZ = 0x6FFFE001
    ANDROID_RELRENT = 0x6FFFE003
    GNU_HASH = 0x6FFFFEF5
    VERSYM = 0x6FFFFFF0
    RELACOUNT = 0x6FFFFFF9
    FLAGS_1 = 0x6FFFFFFB
    VERDEF = 0x6FFFFFFC
    VERDEFNUM = 0x6FFFFFFD
    VERNEED = 0x6FFFFFFE
    VERNEEDNUM = 0x6FFFFFFF


DT_NULL = 0  # ends the entries
DT_CONFIG = 0x6FFFFEFA
DT_DEPAUDIT = 0x6FFFFEFB
DT_AUDIT = 0x6FFFFEFC
DT_AUXILIARY = 0x7FFFFFFD
DT_FILTER = 0x7FFFFFFF

# The entries whose value is an offset in the string table: those that we edit, and the rest.
LINKAGE_TAGS = (Tag.NEEDED, Tag.SONAME, Tag.RPATH, Tag.RUNPATH)
OTHER_STRING_TAGS = (DT_CONFIG, DT_DEPAUDIT, DT_AUDIT, DT_AUXILIARY, DT_FILTER)
# The tables that the editor may move, since only their dynamic entry holds their address.
MOVABLE_TABLES = (
    Tag.STRTAB,
    Tag.SYMTAB,
    Tag.HASH,
    Tag.GNU_HASH,
    Tag.VERSYM,
    Tag.VERDEF,
    Tag.VERNEED,
)
# For the entry that holds a table's address, the entry that holds its size.
SIZED_TABLES = {
    Tag.RELA: Tag.RELASZ,
    Tag.JMPREL: Tag.PLTRELSZ,
    Tag.RELR: Tag.RELRSZ,
    Tag.ANDROID_RELA: Tag.ANDROID_RELASZ,
    Tag.ANDROID_RELR: Tag.ANDROID_RELRSZ,
    Tag.INIT_ARRAY: Tag.INIT_ARRAYSZ,
    Tag.FINI_ARRAY: Tag.FINI_ARRAYSZ,
}

# The bits of DT_FLAGS.
DF_TEXTREL = 0x4
DF_BIND_NOW = 0x8
DF_STATIC_TLS = 0x10

# The bits of DT_FLAGS_1.
DF_1_NOW = 0x1
DF_1_GLOBAL = 0x2
DF_1_NOOPEN = 0x40
DF_1_PIE = 0x8000000


@dataclass(frozen=True)
class VersionNeed:
    """One version that a library asks of another."""

    file: str
    name: str
    weak: bool
    index: int  # by which symbols refer to it


@dataclass(frozen=True)
class Linkage:
    """All that the patcher may change."""

    needed: tuple[str, ...]
    soname: str | None
    rpath: str | None
    runpath: str | None
    version_needs: tuple[VersionNeed, ...]

    @property
    def search_path(self) -> list[str]:
        """The directories that glibc searches. It ignores RPATH where there is a RUNPATH."""
        path = self.rpath if self.runpath is None else self.runpath
        if not path:
            return []
        return path.replace("${ORIGIN}", "$ORIGIN").split(":")

    @property
    def version_files(self) -> dict[int, str]:
        """The file from which each version is needed, by the version's index."""
        return {need.index: need.file for need in self.version_needs}

    def entries(self) -> list[tuple[Tag, str]]:
        """The dynamic entries that express this linkage, in the order in which we write them."""
        entries = [(Tag.NEEDED, name) for name in self.needed]
        optional = {Tag.SONAME: self.soname, Tag.RPATH: self.rpath, Tag.RUNPATH: self.runpath}
        for tag, text in optional.items():
            if text is not None:
                entries.append((tag, text))
        return entries


class Dynamic:
    """The entries, the string table and the version tables.

    They are found by address, as the loader finds them, and not through the section headers.
    """

    def __init__(self, image: Image) -> None:
        self.segment = _find_segment(image)
        self.entries = _read_entries(image, self.segment)
        self.values: dict[int, int] = dict(self.entries)  # of a repeated tag, the last value
        self.strings = image.read(
            self.required(Tag.STRTAB), self.required(Tag.STRSZ), "the string table"
        )
        for table, size in SIZED_TABLES.items():
            if self.values.get(table) and self.required(size):
                # This raises an error if the table lies outside the file.
                image.offset_of(self.values[table], self.values[size], f"DT_{table.name}")
        self.version_strings: set[int] = set()  # the offsets of the names of all versions
        self.definitions: list[versions.Definition] = []
        if Tag.VERDEF in self.values:
            count = self.required(Tag.VERDEFNUM)
            self.definitions = versions.read_definitions(image, self.values[Tag.VERDEF], count)
        self.version_definitions = self._read_definition_names()
        self.needed_files: list[versions.NeededFile] = []
        if Tag.VERNEED in self.values:
            count = self.required(Tag.VERNEEDNUM)
            self.needed_files = versions.read_needs(image, self.values[Tag.VERNEED], count)
        self.linkage = self._read_linkage()

    def required(self, tag: Tag) -> int:
        if tag not in self.values:
            raise MalformedError(f"its dynamic section has no DT_{tag.name}")
        return self.values[tag]

    @property
    def needs_size(self) -> int:
        """The size of the version-needs table, in bytes."""
        return sum(VERNEED.size + VERNAUX.size * len(file.versions) for file in self.needed_files)

    def has_flag(self, tag: Tag, flag: int) -> bool:
        return bool(self.values.get(tag, 0) & flag)

    def raw_string(self, offset: int) -> bytes:
        end = self.strings.find(0, min(offset, len(self.strings)))
        if end < 0:
            raise MalformedError("a name lies outside the string table")
        return self.strings[offset:end]

    def string(self, offset: int) -> str:
        return decode(self.raw_string(offset))

    def _read_version_name(self, offset: int) -> str:
        self.version_strings.add(offset)
        return self.string(offset)

    def _read_definition_names(self) -> dict[int, str]:
        """Version names by index, without the base version, which only names the file."""
        names = {}
        for definition in self.definitions:
            own, *_parents = map(self._read_version_name, definition.name_offsets)
            if not definition.is_base:
                names[definition.index] = own
        return names

    def _read_linkage(self) -> Linkage:
        needed = []
        texts = {}
        for tag, value in self.entries:
            if tag == Tag.NEEDED:
                needed.append(self.string(value))
            elif tag in LINKAGE_TAGS:
                texts[tag] = self.string(value)
        return Linkage(
            needed=tuple(needed),
            soname=texts.get(Tag.SONAME),
            rpath=texts.get(Tag.RPATH),
            runpath=texts.get(Tag.RUNPATH),
            version_needs=self._read_version_needs(),
        )

    def _read_version_needs(self) -> tuple[VersionNeed, ...]:
        needs = []
        for file in self.needed_files:
            for version in file.versions:
                need = VersionNeed(
                    file=self.string(file.name_offset),
                    name=self._read_version_name(version.vna_name),
                    weak=bool(version.vna_flags & versions.VER_FLG_WEAK),
                    index=version.vna_other & versions.VERSYM_INDEX,
                )
                needs.append(need)
        return tuple(needs)


def _find_segment(image: Image) -> Segment:
    segment = image.segment(PT_DYNAMIC)
    if not segment:
        raise MalformedError("it has no dynamic section")
    if image.offset_of(segment.address, 0, "the dynamic section") != segment.offset:
        raise MalformedError("the offset and the address of its PT_DYNAMIC lead to different bytes")
    return segment


def _read_entries(image: Image, segment: Segment) -> list[DynamicEntry]:
    size = segment.file_size - segment.file_size % DYNAMIC_ENTRY.size
    entries = DYNAMIC_ENTRY.unpack_table(image.read(segment.address, size, "the dynamic section"))
    for position, entry in enumerate(entries):
        if entry.d_tag == DT_NULL:
            return entries[:position]
    raise MalformedError("its dynamic section is empty or has no end")
