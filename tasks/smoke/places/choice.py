"""Chooses the place for a target."""

import os

from ...targets import Target
from .adb import find_android
from .linux import find_host, find_qemu
from .place import CannotRunError, Place


def find_place(target: Target, *, native_only: bool = False, serial: str | None = None) -> Place:
    """Raises CannotRunError if there is none. With `native_only`, only this machine counts."""
    if target.runs_here:
        return find_host(target)
    if not target.android and os.uname().sysname != "Linux":
        raise CannotRunError("this machine does not run Linux (use a Linux machine or container)")
    if native_only:
        raise CannotRunError("this machine does not run it natively (use the smoke command)")
    return find_android(target, serial) if target.android else find_qemu(target)
