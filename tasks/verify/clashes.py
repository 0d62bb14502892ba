"""The rules on code that clashes with another copy of it, in the bundle or in the system."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ..elf.library import Library
from ..engine.plugins import CONSTRAINT_PROVIDER, kind_of
from ..engine.runtime import LITERT, find_any_runtime, unused_plug_ins
from ..findings import Finding
from ..findings.rules import RuleId
from ..loader.resolver import Resolver
from ..loader.system_names import PROTOBUF_INTERNALS, is_copy_of, system_names
from ..targets import Target
from ..text import listing

_EXAMPLES = 4  # names shown for each system library

# Each standard library, by a mark that it leaves in the names of symbols or of their versions.
_STANDARD_LIBRARIES = {
    b"GLIBCXX_": "libstdc++",
    b"St7__cxx11": "libstdc++",
    b"St3__1": "libc++ (std::__1)",
    b"St6__ndk1": "the NDK's libc++ (std::__ndk1)",
    b"St3__u": "Google's libc++ (std::__u)",
}
# A mangled member of a class or namespace, other than the standard library's own.
_CXX_FUNCTION = re.compile(r"_ZNK?(?!9__gnu_cxx|10__cxxabiv1)\d")


def check_shadowing(library: Library, target: Target) -> Iterator[Finding]:
    if target.android:  # there the system's libraries are loaded, and bound, before an app's
        return
    owners = system_names(target.cpu)
    own_name = library.linkage.soname or library.name
    shadowed = []
    for name in sorted(_exported(library, owners)):
        if not is_copy_of(owners[name], own_name):
            shadowed.append(name)
    if shadowed:
        describe = partial(_describe, owners)
        yield Finding.about(RuleId.SHADOWS_SYSTEM, library.name, shadowed, describe)


def _exported(library: Library, names: Mapping[str, str]) -> set[str]:
    """Go through the shorter list: a runtime has 220,000 exports, and a plug-in has ten."""
    candidates: Iterable[str] = names
    if library.symbols.count < len(names):
        candidates = [each.name for each in library.symbols.exports() if each.name in names]
    return set(filter(library.exports, candidates))


def _describe(owners: Mapping[str, str], symbols: Sequence[str]) -> str:
    by_owner: dict[str, list[str]] = {}
    for name in sorted(symbols, key=lambda name: name.startswith("_")):  # familiar ones first
        by_owner.setdefault(owners[name], []).append(name)
    parts = [f"{owner} ({listing(by_owner[owner], _EXAMPLES)})" for owner in sorted(by_owner)]
    return (
        f"It exports symbols of {', '.join(parts)}. A program that links it may get these in "
        "place of the system's."
    )


def check_standard_libraries(library: Library, resolver: Resolver) -> Iterator[Finding]:
    for peer in _cxx_peers(library, resolver):
        of_library, of_peer = _standard_libraries(library), _standard_libraries(peer)
        if of_library and of_peer and of_library.isdisjoint(of_peer):
            message = (
                f"It is built on {' and '.join(sorted(of_library))}, and shares C++ objects with "
                f"{peer.name}, which is built on {' and '.join(sorted(of_peer))}."
            )
            yield Finding.of(RuleId.CXX_MISMATCH, library.name, message)


def _cxx_peers(library: Library, resolver: Resolver) -> list[Library]:
    """The libraries of the bundle that `library` calls with C++ types."""
    names = set()
    for binding in resolver.bindings(library):
        is_cxx = _CXX_FUNCTION.match(binding.symbol.name) and not binding.symbol.weak
        # The constraint provider's C functions return objects whose virtual methods are then used.
        if is_cxx or binding.provider == CONSTRAINT_PROVIDER:
            names.add(binding.provider)
    if library is find_any_runtime(resolver.libraries.values()):
        if any(binding.provider == LITERT for binding in resolver.bindings(library)):
            names.add(LITERT)  # Options reach it as C++ maps behind a void pointer.
        for name in resolver.libraries.keys() - unused_plug_ins(resolver.libraries).keys():
            if (kind := kind_of(name)) and kind.takes_cxx_objects:
                names.add(name)
    return [peer for name, peer in resolver.libraries.items() if name in names]


def _standard_libraries(library: Library) -> set[str]:
    """Empty for a library that shows none, as one that hides a static copy does."""
    return {name for mark, name in _STANDARD_LIBRARIES.items() if mark in library.dynamic.strings}


def check_leaked_symbols(library: Library, target: Target) -> Iterator[Finding]:
    leaked = tuple(name for name in PROTOBUF_INTERNALS if library.exports(name))
    if target.android and leaked:
        message = "It exports google::protobuf::internal::fixed_address_empty_string."
        yield replace(Finding.of(RuleId.LEAKED_SYMBOLS, library.name, message), symbols=leaked)
