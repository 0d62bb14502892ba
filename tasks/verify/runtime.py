"""The rules on the LiteRT-LM runtime and its GPU samplers."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from ..elf.library import Library
from ..engine import plugins
from ..engine.runtime import (
    ENTRY_POINT,
    LITERT,
    SAMPLER_FOR_ACCELERATOR,
    SAMPLERS,
    Sampler,
    has_litert_inside,
    is_litert_symbol,
    sampler_function,
)
from ..findings import Finding, Skipped
from ..findings.rules import RuleId
from ..loader.resolver import Resolver
from ..text import listing


def check_runtime(runtime: Library, resolver: Resolver) -> Iterator[Finding]:
    if not runtime.exports(ENTRY_POINT):
        yield Finding.of(RuleId.RUNTIME_EXPORTS, runtime.name, f"It does not export {ENTRY_POINT}.")
    if has_litert_inside(runtime):
        for library in resolver.libraries.values():
            if plugins.kind_of(library.name) and _uses_separate_litert(library, runtime, resolver):
                message = f"It needs {LITERT}, but {runtime.name} has its own copy of LiteRT."
                yield Finding.of(RuleId.DUPLICATE_LITERT, library.name, message)


def _uses_separate_litert(plug_in: Library, runtime: Library, resolver: Resolver) -> bool:
    separate = resolver.closure(plug_in).direct.get(LITERT)
    if not separate or separate.path.samefile(runtime.path):
        return False
    providers = set()
    for binding in resolver.bindings(plug_in):
        if binding.provider and is_litert_symbol(binding.symbol.name):
            providers.add(binding.provider)
    return providers != {runtime.name}  # a runtime that is searched first serves every call


def check_versions(
    runtime: Library, versions: Mapping[str, str | None]
) -> Iterator[Finding | Skipped]:
    """`versions` has each pinned library's upstream version, or None if the pins do not say."""
    runtime_version = versions.get(runtime.name)
    for name, version in versions.items():
        if name == runtime.name:
            continue
        if not runtime_version:
            yield _version_unknown(runtime.name)
        elif not version:
            yield _version_unknown(name)
        elif version != runtime_version:
            message = f"It is pinned to {version}, and {runtime.name} to {runtime_version}."
            yield Finding.of(RuleId.MIXED_VERSIONS, name, message)


def _version_unknown(name: str) -> Skipped:
    return Skipped.of(RuleId.MIXED_VERSIONS, f"the pins do not tell the version of {name}")


def check_samplers(
    runtime: Library, samplers: Sequence[Sampler], files: Collection[str]
) -> Iterator[Finding | Skipped]:
    yield from _check_each_route_has_one(runtime, samplers, files)
    for sampler in samplers:
        if sampler.plug_in:
            yield from _check_exports(runtime, sampler, sampler.plug_in)


def _check_each_route_has_one(
    runtime: Library, samplers: Sequence[Sampler], files: Collection[str]
) -> Iterator[Finding]:
    available = [sampler.kind for sampler in samplers if sampler.plug_in or sampler.built_in]
    if not available:
        plug_ins = " nor ".join(SAMPLERS.values())
        message = f"It has no sampler built in, and neither {plug_ins} is beside it."
        yield Finding.of(RuleId.SAMPLER_MISSING, runtime.name, message)
        return
    for accelerator, kind in SAMPLER_FOR_ACCELERATOR.items():
        if accelerator in files and kind not in available:
            message = (
                f"{accelerator} needs the {kind} sampler, which is not built in, "
                f"and {SAMPLERS[kind]} is not beside it."
            )
            yield Finding.of(RuleId.SAMPLER_MISSING, runtime.name, message)


def _check_exports(
    runtime: Library, sampler: Sampler, plug_in: Library
) -> Iterator[Finding | Skipped]:
    required = sampler.required
    if not required:
        required = (sampler_function(sampler.kind, "Create"),)
        yield Skipped.of(
            RuleId.SAMPLER_EXPORTS,
            f"{runtime.name} names no function of {plug_in.name}, so only Create was looked for",
        )
    if missing := [name for name in required if not plug_in.exports(name)]:
        yield Finding.about(
            RuleId.SAMPLER_EXPORTS, plug_in.name, missing, _missing_functions_message
        )


def _missing_functions_message(names: Sequence[str]) -> str:
    return f"The runtime looks up {listing(names)}, which this plug-in does not export."


def sampler_sources(samplers: Sequence[Sampler], broken: Collection[str]) -> dict[str, str]:
    """Where the engine will get each kind of sampler. `broken` names the files with errors."""
    sources = {}
    for sampler in samplers:
        if sampler.plug_in and sampler.plug_in.name not in broken:
            sources[sampler.kind] = "plug-in"
        elif sampler.built_in:
            sources[sampler.kind] = "built in"
    return sources
