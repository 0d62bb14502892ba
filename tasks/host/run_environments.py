"""What this machine has for running a target's bundles, found without running anything."""

import os
from pathlib import Path

from ..targets import Target
from .android_sysroots import built_in_sysroot, sysroots_in_environment
from .toolchain import programs

# The dynamic loader's path for each CPU, relative to / or a sysroot. The ABI fixes it.
GLIBC_LOADERS = {"aarch64": "lib/ld-linux-aarch64.so.1", "x86_64": "lib64/ld-linux-x86-64.so.2"}


def glibc_sysroot(cpu: str) -> Path:
    """Where qemu gets the system libraries for a Linux bundle."""
    return Path(os.environ.get("QEMU_LD_PREFIX") or f"/usr/{cpu}-linux-gnu").absolute()


def library_folders(cpu: str) -> list[str]:
    """Where distributions keep their libraries, relative to / or a sysroot."""
    folders = ["lib", "lib64", f"lib/{cpu}-linux-gnu"]
    return [*folders, *(f"usr/{folder}" for folder in folders)]


def identity(target: Target, downloads: Path) -> object:
    """What changes when a check that could not be made here may have become possible."""
    if target.android:
        sysroots = [built_in_sysroot(target.cpu, downloads), *sysroots_in_environment()]
        paths = [path for sysroot in sysroots for path in sysroot.paths.values()]
    else:  # A folder's time changes when a library is installed in it.
        root = Path("/") if target.runs_here else glibc_sysroot(target.cpu)
        paths = [root / name for name in (GLIBC_LOADERS[target.cpu], *library_folders(target.cpu))]
    qemu = None if target.runs_here else programs.find_qemu_program(target.cpu)
    present = [path for path in (*paths, qemu) if path and os.path.exists(path)]
    return list(map(programs.identity, present)), os.environ.get("QEMU_CPU"), _host_cpu_features()


def _host_cpu_features() -> str | None:
    try:
        with open("/proc/cpuinfo", encoding="utf-8") as lines:
            return next((line for line in lines if line.startswith(("flags", "Features"))), None)
    except OSError:  # as on macOS, which runs no bundle
        return None
