"""Running a glibc program on this machine: directly, or under qemu-user for the other CPU."""

import os
import platform
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ...errors import ToolError, os_errors
from ...host import files, process
from ...host.process import Completed
from ...host.run_environments import GLIBC_LOADERS, glibc_sysroot, library_folders
from ...host.toolchain.faults import tool_failure
from ...loader.linux import GLIBC_LIBRARIES
from ...targets import Target
from ...text import last_lines
from . import local
from .base import RUNNER_HAS_SPOKEN, CannotRunError, Job, RunEnvironment
from .qemu import Emulator, find_emulator

_SYSROOT_PACKAGES = {"aarch64": "libc6-arm64-cross", "x86_64": "libc6-amd64-cross"}

_LOADER_SECONDS = 60
_CANNOT_LOAD = 127  # the loader's status
_DAMAGED_FILE = re.compile("file too short|invalid ELF header|cannot read file data")


def _list_dependencies(
    emulator: process.Command, loader: Path, file: str | Path
) -> process.Completed:
    """Have the loader find a file and all that it needs. None of the file's code runs."""
    return local.start([*emulator, loader, "--list", file], _LOADER_SECONDS)


def _missing_libraries(
    emulator: process.Command, loader: Path, cpu: str, names: Iterable[str], remedy: str
) -> list[str]:
    """`remedy` is the next step if the loader or the C library is itself at fault."""
    missing = [name for name in names if not _can_load(emulator, loader, cpu, name, remedy)]
    if parts := [name for name in missing if name in GLIBC_LIBRARIES.values()]:
        raise ToolError(f"The glibc of {loader} lacks {', '.join(parts)}.", remedy)
    return missing


def _can_load(emulator: process.Command, loader: Path, cpu: str, name: str, remedy: str) -> bool:
    # Given a bare name, the loader searches only its cache, and a sysroot may have none.
    for file in [name, *(f"/{folder}/{name}" for folder in library_folders(cpu))]:
        listed = _list_dependencies(emulator, loader, file)
        if listed.status == 0:
            return True
        if listed.status != _CANNOT_LOAD or _DAMAGED_FILE.search(listed.stderr):
            raise tool_failure(f"Looking for {name}, the loader", listed, remedy)
    return False


def _run(emulator: process.Command, loader: Path, job: Job, remedy: str) -> process.Completed:
    """Run a job. `remedy` is the next step if the runner cannot be started."""
    with local.working_directory(job) as folder:
        runner = job.runner.resolve(strict=True)
        result = local.start([*emulator, runner, *job.arguments], job.seconds, folder)
    if result.status == 0 or RUNNER_HAS_SPOKEN in result.stdout:
        return result
    # The shell, the emulator and the loader all fail with statuses that the runner could give too.
    can_start = os.access(runner, os.X_OK)
    if not can_start or _list_dependencies(emulator, loader, runner).status != 0:
        output = last_lines(result.stderr)
        raise ToolError(f"The runner {runner} could not be started:\n{output}", remedy)
    return result


@dataclass(frozen=True)
class Host(RunEnvironment):
    loader: Path
    cpu: str
    glibc: str
    name = "host"
    has_gpu = True
    uses_host_cpu = True

    @property
    def description(self) -> str:
        return f"{self.cpu}, glibc {self.glibc}"

    def missing_libraries(self, names: Iterable[str]) -> list[str]:
        return _missing_libraries([], self.loader, self.cpu, names, "Check that `ldd` works here.")

    def run(self, job: Job) -> Completed:
        remedy = "Check that programs may be run from that folder's file system."
        return _run([], self.loader, job, remedy)


def find_host(target: Target) -> RunEnvironment:
    loader = Path("/", GLIBC_LOADERS[target.cpu])
    library, version = platform.libc_ver()
    if library != "glibc" or not loader.exists():
        raise CannotRunError("this machine has no standard glibc (use Debian, Fedora or the like)")
    return Host(loader, target.cpu, version)


@dataclass(frozen=True)
class Qemu(RunEnvironment):
    emulator: Emulator
    sysroot: Path
    name = "qemu"
    is_emulated = True

    @property
    def description(self) -> str:
        return f"{self.emulator.cpu}, CPU model {self.emulator.cpu_model}"

    def missing_libraries(self, names: Iterable[str]) -> list[str]:
        with self._command() as command:
            cpu, wanted = self.emulator.cpu, list(names)
            missing = _missing_libraries(command, self._loader, cpu, wanted, self._remedy)
        return [name for name in wanted if name in missing or not self._has(name)]

    def _has(self, library: str) -> bool:
        """One that loads may still be the host's."""
        folders = library_folders(self.emulator.cpu)
        return any(os.path.lexists(self.sysroot / folder / library) for folder in folders)

    def lacks(self, libraries: Iterable[str]) -> CannotRunError:
        return CannotRunError(
            f"qemu lacks {', '.join(libraries)} "
            f"(add that to {self.sysroot}, or set QEMU_LD_PREFIX to a sysroot that has it)"
        )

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
        return self.sysroot / GLIBC_LOADERS[self.emulator.cpu]

    @contextmanager
    def _command(self) -> Iterator[process.Command]:
        """qemu gives the guest the host's file wherever `root` has none.

        A multiarch host has its own libc for this CPU. So the loader must find the sysroot's in
        the first two locations that it searches: its cache, and /lib/CPU-linux-gnu.
        """
        with os_errors(self.sysroot), files.scratch() as root:
            (root / "etc").mkdir()
            (root / "lib").mkdir()
            for folder in ("", "etc", "lib"):
                for entry in (self.sysroot / folder).glob("*"):
                    link = root / folder / entry.name
                    if entry.name != "proc" and not link.exists():
                        link.symlink_to(entry)
            if not os.path.lexists(root / "etc/ld.so.cache"):
                (root / "etc/ld.so.cache").touch()
            if not os.path.lexists(multiarch := root / f"lib/{self.emulator.cpu}-linux-gnu"):
                multiarch.symlink_to(self.sysroot / "lib")
            yield self.emulator.command(root)


def find_qemu(target: Target) -> RunEnvironment:
    package = _SYSROOT_PACKAGES[target.cpu]
    emulator = find_emulator(target, f"qemu-user {package}")
    sysroot = glibc_sysroot(target.cpu)
    parts = [GLIBC_LOADERS[target.cpu], "lib/libc.so.6"]  # With only one, the run is an error.
    if not any(os.path.lexists(sysroot / part) for part in parts):
        raise CannotRunError(
            f"{sysroot} holds no glibc for {target.cpu} "
            f"(apt install {package}, or set QEMU_LD_PREFIX to a sysroot)"
        )
    return Qemu(emulator, sysroot)
