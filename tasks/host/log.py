"""Logs go to stderr, and results to stdout.

structlog writes the JSON log. It is imported on first use, so that other runs do not pay for it.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, TextIO

from ..addresses import redact
from ..text import one_line, printable
from . import terminal

_labels: ContextVar[tuple[tuple[str, str], ...]] = ContextVar("labels", default=())
_is_in_step: ContextVar[bool] = ContextVar("is_in_step", default=False)
_quiet = False
_warned: dict[str, object] = {}


def _is_json() -> bool:
    return os.environ.get("LITERT_BUNDLER_LOG") == "json"


def _is_live() -> bool:
    return sys.stderr.isatty() and not _is_json() and not _quiet


def _emit(level: str, event: str, fields: dict[str, object], text: str) -> None:
    """A JSON log gets the event and its fields. A reader gets the text, if there is any."""
    if _is_json():
        import structlog

        processors: list[Any] = [structlog.processors.add_log_level, _add_labels, _redact]
        processors += [structlog.processors.TimeStamper("iso"), structlog.processors.JSONRenderer()]
        logger = structlog.wrap_logger(structlog.WriteLogger(sys.stderr), processors=processors)
        getattr(logger, level)(event, **fields)
    elif text:
        prefix = "" if level == "info" else f"{level}: "
        _write(redact(prefix + _with_labels(text)).replace("\n", "\n  "), sys.stderr)


def _write(text: str, stream: TextIO) -> None:
    fitted = terminal.fitted(printable(text))
    _write_whole(printable(fitted) + "\n", stream)  # again, since a new line may start with "::"


def _write_whole(text: str, stream: TextIO) -> None:
    try:
        terminal.write(text, stream)
    except BrokenPipeError:  # as under `| head`; the exit status must still tell the verdict
        _discard(stream)


def _with_labels(text: str) -> str:
    return text + "".join(f" ({value} {name})" for name, value in _labels.get())


def _add_labels(_logger: object, _method: str, entry: dict[str, Any]) -> dict[str, Any]:
    return entry | dict(_labels.get())


def _redact(_logger: object, _method: str, entry: dict[str, Any]) -> dict[str, Any]:
    return {key: redact(value) if isinstance(value, str) else value for key, value in entry.items()}


@contextmanager
def labelled(name: str, value: str) -> Iterator[None]:
    """Add a field to all that this thread logs within the block."""
    token = _labels.set((*_labels.get(), (name, value)))
    try:
        yield
    finally:
        _labels.reset(token)


@contextmanager
def quiet(is_wanted: bool) -> Iterator[None]:
    """The block is one run. If it is wanted, no thread logs its steps."""
    global _quiet
    _warned.clear()
    former, _quiet = _quiet, is_wanted
    try:
        yield
    finally:
        _quiet = former


def is_quiet() -> bool:
    return _quiet


@contextmanager
def step(name: str) -> Iterator[None]:
    """A step such as "patch:android-arm64": a live line on a terminal, or a line in a log."""
    info(name, says="" if _is_live() else name)
    _, _, target = name.split()[0].partition(":")
    token = _is_in_step.set(True)
    try:
        with live_line(_with_labels(name), row=target):
            yield
    finally:
        _is_in_step.reset(token)


def live_line(title: str, row: str = "") -> AbstractContextManager[None]:
    """On a terminal, give this thread a line for `terminal.show_progress`, unless it has one."""
    if _is_live() and not terminal.has_live_line():
        return terminal.live_line(title, row)
    return nullcontext()


def fetching(source: str, **fields: object) -> None:
    """Inside a step, a download is shown as progress and adds no line to a log."""
    text = "" if _is_in_step.get() else f"Fetching {one_line(source)}"
    info("fetching", says=text, source=source, **fields)
    terminal.show_progress(source, at_once=True)


def info(event: str, *, says: str | None = None, **fields: object) -> None:
    """`says` is what a reader sees in place of the event. If it is empty, they see nothing."""
    if not _quiet:
        _emit("info", event, fields, event if says is None else says)


def warning(event: str, *, says: str | None = None, **fields: object) -> None:
    _emit("warning", event, fields, says or event)


def warning_once(event: str) -> None:
    """For a warning that each target would repeat."""
    if _warned.setdefault(event, marker := object()) is marker:
        warning(event)


def error(event: str) -> None:
    _emit("error", event, {}, event)


def result(text: str) -> None:
    if text:
        _write(text, sys.stdout)


def verbatim(text: str) -> None:
    """A result that a program may read, so it is not wrapped."""
    _write_whole(text, sys.stdout)


def discard_results() -> None:
    _discard(sys.stdout)


def _discard(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
