"""Tells archives and compressed files by their content, whatever they are named."""

import bz2
import gzip
import lzma
import re
import struct
import tarfile
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any, cast

from ..content import head_of

ZIP = "zip"
TAR = "tar"
_ELF_MAGIC = b"\x7fELF"
_MOST_XZ_MEMORY = 200 * 1024 * 1024

# Each format has a regular expression for the start of a file.
_READABLE = {
    ZIP: rb"PK\x03\x04|PK\x05\x06",
    TAR: rb".{257}ustar[\0 ][0 ]",
    "gzip": rb"\x1f\x8b",
    "xz": rb"\xfd7zXZ\0",
    "bzip2": rb"BZh[1-9]1AY&SY",
}
_UNREADABLE = {
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "lz4": rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18",
    "lzip": rb"LZIP\x01",
    "lzma": rb"\x5d\0\0.\0|\x5d\0\0\0[\x01-\x04]",
    "lzop": rb"\x89LZO\0",
    "compress": rb"\x1f\x9d",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "rar": rb"Rar!\x1a\x07",
    "deb": rb"!<arch>\ndebian-binary",
    "rpm": rb"\xed\xab\xee\xdb",
    "cpio": rb"07070[127][0-9A-Fa-f]{70}|\xc7\x71",
    "cab": rb"MSCF\0\0\0\0",
    "xar": rb"xar!\0",
    "asar": rb'\x04\0\0\0.{12}\{"files":',
    "squashfs": rb"hsqs",
    "AppImage": rb"\x7fELF.{4}AI[\x01\x02]",
    "Android sparse image": rb"\x3a\xff\x26\xed",
}
_DECOMPRESSORS: dict[str, Any] = {"gzip": gzip.open, "xz": lzma.open, "bzip2": bz2.open}

DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zlib.error,
    struct.error,
    EOFError,
    ValueError,
    NotImplementedError,
    RecursionError,
)
"""What the readers raise on a damaged file. gzip and bz2 also raise a bare OSError."""


def format_of(path: Path) -> str | None:
    """The name of the file's outermost format. None if it is neither an archive nor compressed."""
    head = head_of(path)
    if name := format_of_head(head):
        return name
    if not head.startswith(_ELF_MAGIC) and _ends_as_zip(path):
        return ZIP
    return None


def format_of_head(head: bytes) -> str | None:
    for name, pattern in (_READABLE | _UNREADABLE).items():
        if re.match(pattern, head, re.DOTALL):
            return name
    try:  # the oldest tar format has no magic number, only a checksum
        tarfile.TarInfo.frombuf(head, "utf-8", "replace")
    except (tarfile.TarError, ValueError):
        return None
    return TAR


def _ends_as_zip(path: Path) -> bool:
    """A zip file is read from its end, so it may follow a script or a signature."""
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(archive.namelist())
    except (*DAMAGE, OSError):
        return False


def is_readable(format_name: str) -> bool:
    return format_name in _READABLE


def is_compression(format_name: str) -> bool:
    """Whether it is a readable format that wraps one file, which may or may not be a tar."""
    return format_name in _DECOMPRESSORS


def open_decompressed(path: Path, format_name: str) -> IO[bytes]:
    if format_name == "xz":  # lzma.open takes no memory limit, so try the header on its own first
        lzma.LZMADecompressor(memlimit=_MOST_XZ_MEMORY).decompress(head_of(path), max_length=1)
    return cast(IO[bytes], _DECOMPRESSORS.get(format_name, open)(path, "rb"))


def decompressed_head(path: Path, format_name: str) -> bytes | None:
    """The start of what a compressed file holds. None if even that is damaged."""
    try:
        with open_decompressed(path, format_name) as stream:
            return stream.read(tarfile.BLOCKSIZE)
    except (*DAMAGE, OSError):
        return None
