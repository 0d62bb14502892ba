"""Runs lief_child.py. One child serves all of our threads, a file at a time, until we exit."""

import atexit
import importlib.util
import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, cast

from ..errors import BundlerError
from ..host import process
from ..host.toolchain.faults import check_host, tool_failure
from ..text import last_lines
from . import lief_child

_REMEDY = "Install litert-bundler again, so that pip brings a LIEF that runs on this machine."


class UnreadableError(Exception):
    """LIEF ran, and refused the file or crashed on it."""


class _Child:
    def __init__(self) -> None:
        self._cleanup = ExitStack()
        command = [sys.executable, "-I", "-S", lief_child.__file__, _directory_of_lief()]
        self.process = self._cleanup.enter_context(
            process.started(
                command, remedy=_REMEDY, stdin=subprocess.PIPE, stderr=subprocess.STDOUT
            )
        )
        self._requests = cast(IO[str], self.process.stdin)
        self._output = cast(IO[str], self.process.stdout)
        self.is_answering = False

    def ask(self, path: Path) -> Iterator[str]:
        """LIEF starts at once, and the caller may do other work before it reads the facts."""
        self.is_answering = True
        with suppress(BrokenPipeError):  # the output says why
            print(json.dumps(str(path.absolute())), file=self._requests, flush=True)
        return self._answer()

    def _answer(self) -> Iterator[str]:
        messages = ""
        for line in self._output:
            if "\t" in line:
                yield line
            elif line.startswith(lief_child.END):
                self.is_answering = False
                _check(process.Completed(int(line.removeprefix(lief_child.END)), "", messages))
                return
            else:
                messages += line
        # Only its forks touch a file, so the end of the child itself is never a file's fault.
        outcome = process.Completed(self.process.wait(), "", messages)
        self.stop()
        check_host("LIEF", outcome)
        raise tool_failure("LIEF", outcome, _REMEDY)

    def stop(self) -> None:
        with suppress(BrokenPipeError):
            self._cleanup.close()


_lock = threading.Lock()  # it also keeps the memory in use to that of one file
_child: _Child | None = None


def start() -> None:
    """Have LIEF imported in the background, since a file will soon be read."""
    if _child is None:
        with _lock:
            _idle_child()


@contextmanager
def facts_of(path: Path) -> Iterator[Iterator[str]]:
    """The lines that LIEF prints for a file. Reading them may raise UnreadableError."""
    with _lock:
        yield _idle_child().ask(path)


def _idle_child() -> _Child:
    """The running child, or a new one if that has ended or was left in the middle of an answer."""
    global _child
    if _child and (_child.is_answering or _child.process.poll() is not None):
        _child.stop()
        _child = None
    if _child is None:
        _child = _Child()
    return _child


@atexit.register
def _stop_at_exit() -> None:
    """Otherwise the garbage collector would stop the child, when Python can no longer import."""
    if _child:
        _child.stop()


def _directory_of_lief() -> str:
    spec = importlib.util.find_spec("lief")
    if not spec or not spec.origin:
        raise BundlerError("LIEF is not installed, so an edit cannot be checked.", _REMEDY)
    return str(Path(spec.origin).parent.parent)


def _check(outcome: process.Completed) -> None:
    check_host("LIEF", outcome)
    if outcome.status != 0:
        reason = last_lines(outcome.stderr.strip(), 1).strip().removesuffix(".")
        raise UnreadableError(f"{outcome.ending} ({reason})" if reason else outcome.ending)
