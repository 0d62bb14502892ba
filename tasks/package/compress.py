"""Writes gzip on all cores, in flat memory, and to the same bytes on any number of cores.

libdeflate is three times as fast as zlib for the same size, but only compresses whole buffers. So
the input is cut at fixed offsets, and each piece is compressed by itself.

The pieces are spliced into one gzip member. A member for each piece would be simpler, and is valid
gzip, but many readers stop silently after the first member: zlib's own `inflate`, Rust's
`GzDecoder`, and Apache Commons Compress by default. A wrapper's build script would then unpack
only the first megabyte.

Splicing needs the bits at which a piece's last block starts and ends. Only zlib's C API tells those
(`Z_BLOCK`); going through it also proves that each piece decompresses to its input.
"""

import ctypes
import functools
import os
import struct
import sys
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from types import TracebackType
from typing import IO, Self

import deflate

from ..errors import BundlerError

_PIECE = 1 << 20
_LEVEL = 5  # within 1% of the size that `gzip -6` gives
_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"  # no name, no time, no operating system
_EMPTY_LAST_BLOCK = b"\x03\x00"
_EMPTY_STORED_BLOCK = b"\x00\x00\xff\xff"  # a length of 0, and its complement
_BLOCK_HEADER_BITS = 3
_MOST_THREADS = 8

# From zlib.h.
_Z_OK = 0
_Z_BLOCK = 5  # makes inflate return at the end of each block
_RAW_DEFLATE = -15  # as windowBits: the largest window, and no header
# The parts of z_stream.data_type after such a return.
_UNUSED_BITS = 63
_IN_LAST_BLOCK = 64
_AT_BLOCK_END = 128


class _ZStream(ctypes.Structure):
    _fields_ = (
        ("next_in", ctypes.c_void_p),
        ("avail_in", ctypes.c_uint),
        ("total_in", ctypes.c_ulong),
        ("next_out", ctypes.c_void_p),
        ("avail_out", ctypes.c_uint),
        ("total_out", ctypes.c_ulong),
        ("msg_state_and_allocator", ctypes.c_void_p * 5),
        ("data_type", ctypes.c_int),
        ("adler_and_reserved", ctypes.c_ulong * 2),
    )


@functools.cache
def _zlib() -> ctypes.CDLL:
    name = "/usr/lib/libz.1.dylib" if sys.platform == "darwin" else "libz.so.1"
    try:
        return ctypes.CDLL(name)
    except OSError as error:
        raise BundlerError(
            f"{name} cannot be loaded: {error}.", "Install zlib (`apt install zlib1g`)."
        ) from None


def _address_of(buffer: bytearray) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


def _last_block(compressed: bytearray, original: bytearray) -> tuple[int, int]:
    """The bit positions at which the last block of a deflate stream starts and ends."""
    zlib = _zlib()
    output = bytearray(len(original))
    stream = _ZStream(
        next_in=_address_of(compressed),
        avail_in=len(compressed),
        next_out=_address_of(output),
        avail_out=len(output),
    )
    handle = ctypes.byref(stream)
    start = 0
    status = zlib.inflateInit2_(handle, _RAW_DEFLATE, b"1", ctypes.sizeof(stream))
    try:
        while status == _Z_OK:
            status = zlib.inflate(handle, _Z_BLOCK)
            if not stream.data_type & _AT_BLOCK_END:
                continue
            position = 8 * stream.total_in - (stream.data_type & _UNUSED_BITS)
            if not stream.data_type & _IN_LAST_BLOCK:
                start = position
            elif stream.total_out == len(original) and output == original:
                return start, position
    finally:
        zlib.inflateEnd(handle)
    raise BundlerError(
        "A compressed block does not decompress to its input.",
        "Run again, and check the machine's memory.",
    )


def _joinable(piece: bytearray) -> bytes:
    """The piece as a deflate stream that another can follow."""
    data = bytearray(deflate.deflate_compress(piece, _LEVEL))
    start, end = _last_block(data, piece)
    # A block's first bit says that it is the last.
    byte, bit = divmod(start, 8)
    data[byte] &= ~(1 << bit)
    # An empty stored block brings the stream to a byte boundary. Its header bits are all zero.
    padding_bits = -end % 8
    data[-1] &= 0xFF >> padding_bits
    if padding_bits < _BLOCK_HEADER_BITS:
        data.append(0)
    return bytes(data) + _EMPTY_STORED_BLOCK


class GzipWriter:
    def __init__(self, stream: IO[bytes], threads: int | None = None) -> None:
        self._stream = stream
        self._threads = threads or min(os.cpu_count() or 1, _MOST_THREADS)
        self._pool = ThreadPoolExecutor(self._threads)
        self._pending: deque[Future[bytes]] = deque()
        self._buffer = bytearray()
        self._crc = self._size = 0

    def __enter__(self) -> Self:
        self._stream.write(_HEADER)
        return self

    def tell(self) -> int:
        return self._size

    def write(self, data: bytes) -> int:
        self._size += len(data)
        rest = memoryview(data)
        while rest:
            room = _PIECE - len(self._buffer)
            self._buffer += rest[:room]
            rest = rest[room:]
            if len(self._buffer) == _PIECE:
                self._submit()
        return len(data)

    def _submit(self) -> None:
        piece, self._buffer = self._buffer, bytearray()
        self._crc = deflate.crc32(piece, self._crc)
        self._pending.append(self._pool.submit(_joinable, piece))
        if len(self._pending) > self._threads + 1:
            self._stream.write(self._pending.popleft().result())

    def __exit__(
        self,
        kind: type[BaseException] | None,
        _error: BaseException | None,
        _trace: TracebackType | None,
    ) -> None:
        with self._pool:
            if kind is None:
                if self._buffer:
                    self._submit()
                self._stream.writelines(future.result() for future in self._pending)
                self._stream.write(
                    _EMPTY_LAST_BLOCK + struct.pack("<II", self._crc, self._size & 0xFFFFFFFF)
                )
