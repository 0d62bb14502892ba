"""Finds the outside programs: the embedded compiler, the NDK, readelf and the rest."""

import importlib.util
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ...errors import BundlerError
from ...targets import Target, parse_version
from ...text import listing

NDK_VARIABLES = ("ANDROID_NDK_HOME", "ANDROID_NDK_ROOT")
_NDK_VERSION_PARTS = 3
SDK_VARIABLES = ("ANDROID_HOME", "ANDROID_SDK_ROOT")
_STUDIO_FOLDERS = ("~/Android/Sdk", "~/Library/Android/sdk")


def zig_folder() -> Path:
    spec = importlib.util.find_spec("ziglang")
    if not spec or not spec.origin:
        raise BundlerError(
            "The ziglang package is not installed.", "Install litert-bundler again with pip."
        )
    return Path(spec.origin).parent


@dataclass(frozen=True)
class Ndk:
    root: Path
    version: str

    @property
    def llvm(self) -> Path:
        # The NDK uses the x86_64 folder name on Apple silicon too.
        host = "darwin-x86_64" if os.uname().sysname == "Darwin" else "linux-x86_64"
        return self.root / "toolchains" / "llvm" / "prebuilt" / host

    def tool(self, name: str) -> Path:
        return self.llvm / "bin" / name

    def api_levels(self, target: Target) -> list[int]:
        """The levels that it can build for."""
        folder = self.llvm / "sysroot" / "usr" / "lib" / f"{target.cpu}-linux-android"
        return sorted(int(level.name) for level in folder.glob("[0-9][0-9]"))


def _read_ndk(root: Path) -> Ndk | None:
    try:
        properties = (root / "source.properties").read_text(errors="replace")
    except OSError:
        return None
    match = re.search(r"^Pkg\.Revision *= *(\d+(?:\.\d+)*)", properties, re.MULTILINE)
    # clang names its own files by their real paths, and those must not reach what it builds.
    return Ndk(root.resolve(), match[1]) if match else None


def _ndks_by_location() -> Iterator[list[Ndk]]:
    """The NDKs of each location, in the order of the search.

    A variable that names something other than an NDK is an error once the search reaches it.
    """
    named = []
    for variable in NDK_VARIABLES:
        root = os.environ.get(variable)
        if not root:
            continue
        ndk = _read_ndk(Path(root))
        if not ndk:
            raise BundlerError(
                f"{variable} is {root}, which is not an NDK: "
                "it has no source.properties with a version.",
                "Point it at the NDK's top folder, or unset it.",
            )
        named.append(ndk)
        yield [ndk]
    for variable in SDK_VARIABLES:
        if sdk := os.environ.get(variable):
            yield _ndks_in_sdk(sdk)
    for ndk in named:
        parent = ndk.root.parent
        # The SDK's other packages have a source.properties too, but no toolchains.
        siblings = [folder.parent for folder in parent.glob("*/toolchains")]
        yield _ndks_among([*siblings, *parent.glob("ndk/*")])
    for sdk in _STUDIO_FOLDERS:
        yield _ndks_in_sdk(sdk)


def _ndks_in_sdk(folder: str) -> list[Ndk]:
    sdk = Path(os.path.expanduser(folder))
    return _ndks_among([sdk / "ndk-bundle", *sdk.glob("ndk/*")])


def _ndks_among(folders: Iterable[Path]) -> list[Ndk]:
    """Oldest first."""
    ndks = []
    for root in sorted(folders):
        if ndk := _read_ndk(root):
            ndks.append(ndk)
    return sorted(ndks, key=lambda ndk: parse_version(ndk.version))


def _matching(ndks: list[Ndk], pinned: str | None) -> list[Ndk]:
    """A pin is a prefix of the version: 27 matches 27.2.12479018."""
    if not pinned:
        return ndks
    prefix = parse_version(pinned)
    return [ndk for ndk in ndks if parse_version(ndk.version)[: len(prefix)] == prefix]


def _search(pinned: str | None) -> list[Ndk]:
    """The NDKs that meet the pin, from the first location with any. An unmet pin is an error."""
    others: list[Ndk] = []
    for ndks in _ndks_by_location():
        if found := _matching(ndks, pinned):
            return found
        others += ndks
    if pinned:
        install = f'`sdkmanager "ndk;{pinned}"`'
        if len(parse_version(pinned)) < _NDK_VERSION_PARTS:  # sdkmanager takes only a full version.
            install = f"sdkmanager (`sdkmanager --list` shows the packages ndk;{pinned}.*)"
        raise BundlerError(
            f"pins.yaml asks for the Android NDK {pinned}; found {_described(others) or 'none'}.",
            f"Install it with {install} or Android Studio, set ANDROID_NDK_HOME, or change `ndk`.",
        )
    return []


def _described(ndks: list[Ndk]) -> str:
    return listing(f"{ndk.version} in {ndk.root}" for ndk in dict.fromkeys(ndks))


def optional_ndk(pinned: str | None = None) -> Ndk | None:
    """An NDK for work that only borrows its programs, and that no Android setting may stop."""
    host = os.uname()
    if host.sysname == "Linux" and host.machine != "x86_64":  # Its programs would not start.
        return None
    try:
        found = _search(pinned)
    except BundlerError:
        return None
    return found[-1] if found else None


def require_ndk(pinned: str | None) -> Ndk:
    """The NDK to build with.

    It never chooses between versions, because installing another NDK must not change a build.
    """
    found = _search(pinned)
    if not found:
        raise BundlerError(
            "A build needs the Android NDK; found none.",
            'Install it with `sdkmanager "ndk;VERSION"` or Android Studio, '
            "or set ANDROID_NDK_HOME.",
        )
    if len({ndk.version for ndk in found}) > 1:
        newest = found[-1].version
        raise BundlerError(
            f"There are several NDKs: {_described(found)}.",
            f"Pin one in pins.yaml, as in `ndk: {newest}`.",
        )
    if not os.access(found[0].tool("clang"), os.X_OK):
        raise BundlerError(
            f"{found[0].tool('clang')} is missing.", "Install the NDK for this host again."
        )
    return found[0]


def find_program(*names: str, ndk: Ndk | None = None, also_in: Iterable[Path] = ()) -> Path | None:
    """The first of `names` on PATH, then in the other folders, then in the NDK."""
    folders: list[Path | None] = [None, *also_in]  # None stands for PATH
    if ndk:
        folders.append(ndk.llvm / "bin")
    for folder in folders:
        for name in names:
            if found := shutil.which(name, path=folder):
                return Path(found).absolute()
    return None


def find_qemu_program(cpu: str) -> Path | None:
    return find_program(f"qemu-{cpu}", f"qemu-{cpu}-static")


def _homebrew_folders() -> list[Path]:
    """Homebrew keeps binutils and LLVM off PATH."""
    prefixes = filter(None, [os.environ.get("HOMEBREW_PREFIX"), "/opt/homebrew", "/usr/local"])
    return [Path(each, "opt", name, "bin") for each in prefixes for name in ("binutils", "llvm")]


def require_program(*names: str, install: str, ndk: Ndk | None = None) -> Path:
    found = find_program(*names, ndk=ndk, also_in=_homebrew_folders())
    if not found:
        raise BundlerError(
            f"{' or '.join(names)} is needed, and is not on PATH.", f"Install {install}."
        )
    return found


def require_readelf(ndk: Ndk | None) -> Path:
    install = "binutils (`apt install binutils` or `brew install binutils`), LLVM or an Android NDK"
    return require_program("readelf", "llvm-readelf", install=install, ndk=ndk)


def find_strip(ndk: Ndk | None) -> Path | None:
    return find_program("llvm-strip", ndk=ndk, also_in=_homebrew_folders())


def find_adb() -> Path | None:
    """On PATH, or else in an Android SDK."""
    sdks = [*filter(None, map(os.environ.get, SDK_VARIABLES)), *_STUDIO_FOLDERS]
    folders = [Path(os.path.expanduser(sdk), "platform-tools") for sdk in sdks]
    return find_program("adb", also_in=folders)


def require_git() -> Path:
    return require_program("git", install="git")


def require_bazel() -> Path:
    return require_program(
        "bazelisk", "bazel", install="Bazelisk, which runs the Bazel version that a source asks for"
    )


def identity(program: Path | None) -> list[object]:
    """What changes when a program is upgraded, found without running it."""
    if not program:
        return []
    status = program.stat()
    return [str(program.resolve()), status.st_size, status.st_mtime_ns]
