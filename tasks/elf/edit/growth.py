"""Adds one segment at the end of a library, for tables that no longer fit where they are.

Code, data and relocations stay where they are, so debug symbols still fit and the permissions of
the existing pages do not change. The one difficulty is to find room for another program header.
"""

from dataclasses import replace
from typing import IO, NamedTuple

from ..image import (
    PF_R,
    PF_W,
    PT_DYNAMIC,
    PT_INTERP,
    PT_LOAD,
    PT_NOTE,
    PT_PHDR,
    SHF_ALLOC,
    SHT_DYNAMIC,
    SHT_DYNSYM,
    SHT_GNU_HASH,
    SHT_HASH,
    SHT_NOBITS,
    SHT_NOTE,
    SHT_STRTAB,
    SHT_VERDEF,
    SHT_VERNEED,
    SHT_VERSYM,
    Image,
    MalformedError,
    Section,
    Segment,
)
from ..records import E_PHNUM, E_PHNUM_OFFSET, PROGRAM_HEADER, SECTION_HEADER, ProgramHeader

# Only the dynamic section and the program headers point to sections of these types.
_MOVABLE_TYPES = (
    SHT_NOTE,
    SHT_HASH,
    SHT_GNU_HASH,
    SHT_DYNSYM,
    SHT_STRTAB,
    SHT_VERSYM,
    SHT_VERDEF,
    SHT_VERNEED,
)
_TABLE_ALIGNMENT = 16
_ADDRESS_LIMIT = 1 << 48  # the address space of both supported CPUs


class _Position(NamedTuple):
    offset: int
    address: int

    def plus(self, distance: int) -> "_Position":
        return _Position(self.offset + distance, self.address + distance)


def write_at(stream: IO[bytes], offset: int, data: bytes) -> None:
    stream.seek(offset)
    stream.write(data)


def edit_section_header(stream: IO[bytes], image: Image, section: Section, **fields: int) -> None:
    """Change the named fields of a section's header, and keep earlier changes to the others."""
    offset = image.sections_offset + SECTION_HEADER.size * image.sections.index(section)
    stream.seek(offset)
    header = SECTION_HEADER.unpack(stream.read(SECTION_HEADER.size))
    write_at(stream, offset, SECTION_HEADER.pack(header._replace(**fields)))


def has_added_segment(image: Image) -> bool:
    """Whether the last segment holds only tables that an editor moves, as a NewSegment does."""
    sections = image.sections_in(image.loads[-1])
    return bool(sections) and all(
        _is_movable(each) or each.type == SHT_DYNAMIC for each in sections
    )


class NewSegment:
    """Make one, put tables in it, and call `finish` to write the program headers."""

    def __init__(self, stream: IO[bytes], image: Image, page_size: int) -> None:
        self.moved: dict[int, int] = {}  # the new address of each moved table, by its old one
        self._stream = stream
        self._image = image
        self._segments = list(image.segments)
        self._flags = PF_R
        # It is as aligned as the others, so that it suits every page size that they suit.
        self._align = max(page_size, *(load.align for load in image.loads))
        offset = round_up(image.size, _TABLE_ALIGNMENT)
        first_free_page = round_up(max(load.end for load in image.loads), self._align)
        # The loader needs the address and the offset to agree modulo the alignment.
        self._start = _Position(offset, first_free_page + offset % self._align)
        # No table starts at the first byte. If a PT_INTERP or PT_NOTE did, llvm-strip 14 would take
        # it for the outer segment, and move this one to an offset that suits only that one.
        self._end_offset = offset + _TABLE_ALIGNMENT
        if self._start.address >= _ADDRESS_LIMIT:
            raise MalformedError("its segments lie at impossible addresses")
        self._make_room_for_a_header()

    def put_strings(self, old_address: int, table: bytes) -> None:
        position = self._append(table)
        self.moved[old_address] = position.address
        for section in self._image.sections:
            is_loaded_strings = section.type == SHT_STRTAB and section.flags & SHF_ALLOC
            if is_loaded_strings and section.address == old_address:
                self._record_move(section, position, len(table))

    def put_dynamic(self, table: bytes) -> None:
        self._flags |= PF_W  # glibc relocates the entries in place
        position = self._append(table)
        for segment in list(self._segments):
            if segment.type == PT_DYNAMIC:
                self._change_segment(
                    segment,
                    offset=position.offset,
                    address=position.address,
                    file_size=len(table),
                    size=len(table),
                )
        if section := self._image.section(SHT_DYNAMIC):
            self._record_move(section, position, len(table))

    def finish(self) -> None:
        self._drop_emptied_segments()
        size = self._end_offset - self._start.offset
        new = Segment(
            type=PT_LOAD,
            flags=self._flags,
            offset=self._start.offset,
            address=self._start.address,
            file_size=size,
            size=size,
            align=self._align,
        )
        # PT_LOAD headers must be in the order of their addresses.
        loads = [index for index, segment in enumerate(self._segments) if segment.type == PT_LOAD]
        self._segments.insert(max(loads) + 1, new)
        table = b"".join(map(pack_program_header, self._segments))
        write_at(self._stream, self._image.segments_offset, table)
        write_at(self._stream, E_PHNUM_OFFSET, E_PHNUM.pack(len(self._segments)))

    def _drop_emptied_segments(self) -> None:
        """If all has moved out of an earlier edit's segment, drop it, or GNU strip would fail."""
        for load in self._image.loads[1:]:
            sections = self._image.sections_in(load)
            if sections and all(section.address in self.moved for section in sections):
                self._segments.remove(load)

    def _make_room_for_a_header(self) -> None:
        """Reuse the slot of PT_PHDR, or else grow the table, or else reuse the slot of PT_NOTE."""
        image = self._image
        first_load = image.loads[0]
        table_end = image.segments_offset + PROGRAM_HEADER.size * len(image.segments)
        if first_load.offset or table_end > first_load.file_size:
            raise MalformedError("its program headers are not at the start of its first segment")

        phdr = image.segment(PT_PHDR)
        if phdr and not image.segment(PT_INTERP):
            # lld writes a PT_PHDR that only a program needs. Both glibc and Bionic find a
            # library's program headers through its ELF header.
            self._segments.remove(phdr)
            return
        if self._grow_header_table(table_end + PROGRAM_HEADER.size):
            return
        # Red Hat's ld puts code right after the table. No loader needs PT_NOTE, and tools still
        # find the notes through their sections.
        note = image.segment(PT_NOTE)
        if not note:
            raise MalformedError("it has no room for another program header")
        self._segments.remove(note)

    def _grow_header_table(self, new_end: int) -> bool:
        """Move the sections that lie before `new_end` to this segment, if all of them can move."""
        image = self._image
        if not image.sections:
            raise MalformedError(
                "it has no room, and no section headers to tell what could make way"
            )
        end = _extend_to_whole_segments(image, new_end)
        in_the_way = [section for section in _loaded_sections(image) if section.offset < end]
        if end > image.loads[0].file_size or not all(map(_is_movable, in_the_way)):
            return False
        if phdr := image.segment(PT_PHDR):
            size = new_end - image.segments_offset
            self._change_segment(phdr, file_size=size, size=size)
        if in_the_way:
            self._move_block(in_the_way)
        return True

    def _move_block(self, sections: list[Section]) -> None:
        """Move adjacent sections as one block, with the segments that describe them."""
        start = min(section.offset for section in sections)
        end = max(section.file_end for section in sections)
        self._stream.seek(start)
        block = self._append(self._stream.read(end - start), start % _TABLE_ALIGNMENT)
        for section in sections:
            self._record_move(section, block.plus(section.offset - start), section.size)
        for segment in inner_segments(self._image):
            if start <= segment.offset < end:
                position = block.plus(segment.offset - start)
                self._change_segment(segment, offset=position.offset, address=position.address)

    def _append(self, data: bytes, remainder: int = 0) -> _Position:
        """Write data at the next offset that leaves `remainder` modulo the tables' alignment."""
        offset = round_up(self._end_offset - remainder, _TABLE_ALIGNMENT) + remainder
        write_at(self._stream, offset, data)
        self._end_offset = offset + len(data)
        return self._start.plus(offset - self._start.offset)

    def _record_move(self, section: Section, position: _Position, size: int) -> None:
        self.moved[section.address] = position.address
        edit_section_header(
            self._stream,
            self._image,
            section,
            sh_addr=position.address,
            sh_offset=position.offset,
            sh_size=size,
        )

    def _change_segment(self, segment: Segment, **fields: int) -> None:
        self._segments[self._segments.index(segment)] = replace(segment, **fields)


def round_up(value: int, multiple: int) -> int:
    return (value + multiple - 1) // multiple * multiple


def inner_segments(image: Image) -> list[Segment]:
    """The segments, such as PT_NOTE, that describe sections inside a PT_LOAD."""
    inner = [segment for segment in image.segments if segment.type not in (PT_LOAD, PT_PHDR)]
    return [segment for segment in inner if segment.file_size]


def _extend_to_whole_segments(image: Image, end: int) -> int:
    """The first offset from `end` on that splits no inner segment, since each must move whole."""
    for segment in sorted(inner_segments(image), key=lambda segment: segment.offset):
        if segment.offset < end < segment.file_end:
            end = segment.file_end
    return end


def _loaded_sections(image: Image) -> list[Section]:
    """The sections whose bytes are loaded from the file."""
    loaded = [section for section in image.sections if section.flags & SHF_ALLOC]
    return [section for section in loaded if section.type != SHT_NOBITS and section.size]


def _is_movable(section: Section) -> bool:
    return section.type in _MOVABLE_TYPES or section.name == ".interp"


def pack_program_header(segment: Segment) -> bytes:
    header = ProgramHeader(
        p_type=segment.type,
        p_flags=segment.flags,
        p_offset=segment.offset,
        p_vaddr=segment.address,
        p_paddr=segment.address,
        p_filesz=segment.file_size,
        p_memsz=segment.size,
        p_align=segment.align,
    )
    return PROGRAM_HEADER.pack(header)
