"""qemu-user, for the Linux target of the other CPU."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ...errors import os_errors
from ...host import files, process
from ...host.toolchains import find_program
from ...targets import Target
from . import glibc
from .place import CannotRunError, Job, Place


@dataclass(frozen=True)
class _Guest:
    sysroot: str  # where Debian installs it
    sysroot_package: str
    cpuinfo: str  # one processor's block of /proc/cpuinfo


_GUESTS = {
    "aarch64": _Guest(
        sysroot="/usr/aarch64-linux-gnu",
        sysroot_package="libc6-arm64-cross",
        # A Cortex-A76. It does not decide which instructions work: qemu's CPU model does.
        cpuinfo=(
            "processor\t: {number}\n"
            "BogoMIPS\t: 50.00\n"
            "Features\t: fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm"
            " lrcpc dcpop asimddp\n"
            "CPU implementer\t: 0x41\n"
            "CPU architecture: 8\n"
            "CPU variant\t: 0x4\n"
            "CPU part\t: 0xd0b\n"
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
            return glibc.missing_libraries(emulator, self._loader, names, self._remedy)

    def run(self, job: Job) -> process.Completed:
        with self._emulator() as emulator:
            return glibc.run(emulator, self._loader, job, self._remedy)

    @property
    def _remedy(self) -> str:
        return (
            f"Check that `{self.program.name} -cpu help` lists {self.cpu_model} (QEMU_CPU), "
            f"and that {self.sysroot} (QEMU_LD_PREFIX) holds a whole glibc for {self.cpu}."
        )

    @property
    def _loader(self) -> Path:
        return self.sysroot / glibc.LOADERS[self.cpu]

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
    if not os.path.exists(sysroot / glibc.LOADERS[target.cpu]):
        raise CannotRunError(
            f"{sysroot} holds no glibc for {target.cpu} "
            f"(apt install {guest.sysroot_package}, or set QEMU_LD_PREFIX to a sysroot)"
        )
    cpu_model = os.environ.get("QEMU_CPU") or "max"
    return Qemu(program, target.cpu, cpu_model, sysroot)
