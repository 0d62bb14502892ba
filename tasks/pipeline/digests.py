"""The sha256 of files, remembered between runs so that a run with no work hashes no large file."""

import os
import stat
import threading
import time
import zlib
from contextlib import suppress
from pathlib import Path

from ..errors import BundlerError
from ..host import files

_SECOND_NS = 1_000_000_000
_TICK_NS = 20_000_000  # more than one step of the clock that stamps files
_COARSE_TICK_NS = 2 * _SECOND_NS  # on file systems that keep whole seconds


class Digests:
    """A digest is reused while the file's ctime is unchanged. No edit can preserve a ctime."""

    def __init__(self, record: Path) -> None:
        self._record = record
        self._known = files.read_record(record)  # path -> [digest, seal]
        self._changed = False
        self._lock = threading.Lock()

    def __call__(self, path: Path) -> str | None:
        """None if `path` is not a regular file."""
        try:
            status = path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        if digest := self._recall(path, status):
            return digest
        is_settled = _settle(status)
        digest = files.sha256(path)
        if is_settled:
            self._remember(path, status, digest)
        return digest

    def note_copy(self, original: Path, copy: Path) -> None:
        """Spare a copy that was just made its hashing, if the original is as it was when hashed."""
        digest, status = self._recall(original, original.stat()), copy.stat()
        if digest and _settle(status):
            self._remember(copy, status, digest)

    def _recall(self, path: Path, status: os.stat_result) -> str | None:
        match self._known.get(str(path)):
            case [str(digest), seal] if seal == _seal(status, digest):
                return digest
        return None

    def _remember(self, path: Path, status: os.stat_result, digest: str) -> None:
        with self._lock:
            self._known[str(path)] = [digest, _seal(status, digest)]
            self._changed = True

    def of_file(self, path: Path) -> str:
        """For a file that has to be there: raises OSError if it is not."""
        return self(path) or files.sha256(path)

    def save(self) -> None:
        with self._lock, suppress(BundlerError):  # only speed depends on it
            if self._changed:
                self._changed = False
                present = {
                    path: entry for path, entry in self._known.items() if Path(path).exists()
                }
                files.write(self._record, files.json_bytes(present))


def _seal(status: os.stat_result, digest: str) -> str:
    """Binds a digest to one state of its file, and shows damage to the record."""
    stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
    return f"{stamp} {zlib.crc32(ascii(digest).encode())}"


def _settle(status: os.stat_result) -> bool:
    """Whether any further edit would change the ctime. For a large file, waiting for that pays."""
    if status.st_size > files.CHUNK and _changed_just_now(status):
        time.sleep(_TICK_NS / _SECOND_NS)
    return not _changed_just_now(status)


def _changed_just_now(status: os.stat_result) -> bool:
    """A file changed within the last clock tick can change again with the same ctime."""
    tick = _TICK_NS if status.st_ctime_ns % _SECOND_NS else _COARSE_TICK_NS
    return time.time_ns() - status.st_ctime_ns <= tick
