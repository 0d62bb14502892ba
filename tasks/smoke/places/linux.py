"""Running a glibc program on this machine: directly, or under qemu-user for the other CPU."""

import os
import platform
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ...errors import BundlerError, os_errors
from ...host import files, process
from ...host.process import Completed
from ...targets import Target
from ...text import last_lines
from . import local
from .place import CannotRunError, Job, Place
from .qemu import Emulator, find_emulator

# The dynamic loader's path for each CPU, relative to the root. The ABI fixes it.
LOADERS = {"aarch64": "lib/ld-linux-aarch64.so.1", "x86_64": "lib64/ld-linux-x86-64.so.2"}
_SYSROOT_PACKAGES = {"aarch64": "libc6-arm64-cross", "x86_64": "libc6-amd64-cross"}

_LOADER_SECONDS = 60
_CANNOT_LOAD = 127  # the loader's status


def _list_dependencies(
    emulator: process.Command, loader: Path, file: str | Path
) -> process.Completed:
    """Have the loader find a file and all that it needs. None of the file's code runs."""
    return local.start([*emulator, loader, "--list", file], _LOADER_SECONDS)


def _missing_libraries(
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


def _run(emulator: process.Command, loader: Path, job: Job, remedy: str) -> process.Completed:
    """Run a job. `remedy` is the next step if the runner cannot be started."""
    with local.working_directory(job) as folder:
        runner = job.runner.resolve(strict=True)
        result = local.start([*emulator, runner, *job.arguments], job.seconds, folder)
    if result.status == 0:
        return result
    # The shell, the emulator and the loader all fail with statuses that the runner could give too.
    can_start = os.access(runner, os.X_OK)
    if not can_start or _list_dependencies(emulator, loader, runner).status != 0:
        output = last_lines(result.stderr)
        raise BundlerError(f"The runner {runner} could not be started:\n{output}", remedy)
    return result


@dataclass(frozen=True)
class Host(Place):
    loader: Path
    system: str
    name = "host"
    has_gpu = True

    @property
    def description(self) -> str:
        return self.system

    def missing_libraries(self, names: Iterable[str]) -> list[str]:
        return _missing_libraries([], self.loader, names, "Check that `ldd` works here.")

    def run(self, job: Job) -> Completed:
        remedy = "Check that programs may be run from that folder's file system."
        return _run([], self.loader, job, remedy)


def find_host(target: Target) -> Place:
    loader = Path("/", LOADERS[target.cpu])
    library, version = platform.libc_ver()
    if library != "glibc" or not loader.exists():
        raise CannotRunError("this machine has no standard glibc (use Debian, Fedora or the like)")
    return Host(loader, f"{target.cpu}, glibc {version}")


@dataclass(frozen=True)
class Qemu(Place):
    emulator: Emulator
    sysroot: Path
    name = "qemu"
    is_emulated = True

    @property
    def description(self) -> str:
        return f"{self.emulator.cpu}, CPU model {self.emulator.cpu_model}"

    def missing_libraries(self, names: Iterable[str]) -> list[str]:
        with self._command() as command:
            return _missing_libraries(command, self._loader, names, self._remedy)

    def run(self, job: Job) -> process.Completed:
        with self._command() as command:
            return _run(command, self._loader, job, self._remedy)

    @property
    def _remedy(self) -> str:
        emulator = self.emulator
        return (
            f"Check that `{emulator.program.name} -cpu help` lists {emulator.cpu_model} "
            f"(QEMU_CPU), and that {self.sysroot} (QEMU_LD_PREFIX) holds a whole glibc for "
            f"{emulator.cpu}."
        )

    @property
    def _loader(self) -> Path:
        return self.sysroot / LOADERS[self.emulator.cpu]

    @contextmanager
    def _command(self) -> Iterator[process.Command]:
        with os_errors(self.sysroot), files.scratch() as root:
            for entry in self.sysroot.iterdir():
                if entry.name != "proc":
                    Path(root, entry.name).symlink_to(entry)
            yield self.emulator.command(root)


def find_qemu(target: Target) -> Place:
    package = _SYSROOT_PACKAGES[target.cpu]
    emulator = find_emulator(target, f"qemu-user {package}")
    sysroot = Path(os.environ.get("QEMU_LD_PREFIX") or f"/usr/{target.cpu}-linux-gnu").absolute()
    if not os.path.exists(sysroot / LOADERS[target.cpu]):
        raise CannotRunError(
            f"{sysroot} holds no glibc for {target.cpu} "
            f"(apt install {package}, or set QEMU_LD_PREFIX to a sysroot)"
        )
    return Qemu(emulator, sysroot)
