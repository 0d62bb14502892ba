"""The targets, what a bundle for each has to satisfy, and the features of their CPUs."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .text import suggest

Version = tuple[int, ...]
"""An Android API level, (24,), or a glibc version, (2, 27)."""

RUNTIME = "libLiteRtLm.so"

_OTHER_SYSTEMS = re.compile(r"(?<![a-z])(ios|iphone|ipad|tvos|mac|osx|darwin|apple|win|web|wasm)")

# Values of e_machine in an ELF header.
EM_X86_64 = 62
EM_AARCH64 = 183


# The levels of the x86-64 psABI. A CPU that has all of a level's features is of that level.
_X86_LEVELS = {
    "x86-64-v2": ("cmpxchg16b", "sse4.2"),
    "x86-64-v3": ("avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"),
    "x86-64-v4": ("x86-64-v3", "avx512bw", "avx512cd", "avx512dq", "avx512vl"),
}

# Each feature, as compilers spell it, with others that every CPU that has it also has.
_X86_FEATURES = {
    "mmx": (),
    "sse": ("mmx",),
    "sse2": ("sse",),
    "sse3": ("sse2",),
    "ssse3": ("sse3",),
    "sse4.1": ("ssse3",),
    "sse4.2": ("sse4.1", "popcnt"),
    "popcnt": (),
    "cmpxchg16b": (),
    "pclmul": (),
    "aes": ("pclmul",),
    "sha": (),
    "adx": (),
    "bmi": (),
    "bmi2": ("bmi",),
    "lzcnt": (),
    "movbe": (),
    "avx": ("x86-64-v2",),
    "f16c": ("avx",),
    "fma": ("avx",),
    "avx2": ("avx",),
    "avx512f": ("x86-64-v3",),
    "avx512bw": ("avx512f",),
    "avx512cd": ("avx512f",),
    "avx512dq": ("avx512f",),
    "avx512vl": ("avx512f",),
    **_X86_LEVELS,
}

_ARMV8_1 = ("crc", "lse", "rdm")  # mandatory from that version on
_ARM_FEATURES = {
    "neon": (),
    "aes": (),
    "sha2": (),
    "sha3": ("sha2",),
    "crc": (),
    "lse": (),
    "rdm": (),
    "dotprod": _ARMV8_1,
    "fp16": _ARMV8_1,
    "rcpc": _ARMV8_1,
    "bf16": _ARMV8_1,
    "i8mm": _ARMV8_1,
    "fp16fml": ("fp16",),
    "sve": ("fp16",),
    "sve2": ("sve",),
}

_FEATURES: Mapping[str, Mapping[str, tuple[str, ...]]] = {
    "x86_64": _X86_FEATURES,
    "aarch64": _ARM_FEATURES,
}

# What the ABI of each target guarantees.
_ABI_FEATURES = {
    "android-arm64": ("neon",),
    "android-x86_64": ("x86-64-v2",),
    "linux-arm64": ("neon",),
    "linux-x86_64": ("sse2",),
}


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def parse_version(text: str) -> Version:
    return tuple(int(part) for part in text.split("."))


@dataclass(frozen=True)
class Target:
    name: str
    aliases: tuple[str, ...]
    machine: int  # e_machine
    cpu: str  # as compilers spell it
    abi: str | None  # Android's folder name
    page_size: int
    floor: Version | None  # the minimum OS version; None if none is declared
    system_libraries: tuple[str, ...] = ()  # further libraries that the user says devices have
    cpu_features: tuple[str, ...] | None = None  # the most that may be needed; None sets no limit
    # False where they come from a manifest, which has only those that the libraries name.
    are_cpu_features_promised: bool = True

    @property
    def android(self) -> bool:
        return self.abi is not None

    def os_version_text(self, version: Version) -> str:
        system = "API" if self.android else "glibc"
        return f"{system} {dotted(version)}"

    def os_version_field(self, version: Version) -> dict[str, int | str]:
        """A minimum OS version as pins.yaml, manifests and reports write it."""
        if self.android:
            return {"min_api": version[0]}
        return {"glibc": dotted(version)}

    @property
    def runs_here(self) -> bool:
        host = os.uname()
        return not self.android and host.sysname == "Linux" and host.machine == self.cpu


_ALL_TARGETS = (
    Target(
        name="android-arm64",
        aliases=("android_arm64", "arm64-v8a"),
        machine=EM_AARCH64,
        cpu="aarch64",
        abi="arm64-v8a",
        page_size=16384,
        floor=(24,),
    ),
    Target(
        name="android-x86_64",
        aliases=("android_x86_64", "android-x64"),
        machine=EM_X86_64,
        cpu="x86_64",
        abi="x86_64",
        page_size=16384,
        floor=(24,),
    ),
    Target(
        name="linux-arm64",
        aliases=("linux_arm64", "linux-aarch64"),
        machine=EM_AARCH64,
        cpu="aarch64",
        abi=None,
        page_size=65536,
        floor=(2, 27),
    ),
    Target(
        name="linux-x86_64",
        aliases=("linux_x86_64", "linux-x64"),
        machine=EM_X86_64,
        cpu="x86_64",
        abi=None,
        page_size=4096,
        floor=(2, 27),
    ),
)
TARGETS = {target.name: target for target in _ALL_TARGETS}


def find_target(spelling: str) -> Target | None:
    """The target with this name or alias, in any letter case."""
    for target in TARGETS.values():
        if spelling.lower() in (target.name, *target.aliases):
            return target
    return None


def link_flag(library: str) -> str:
    """For example, -llog for liblog.so, and -lm for libm.so.6."""
    return f"-l{library.removeprefix('lib').partition('.so')[0]}"


def is_cxx_source(name: str) -> bool:
    return name.endswith((".cc", ".cpp", ".cxx", ".c++", ".C"))


def is_named_as_library(name: str) -> bool:
    return re.search(r"\.so(\.\d+)*$", name) is not None


def advice_for_unknown_target(spelling: str, valid: Iterable[str] = TARGETS) -> str:
    """The next step after a name that is no target. For another system, that is no near miss."""
    if _OTHER_SYSTEMS.search(spelling.lower()):
        return (
            "Only Android and Linux bundles are built. To publish an archive of your own for "
            "another system in the same release, list it under `package.extra`."
        )
    return suggest(spelling, valid)


def feature_names(target: Target) -> list[str]:
    return sorted(_FEATURES[target.cpu])


def guaranteed(features: Iterable[str], target: Target) -> set[str]:
    """All that a CPU of the target is sure to have, if it has `features`."""
    implications = _FEATURES[target.cpu]
    found: set[str] = set()
    new = {*features, *_ABI_FEATURES[target.name]}
    while new:
        found |= new
        for feature in found:
            new.update(implications.get(feature, ()))
        for level, members in _X86_LEVELS.items():
            if found.issuperset(members):
                new.add(level)
        new -= found
    return found


def short_form(features: Iterable[str], target: Target) -> list[str]:
    """The fewest names that say the same: none that the ABI or another of them implies."""
    everything = guaranteed(features, target)
    names = everything - guaranteed((), target)
    for feature in everything:
        names -= guaranteed([feature], target) - {feature}
    return sorted(names)
