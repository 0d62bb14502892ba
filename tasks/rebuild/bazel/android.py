"""What a Bazel build needs for an Android target: a platform, and the NDK's environment."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ...elf.image import MalformedError
from ...elf.library import Library, read_library
from ...errors import BundlerError
from ...host import files
from ...host.toolchain.programs import NDK_VARIABLES, SDK_VARIABLES, Ndk
from ...pins import BazelBuild
from ...targets import EM_AARCH64, EM_X86_64, Target

_PLATFORM_FLAG = re.compile(r"--(platforms|android_platforms|cpu|crosstool_top)\b")
_CONFIG = re.compile(r"--config[= ]+([^\s'\"]+)")
_BUILD_LINE = re.compile(r"^\s*(?:build|common|always)(?::(\S+))?[ \t]([^#\n]*)", re.MULTILINE)
_IMPORT = re.compile(r"^\s*(?:try-)?import[ \t]+(\S+)", re.MULTILINE)
_UPSTREAMS_CONFIGS = {"aarch64": "android_arm64", "x86_64": "android_x86_64"}


def environment(ndk: Ndk) -> dict[str, str | None]:
    """Upstream's WORKSPACE fails on an SDK that has no platform, and needs no SDK at all."""
    changes: dict[str, str | None] = dict.fromkeys(NDK_VARIABLES, str(ndk.root))
    for variable in SDK_VARIABLES:
        if not any(Path(os.environ.get(variable, ""), "platforms").glob("android-*")):
            changes[variable] = None
    return changes


def check_platform_is_chosen(build: BazelBuild, target: Target, tree: Path) -> None:
    """Otherwise Bazel would build for the host, which can take an hour."""
    configs = _read_bazelrc_files(tree)
    waiting = [" ".join(build.flags), configs.get("", "")]
    seen: set[str] = set()
    for flags in waiting:
        if _PLATFORM_FLAG.search(flags):
            return
        for name in set(_CONFIG.findall(flags)) - seen:
            if name not in configs:  # Bazel refuses it, or finds it in a file that we do not know.
                return
            seen.add(name)
            waiting.append(configs[name])
    raise _no_platform(build, target, "chooses no platform, so Bazel would build for this machine")


def _read_bazelrc_files(tree: Path) -> dict[str, str]:
    """The flags of each --config. Those that need none are under the empty name."""
    configs: dict[str, str] = defaultdict(str)
    paths = [Path("/etc/bazel.bazelrc"), tree / ".bazelrc", Path("~/.bazelrc").expanduser()]
    for path in paths:
        text = files.start_of(path).replace("\\\n", " ")
        for name, flags in _BUILD_LINE.findall(text):
            configs[name] += f" {flags}"
        for name in _IMPORT.findall(text):
            imported = tree / name.removeprefix("%workspace%/")
            if imported not in paths:
                paths.append(imported)
    return dict(configs)


def check_built_for_android(build: BazelBuild, target: Target, outputs: Sequence[Path]) -> None:
    """A .bazelrc may have chosen another platform. The first library tells."""
    library = next(_libraries_for_cpus(outputs), None)
    if not library:
        return
    if library.image.machine != target.machine or "libc.so.6" in library.linkage.needed:
        raise _no_platform(build, target, f"gave {library.name} for another platform")


def _libraries_for_cpus(paths: Sequence[Path]) -> Iterator[Library]:
    """Leaves out a DSP's libraries, and all other files."""
    for path in filter(Path.is_file, paths):
        with suppress(MalformedError):
            library = read_library(path)
            if library.image.machine in (EM_AARCH64, EM_X86_64):
                yield library


def _no_platform(build: BazelBuild, target: Target, problem: str) -> BundlerError:
    line = f"target_flags: {{{target.name}: [--config={_UPSTREAMS_CONFIGS[target.cpu]}]}}"
    return build.entry.error(
        f"for {target.name}, build {build.name} {problem}.",
        f"For upstream's source, add this line to the build: {line}\n"
        "For another source, give its own --config or --platforms there.",
    )
