"""Compresses a file with libdeflate, which is three times as fast as zlib for the same size.

The result is one gzip member. Several would be valid gzip, and could be compressed in parallel, but
many readers stop silently after the first: zlib's own `inflate`, Rust's `GzDecoder`, and Apache
Commons Compress by default. A wrapper's build script would then unpack only a part of the bundle.
"""

import mmap
import threading
from pathlib import Path
from typing import IO

import deflate

_LEVEL = 5  # within 1% of the size that `gzip -6` gives
_TWO_AT_A_TIME = threading.Semaphore(2)  # libdeflate needs the whole input and output in memory.


def write_gzip(plain: IO[bytes], path: Path) -> None:
    """The gzip header has no name, no time and no operating system."""
    plain.flush()
    with _TWO_AT_A_TIME, mmap.mmap(plain.fileno(), 0, access=mmap.ACCESS_READ) as content:
        path.write_bytes(deflate.gzip_compress(content, _LEVEL))
