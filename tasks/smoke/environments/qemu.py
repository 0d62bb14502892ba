"""qemu-user, and the CPU that it is to be."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from ...host import files, process
from ...host.toolchain.programs import find_qemu_program
from ...targets import TARGETS, Target, guaranteed
from .base import CannotRunError

# qemu's CPU models, oldest first, each with the features that the one before it lacks.
_MODELS: dict[str, dict[str, tuple[str, ...]]] = {
    "aarch64": {
        "cortex-a53": ("aes", "sha2", "crc"),
        "cortex-a76": ("dotprod", "fp16", "rcpc"),
    },
    "x86_64": {
        "qemu64": ("sse3", "cmpxchg16b"),
        "Nehalem": ("x86-64-v2",),
        "Westmere": ("aes",),
        "SandyBridge": ("avx",),
        "IvyBridge": ("f16c",),
        "Haswell": ("x86-64-v3",),
        "Broadwell": ("adx",),
    },
}
_EVERY_FEATURE = "max"

# One processor's block of /proc/cpuinfo.
_CPUINFO = {
    # A Cortex-A53, the least of them. XNNPACK takes a later part for a promise of dot products,
    # which qemu's CPU model may not have.
    "aarch64": (
        "processor\t: {number}\n"
        "BogoMIPS\t: 50.00\n"
        "Features\t: fp asimd cpuid\n"
        "CPU implementer\t: 0x41\n"
        "CPU architecture: 8\n"
        "CPU variant\t: 0x0\n"
        "CPU part\t: 0xd03\n"
        "CPU revision\t: 1\n\n"
    ),
    "x86_64": "processor\t: {number}\napicid\t\t: {number}\n\n",
}


@dataclass(frozen=True)
class Emulator:
    program: Path
    cpu: str
    cpu_model: str

    def with_every_feature(self) -> "Emulator | None":
        """None if it has them already, or if the user chose its CPU."""
        if self.cpu_model == _EVERY_FEATURE or os.environ.get("QEMU_CPU"):
            return None
        return replace(self, cpu_model=_EVERY_FEATURE)

    def command(self, root: Path) -> process.Command:
        """The start of a command line. The guest's files are looked for under `root` first.

        qemu 7.2 shows the guest the host's /proc/cpuinfo, and the engine crashes on that of another
        architecture. So this writes one under `root`.
        """
        blocks = [_CPUINFO[self.cpu].format(number=number) for number in range(os.cpu_count() or 1)]
        files.write(root / "proc" / "cpuinfo", "".join(blocks).encode())
        return [self.program, "-cpu", self.cpu_model, "-L", root]


def find_emulator(target: Target, packages: str = "qemu-user") -> Emulator:
    """`packages` are what to install if there is none."""
    program = find_qemu_program(target.cpu)
    if program is None:
        raise CannotRunError(f"qemu-{target.cpu} is not on PATH (apt install {packages})")
    return Emulator(program, target.cpu, os.environ.get("QEMU_CPU") or oldest_cpu_model(target))


def oldest_cpu_model(target: Target) -> str:
    """The first that has the target's `cpu_features`, so that no newer instruction goes unseen."""
    if target.cpu_features is None or not target.are_cpu_features_promised:
        return _EVERY_FEATURE
    wanted = guaranteed(target.cpu_features, target)
    for model, features in _features_by_model(target).items():
        if wanted <= features:
            return model
    return _EVERY_FEATURE


def _features_by_model(target: Target) -> dict[str, set[str]]:
    # Android's ABI would grant a model features that it lacks.
    plain = next(each for each in TARGETS.values() if each.cpu == target.cpu and not each.android)
    models, so_far = {}, set[str]()
    for model, added in _MODELS[target.cpu].items():
        so_far = guaranteed([*so_far, *added], plain)
        models[model] = so_far
    return models
