"""Reads Android's binary XML, the form in which an APK holds its manifest.

The file is a row of chunks: a pool of strings, a table of resource ids, and one chunk for each
start tag and end tag. Android's ResourceTypes.h defines them.

The published readers either need lxml or configure the process's logging when they are imported,
which is too much to take on for four attributes.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element, ParseError

MAGIC = b"\x03\x00\x08\x00"
ANDROID = "{http://schemas.android.com/apk/res/android}"

_CHUNK_HEADER = struct.Struct("<HHI")  # type, size of the header, size of the chunk
_POOL_HEADER = struct.Struct("<I4xII")  # number of strings, flags, where the strings start
_TAG = struct.Struct("<4xIHHH")  # name; then where its attributes start, their size and number
_ATTRIBUTE = struct.Struct("<4xI7xBI")  # name, type of the value, value
_U32 = struct.Struct("<I")

_STRING_POOL = 0x001
_START_TAG = 0x102
_END_TAG = 0x103
_RESOURCE_IDS = 0x180
_POOL_IS_UTF8 = 0x100

_TYPE_STRING = 0x03
_TYPE_DECIMAL = 0x10
_TYPE_HEXADECIMAL = 0x11
_TYPE_BOOLEAN = 0x12

# Android knows its own attributes by id, so shrinkers are free to blank their names.
_ATTRIBUTE_NAMES = {
    0x01010003: f"{ANDROID}name",
    0x0101020C: f"{ANDROID}minSdkVersion",
    0x01010270: f"{ANDROID}targetSdkVersion",
    0x010104EA: f"{ANDROID}extractNativeLibs",
}


@dataclass(frozen=True)
class _Chunk:
    type: int
    header: bytes  # what follows the three fields that every chunk has
    body: bytes


def parse(data: bytes) -> Element:
    """The root element, with values as they would be written in text. Raises ParseError."""
    try:
        return _Parser().parse(data)
    except (struct.error, IndexError, StopIteration):
        raise ParseError("a record is cut short or points outside the file") from None


def _chunks(data: bytes) -> Iterator[_Chunk]:
    start = 0
    while start < len(data):
        kind, header_size, size = _CHUNK_HEADER.unpack_from(data, start)
        if not _CHUNK_HEADER.size <= header_size <= size <= len(data) - start:
            raise ParseError("a chunk has an impossible size")
        header = data[start + _CHUNK_HEADER.size : start + header_size]
        yield _Chunk(kind, header, data[start + header_size : start + size])
        start += size


class _Parser:
    def __init__(self) -> None:
        self._pool = _Chunk(_STRING_POOL, b"", b"")
        self._resource_ids: dict[int, int] = {}  # by the index of an attribute's name

    def parse(self, data: bytes) -> Element:
        document = Element("document")
        open_elements = [document]
        for chunk in _chunks(next(_chunks(data)).body):
            if chunk.type == _STRING_POOL:
                self._pool = chunk
            elif chunk.type == _RESOURCE_IDS:
                for index, (resource_id,) in enumerate(_U32.iter_unpack(chunk.body)):
                    self._resource_ids[index] = resource_id
            elif chunk.type == _START_TAG:
                element = self._element(chunk.body)
                open_elements[-1].append(element)
                open_elements.append(element)
            elif chunk.type == _END_TAG:
                open_elements.pop()
        return document[0]

    def _element(self, body: bytes) -> Element:
        name, start, size, count = _TAG.unpack_from(body)
        if count and size < _ATTRIBUTE.size:
            raise ParseError("an attribute has an impossible size")
        element = Element(self._string(name))
        for position in range(count):
            key, kind, value = _ATTRIBUTE.unpack_from(body, start + position * size)
            if key not in self._resource_ids:
                element.set(self._string(key), self._text(kind, value))
            elif known_name := _ATTRIBUTE_NAMES.get(self._resource_ids[key]):
                element.set(known_name, self._text(kind, value))
        return element

    def _text(self, kind: int, value: int) -> str:
        if kind == _TYPE_STRING:
            return self._string(value)
        if kind in (_TYPE_DECIMAL, _TYPE_HEXADECIMAL):
            return str(value)
        if kind == _TYPE_BOOLEAN:
            return "true" if value else "false"
        return f"@{value:#010x}"  # a reference to a resource

    def _string(self, index: int) -> str:
        count, flags, strings_start = _POOL_HEADER.unpack_from(self._pool.header)
        if index >= count:
            raise ParseError("a string is not in the pool")
        body = self._pool.body
        (offset,) = _U32.unpack_from(body, index * _U32.size)
        start = strings_start - _CHUNK_HEADER.size - len(self._pool.header) + offset
        if flags & _POOL_IS_UTF8:
            _characters, start = _length(body, start, unit=1)
            size, start = _length(body, start, unit=1)
            return body[start : start + size].decode("utf-8", "replace")
        length, start = _length(body, start, unit=2)
        return body[start : start + 2 * length].decode("utf-16-le", "replace")


def _length(data: bytes, start: int, unit: int) -> tuple[int, int]:
    """A string's length and where it ends. It takes two units if the first has its top bit set."""
    bits = 8 * unit
    top_bit = 1 << (bits - 1)
    first = int.from_bytes(data[start : start + unit], "little")
    if first < top_bit:
        return first, start + unit
    second = int.from_bytes(data[start + unit : start + 2 * unit], "little")
    return ((first - top_bit) << bits) + second, start + 2 * unit
