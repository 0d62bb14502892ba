"""The width of the output, and the live lines that show work in progress on a terminal.

tqdm draws those lines. It is imported on first use, so a run with nothing to do does not load it.
"""

import os
import re
import shutil
import sys
import textwrap
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Never, TextIO

from ..addresses import redact
from ..text import one_line

if TYPE_CHECKING:
    from tqdm import tqdm

WIDEST = 120

_CODE = re.compile(r"`[^`]+`")
_UNBREAKABLE_SPACE = "\0"
_QUOTED = " " * 4
_ERASE_FROM_THIS_LINE = b"\r\x1b[J"

_line: ContextVar["tqdm[Never] | None"] = ContextVar("line", default=None)
_rows: dict[str, int] = {}
_rows_lock = threading.Lock()


def width() -> int:
    """COLUMNS overrides the terminal's width, as it does for other programs."""
    columns = shutil.get_terminal_size((WIDEST, 0)).columns
    return columns if "COLUMNS" in os.environ else min(columns, WIDEST)


def wrapped(line: str, room: int, indent: str) -> list[str]:
    """A long word such as a path stays whole, and so does a command in backquotes."""
    if len(line) <= room:
        return [line]
    glued = _CODE.sub(lambda code: code[0].replace(" ", _UNBREAKABLE_SPACE), line)
    lines = textwrap.wrap(
        glued, room, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
    return [each.replace(_UNBREAKABLE_SPACE, " ") for each in lines]


def paragraph(text: str) -> str:
    return "\n".join(wrapped(text, width(), ""))


def fitted(text: str) -> str:
    """Wrap each line that is too wide. What follows a break is indented further.

    A deeply indented line is quoted, from a compiler for example, and stays as it is.
    """
    room = width()
    lines = []
    for line in text.split("\n"):
        indent = len(line) - len(line.lstrip()) + 2
        lines += [line] if line.startswith(_QUOTED) else wrapped(line, room, " " * indent)
    return "\n".join(lines)


def write(text: str, stream: TextIO) -> None:
    """Write in one piece, so that parallel targets do not interleave, and above any live lines."""
    if _rows:
        from tqdm import tqdm

        with tqdm.external_write_mode(stream):
            stream.write(text)
            stream.flush()
    else:
        stream.write(text)
        stream.flush()


@contextmanager
def live_line(title: str, row: str) -> Iterator[None]:
    """Show `title` during the block. Blocks with the same `row` use the same line of the screen."""
    from tqdm import tqdm

    with _rows_lock:
        position = _rows.setdefault(row, len(_rows))
    line = tqdm(
        desc=one_line(title),
        bar_format="{desc}{postfix}",
        position=position,
        miniters=0,
        dynamic_ncols=True,
        leave=False,
    )
    token = _line.set(line)
    try:
        yield
    finally:
        _line.reset(token)
        line.close()
        write("\r", sys.stderr)  # tqdm does this only for the first row


def show_progress(text: str, *, at_once: bool = False) -> None:
    """Put `text` on this thread's live line, if it has one. tqdm limits how often it is drawn."""
    if (line := _line.get()) is not None:
        line.set_postfix_str(one_line(redact(text)), refresh=at_once)
        line.update(0)


def erase_live_lines() -> None:
    """For a program that is about to exit at once. No thread can draw its line again."""
    if _rows:
        from tqdm import tqdm

        tqdm.get_lock().acquire(timeout=1)  # type: ignore[no-untyped-call]
        with suppress(OSError):
            os.write(sys.stderr.fileno(), _ERASE_FROM_THIS_LINE)


def has_live_line() -> bool:
    return _line.get() is not None
