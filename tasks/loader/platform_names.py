"""What the names in a path say about the platform that a file is for."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from ..targets import TARGETS, Target, find_target

OTHER_ANDROID_ABIS = ("armeabi", "armeabi-v7a", "x86", "mips", "mips64", "riscv64")

_CPUS = {
    "aarch64": "aarch64",
    "arm64": "aarch64",
    "arm64_v8a": "aarch64",
    "x86_64": "x86_64",
    "x64": "x86_64",
    "amd64": "x86_64",
}
_OTHER_CPU = (
    r"x86(_32)?|ia32|i[3-6]86|arm(eabi|el|hf|v[5-7]\w?)?|mips\w*|riscv\w*|ppc\w*|s390x?|loong\w+"
)
_OTHER_SYSTEM = r"macos|darwin|ios|tvos|watchos|visionos|windows"
# Upstream keeps its binaries as `prebuilt/<platform>/...`, with names such as `ios_sim_arm64`.
_PLATFORM_FOLDER = re.compile(
    rf"(?P<system>android|linux|{_OTHER_SYSTEM})(_sim|_simulator)?"
    rf"(_(?P<cpu>{'|'.join(_CPUS)}|{_OTHER_CPU}|arm\w*|universal2?))?"
)
_OTHER_PLATFORM_WORD = re.compile(
    rf"{_OTHER_SYSTEM}|{_OTHER_CPU}|mac|macosx|osx|win(32|64)?|aix|wasm(32)?"
)
_OTHER_ELF_SYSTEM = re.compile(
    r"(linux)?musl(linux)?|alpine|(free|open|net)bsd|dragonfly(bsd)?|sunos|solaris|ohos|openharmony"
)


def target_named_by(folders: Sequence[str], *, in_android_package: bool = False) -> Target | None:
    """The target that a path names, as `jni/x86_64` and `android_arm64` do. The innermost wins."""
    for parent, name in reversed(list(pairwise(["", *folders]))):
        if name == "x86_64" and (in_android_package or parent in ("jni", "jniLibs")):
            return TARGETS["android-x86_64"]
        if target := find_target(name):
            return target
    return None


def names_a_cpu(file: str) -> bool:
    """As `libcpu-android_armv8.2_1.so` does. Such a file is not expected for other CPUs."""
    words = re.split(r"[-_.]", file.lower().removeprefix("lib"))
    return any(word in _CPUS or re.fullmatch(r"x86|armv\d+\w?", word) for word in words)


def is_for_another_platform(path: str, target: Target) -> bool:
    """Whether a file of a source tree lies in a folder that is named as another platform."""
    system = "android" if target.android else "linux"
    *folders, _name = path.lower().replace("-", "_").split("/")
    for platform in filter(None, map(_PLATFORM_FOLDER.fullmatch, folders)):
        if platform["system"] != system or _CPUS.get(platform["cpu"] or target.cpu) != target.cpu:
            return True
    return False


def other_platform_named(file: str, folders: Sequence[str], by_content: str | None) -> str | None:
    """The platform, other than a target, that a word of a library's path gives.

    Most words count only where the content bears them out, since `x86` can hold 64-bit libraries.
    The files of other ELF systems can look like those of a target, so there the name decides.
    """
    for word in _words_of(file, folders):
        if _OTHER_ELF_SYSTEM.fullmatch(word):
            return by_content or word
        if by_content and _OTHER_PLATFORM_WORD.fullmatch(word):
            return by_content
    return None


def _words_of(file: str, folders: Sequence[str]) -> Iterator[str]:
    """From the innermost name outwards, until one of them is a target's."""
    for name in [file, *reversed(folders)]:
        if find_target(name) or name == "x86_64":
            return
        words = re.split(r"[-_.]", re.sub("x86[-_]64", "x64", name.lower()))
        yield from words[1:] if name == file else words  # not its own name, as in `alpine.so`
