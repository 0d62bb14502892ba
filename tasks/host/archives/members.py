"""Lists the members of a zip or tar file, and refuses names and links that lead out of it."""

import posixpath
import stat
import struct
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, cast

from .. import files, settings
from .formats import TAR, format_of_head, open_decompressed

_MIB = 1024 * 1024
_MOST_MEMBERS = 200_000
_LONGEST_NAME = 1024
_LARGEST_TAR_READ = 4 * _MIB  # tarfile reads a long name or an extended header in one piece
_MOST_TAR_HEADER_BYTES = 128 * _MIB

_ZIP_FLAG_ENCRYPTED = 0x1
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ZIP_MODE_SHIFT = 16  # the Unix mode is the upper half of the external attributes
_ZIP_LOCAL_HEADER = struct.Struct("<26xHH")  # it ends with the lengths of the two fields after it


@dataclass(frozen=True)
class Member:
    name: str
    size: int
    executable: bool
    link: str | None  # the member that it points to
    open: Callable[[], IO[bytes] | None]
    stored_at: int | None = None  # the offset of its bytes in a zip file, if not compressed


class UnsafeArchiveError(Exception):
    """Why an archive is refused. `open_archive` turns it into a BundlerError."""


class TooLargeError(UnsafeArchiveError):
    """The archive does not fit in what is left of its budget."""


class Budget:
    """How many bytes may still be unpacked. Several archives can share one budget."""

    def __init__(self) -> None:
        self._limit = settings.size_limit()
        self._spent = 0

    def spend(self, size: int) -> None:
        if size < 0 or self._spent + size > self._limit:
            raise TooLargeError(
                f"the input expands to more than {self._limit} bytes (LITERT_BUNDLER_MAX_BYTES)"
            )
        self._spent += size


def _safe_name(name: str, position: int) -> str:
    parts = name.replace("\\", "/").split("/")
    has_drive_letter = name[1:3] in (":/", ":\\")
    is_absolute = name.startswith(("/", "\\")) or has_drive_letter
    if is_absolute or ".." in parts or len(name) > _LONGEST_NAME:
        raise UnsafeArchiveError(f"the name {name[:200]} leads out of the folder, or is too long")
    if position >= _MOST_MEMBERS:
        raise UnsafeArchiveError(f"it has more than {_MOST_MEMBERS} members")
    return "/".join(part for part in parts if part not in ("", "."))


def _link_target(name: str, text: str, *, relative_to: str) -> str:
    target = posixpath.normpath(posixpath.join(relative_to, text))
    if target.startswith("/") or target.split("/")[0] == ".." or len(target) > _LONGEST_NAME:
        raise UnsafeArchiveError(f"the link {name} leads out of the folder")
    return target


def zip_members(path: Path, stack: ExitStack) -> Iterator[Member]:
    """The files and links of a zip file. They can be opened until `stack` is closed."""
    stream = stack.enter_context(path.open("rb"))
    archive = stack.enter_context(zipfile.ZipFile(stream))
    for position, info in enumerate(archive.infolist()):
        name = _safe_name(info.filename, position)
        if info.filename.endswith(("/", "\\")) or not name:
            continue
        if info.flag_bits & _ZIP_FLAG_ENCRYPTED or info.compress_type not in _ZIP_METHODS:
            raise UnsafeArchiveError(
                f"{name} is encrypted, or compressed with something other than deflate"
            )
        if info.header_offset < 0:
            raise zipfile.BadZipFile(f"{name} starts before the file does")
        mode = info.external_attr >> _ZIP_MODE_SHIFT
        link = None
        if stat.S_ISLNK(mode):
            with archive.open(info) as content:
                text = content.read(2 * _LONGEST_NAME).decode()
            link = _link_target(name, text, relative_to=posixpath.dirname(name))
        yield Member(
            name=name,
            size=info.file_size,
            executable=bool(mode & stat.S_IXUSR),
            link=link,
            open=partial(archive.open, info),
            stored_at=_stored_at(stream, info),
        )


def _stored_at(stream: IO[bytes], info: zipfile.ZipInfo) -> int | None:
    if info.compress_type != zipfile.ZIP_STORED:
        return None
    stream.seek(info.header_offset)
    name_length, extra_length = _ZIP_LOCAL_HEADER.unpack(stream.read(_ZIP_LOCAL_HEADER.size))
    return int(info.header_offset + _ZIP_LOCAL_HEADER.size + name_length + extra_length)


class _BoundedReader:
    """Wraps a decompressed tar, so that its headers cannot make tarfile read without end."""

    def __init__(self, stream: IO[bytes], budget: Budget) -> None:
        self._stream = stream
        self._budget = budget
        self.last_read = b""
        self._header_bytes = 0
        self.listing = True  # while this is set, everything that is read counts as headers
        self.seek = stream.seek
        self.tell = stream.tell

    def seekable(self) -> bool:
        return True

    def read(self, size: int) -> bytes:
        if self.listing:
            self._header_bytes += size
        if not 0 <= size <= _LARGEST_TAR_READ or self._header_bytes > _MOST_TAR_HEADER_BYTES:
            raise UnsafeArchiveError("its headers are larger than any real archive's")
        self.last_read = self._stream.read(size)
        if self.listing:
            self._budget.spend(len(self.last_read))
        return self.last_read


def tar_members(path: Path, format_name: str, stack: ExitStack, budget: Budget) -> Iterator[Member]:
    """The files and links of a plain or compressed tar file, open until `stack` is closed."""
    reader = _BoundedReader(stack.enter_context(open_decompressed(path, format_name)), budget)
    stream = cast(IO[bytes], reader)
    archive = stack.enter_context(tarfile.TarFile(fileobj=stream, encoding="utf-8"))
    for position, info in enumerate(archive):
        name = _safe_name(info.name, position)
        link = None
        if info.issym():
            link = _link_target(name, info.linkname, relative_to=posixpath.dirname(name))
        elif info.islnk():  # a hard link names its target from the top of the archive
            link = _link_target(name, info.linkname, relative_to="")
        elif not (info.isfile() or info.isdir()):
            raise UnsafeArchiveError(f"{name} is a device or a pipe")
        if name and not info.isdir():
            yield Member(
                name=name,
                size=info.size,
                executable=bool(info.mode & stat.S_IXUSR),
                link=link,
                open=partial(archive.extractfile, info),
            )
    _check_end(reader, archive.offset, is_compressed=format_name != TAR)
    reader.listing = False


def _check_end(reader: _BoundedReader, offset: int, *, is_compressed: bool) -> None:
    """tarfile takes any header that it cannot read for the end. The real end is zero blocks."""
    last_header = reader.last_read[-tarfile.BLOCKSIZE :]
    if not last_header and is_compressed:
        return  # some writers leave the zero blocks out, and the compressed stream was whole
    if len(last_header) < tarfile.BLOCKSIZE:
        raise tarfile.ReadError(f"it ends within the tar header at offset {offset}")
    if any(last_header) or any(reader.read(tarfile.BLOCKSIZE)):
        raise tarfile.ReadError(f"the tar header at offset {offset} is not valid")
    # Reading to the end also has the decompressor check its checksum.
    while rest := reader.read(files.CHUNK):
        for start in range(0, len(rest.rstrip(b"\0")), tarfile.BLOCKSIZE):
            if format_of_head(rest[start : start + tarfile.BLOCKSIZE]) == TAR:
                raise tarfile.ReadError(f"more members follow the end marker at offset {offset}")
