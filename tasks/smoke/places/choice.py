"""Finds the places for a target."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ...host.bionic_roots import fetched_root, roots_in_environment
from ...targets import Target
from .adb import find_android
from .bionic import find_bionic, read_root
from .linux import find_host, find_qemu
from .place import CannotRunError, Place


@dataclass
class Places:
    found: list[Place] = field(default_factory=list)
    lacking: list[str] = field(default_factory=list)  # for each other place, why not

    def look_for(self, find: Callable[[], Place]) -> None:
        try:
            self.found.append(find())
        except CannotRunError as error:
            if str(error) not in self.lacking:
                self.lacking.append(str(error))


def find_places(
    target: Target,
    downloads: Path | None = None,
    *,
    usual_only: bool = False,
    serial: str | None = None,
    backend: str = "cpu",
) -> Places:
    """`downloads` is the cache that may hold a built-in root.

    The usual places are those that every `verify` uses: all but a device.
    """
    places = Places()
    if os.uname().sysname != "Linux":
        places.lacking.append("this machine does not run Linux (use a Linux machine or container)")
    elif target.android:
        if backend == "cpu":  # No root has a GPU driver.
            _add_roots(places, target, downloads)
    elif target.runs_here:
        places.look_for(partial(find_host, target))
    else:
        places.look_for(partial(find_qemu, target))
    if target.android and not usual_only:
        places.look_for(partial(find_android, target, serial))
    return places


def _add_roots(places: Places, target: Target, downloads: Path | None) -> None:
    built_in = fetched_root(target.cpu, downloads) if downloads else None
    candidates = [built_in] if built_in else []
    roots = [read_root(files) for files in [*candidates, *roots_in_environment()]]
    fitting = [root for root in roots if root.machine == target.machine]
    for root in fitting:
        places.look_for(partial(find_bionic, root, target))
    if not fitting:
        places.lacking.append(
            "this machine lacks Android's linker (run `litert-bundler fetch-bionic`)"
        )
