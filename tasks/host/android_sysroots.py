"""Finds Android sysroots. Each is the four files with which an Android program runs on Linux."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..errors import ToolError
from . import files

LINKER = "bin/linker64"
LIBC = "lib64/libc.so"
SYSROOT_FILES = (LINKER, LIBC, "lib64/libm.so", "lib64/libdl.so")
VARIABLE = "LITERT_BUNDLER_BIONIC"


class PinnedFile(NamedTuple):
    url: str
    size: int
    sha256: str


BUILT_IN_NAME = "Termux's Android 9"
BUILT_IN_ORIGIN = "github.com/termux/termux-docker"
_TERMUX = (
    "https://raw.githubusercontent.com/termux/termux-docker/"
    "16662afc286a629f597981f32b879d5faeb2b9f4/system"
)


def _pinned(folder: str, *sizes_and_digests: tuple[int, str]) -> dict[str, PinnedFile]:
    pins = zip(SYSROOT_FILES, sizes_and_digests, strict=True)
    return {name: PinnedFile(f"{_TERMUX}/{folder}/{name}", *pin) for name, pin in pins}


BUILT_IN = {
    "aarch64": _pinned(
        "arm",
        (1742440, "230384571040319b3ae3f26102e3ac1d07ba6e1e7c6b996b9a3a8697321df2c1"),
        (1126568, "b71e4cc7b31118a26bf0cf2a5fe972ab622f7a359d42c71a9519d1feb80ec492"),
        (265472, "91a8614495cf4d3b4917dc60c061097e35e64b7d95f0d4f2b4be67e83a6919d8"),
        (67496, "199b398aa064bb89a4a46b01500f1629991fbed47b273f5a921fdfead10c714c"),
    ),
    "x86_64": _pinned(
        "x86",
        (1695024, "ab73bd74eb99b0bbbc3e13a2ab6325c3d58592a5db42377e57205dfe9995943d"),
        (1115512, "f2c67e3ce3a33edd83909d41f2467ba049393805207e91de30a6180106305cbd"),
        (323424, "815248a61cd88bbe7eafdb13dbab7dc316c35057262b3b2147f2f8f4282d7fa7"),
        (10144, "6b4a283a944aacfc4d0f9c52fbc3605067857dfc1c1bbc96e6b2702ab3caa2a7"),
    ),
}


@dataclass(frozen=True)
class SysrootFiles:
    name: str  # for the user
    paths: dict[str, Path]  # by ROOT_FILES

    def is_intact(self) -> bool:
        """For a sysroot in the download cache, where a file's name is its digest."""
        return all(
            path.is_file() and files.sha256(path) == path.name for path in self.paths.values()
        )


def fetched_sysroot(cpu: str, downloads: Path) -> SysrootFiles | None:
    """The built-in sysroot, or None before `fetch-bionic`. An incomplete one is an error."""
    sysroot = built_in_sysroot(cpu, downloads)
    if not any(map(os.path.lexists, sysroot.paths.values())):
        return None
    if not sysroot.is_intact():
        raise ToolError(
            f"The Android sysroot for {cpu} in {downloads} has a damaged or missing file.",
            "Run `litert-bundler fetch-bionic`, which repairs it.",
        )
    return sysroot


def built_in_sysroot(cpu: str, downloads: Path) -> SysrootFiles:
    """Its files are there only after `fetch-bionic`."""
    paths = {name: downloads / pin.sha256 for name, pin in BUILT_IN[cpu].items()}
    return SysrootFiles(BUILT_IN_NAME, paths)


def sysroots_in_environment() -> list[SysrootFiles]:
    sysroots = []
    for entry in dict.fromkeys(filter(None, os.environ.get(VARIABLE, "").split(os.pathsep))):
        folder = Path(os.path.expanduser(entry)).absolute()
        sysroots.append(SysrootFiles(entry, {name: folder / name for name in SYSROOT_FILES}))
    return sysroots
