"""Lays out tables that have become smaller, and takes the pages that this frees out of the file.

The tables stay where they were, packed towards the start. Their segment is split in two around the
freed pages, so that no later address changes. Later offsets fall by a multiple of the alignment.
"""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import IO

from ...host.files import CHUNK
from .. import records
from ..image import (
    PT_INTERP,
    PT_PHDR,
    SHT_NOBITS,
    SHT_NOTE,
    SHT_NULL,
    Image,
    MalformedError,
    Section,
    Segment,
    read_range,
)
from .growth import edit_section_header, inner_segments, pack_program_header, round_up, write_at

# The second part of a split segment starts with padding, for llvm-strip 14 (see growth.py).
_PADDING = 16
_HEADER_ROOM = 64  # a program header, rounded up so that what moves by this much stays aligned
# Code may refer to any other note, or the note may hold a distance to some data.
_STANDARD_NOTES = (".note.gnu.", ".note.ABI-tag", ".note.android.ident", ".note.package")


@dataclass(frozen=True)
class _TableRun:
    """Tables that are neighbours in one segment."""

    load: Segment
    tables: list[Section]

    @property
    def start(self) -> int:
        return self.tables[0].offset

    @property
    def end(self) -> int:
        return self.tables[-1].file_end

    @property
    def ends_segment(self) -> bool:
        return self.end == self.load.offset + self.load.size


class ShrunkLayout:
    """Where everything goes. Offsets are those of the old file until `new_offset` maps them."""

    def __init__(self, image: Image, tables: Mapping[Section, bytes], page_size: int) -> None:
        self._image = image
        self._contents = dict(tables)
        self._runs = _find_runs(image, tables)
        self._offsets: dict[Section, int] = {}
        self._segments = list(image.segments)
        self._cut = range(0)  # the bytes that leave the file
        self.fits = all(self._place(run, run.start) <= run.end for run in self._runs)
        if self.fits:
            alignment = max(page_size, *(load.align for load in image.loads))
            self._cut_out_pages(max(self._runs, key=self._freed_bytes), alignment)

    def new_address(self, table: Section) -> int:
        return table.address + self._offsets[table] - table.offset

    def new_offset(self, offset: int) -> int:
        return offset - len(self._cut) if offset >= self._cut.stop else offset

    def write(self, stream: IO[bytes]) -> None:
        """Write the whole file to an empty stream that can be read too."""
        self._copy_all_but_the_tables(stream)
        self._write_program_headers(stream)
        image = replace(self._image, sections_offset=self.new_offset(self._image.sections_offset))
        for section in image.sections:
            fields = {"sh_offset": self.new_offset(self._offsets.get(section, section.offset))}
            if section in self._contents:
                write_at(stream, fields["sh_offset"], self._contents[section])
                fields["sh_addr"] = self.new_address(section)
                fields["sh_size"] = len(self._contents[section])
            edit_section_header(stream, image, section, **fields)

    def _place(self, run: _TableRun, offset: int) -> int:
        """Pack the tables of a run from `offset` on, and return where they end."""
        for table in run.tables:
            self._offsets[table] = round_up(offset, max(table.align, 1))
            offset = self._offsets[table] + len(self._contents[table])
        return offset

    def _freed_bytes(self, run: _TableRun) -> int:
        last = run.tables[-1]
        return run.end - self._offsets[last] - len(self._contents[last])

    def _cut_out_pages(self, run: _TableRun, alignment: int) -> None:
        """Nothing is cut if less than a unit of alignment is free, or the split has no header."""
        size = (self._freed_bytes(run) - _HEADER_ROOM - _PADDING) // alignment * alignment
        if size <= 0 or not (run.ends_segment or self._make_room_for_a_header(run)):
            return
        load, resume = run.load, run.end - _PADDING
        self._cut = range(resume - size, resume)
        head_size = run.end - self._freed_bytes(run) - load.offset
        parts = [replace(load, file_size=head_size, size=head_size)]
        if not run.ends_segment:
            skipped = resume - load.offset
            rest = replace(
                load,
                offset=resume,
                address=load.address + skipped,
                file_size=load.file_size - skipped,
                size=load.size - skipped,
            )
            parts.append(rest)
        position = self._segments.index(load)
        self._segments[position : position + 1] = parts

    def _make_room_for_a_header(self, run: _TableRun) -> bool:
        """Reuse the slot of PT_PHDR, or else push along the notes that come before the tables."""
        image = self._image
        phdr = image.segment(PT_PHDR)
        if phdr and not image.segment(PT_INTERP) and not image.loads[0].offset:
            self._segments.remove(phdr)  # only a program needs it
            return True
        notes = [section for section in _stored_sections(image) if section.offset < run.start]
        is_before_the_tables = run.load.offset <= image.segments_offset < run.start
        if not is_before_the_tables or not all(map(_can_be_pushed, notes)):
            return False
        for note in notes:
            self._offsets[note] = note.offset + _HEADER_ROOM
            self._contents[note] = read_range(image.path, note.offset, note.size, "a note")
        self._place(run, run.start + _HEADER_ROOM)
        for position, segment in enumerate(self._segments):
            if segment == phdr:
                size = segment.size + records.PROGRAM_HEADER.size
                self._segments[position] = replace(segment, file_size=size, size=size)
            elif segment in inner_segments(image) and segment.offset < run.start:
                self._segments[position] = replace(
                    segment,
                    offset=segment.offset + _HEADER_ROOM,
                    address=segment.address + _HEADER_ROOM,
                )
        return True

    def _copy_all_but_the_tables(self, stream: IO[bytes]) -> None:
        """What is skipped reads as zeros, so no trace of a dropped name stays."""
        with self._image.path.open("rb") as source:
            for run in self._runs:
                while size := min(CHUNK, run.start - source.tell()):
                    stream.write(source.read(size))
                source.seek(run.end)
                stream.seek(self.new_offset(run.end))
            shutil.copyfileobj(source, stream, CHUNK)

    def _write_program_headers(self, stream: IO[bytes]) -> None:
        stream.seek(records.IDENTIFICATION.size)
        header = records.FILE_HEADER.unpack(stream.read(records.FILE_HEADER.size))
        header = header._replace(
            e_phoff=self.new_offset(header.e_phoff),
            e_phnum=len(self._segments),
            e_shoff=self.new_offset(header.e_shoff),
        )
        write_at(stream, records.IDENTIFICATION.size, records.FILE_HEADER.pack(header))
        stream.seek(header.e_phoff)
        for segment in self._segments:
            moved = replace(segment, offset=self.new_offset(segment.offset))
            stream.write(pack_program_header(moved))


def _can_be_pushed(section: Section) -> bool:
    is_standard_note = section.type == SHT_NOTE and section.name.startswith(_STANDARD_NOTES)
    is_found_by_a_header = is_standard_note or section.name == ".interp"
    return is_found_by_a_header and section.align <= _HEADER_ROOM


def _stored_sections(image: Image) -> list[Section]:
    stored = [section for section in image.sections if section.type not in (SHT_NULL, SHT_NOBITS)]
    return sorted(stored, key=lambda section: (section.offset, section.size))


def _find_runs(image: Image, tables: Mapping[Section, bytes]) -> list[_TableRun]:
    def load_of_table(section: Section) -> Segment | None:
        if section not in tables:
            return None
        return next(load for load in image.loads if load.address <= section.address < load.end)

    runs = []
    for load, neighbours in groupby(_stored_sections(image), key=load_of_table):
        if load:
            run = _TableRun(load, list(neighbours))
            _check_holds_only_tables(image, run)
            runs.append(run)
    return runs


def _check_holds_only_tables(image: Image, run: _TableRun) -> None:
    headers_end = image.segments_offset + records.PROGRAM_HEADER.size * len(image.segments)
    others = [range(records.E_PHNUM_OFFSET), range(image.segments_offset, headers_end)]
    others += [range(segment.offset, segment.file_end) for segment in inner_segments(image)]
    for section in _stored_sections(image):
        if section not in run.tables:
            others.append(range(section.offset, section.file_end))
    if any(other.start < run.end and run.start < other.stop for other in others):
        raise MalformedError("its symbol tables share their bytes with something else")
