"""The LiteRT-LM runtime, and the GPU samplers that it loads or has built in."""

import re
from collections.abc import Collection, Iterable, Mapping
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

_GPU_ACCELERATOR = re.compile(r"libLiteRt(Gpu|ClGl|OpenCl|Vulkan|WebGpu)Accelerator\.so")
# The name of each GPU delegate, with the API that it uses.
_GPU_BACKENDS = {"LITERT_CL": "OpenCL", "LITERT_OPENGL": "OpenGL", "LITERT_WEBGPU": "WebGPU"}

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
    """One kind of GPU sampler."""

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


def litert_of(libraries: Mapping[str, Library]) -> Library | None:
    """The library that holds LiteRT, which opens the accelerators and the dispatch libraries."""
    runtime = find_any_runtime(libraries.values())
    return runtime if runtime and has_litert_inside(runtime) else libraries.get(LITERT, runtime)


def unused_plug_ins(libraries: Mapping[str, Library]) -> dict[str, Library]:
    """Each plug-in that is never opened, with the library whose built-in copy comes first."""
    unused = {}
    accelerators = list(filter(_GPU_ACCELERATOR.fullmatch, libraries))
    litert = litert_of(libraries) if accelerators else None
    if litert and _backends_in(litert):
        unused = dict.fromkeys(accelerators, litert)
    runtime = find_any_runtime(libraries.values())
    for kind, file in SAMPLERS.items():
        if runtime and file in libraries and _comes_before_plug_in(kind, runtime):
            unused[file] = runtime
    return unused


def _comes_before_plug_in(kind: str, runtime: Library) -> bool:
    """Up to 0.18 a sampler plug-in is tried first. From 0.19 the built-in sampler is.

    Only the later order has a message for a built-in sampler that fails.
    data/preflight_sampler.c looks for the same message.
    """
    return bool(strings_with(Prefix.STATIC_SAMPLER, runtime)) and _is_built_in(kind, runtime)


def gpu_backends(libraries: Mapping[str, Library]) -> list[str]:
    """The GPU APIs that the engine can use, built in or through an accelerator plug-in."""
    litert = litert_of(libraries)
    if litert and _backends_in(litert):
        return sorted(_backends_in(litert))
    accelerators = filter(plugins.ACCELERATOR.matches, libraries)
    return sorted({api for name in accelerators for api in _backends_in(libraries[name])})


def _backends_in(library: Library) -> set[str]:
    names = strings_with(Prefix.GPU_DELEGATE, library)
    return {api for name, api in _GPU_BACKENDS.items() if name in names}
