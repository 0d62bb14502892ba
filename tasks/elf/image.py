"""The headers of an ELF file, of any class and machine."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..host.content import describe_content, head_of
from . import records
from .records import FileHeader, Identification, Layout, ProgramHeader, Record, SectionHeader

MAGIC = b"\x7fELF"
EV_CURRENT = 1
_BITS = {1: 32, 2: 64}  # by ELFCLASS32 and ELFCLASS64
_ELFDATA2LSB = 1
_ELFDATA2MSB = 2
ET_EXEC = 2
ET_DYN = 3

EM_386 = 3
EM_MIPS = 8
EM_PPC64 = 21
EM_ARM = 40
EM_X86_64 = 62
EM_HEXAGON = 164
EM_AARCH64 = 183
EM_RISCV = 243
MACHINES = {
    EM_386: "x86",
    EM_MIPS: "MIPS",
    EM_PPC64: "PowerPC",
    EM_ARM: "Arm",
    EM_X86_64: "x86-64",
    EM_HEXAGON: "Hexagon",
    EM_AARCH64: "AArch64",
    EM_RISCV: "RISC-V",
}

PT_LOAD = 1
PT_DYNAMIC = 2
PT_INTERP = 3
PT_NOTE = 4
PT_PHDR = 6
PT_TLS = 7
PT_GNU_STACK = 0x6474E551
PT_GNU_RELRO = 0x6474E552

PF_X = 1
PF_W = 2
PF_R = 4

SHT_NULL = 0
SHT_PROGBITS = 1
SHT_STRTAB = 3
SHT_HASH = 5
SHT_DYNAMIC = 6
SHT_NOTE = 7
SHT_NOBITS = 8
SHT_DYNSYM = 11
SHT_GNU_HASH = 0x6FFFFFF6
SHT_VERDEF = 0x6FFFFFFD
SHT_VERNEED = 0x6FFFFFFE
SHT_VERSYM = 0x6FFFFFFF

SHF_WRITE = 1
SHF_ALLOC = 2
SHF_EXECINSTR = 4

SEGMENT_HEADER = records.PROGRAM_HEADER.size  # in a 64-bit file
_LONGEST_SECTION_NAME = 256  # longer ones are cut, which keeps a damaged table cheap to read


class MalformedError(Exception):
    """The file starts like an ELF file and cannot be read as one."""


class NotElfError(MalformedError):
    """The file is something else."""


@dataclass(frozen=True)
class Segment:
    """A program header. `size` is the size in memory."""

    type: int
    flags: int
    offset: int
    address: int
    file_size: int
    size: int
    align: int

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def file_end(self) -> int:
        return self.offset + self.file_size


@dataclass(frozen=True)
class Section:
    name: str
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    align: int

    @property
    def file_end(self) -> int:
        return self.offset + self.size


@dataclass(frozen=True)
class Image:
    """A file and its headers. A `what` argument names the thing asked for, for error messages."""

    path: Path
    size: int
    bits: int
    little_endian: bool
    os_abi: int
    type: int
    machine: int
    segments_offset: int  # of the program header table
    sections_offset: int  # of the section header table
    names_index: int  # of the section that holds the sections' names
    segments: tuple[Segment, ...]
    sections: tuple[Section, ...]

    @property
    def loads(self) -> list[Segment]:
        return [segment for segment in self.segments if segment.type == PT_LOAD]

    @property
    def machine_text(self) -> str:
        order = "" if self.little_endian else "big-endian "
        machine = MACHINES.get(self.machine, f"machine {self.machine}")
        return f"{self.bits}-bit {order}{machine}"

    def segment(self, kind: int) -> Segment | None:
        return next((segment for segment in self.segments if segment.type == kind), None)

    def section(self, kind: int) -> Section | None:
        return next((section for section in self.sections if section.type == kind), None)

    def sections_in(self, load: Segment) -> list[Section]:
        loaded = [section for section in self.sections if section.flags & SHF_ALLOC]
        return [section for section in loaded if load.address <= section.address < load.end]

    def offset_of(self, address: int, size: int, what: str) -> int:
        """Where in the file the bytes at an address lie."""
        for load in self.loads:
            if load.address <= address and address + size <= load.address + load.file_size:
                return load.offset + address - load.address
        raise MalformedError(f"{what} lies outside the loaded part of the file")

    def read(self, address: int, size: int, what: str) -> bytes:
        """The bytes that the loader would find at an address."""
        return read_range(self.path, self.offset_of(address, size, what), size, what)

    def read_record(self, layout: Layout[Record], address: int, what: str) -> Record:
        return layout.unpack(self.read(address, layout.size, what))


def decode(name: bytes) -> str:
    return name.decode("utf-8", "surrogateescape")


def encode(name: str) -> bytes:
    return name.encode("utf-8", "surrogateescape")


def read_range(path: Path, offset: int, size: int, what: str) -> bytes:
    with path.open("rb") as stream:
        if offset + size > os.fstat(stream.fileno()).st_size:
            raise MalformedError(f"{what} runs past the end of the file, which may be cut short")
        stream.seek(offset)
        return stream.read(size)


def read_image(path: Path) -> Image:
    head = head_of(path)
    identification = _identify(head)
    bits = _BITS[identification.ei_class]
    little_endian = identification.ei_data == _ELFDATA2LSB
    layouts = records.header_layouts(bits, little_endian)
    header = layouts.file.unpack(head, records.IDENTIFICATION.size)
    if header.e_version != EV_CURRENT:
        raise MalformedError(f"its ELF version is {header.e_version}, not {EV_CURRENT}")
    image = Image(
        path=path,
        size=path.stat().st_size,
        bits=bits,
        little_endian=little_endian,
        os_abi=identification.ei_osabi,
        type=header.e_type,
        machine=header.e_machine,
        segments_offset=header.e_phoff,
        sections_offset=header.e_shoff,
        names_index=header.e_shstrndx,
        segments=_read_segments(path, header, layouts.program),
        sections=_read_sections(path, header, layouts.section),
    )
    _check_file_is_complete(image)
    return image


def _identify(head: bytes) -> Identification:
    if not head.startswith(MAGIC):
        content = describe_content(head) or f"not an ELF file: it starts with {head[:8]!r}"
        raise NotElfError(f"it is {content}")
    if len(head) >= records.IDENTIFICATION.size + records.FILE_HEADER.size:
        identification = records.IDENTIFICATION.unpack(head)
        if (
            identification.ei_class in _BITS
            and identification.ei_data in (_ELFDATA2LSB, _ELFDATA2MSB)
            and identification.ei_version == EV_CURRENT
        ):
            return identification
    raise MalformedError("its ELF header is cut short or damaged")


def _read_table(
    path: Path, layout: Layout[Record], offset: int, count: int, entry_size: int, what: str
) -> list[Record]:
    if not count:
        return []
    if entry_size != layout.size or not offset:
        raise MalformedError(f"{what} has entries of {entry_size} bytes at offset {offset}")
    return layout.unpack_table(read_range(path, offset, count * entry_size, what))


def _read_segments(
    path: Path, header: FileHeader, layout: Layout[ProgramHeader]
) -> tuple[Segment, ...]:
    what = "the program header table"
    rows = _read_table(path, layout, header.e_phoff, header.e_phnum, header.e_phentsize, what)
    segments = []
    for row in rows:
        segment = Segment(
            type=row.p_type,
            flags=row.p_flags,
            offset=row.p_offset,
            address=row.p_vaddr,
            file_size=row.p_filesz,
            size=row.p_memsz,
            align=row.p_align,
        )
        segments.append(segment)
    return tuple(segments)


def _read_sections(
    path: Path, header: FileHeader, layout: Layout[SectionHeader]
) -> tuple[Section, ...]:
    what = "the section header table"
    rows = _read_table(path, layout, header.e_shoff, header.e_shnum, header.e_shentsize, what)
    names = _read_section_names(path, rows, header.e_shstrndx)
    sections = []
    for row in rows:
        name, _, _ = names[row.sh_name : row.sh_name + _LONGEST_SECTION_NAME].partition(b"\0")
        section = Section(
            name=decode(name),
            type=row.sh_type,
            flags=row.sh_flags,
            address=row.sh_addr,
            offset=row.sh_offset,
            size=row.sh_size,
            link=row.sh_link,
            align=row.sh_addralign,
        )
        sections.append(section)
    return tuple(sections)


def _read_section_names(path: Path, rows: list[SectionHeader], index: int) -> bytes:
    """The string table that e_shstrndx names, which is empty if the file has none."""
    if not rows or not index:
        return b""
    if index >= len(rows):
        raise MalformedError("its e_shstrndx names no section")
    table = rows[index]
    names = read_range(path, table.sh_offset, table.sh_size, "the table of section names")
    holds_every_name = all(row.sh_name < len(names) for row in rows)
    if table.sh_type != SHT_STRTAB or not names.endswith(b"\0") or not holds_every_name:
        raise MalformedError("its table of section names is damaged")
    return names


def _check_file_is_complete(image: Image) -> None:
    past_the_end = "runs past the end of the file, which may be cut short"
    for section in image.sections:
        if section.type not in (SHT_NULL, SHT_NOBITS) and section.file_end > image.size:
            raise MalformedError(f"a section {past_the_end}")
    for load in image.loads:
        if load.file_end > image.size:
            raise MalformedError(f"a PT_LOAD segment {past_the_end}")
