"""Android's packed relocations: a count, a first address, and groups of relocations.

A group stores the fields that its relocations share, and then the other fields of each one.
Addresses and addends are stored as the difference from the last one.
"""

import functools
import re
from array import array
from collections.abc import Iterator, Mapping
from itertools import accumulate, islice
from typing import NamedTuple

from .image import MalformedError

_MAGIC = b"APS2"
_WORD_MASK = (1 << 64) - 1

# The flags of a group. Each _GROUPED_BY flag also stands for the field that it shares.
_GROUPED_BY_INFO = 1
_GROUPED_BY_OFFSET_DELTA = 2
_GROUPED_BY_ADDEND = 4
_GROUP_HAS_ADDEND = 8

# A LEB128 number is stored seven bits a byte, lowest first. Only its last byte is below 0x80.
_LEB_NUMBER = re.compile(rb"[\x80-\xff]{0,10}[\x00-\xff]")
_LEB_BITS = 7
_LEB_VALUE = 0x7F
_LEB_MORE = 0x80
_LEB_SIGN = 0x40  # in the last byte
_LEB_MOST_BYTES = 10  # enough for 64 bits


class Columns(NamedTuple):
    """A table of relocations, a field at a time, so that no entry needs an object of its own."""

    addresses: memoryview
    infos: memoryview
    addends: memoryview  # unsigned, like the others


def unpack(data: bytes, most: int) -> Columns:
    """`most` bounds the count, since a few damaged bytes could ask for any amount of memory."""
    header = _LEB_NUMBER.match(data, len(_MAGIC))
    if not data.startswith(_MAGIC) or not header or _decode_number(header[0]) > most:
        raise MalformedError("its packed relocations have a damaged header")
    return _unpack(data)


@functools.lru_cache(maxsize=8)  # by content, so that an edited copy of a file costs nothing more
def _unpack(data: bytes) -> Columns:
    numbers = map(functools.cache(_decode_number), _LEB_NUMBER.findall(data, len(_MAGIC)))
    remaining, first_address = _take(numbers, 2)
    address_deltas = [first_address]
    infos: list[int] = []
    addend_deltas: list[int] = []
    addend = 0
    while remaining > 0:
        count, flags = _take(numbers, 2)
        if not 0 < count <= remaining:
            raise MalformedError("its packed relocations have a damaged group")
        remaining -= count
        group = _read_group(numbers, count, flags)
        address_deltas += group[_GROUPED_BY_OFFSET_DELTA]
        infos += group[_GROUPED_BY_INFO]
        deltas = group.get(_GROUPED_BY_ADDEND) or _once(-addend, count)  # without any, it is 0
        addend_deltas += deltas
        addend += sum(deltas)
    addresses = _column(accumulate(address_deltas))[1:]
    return Columns(addresses, _column(iter(infos)), _column(accumulate(addend_deltas)))


def with_lower_infos(data: bytes, new_infos: Mapping[int, int]) -> bytes:
    """The table with these values of r_info replaced, each in as many bytes as it had."""
    numbers = _LEB_NUMBER.findall(data, len(_MAGIC))
    positions = iter(range(len(numbers)))
    count_position, _ = _take(positions, 2)
    remaining = _decode_number(numbers[count_position])
    while remaining > 0:
        count, flags = (_decode_number(numbers[position]) for position in _take(positions, 2))
        remaining -= count
        for position in set(_read_group(positions, count, flags)[_GROUPED_BY_INFO]):
            info = new_infos.get(_decode_number(numbers[position]))
            if info is not None:
                numbers[position] = _encode_number(info, len(numbers[position]))
    return _MAGIC + b"".join(numbers)


def _encode_number(value: int, size: int) -> bytes:
    """A number that is not negative, padded to `size` bytes."""
    digits = [(value >> (_LEB_BITS * position)) & _LEB_VALUE for position in range(size)]
    return bytes([digit | _LEB_MORE for digit in digits[:-1]] + digits[-1:])


def _read_group(numbers: Iterator[int], count: int, flags: int) -> dict[int, list[int]]:
    """For each field, what the group stores for each of its relocations."""
    fields = [_GROUPED_BY_OFFSET_DELTA, _GROUPED_BY_INFO]
    if flags & _GROUP_HAS_ADDEND:
        fields.append(_GROUPED_BY_ADDEND)
    group = {}
    unshared = []
    for field in fields:
        if not flags & field:
            unshared.append(field)
        elif field == _GROUPED_BY_ADDEND:
            group[field] = _once(_take(numbers, 1)[0], count)
        else:
            group[field] = _take(numbers, 1) * count
    rows = _take(numbers, count * len(unshared))
    for position, field in enumerate(unshared):
        group[field] = rows[position :: len(unshared)]
    return group


def _once(delta: int, count: int) -> list[int]:
    """The differences of a value that changes at the start of a group and then stays."""
    return [delta] + [0] * (count - 1)


def _column(values: Iterator[int]) -> memoryview:
    return memoryview(array("Q", [value & _WORD_MASK for value in values])).toreadonly()


def _take(numbers: Iterator[int], count: int) -> list[int]:
    taken = list(islice(numbers, count))
    if len(taken) < count:
        raise MalformedError("its packed relocations are cut short")
    return taken


def _decode_number(encoded: bytes) -> int:
    """Decode one signed LEB128 number."""
    if len(encoded) > _LEB_MOST_BYTES or encoded[-1] & _LEB_MORE:
        raise MalformedError("its packed relocations are cut short")
    value = 0
    for byte in reversed(encoded):
        value = (value << _LEB_BITS) | (byte & _LEB_VALUE)
    if encoded[-1] & _LEB_SIGN:
        value -= 1 << (_LEB_BITS * len(encoded))
    return value
