"""A child's output as text of bounded size: its start, and its end."""

import codecs
import io
from collections import deque
from collections.abc import Callable

DEFAULT_LIMIT = 4 * 1024 * 1024


class Capture:
    """Passes the first `limit` bytes on as they come, and the last `limit` once it is closed."""

    def __init__(self, write: Callable[[str], object], limit: int | None) -> None:
        self._write, self._limit = write, limit
        utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._decoder = io.IncrementalNewlineDecoder(utf8, translate=True)
        self._passed_on = self._left_out = self._held = 0
        self._end: deque[bytes] = deque()

    def add(self, data: bytes) -> None:
        if self._limit is None or self._passed_on < self._limit:
            self._passed_on += len(data)
            self._write(self._decoder.decode(data))
            return
        self._end.append(data)
        self._held += len(data)
        while self._held - len(self._end[0]) >= self._limit:
            size = len(self._end.popleft())
            self._held -= size
            self._left_out += size

    def close(self) -> None:
        if self._left_out:
            self._write(f"\n[{self._left_out} bytes are left out here]\n")
        self._write(self._decoder.decode(b"".join(self._end), final=True))
