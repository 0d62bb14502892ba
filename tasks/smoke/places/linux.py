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
from ...host.toolchain.programs import find_program
from ...targets import Target
from ...text import last_lines
from .place import BUNDLE, MODEL, CannotRunError, Job, Place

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


@dataclass(frozen=True)
class Host:
    loader: Path
    description: str
    name = "host"
    has_gpu = True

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
    return Host(loader, description=f"{target.cpu}, glibc {version}")


@dataclass(frozen=True)
class _Guest:
    sysroot: str  # where Debian installs it
    sysroot_package: str
    cpuinfo: str  # one processor's block of /proc/cpuinfo


_GUESTS = {
    "aarch64": _Guest(
        sysroot="/usr/aarch64-linux-gnu",
        sysroot_package="libc6-arm64-cross",
        # A Cortex-A53, the least of them. XNNPACK takes a later part for a promise of dot products,
        # which qemu's CPU model may not have.
        cpuinfo=(
            "processor\t: {number}\n"
            "BogoMIPS\t: 50.00\n"
            "Features\t: fp asimd cpuid\n"
            "CPU implementer\t: 0x41\n"
            "CPU architecture: 8\n"
            "CPU variant\t: 0x0\n"
            "CPU part\t: 0xd03\n"
            "CPU revision\t: 1\n"
        ),
    ),
    "x86_64": _Guest(
        sysroot="/usr/x86_64-linux-gnu",
        sysroot_package="libc6-amd64-cross",
        cpuinfo="processor\t: {number}\napicid\t\t: {number}\n",
    ),
}


@dataclass(frozen=True)
class Qemu:
    program: Path
    cpu: str
    cpu_model: str
    sysroot: Path
    name = "qemu"
    has_gpu = False

    @property
    def description(self) -> str:
        return f"{self.cpu}, CPU model {self.cpu_model}"

    def missing_libraries(self, names: Iterable[str]) -> list[str]:
        with self._emulator() as emulator:
            return _missing_libraries(emulator, self._loader, names, self._remedy)

    def run(self, job: Job) -> process.Completed:
        with self._emulator() as emulator:
            return _run(emulator, self._loader, job, self._remedy)

    @property
    def _remedy(self) -> str:
        return (
            f"Check that `{self.program.name} -cpu help` lists {self.cpu_model} (QEMU_CPU), "
            f"and that {self.sysroot} (QEMU_LD_PREFIX) holds a whole glibc for {self.cpu}."
        )

    @property
    def _loader(self) -> Path:
        return self.sysroot / LOADERS[self.cpu]

    @contextmanager
    def _emulator(self) -> Iterator[process.Command]:
        """The start of a qemu command line, whose root is the sysroot plus a /proc/cpuinfo.

        qemu 7.2 shows the guest the host's /proc/cpuinfo, and the engine crashes on that of another
        architecture. A file of that name under qemu's root takes its place.
        """
        with os_errors(self.sysroot), files.scratch() as root:
            for entry in self.sysroot.iterdir():
                if entry.name != "proc":
                    Path(root, entry.name).symlink_to(entry)
            Path(root, "proc").mkdir()
            with Path(root, "proc", "cpuinfo").open("w") as cpuinfo:
                for number in range(os.cpu_count() or 1):
                    cpuinfo.write(_GUESTS[self.cpu].cpuinfo.format(number=number) + "\n")
            yield [self.program, "-cpu", self.cpu_model, "-L", root]


def find_qemu(target: Target) -> Place:
    guest = _GUESTS[target.cpu]
    name = f"qemu-{target.cpu}"
    program = find_program(name, f"{name}-static")
    if program is None:
        raise CannotRunError(
            f"{name} is not on PATH (apt install qemu-user {guest.sysroot_package})"
        )
    sysroot = Path(os.environ.get("QEMU_LD_PREFIX") or guest.sysroot).absolute()
    if not os.path.exists(sysroot / LOADERS[target.cpu]):
        raise CannotRunError(
            f"{sysroot} holds no glibc for {target.cpu} "
            f"(apt install {guest.sysroot_package}, or set QEMU_LD_PREFIX to a sysroot)"
        )
    cpu_model = os.environ.get("QEMU_CPU") or "max"
    return Qemu(program, target.cpu, cpu_model, sysroot)
