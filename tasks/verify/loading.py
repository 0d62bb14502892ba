"""The `load-failed` rule: opens each library with this host's real loader.

The runner opens them, since it needs only libc and libdl. Python has libm and more loaded already,
and those would stand in for dependencies that a library does not declare.
"""

import platform
import signal
from collections.abc import Iterator
from pathlib import Path

from ..elf.library import Library
from ..findings import Finding, Skipped
from ..findings.rules import RuleId
from ..host import files, process
from ..loader.resolver import Resolver
from ..loader.system import NEVER
from ..smoke.places import CannotRunError, Job, Place, find_place
from ..smoke.runner import GRACE_SECONDS, RunnerOutput, build_runner, load_arguments, run_job
from ..targets import Version, parse_version
from ..text import last_lines

_LOAD_SECONDS = 60


def check_loading(resolver: Resolver, cache: Path | None) -> Iterator[Finding | Skipped]:
    """`cache` is the folder that keeps the runner. Without one it is built for this call alone."""
    target = resolver.target
    try:
        place = find_place(target, native_only=True)
    except CannotRunError:
        yield Skipped.of(RuleId.LOAD_FAILED, f"this host cannot run {target.name}")
        return
    not_on_host = set(place.missing_libraries(target.system_libraries))
    with files.scratch() as scratch:
        runner = build_runner(target, cache or scratch)
        for library in resolver.libraries.values():
            if lacking := not_on_host.intersection(resolver.closure(library).system):
                reason = f"this host lacks {', '.join(sorted(lacking))}, which {library.name} needs"
                yield Skipped.of(RuleId.LOAD_FAILED, reason)
            else:
                yield from _check_library(library, resolver, place, runner)


def _check_library(
    library: Library, resolver: Resolver, place: Place, runner: Path
) -> Iterator[Finding | Skipped]:
    """Each library gets a fresh process, where nothing that was loaded earlier can serve it."""
    path = library.path.absolute()
    arguments = load_arguments(library=str(path), seconds=_LOAD_SECONDS)
    job = Job(runner, path.parent, None, arguments, _LOAD_SECONDS + GRACE_SECONDS)
    outcome, output = run_job(place, job)
    if outcome.status == 0 and output.loaded:
        return
    needed = _glibc_needed(library, resolver)
    if host := resolver.host_needed_by(library):
        reason = f"{library.name} loads only inside {host.name}"
        yield Skipped.of(RuleId.LOAD_FAILED, reason)
    elif needed > _host_glibc():
        floor = resolver.target.floor_text(needed)
        reason = f"{library.name} needs {floor}, which is newer than this host's"
        yield Skipped.of(RuleId.LOAD_FAILED, reason)
    else:
        message = _failure_message(library, outcome, output)
        yield Finding.of(RuleId.LOAD_FAILED, library.name, message)


def _host_glibc() -> Version:
    _library, version = platform.libc_ver()
    return parse_version(version)


def _glibc_needed(root: Library, resolver: Resolver) -> Version:
    """The oldest glibc that loads `root` and its dependencies."""
    needed: Version = ()
    for library in resolver.closure(root).libraries:
        for floor in resolver.floors(library):
            if floor.since != NEVER:
                needed = max(needed, floor.since)
    return needed


def _failure_message(library: Library, outcome: process.Completed, output: RunnerOutput) -> str:
    if output.error:
        return f"dlopen failed: {_without_folder(output.error, library)}"
    ending = outcome.ending
    if outcome.status == -signal.SIGALRM:
        ending = f"hung for {_LOAD_SECONDS} seconds"
    if output.loaded:
        message = f"After it was loaded, the process {ending}"
    else:
        message = f"The process that opened it {ending}"
    if errors := error_output(outcome, library, lines=3):
        return f"{message}: {errors}"
    return f"{message}."


def error_output(outcome: process.Completed, library: Library, lines: int) -> str:
    """The end of a program's stderr, with the bundle's folder taken out of file names."""
    return _without_folder(last_lines(outcome.stderr, lines).strip(), library)


def _without_folder(text: str, library: Library) -> str:
    return text.replace(f"{library.path.absolute().parent}/", "")
