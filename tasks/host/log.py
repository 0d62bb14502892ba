"""Logs go to stderr, and results to stdout.

structlog is imported on first use, so that a run with nothing to do does not pay for it.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from ..addresses import redact
from ..text import one_line, printable

_labels: ContextVar[tuple[tuple[str, str], ...]] = ContextVar("labels", default=())
_quiet = False
_warned: dict[str, object] = {}


def _logger() -> Any:
    import structlog

    processors: list[Any] = [structlog.processors.add_log_level, _add_labels, _redact]
    if os.environ.get("LITERT_BUNDLER_LOG") == "json":
        processors += [structlog.processors.TimeStamper("iso"), structlog.processors.JSONRenderer()]
    else:
        processors.append(_readable)
    return structlog.wrap_logger(structlog.WriteLogger(sys.stderr), processors=processors)


def _readable(_logger: object, _method: str, entry: dict[str, Any]) -> str:
    level = entry.pop("level")
    words = [entry.pop("event")]
    if level != "info":
        words.insert(0, f"{level}:")
    for key, value in entry.items():
        text = f"[{', '.join(value)}]" if isinstance(value, tuple) else value
        words.append(one_line(f"{key}={text}"))
    return printable(" ".join(words)).replace("\n", "\n  ")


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


def info(event: str, **fields: object) -> None:
    if not _quiet:
        _logger().info(event, **fields)


def warning(event: str, **fields: object) -> None:
    _logger().warning(event, **fields)


def warning_once(event: str) -> None:
    """For a warning that each target would repeat."""
    if _warned.setdefault(event, marker := object()) is marker:
        warning(event)


def error(event: str, **fields: object) -> None:
    _logger().error(event, **fields)


def result(text: str) -> None:
    """Print a result in one write, so that parallel targets do not interleave."""
    try:
        if text:
            sys.stdout.write(printable(text) + "\n")
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`; the exit status must still tell the verdict
        discard_results()


def discard_results() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
