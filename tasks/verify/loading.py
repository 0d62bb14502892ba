"""The `load-failed` rule: opens each library with the real loader, glibc's or Bionic's.

The runner opens them, since it needs only libc and libdl. Python has libm and more loaded already,
and those would stand in for dependencies that a library does not declare.
"""

import signal
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..elf.library import Library
from ..engine import find_any_runtime, plugins
from ..findings import Finding, Skipped
from ..findings.rules import RuleId
from ..host import files, process
from ..loader.resolver import Resolver
from ..smoke.environments import CannotRunError, Job, RunEnvironment, app_for, find_environments
from ..smoke.runner import (
    GRACE_SECONDS,
    RunnerOutput,
    build_runner,
    load_arguments,
    run_job,
)
from ..smoke.shortfalls import check_machine_suffices
from ..text import last_lines

_LOAD_SECONDS = 60


def check_loading(
    resolver: Resolver, cache: Path | None, downloads: Path | None = None
) -> Iterator[Finding | Skipped]:
    """`cache` is the folder that keeps the runner. Without one it is built for this call alone."""
    environments = find_environments(resolver.target, downloads, usual_only=True)
    for reason in environments.lacking:
        yield Skipped.of(RuleId.LOAD_FAILED, reason, gap=not environments.found)
    with files.scratch() as scratch:
        for library in resolver.libraries.values():
            if library.name not in resolver.displaced:  # no app ever opens one that is
                yield from _check_library(library, resolver, environments.found, cache or scratch)


def _check_library(
    library: Library, resolver: Resolver, environments: Sequence[RunEnvironment], cache: Path
) -> Iterator[Finding | Skipped]:
    reasons = []
    for environment in environments:
        try:
            message = _failure(library, resolver, environment, cache)
        except CannotRunError as error:
            reasons.append(str(error))
            continue
        if message:
            yield Finding.of(RuleId.LOAD_FAILED, library.name, message)
            break  # The other environments would say the same.
    for reason in reasons:
        yield Skipped.of(
            RuleId.LOAD_FAILED, reason, library.name, gap=len(reasons) == len(environments)
        )


def _opened_before(library: Library, resolver: Resolver) -> list[Library]:
    """The runtime comes before a plug-in. So does a `-z global` library before its users."""
    earlier = []
    if plugins.kind_of(library.name) and (runtime := find_any_runtime(resolver.libraries.values())):
        earlier.append(runtime)
    closure = resolver.closure(library)
    earlier += closure.chains[library][1:][-1:]  # the library whose RPATH it counts on
    own = closure.libraries
    providers = {binding.provider for each in own for binding in resolver.bindings(each)}
    for each in resolver.global_group:
        if each.name in providers and each not in (*own, *earlier):
            earlier.append(each)
    return earlier


def _failure(
    library: Library, resolver: Resolver, environment: RunEnvironment, cache: Path
) -> str | None:
    """Each library gets a fresh process, so that no other can serve it by chance."""
    if resolver.target.android and (elsewhere := _needed_from_elsewhere(library, resolver)):
        raise CannotRunError(f"{library.name} needs {elsewhere[0]}, which is not beside it")
    opened = [*_opened_before(library, resolver), library]
    app = app_for(resolver, opened)
    paths = [str(each.path.absolute()) for each in opened]
    job = Job(
        runner=build_runner(resolver.target, cache),
        bundle=library.path.parent,
        model=None,
        arguments=load_arguments(libraries=paths, seconds=_LOAD_SECONDS),
        seconds=_LOAD_SECONDS + GRACE_SECONDS,
        app=app,
        cache=cache,
    )
    try:
        result = run_job(environment, job)
        check_machine_suffices(environment, resolver, opened, result)
    except CannotRunError as error:
        raise CannotRunError(f"{library.name} was not opened: {error}") from None
    outcome, output, machine = result
    if outcome.status == 0 and output.finished:
        return None
    if output.loaded < len(opened) - 1:
        raise CannotRunError(
            f"{library.name} comes after {opened[output.loaded].name}, which did not load"
        )
    if host := resolver.host_needed_by(library):
        raise CannotRunError(f"{library.name} loads only inside {host.name}")
    message = _failure_message(library, outcome, output)
    return f"{message}\nThat was on {machine}." if app else message


def _needed_from_elsewhere(library: Library, resolver: Resolver) -> list[str]:
    """An Android sysroot is given one folder."""
    closure = resolver.closure(library)
    names = [each.name for each in closure.libraries if each.path.parent != library.path.parent]
    return [*names, *filter(resolver.is_awaited, closure.absent)]


def _failure_message(library: Library, outcome: process.Completed, output: RunnerOutput) -> str:
    if output.error:
        error = output.error.removeprefix("dlopen failed: ")  # Bionic's own start
        return f"dlopen failed: {_without_folder(error, library)}"
    ending = outcome.ending
    if outcome.status == -signal.SIGALRM:
        ending = f"hung for {_LOAD_SECONDS} seconds"
    if output.finished:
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
    folder = library.path.absolute().parent
    return text.replace(f"{folder.resolve()}/", "").replace(f"{folder}/", "")
