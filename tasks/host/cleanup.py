"""Undoes what must not outlast us: child processes, temporary files and files on a device.

Each is undone at the end of its block, or else when a signal or the program's exit cuts that short.
"""

import atexit
import os
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from ..errors import BundlerError

_Thing = TypeVar("_Thing")


@dataclass(frozen=True)
class _Pending:
    warn: Callable[[], object]
    undo: Callable[[], object]


_pending: dict[object, _Pending] = {}  # the oldest first
_lock = threading.RLock()
_this_thread = threading.local()


@contextmanager
def _locked() -> Iterator[None]:
    was_busy = is_busy()
    _this_thread.is_busy = True
    try:
        with _lock:
            yield
    finally:
        _this_thread.is_busy = was_busy


def is_busy() -> bool:
    """Whether this thread has to go on before another can undo anything."""
    return bool(getattr(_this_thread, "is_busy", False))


@contextmanager
def owning(
    make: Callable[[], _Thing],
    undo: Callable[[_Thing], object],
    warn: Callable[[_Thing], object] = lambda _thing: None,
) -> Iterator[_Thing]:
    """No signal can come between making the thing and noting it. `undo` may be called twice.

    Where many things are undone, `warn` comes first for all of them, so that their waits overlap.
    """
    key = object()
    with _locked():
        thing = make()
        _pending[key] = _Pending(partial(warn, thing), partial(undo, thing))
    try:
        yield thing
    finally:
        try:
            undo(thing)
        finally:
            with _locked():
                _pending.pop(key, None)


def afterwards(undo: Callable[[], object]) -> AbstractContextManager[None]:
    """For something that the block itself makes."""
    return owning(lambda: None, lambda _nothing: undo())


@contextmanager
def leaving_nothing() -> Iterator[None]:
    """Undo what the block leaves pending, such as a child that is kept for later requests."""
    earlier = list(_pending)
    try:
        yield
    finally:
        undo_pending(but=earlier)


def hold_other_threads() -> None:
    """Block, for good, every other thread that starts or ends a block. Only for use at exit."""
    _lock.acquire()


def undo_pending(but: Collection[object] = ()) -> None:
    """The newest goes first, so a child is stopped before its folder is removed."""
    with _locked():
        due = [_pending.pop(key) for key in reversed(list(_pending)) if key not in but]
        for each in due:
            each.warn()
        for each in due:
            with suppress(OSError, BundlerError):
                each.undo()


# Ctrl-C does not reach a child in another session. A program that does not install our signal
# handlers, such as a user's own dodo.py, would otherwise leave its daemon threads' children behind.
atexit.register(undo_pending)
os.register_at_fork(after_in_child=_pending.clear)
