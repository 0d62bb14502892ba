"""Tells whether a run failed for something that the machine lacks, and not for the bundle."""

import platform
import re
import signal
from collections.abc import Sequence

from .. import targets
from ..elf.library import Library
from ..engine.cpu_features import needed_features
from ..loader.resolver import Resolver
from .cpu import absent_features
from .environments import CannotRunError, RunEnvironment
from .runner import Outcome

_VERSION_NOT_FOUND = re.compile(r"version `((?:GLIBC|GLIBCXX|CXXABI)_[\w.]+)' not found")


def check_machine_suffices(
    environment: RunEnvironment, resolver: Resolver, opened: Sequence[Library], outcome: Outcome
) -> None:
    """After a run that opened these libraries, raise CannotRunError if it shows nothing of them."""
    ended, output, _machine = outcome
    was_refused = output.loaded < len(opened) and output.error is not None
    if environment.uses_host_cpu and (was_refused or ended.status == -signal.SIGILL):
        _check_cpu(resolver, opened, output.cpu_registers)
    if output.loaded < len(opened) and not resolver.target.android:
        _check_system_libraries(environment, resolver, opened, output.error or "")


def _check_cpu(resolver: Resolver, opened: Sequence[Library], registers: bytes) -> None:
    target = resolver.target
    needed = set(target.cpu_features or ())
    for library in opened:
        for each in resolver.closure(library).libraries:
            needed |= needed_features(each)
    if lacking := targets.guaranteed(needed, target) & absent_features(target.cpu, registers):
        raise CannotRunError(
            f"this machine's CPU lacks {', '.join(sorted(lacking))} (use a machine that has that)"
        )


def _check_system_libraries(
    environment: RunEnvironment, resolver: Resolver, opened: Sequence[Library], error: str
) -> None:
    needed = {name for library in opened for name in resolver.closure(library).system}
    needed -= set(resolver.system.always_loaded)
    if lacking := environment.missing_libraries(sorted(needed)):
        raise environment.lacks(lacking)
    glibc = max(map(resolver.oldest_release, opened))
    if environment.uses_host_cpu and glibc > targets.parse_version(platform.libc_ver()[1]):
        raise _too_old(environment, resolver.target.os_version_text(glibc))
    if version := _VERSION_NOT_FOUND.search(error):
        raise _too_old(environment, version[1])


def _too_old(environment: RunEnvironment, needed: str) -> CannotRunError:
    return CannotRunError(
        f"it needs {needed}, and the system libraries of {environment.name} are older "
        "(use newer ones)"
    )
