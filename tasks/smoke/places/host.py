"""This machine, for the Linux target of its own CPU."""

import platform
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ...host.process import Completed
from ...targets import Target
from . import glibc
from .place import CannotRunError, Job, Place


@dataclass(frozen=True)
class Host:
    loader: Path
    description: str
    name = "host"
    has_gpu = True

    def missing_libraries(self, names: Iterable[str]) -> list[str]:
        return glibc.missing_libraries([], self.loader, names, "Check that `ldd` works here.")

    def run(self, job: Job) -> Completed:
        remedy = "Check that programs may be run from that folder's file system."
        return glibc.run([], self.loader, job, remedy)


def find_host(target: Target) -> Place:
    loader = Path("/", glibc.LOADERS[target.cpu])
    library, version = platform.libc_ver()
    if library != "glibc" or not loader.exists():
        raise CannotRunError("this machine has no standard glibc (use Debian, Fedora or the like)")
    return Host(loader, description=f"{target.cpu}, glibc {version}")
