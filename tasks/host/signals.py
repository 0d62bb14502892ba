"""Ending the program at once, and cleanly, on Ctrl-C, SIGTERM or SIGHUP.

Python runs a handler only on the main thread, and only once that thread wakes. So the work is done
by a thread of its own, which hears of each signal through a pipe.
"""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from . import cleanup, terminal

_STDOUT = 1
_STDERR = 2
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_STOP_WATCHING = b"\0"  # the number of no signal
_SIGNAL_STATUS_BASE = 128  # by the shell's convention, the exit status is this plus the signal


@dataclass(frozen=True)
class _Handler:
    """Python writes to the pipe too, unless a library such as asyncio has asked for another."""

    pipe: int

    def __call__(self, number: int, _frame: object) -> None:
        os.write(self.pipe, bytes([number]))
        if not cleanup.is_busy():
            threading.Event().wait()  # for ever, or doit would go on starting tasks


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """Receipts make it safe to end the program at any moment within the block."""
    with ExitStack() as undo:
        reader, writer = os.pipe()
        undo.callback(os.close, reader)
        undo.callback(os.close, writer)
        os.set_blocking(writer, False)

        watcher = threading.Thread(target=_watch, args=[reader], daemon=True)
        watcher.start()
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer))
        for number in _SIGNALS:
            former = signal.getsignal(number)
            if number == signal.SIGHUP and former == signal.SIG_IGN:  # as under nohup
                continue
            signal.signal(number, _Handler(writer))
            undo.callback(signal.signal, number, former)
        undo.callback(watcher.join)  # It first acts on a signal that has already come.
        undo.callback(os.write, writer, _STOP_WATCHING)
        yield


def _watch(pipe: int) -> None:
    while (byte := os.read(pipe, 1)) != _STOP_WATCHING:
        if _has_our_handler(byte[0]):
            _end_program(byte[0])


def _has_our_handler(number: int) -> bool:
    return isinstance(signal.getsignal(number), _Handler)


def _end_program(number: int) -> None:
    terminal.erase_live_lines()
    cleanup.hold_other_threads()
    stderr = _silence_output()
    cleanup.undo_pending()

    message = b"interrupted\n"
    if os.environ.get("LITERT_BUNDLER_LOG") == "json":
        message = b'{"event": "interrupted", "level": "error"}\n'
    with suppress(OSError):
        os.write(stderr, message)
    os._exit(_SIGNAL_STATUS_BASE + number)


def _silence_output() -> int:
    """Discard all further output, and return a descriptor for the real standard error.

    The other threads keep running, and would report errors as their files are removed.
    """
    stderr = _STDERR
    with suppress(OSError):
        stderr = os.dup(_STDERR)
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, _STDOUT)
        os.dup2(nowhere, _STDERR)
    return stderr


def _forget_in_child() -> None:
    """A forked child shares the pipe and has no watcher. Its signals must end only itself."""
    for number in filter(_has_our_handler, _SIGNALS):
        signal.set_wakeup_fd(-1)
        signal.signal(number, signal.SIG_DFL)


os.register_at_fork(after_in_child=_forget_in_child)
