"""Running a glibc program on this machine, directly or through an emulator."""

import os
from collections.abc import Iterable
from pathlib import Path

from ...errors import BundlerError, os_errors
from ...host import files, process
from ...text import last_lines
from .place import BUNDLE, MODEL, Job

# The dynamic loader's path for each CPU, relative to the root. The ABI fixes it.
LOADERS = {"aarch64": "lib/ld-linux-aarch64.so.1", "x86_64": "lib64/ld-linux-x86-64.so.2"}

# With these the user's environment could supply a library that the bundle lacks.
_WITHOUT_HELP = dict.fromkeys(["LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT", "QEMU_SET_ENV"])
# A limit cannot be set safely between fork and exec in a Python program that has threads.
_WITHOUT_CORE_FILE = ("/bin/sh", "-c", 'ulimit -c 0 && exec "$@"', "sh")
_LOADER_SECONDS = 60
_CANNOT_LOAD = 127  # the loader's status


def _list_dependencies(
    emulator: process.Command, loader: Path, file: str | Path
) -> process.Completed:
    """Have the loader find a file and all that it needs. None of the file's code runs."""
    command = [*_WITHOUT_CORE_FILE, *emulator, loader, "--list", file]
    return process.run(command, env=_WITHOUT_HELP, timeout=_LOADER_SECONDS)


def missing_libraries(
    emulator: process.Command, loader: Path, names: Iterable[str], remedy: str
) -> list[str]:
    """`remedy` is the next step if the loader itself fails, which says nothing of a library."""
    return [name for name in names if not _can_load(emulator, loader, name, remedy)]


def _can_load(emulator: process.Command, loader: Path, name: str, remedy: str) -> bool:
    # Given a bare name, the loader searches only its cache, and a sysroot may have none.
    folders = ["/lib", "/usr/lib", "/lib64", "/usr/lib64"]
    for cpu in LOADERS:
        folders += [f"/lib/{cpu}-linux-gnu", f"/usr/lib/{cpu}-linux-gnu"]
    paths = [f"{folder}/{name}" for folder in folders]
    for file in [name, *paths]:
        listed = _list_dependencies(emulator, loader, file)
        if listed.status != _CANNOT_LOAD:
            listed.check(f"Looking for {name}, the loader", remedy)
            return True
    return False


def run(emulator: process.Command, loader: Path, job: Job, remedy: str) -> process.Completed:
    """Run a job. `remedy` is the next step if the runner cannot be started."""
    with os_errors(job.runner), files.scratch() as folder:
        runner = job.runner.resolve(strict=True)
        Path(folder, BUNDLE).symlink_to(job.bundle.resolve(strict=True))
        if job.model:
            Path(folder, MODEL).symlink_to(job.model.resolve(strict=True))
        command = [*_WITHOUT_CORE_FILE, *emulator, runner, *job.arguments]
        result = process.run(command, cwd=folder, env=_WITHOUT_HELP, timeout=job.seconds)
    if result.status == 0:
        return result
    # The shell, the emulator and the loader all fail with statuses that the runner could give too.
    can_start = os.access(runner, os.X_OK)
    if not can_start or _list_dependencies(emulator, loader, runner).status != 0:
        output = last_lines(result.stderr)
        raise BundlerError(f"The runner {runner} could not be started:\n{output}", remedy)
    return result
