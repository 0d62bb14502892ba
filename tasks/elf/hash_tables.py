"""The two kinds of hash table through which a loader finds a symbol by its name."""

import functools
from array import array
from collections.abc import Iterator, Sequence

from .image import Image, MalformedError
from .records import GNU_HASH_HEADER, SYSV_HASH_HEADER, GnuHashHeader, SysvHashHeader

_WHAT = "the hash table"
_WORD_SIZE = 4  # of a bucket, and of a link in a chain
_WORD_MASK = 0xFFFFFFFF
_BLOOM_WORD_SIZE = 8
_BLOOM_WORD_BITS = 64
_END_OF_CHAIN = 1  # the low bit of a link in a GNU table; the other bits are the symbol's hash
_BLOOM_BITS_PER_SYMBOL = 12  # this and the shift are what lld chooses
_BLOOM_SHIFT = 26
_LONGEST_CHAIN = 8192  # far longer than a real one; it bounds the work on a damaged table


@functools.lru_cache(maxsize=16384)  # one name is looked up in many libraries
def gnu_hash(name: bytes) -> int:
    """Bernstein's hash function."""
    value = 5381
    for byte in name:
        value = (value * 33 + byte) & _WORD_MASK
    return value


def _sysv_hash(name: bytes) -> int:
    """The hash function of the System V ABI."""
    value = 0
    for byte in name:
        value = (value << 4) + byte
        top_four_bits = value & 0xF0000000
        value = (value ^ (top_four_bits >> 24)) & 0x0FFFFFFF
    return value


def _read_words(image: Image, address: int, count: int) -> memoryview:
    return memoryview(image.read(address, _WORD_SIZE * count, _WHAT)).cast("I")


class GnuHashTable:
    """DT_GNU_HASH: a header, a Bloom filter, the buckets, and one link for each hashed symbol.

    A bucket holds the index of the first symbol of its chain, or 0. A chain's symbols are adjacent.
    """

    def __init__(self, image: Image, address: int) -> None:
        header = image.read_record(GNU_HASH_HEADER, address, _WHAT)
        bloom_is_power_of_two = header.bloom_count.bit_count() == 1
        if not header.bucket_count or not bloom_is_power_of_two:
            raise MalformedError("its GNU hash table has a damaged header")
        self.header = header
        self._first_symbol = header.first_symbol
        self._bloom_shift = header.bloom_shift
        bloom_address = address + GNU_HASH_HEADER.size
        bloom_size = _BLOOM_WORD_SIZE * header.bloom_count
        buckets_address = bloom_address + bloom_size
        chains_address = buckets_address + _WORD_SIZE * header.bucket_count

        self._bloom = memoryview(image.read(bloom_address, bloom_size, _WHAT)).cast("Q")
        self._buckets = _read_words(image, buckets_address, header.bucket_count)
        if any(0 < start < header.first_symbol for start in self._buckets):
            raise MalformedError("its GNU hash table points outside its chains")
        self.symbol_count = self._count_symbols(image, chains_address)
        self._chains = _read_words(image, chains_address, self.symbol_count - header.first_symbol)

    def _count_symbols(self, image: Image, chains_address: int) -> int:
        """The table does not store the count: the last symbol is the end of the last chain."""
        start = max(self._buckets)
        if not start:
            return self._first_symbol
        for index in range(start, start + _LONGEST_CHAIN):
            address = chains_address + _WORD_SIZE * (index - self._first_symbol)
            (link,) = _read_words(image, address, 1)
            if link & _END_OF_CHAIN:
                return index + 1
        raise MalformedError("its GNU hash table has a chain with no end")

    def candidates(self, name: bytes) -> Iterator[int]:
        """The indexes of the symbols that may have this name."""
        value = gnu_hash(name)
        start = self._buckets[value % len(self._buckets)]
        if not start or not self._passes_bloom_filter(value):
            return
        for index, link in enumerate(self._chains[start - self._first_symbol :], start):
            if (link | _END_OF_CHAIN) == (value | _END_OF_CHAIN):
                yield index
            if link & _END_OF_CHAIN:
                return

    def _passes_bloom_filter(self, value: int) -> bool:
        """The linker sets two bits in one word of the filter for each symbol's hash."""
        word = self._bloom[(value // _BLOOM_WORD_BITS) % len(self._bloom)]
        first_bit = 1 << (value % _BLOOM_WORD_BITS)
        second_bit = 1 << ((value >> self._bloom_shift) % _BLOOM_WORD_BITS)
        return bool(word & first_bit and word & second_bit)


class SysvHashTable:
    """DT_HASH: a header, the buckets, and for each symbol the index of the next in its chain."""

    def __init__(self, image: Image, address: int) -> None:
        header = image.read_record(SYSV_HASH_HEADER, address, _WHAT)
        buckets_address = address + SYSV_HASH_HEADER.size
        chains_address = buckets_address + _WORD_SIZE * header.bucket_count
        self.header = header
        self.symbol_count = header.symbol_count
        self._buckets = _read_words(image, buckets_address, header.bucket_count)
        self._chains = _read_words(image, chains_address, header.symbol_count)

        links = [index for index in (*self._buckets, *self._chains) if index]
        may_loop = len(set(links)) < len(links)  # a symbol is linked to twice
        points_outside = max(links, default=0) >= header.symbol_count
        if not header.bucket_count or may_loop or points_outside:
            raise MalformedError("its hash table is damaged")

    def candidates(self, name: bytes) -> Iterator[int]:
        """The indexes of the symbols that may have this name."""
        index = self._buckets[_sysv_hash(name) % len(self._buckets)]
        while index:
            yield index
            index = self._chains[index]


def pack_gnu_table(hashes: Sequence[int], template: GnuHashHeader) -> bytes:
    """A table for the symbols from `template.first_symbol` on, which are in the order of buckets.

    Its Bloom filter is no larger than that of `template`.
    """
    useful_words = len(hashes) * _BLOOM_BITS_PER_SYMBOL // _BLOOM_WORD_BITS
    bloom_count = min(template.bloom_count, 1 << useful_words.bit_length())
    bloom = array("Q", [0]) * bloom_count
    buckets = array("I", [0]) * template.bucket_count
    chains = array("I")
    for index, value in enumerate(hashes, template.first_symbol):
        word = (value // _BLOOM_WORD_BITS) % bloom_count
        bloom[word] |= 1 << (value % _BLOOM_WORD_BITS)
        bloom[word] |= 1 << ((value >> _BLOOM_SHIFT) % _BLOOM_WORD_BITS)
        bucket = value % template.bucket_count
        if buckets[bucket]:
            chains[-1] &= ~_END_OF_CHAIN  # the symbol before this one was not the last after all
        else:
            buckets[bucket] = index
        chains.append(value | _END_OF_CHAIN)
    header = template._replace(bloom_count=bloom_count, bloom_shift=_BLOOM_SHIFT)
    return GNU_HASH_HEADER.pack(header) + bloom.tobytes() + buckets.tobytes() + chains.tobytes()


def pack_sysv_table(names: Sequence[bytes], bucket_count: int) -> bytes:
    """A table for all the symbols of a library. Those without a name are in no chain."""
    buckets = array("I", [0]) * bucket_count
    chains = array("I", [0]) * len(names)
    for index, name in enumerate(names):
        if name:
            bucket = _sysv_hash(name) % bucket_count
            chains[index] = buckets[bucket]
            buckets[bucket] = index
    header = SysvHashHeader(bucket_count, symbol_count=len(names))
    return SYSV_HASH_HEADER.pack(header) + buckets.tobytes() + chains.tobytes()
