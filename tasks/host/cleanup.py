"""Undoes what must not outlast us: child processes, temporary files and files on a device.

Each is undone at the end of its block, or else when a signal or the program's exit cuts that short.
"""

import atexit
import os
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import TypeVar

from ..errors import BundlerError

_Thing = TypeVar("_Thing")

_pending: dict[object, Callable[[], object]] = {}  # the oldest first
_lock = threading.RLock()


@contextmanager
def owning(make: Callable[[], _Thing], undo: Callable[[_Thing], object]) -> Iterator[_Thing]:
    """No signal can come between making the thing and noting it. `undo` may be called twice."""
    key = object()
    with _lock:
        thing = make()
        _pending[key] = partial(undo, thing)
    try:
        yield thing
    finally:
        try:
            undo(thing)
        finally:
            with _lock:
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
    with _lock:
        for key in reversed(list(_pending)):
            if key not in but:
                with suppress(OSError, BundlerError):
                    _pending.pop(key)()


# Ctrl-C does not reach a child in another session. A program that does not install our signal
# handlers, such as a user's own dodo.py, would otherwise leave its daemon threads' children behind.
atexit.register(undo_pending)
os.register_at_fork(after_in_child=_pending.clear)
