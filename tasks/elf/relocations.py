"""A library's dynamic relocations, in each of their three encodings."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from .dynamic import SIZED_TABLES, Tag
from .image import MalformedError
from .library import Library

RELATIVE = {62: 8, 183: 1027}
INDIRECT = {62: 37, 183: 1032}
THREAD_POINTER_OFFSET = {62: 18, 183: 1030}
"""Relocation types by machine."""


class Relocation(NamedTuple):
    address: int
    type: int
    symbol: int
    addend: int | None  # None: it is the word at `address`


def relocations(library: Library) -> Iterator[Relocation]:
    def table(tag: Tag) -> bytes:
        size = library.dynamic.values.get(SIZED_TABLES[tag], 0)
        address = library.dynamic.values.get(tag)
        return library.image.read(address, size, f"DT_{tag.name}") if address and size else b""

    try:
        for tag in (Tag.RELA, Tag.JMPREL):
            for address, kind, symbol, addend in struct.iter_unpack("<QIIq", table(tag)):
                yield Relocation(address, kind, symbol, addend)
        if packed := table(Tag.ANDROID_RELA):
            yield from _packed(packed, most=library.image.size // 8)
        for tag in (Tag.RELR, Tag.ANDROID_RELR):
            for address in _bitmaps(table(tag)):
                yield Relocation(address, RELATIVE[library.image.machine], 0, None)
    except struct.error:
        raise MalformedError("a relocation table ends in the middle of an entry") from None


def _bitmaps(data: bytes) -> Iterator[int]:
    """RELR: an even word is an address, and an odd one marks which of the next 63 words follow suit."""
    base = 0
    for (word,) in struct.iter_unpack("<Q", data):
        if word & 1:
            yield from (base + 8 * bit for bit in range(63) if word >> (bit + 1) & 1)
            base += 8 * 63
        else:
            yield word
            base = word + 8


def _packed(data: bytes, most: int) -> Iterator[Relocation]:
    """Android's APS2: groups of signed LEB128 differences, where a group may share any of three fields."""
    stream = iter(data[4:])

    def number() -> int:
        value = 0
        for shift, byte in zip(range(0, 70, 7), stream, strict=False):
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value - ((byte & 0x40) << (shift + 1))
        raise MalformedError("its packed relocations are cut short")

    left, address, addend = number(), number(), 0
    if not data.startswith(b"APS2") or left > most:
        raise MalformedError("its packed relocations have a damaged header")
    while left > 0:
        count, flags = number(), number()
        if not 0 < count <= left:
            raise MalformedError("its packed relocations have a damaged group")
        shared_info, shared_step, shared_addend, has_addend = (flags & bit for bit in (1, 2, 4, 8))
        step = number() if shared_step else 0
        info = number() if shared_info else 0
        addend = addend + (number() if shared_addend else 0) if has_addend else 0
        for _ in range(count):
            address += step if shared_step else number()
            info = info if shared_info else number()
            addend += number() if has_addend and not shared_addend else 0
            yield Relocation(address, info & 0xFFFFFFFF, info >> 32, addend)
        left -= count
