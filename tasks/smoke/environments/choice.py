"""Finds the run environments for a target."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ...host.android_sysroots import fetched_sysroot, sysroots_in_environment
from ...targets import Target
from .adb import find_android
from .base import CannotRunError, RunEnvironment
from .bionic import find_bionic, read_sysroot
from .linux import find_host, find_qemu


@dataclass
class Environments:
    found: list[RunEnvironment] = field(default_factory=list)
    lacking: list[str] = field(default_factory=list)  # for each other environment, why not

    def look_for(self, find: Callable[[], RunEnvironment]) -> None:
        try:
            self.found.append(find())
        except CannotRunError as error:
            if str(error) not in self.lacking:
                self.lacking.append(str(error))


def find_environments(
    target: Target,
    downloads: Path | None = None,
    *,
    usual_only: bool = False,
    serial: str | None = None,
    backend: str = "cpu",
) -> Environments:
    """`downloads` is the cache that may hold a built-in Android sysroot.

    The usual environments are those that every `verify` uses: all but a device.
    """
    environments = Environments()
    if os.uname().sysname != "Linux":
        environments.lacking.append(
            "this machine does not run Linux (use a Linux machine or container)"
        )
    elif target.android:
        if backend == "cpu":  # No sysroot has a GPU driver.
            _add_sysroots(environments, target, downloads)
    elif target.runs_here:
        environments.look_for(partial(find_host, target))
    else:
        environments.look_for(partial(find_qemu, target))
    if target.android and not usual_only:
        environments.look_for(partial(find_android, target, serial))
    return environments


def _add_sysroots(environments: Environments, target: Target, downloads: Path | None) -> None:
    built_in = fetched_sysroot(target.cpu, downloads) if downloads else None
    candidates = [built_in] if built_in else []
    sysroots = [read_sysroot(files) for files in [*candidates, *sysroots_in_environment()]]
    fitting = [sysroot for sysroot in sysroots if sysroot.machine == target.machine]
    for sysroot in fitting:
        environments.look_for(partial(find_bionic, sysroot, target))
    if not fitting:
        environments.lacking.append(
            "this machine lacks Android's linker (run `litert-bundler fetch-bionic`)"
        )
