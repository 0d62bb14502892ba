"""The notes of an ELF file."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from .image import PT_NOTE, Image, read_range

_PT_GNU_PROPERTY = 0x6474E553
_HEADER = struct.Struct("<III")  # n_namesz, n_descsz, n_type
_MOST_BYTES = 64 * 1024


class Note(NamedTuple):
    owner: bytes
    type: int
    content: bytes


def notes(image: Image, alignment: int) -> Iterator[Note]:
    """The notes in the segments of that alignment, which is also the padding between them."""
    for segment in image.segments:
        if segment.type not in (PT_NOTE, _PT_GNU_PROPERTY):
            continue
        if segment.align != alignment or segment.file_end > image.size:
            continue
        data = read_range(image.path, segment.offset, min(segment.file_size, _MOST_BYTES), "a note")
        offset = 0
        while offset + _HEADER.size <= len(data):
            owner_size, content_size, kind = _HEADER.unpack_from(data, offset)
            owner_start = offset + _HEADER.size
            owner = data[owner_start : owner_start + owner_size].removesuffix(b"\0")
            start = aligned(owner_start + owner_size, alignment)
            yield Note(owner, kind, data[start : start + content_size])
            offset = aligned(start + content_size, alignment)


def aligned(offset: int, alignment: int) -> int:
    return offset + -offset % alignment
