"""The LiteRT-LM runtime, and the GPU samplers that it loads or has built in."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ..elf.library import Library
from ..targets import RUNTIME
from . import plugins
from .constants import Prefix, strings_with

ENTRY_POINT = "litert_lm_engine_create"
SAMPLERS = {
    "OpenCl": "libLiteRtTopKOpenClSampler.so",
    "WebGpu": "libLiteRtTopKWebGpuSampler.so",
}
# The accelerators that use one GPU API, each with the kind of sampler that can read its buffers.
SAMPLER_FOR_ACCELERATOR = {
    "libLiteRtClGlAccelerator.so": "OpenCl",
    "libLiteRtOpenClAccelerator.so": "OpenCl",
    "libLiteRtWebGpuAccelerator.so": "WebGpu",
}
LITERT = "libLiteRt.so"  # LiteRT as a library of its own

_RUNTIME_NAMES = (RUNTIME, "liblitert-lm.so")
_JNI_RUNTIME = "liblitertlm_jni.so"
_JNI_ENTRY_POINT = "Java_com_google_ai_edge_litertlm_LiteRtLmJni_nativeCreateEngine"
_SAMPLER_FUNCTION = re.compile(r"LiteRtTopK[A-Za-z]{1,20}Sampler_[A-Za-z0-9]{1,80}")


def find_runtime(libraries: Iterable[Library]) -> Library | None:
    """The runtime by its usual names, or by its C API under any other."""
    usual_name_first = sorted(libraries, key=lambda library: library.name != RUNTIME)
    for library in usual_name_first:
        if library.name in _RUNTIME_NAMES or library.exports(ENTRY_POINT):
            return library
    return None


def find_any_runtime(libraries: Collection[Library]) -> Library | None:
    """The same, or else the one in Google's AAR, which has Kotlin's API in place of the C API."""
    for_kotlin = (
        library
        for library in libraries
        if library.name == _JNI_RUNTIME or library.exports(_JNI_ENTRY_POINT)
    )
    return find_runtime(libraries) or next(for_kotlin, None)


def has_litert_inside(runtime: Library) -> bool:
    if runtime.exports("LiteRtCreateEnvironment"):
        return True
    if LITERT in runtime.linkage.needed:
        return False
    # From 0.19 LiteRT's functions are hidden. The names of the accelerators that it opens remain.
    return any(opening.kind is plugins.ACCELERATOR for opening in plugins.openings([runtime]))


def runtime_name(file_names: Collection[str]) -> str | None:
    """Which of the two usual names the runtime has among these files."""
    return next((name for name in _RUNTIME_NAMES if name in file_names), None)


def is_litert_symbol(name: str) -> bool:
    return name.startswith(("LiteRt", "kLiteRt", "litert_lm_"))


@dataclass(frozen=True)
class Sampler:
    """One kind of GPU sampler. The engine tries the plug-in first, and then the built-in one."""

    kind: str
    plug_in: Library | None
    built_in: bool  # the runtime has a copy of its own
    required: tuple[str, ...]  # the functions that the runtime looks up


def sampler_function(kind: str, action: str) -> str:
    return f"LiteRtTopK{kind}Sampler_{action}"


def samplers(runtime: Library, libraries: dict[str, Library]) -> list[Sampler]:
    """A record for each kind of sampler, whether or not the bundle has it."""
    strings = set(filter(_SAMPLER_FUNCTION.fullmatch, strings_with(Prefix.SAMPLER, runtime)))
    found = []
    for kind, file in SAMPLERS.items():
        prefix = sampler_function(kind, "")
        sampler = Sampler(
            kind=kind,
            plug_in=libraries.get(file),
            built_in=_is_built_in(kind, runtime),
            required=tuple(sorted(name for name in strings if name.startswith(prefix))),
        )
        found.append(sampler)
    return found


def _is_built_in(kind: str, runtime: Library) -> bool:
    """data/preflight_sampler.c makes the same decision on the device."""
    if runtime.exports(sampler_function(kind, "Create")):
        return True
    if runtime.exports(sampler_function(kind, "Create_Static")):
        return False  # it exports its internals, so it would export the function too
    # From 0.19 only the C API is exported. The sampler's class still shows in its RTTI name.
    class_name = f"{Prefix.SAMPLER_CLASS}{kind}SamplerE"
    return class_name in strings_with(Prefix.SAMPLER_CLASS, runtime)
