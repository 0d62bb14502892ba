"""Finds the provider of each library and each symbol. The patcher and the verifier share it."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from ..elf.dynamic import DF_1_GLOBAL, Tag, VersionNeed
from ..elf.image import MalformedError
from ..elf.library import Library
from ..elf.symbols import Symbol
from ..engine.plugins import kind_of
from ..engine.runtime import find_runtime, is_litert_symbol
from ..targets import Target, Version
from . import search_path
from .android import Android
from .android_api import PUBLIC_LIBRARIES
from .host_programs import HostProgram, is_opened_by_path
from .linux import Linux
from .system import NEVER, MinimumVersion, System

_RUNPATH_SINCE = (24,)
_INSTALLABLE = re.compile(r"lib[^/]*\.so")
_CXX_NAME = re.compile(r"_Z|__cxa_|__gxx_|__dynamic_cast|__emutls_|_Unwind_")

Find = Callable[[str, list[Library]], Library | None]
"""Finds the file for a DT_NEEDED name, as `Resolver.find` does."""


@dataclass(frozen=True)
class Closure:
    """What `dlopen` of one library brings in."""

    direct: dict[str, Library | None]  # by DT_NEEDED name; None for a system library
    missing: tuple[str, ...]  # direct dependencies that the loader does not find
    absent: tuple[str, ...]  # the same, direct or not
    libraries: tuple[Library, ...]  # breadth first, starting with the library itself
    system: tuple[str, ...]  # the system libraries, direct or not
    chains: dict[Library, list[Library]]  # each library, the one that needed it, and so on
    host: HostProgram | None  # the program that opens it, if lookups reach that


def _load_closure(
    chain: list[Library], find: Find, system: System, host: HostProgram | None
) -> Closure:
    """Follow DT_NEEDED from the first of `chain`. Any second needed the first, and so on.

    `host` is the program that opens it, if that is known.
    """
    root, process = chain[0], _Process(chain, find, system, host)
    direct: dict[str, Library | None] = {}
    missing = []
    for name in root.linkage.needed:
        found = process.load(name, root)
        if not found and name in process.absent:
            missing.append(name)
        elif name not in missing:
            direct[name] = found
    # An indirect dependency that is missing is reported for the library that needs it, not here.
    while process.waiting:
        library = process.waiting.popleft()
        for name in library.linkage.needed:
            process.load(name, library)
    return Closure(
        direct=direct,
        missing=tuple(missing),
        absent=tuple(process.absent),
        libraries=tuple(process.chains),
        system=tuple(process.system_libraries),
        chains=process.chains,
        host=host if process.reaches_host else None,
    )


class _Process:
    """What the loader has loaded so far."""

    def __init__(
        self, chain: list[Library], find: Find, system: System, host: HostProgram | None
    ) -> None:
        root = chain[0]
        self._find = find
        self._system = system
        self._by_name = {root.linkage.soname: root}
        # Each library in load order, with its chain: itself, the one that needed it, and so on.
        self.chains = {root: chain}
        self.waiting: deque[Library] = deque()  # loaded, but their dependencies are not yet
        self.system_libraries = dict.fromkeys(system.always_loaded)  # an ordered set
        self.absent: dict[str, None] = {}  # another
        self._host = host
        # glibc searches the program and all that it needs. In an app, Bionic follows DT_NEEDED.
        self.reaches_host = not system.target.android
        if host and self.reaches_host:
            self.system_libraries |= dict.fromkeys(host.linux_libraries)
        elif host:
            self.reaches_host = host.is_android_program

    def is_host_library(self, name: str) -> bool:
        """Whether the app supplies this library, as it does libpython on Android."""
        if not self._host or not self._system.target.android:
            return False
        return self._host.is_android_library(name)

    def load(self, name: str, requester: Library) -> Library | None:
        """Load one dependency. Returns None if it is a system library, or is missing."""
        # The loader searches only if nothing is loaded under that name or with that SONAME.
        found = self._by_name.get(name) or self._find(name, self.chains[requester])
        if self.is_host_library(name):
            self.reaches_host = True
        if found is None:
            if self._system.has(name):
                self.system_libraries |= dict.fromkeys([name, *self._system.dependencies(name)])
            elif not self.is_host_library(name):
                self.absent[name] = None
            return None
        self._by_name.setdefault(name, found)
        self._by_name.setdefault(found.linkage.soname, found)
        if found not in self.chains:
            self.chains[found] = [found, *self.chains[requester]]
            self.waiting.append(found)
        return found


@dataclass(frozen=True)
class Binding:
    """An import, and the library that the loader will take it from."""

    symbol: Symbol
    provider: str | None
    since: Version = ()  # the first release in which a system provider has the symbol
    assumed: bool = False  # the provider is a system library whose symbols we do not know


class Nearby:
    """The libraries in all the folders of one input, which a search path may lead to."""

    def __init__(self, libraries: Iterable[Library]) -> None:
        self.by_path = {os.path.abspath(library.path): library for library in libraries}
        self.names = {library.name for library in self.by_path.values()}
        self.dependents: dict[str, list[Library]] = {}  # by a name in their DT_NEEDED
        for library in self.by_path.values():
            for name in dict.fromkeys(library.linkage.needed):
                self.dependents.setdefault(name, []).append(library)


class Resolver:
    def __init__(
        self,
        libraries: Iterable[Library],
        target: Target,
        nearby: Nearby | None = None,
        hosts: Mapping[Library, HostProgram] | None = None,
        other_packages: Mapping[str, Library] | None = None,
    ) -> None:
        """`nearby` has these libraries, and those in other folders.

        `hosts` has the program that opens a library, for those that can count on one.
        `other_packages` is as in `Bundle`.
        """
        self._is_part_of_an_app = other_packages is not None
        self._other_packages = other_packages or {}
        self._hosts = hosts or {}
        self.target = target
        self.system: System = Android(target) if target.android else Linux(target)
        self.libraries = {library.name: library for library in libraries}
        # An app has Android's public libraries loaded already, so it never gets its own copy.
        self.displaced = self.libraries.keys() & PUBLIC_LIBRARIES if target.android else set()
        self._loadable = {
            name: library for name, library in self.libraries.items() if name not in self.displaced
        }
        # In the pipeline's own bundles, each library has to load by itself.
        self._inherits_rpath = nearby is not None and not target.android
        self.nearby = nearby or Nearby(self.libraries.values())
        self._bindings: dict[Library, list[Binding]] = {}
        self._minimum_versions: dict[Library, list[MinimumVersion]] = {}
        self._exporters: dict[tuple[str, str | None], list[str]] = {}
        self.global_group = self._find_global_group()

    def _find_global_group(self) -> list[Library]:
        """The libraries linked with `-z global`, which Bionic searches for all that open later.

        An app opens the runtime first, so those that load with the runtime count.
        """
        if not self.target.android:
            return []
        loaded_first: Iterable[Library] = self._loadable.values()
        if runtime := find_runtime(self.libraries.values()):
            loaded_first = self.closure(runtime).libraries
        return [each for each in loaded_first if each.dynamic.has_flag(Tag.FLAGS_1, DF_1_GLOBAL)]

    def find(self, name: str, requesters: list[Library]) -> Library | None:
        """The file that the first of `requesters` gets for `name`.

        The second of `requesters` needed the first, and so on.
        """
        if not self.target.android:
            return self._on_search_path(name, requesters)
        if name in PUBLIC_LIBRARIES:
            return None
        return self._in_app(name) or self._on_android_runpath(name, requesters[0])

    def _in_app(self, name: str) -> Library | None:
        """Bionic always searches the app's library folder, into which Gradle merges packages."""
        return self._loadable.get(name) or self._other_packages.get(name)

    def _on_search_path(self, name: str, requesters: list[Library]) -> Library | None:
        for path in search_path.candidates(name, requesters):
            if found := self.nearby.by_path.get(os.path.abspath(path)):
                return found
        return None

    def _on_android_runpath(self, name: str, requester: Library) -> Library | None:
        """Bionic ignores RPATH, and does not expand $ORIGIN in a DT_NEEDED name."""
        if requester.linkage.runpath is None or "/" in name:
            return None
        return self._on_search_path(name, [requester])

    def closure(self, root: Library) -> Closure:
        """A library that does not load alone, and is only reached through others, has their RPATH.

        If several lead to it, the one that serves it least counts.
        """
        alone = self._closure_of([root])
        if not alone.absent or not self._inherits_rpath or _is_opened_itself(root):
            return alone
        chains = [each.chains[root] for each in self._outermost if root in each.chains]
        closures = map(self._closure_of, chains)
        return max(closures, key=lambda closure: len(closure.absent), default=alone)

    def _closure_of(self, chain: list[Library]) -> Closure:
        return _load_closure(chain, self.find, self.system, self._hosts.get(chain[0]))

    @cached_property
    def _outermost(self) -> list[Closure]:
        """The closure of each library that no other needs."""
        nearby = self.nearby
        return [
            self._closure_of([library])
            for library in nearby.by_path.values()
            if not {library.name, library.linkage.soname} & nearby.dependents.keys()
        ]

    def host_needed_by(self, root: Library) -> HostProgram | None:
        """The program that opens `root`, if `root` would not load without what that supplies."""
        host = self._hosts.get(root)
        if not host:
            return None
        alone = _load_closure([root], self.find, self.system, None)
        only_with_host = {host.name, *self.closure(root).system}.difference(alone.system)
        for library in alone.libraries:
            for binding in self.bindings(library):
                if binding.provider in only_with_host and not binding.symbol.weak:
                    return host
        return None

    def defines(self, provider: Library, name: str, need: VersionNeed | None) -> bool:
        """Whether the loader would bind an import of this name and version to `provider`."""
        for definition in provider.symbols.definitions(name):
            if self.system.accepts(definition, provider, need):
                return True
        return False

    def bindings(self, library: Library) -> list[Binding]:
        """The provider of each import, where `library` is opened by itself."""
        if library not in self._bindings:
            closure = self.closure(library)
            self._bindings[library] = [
                self._bind(library, symbol, closure) for symbol in library.symbols.imports
            ]
        return self._bindings[library]

    def _bind(self, library: Library, symbol: Symbol, closure: Closure) -> Binding:
        need = library.version_need(symbol)
        for provider in (*self.global_group, *closure.libraries):
            if self.defines(provider, symbol.name, need):
                return Binding(symbol, provider.name)

        owners = self.system_owners(library, symbol)
        loaded_owners = sorted(owners.keys() & closure.system)
        if loaded_owners:
            oldest = min(loaded_owners, key=lambda name: owners[name])
            return Binding(symbol, oldest, since=owners[oldest])

        if closure.host and closure.host.exports(symbol.name):
            return Binding(symbol, closure.host.name)
        if awaited := self._awaited_providers(library, symbol, closure):
            return Binding(symbol, " or ".join(awaited), assumed=True)
        if symbol.weak or owners or is_litert_symbol(symbol.name):
            return Binding(symbol, None)

        # A symbol that nothing is known to define may be in a library under `system_libraries`.
        unknown = [name for name in closure.system if not self.system.knows_symbols_of(name)]
        if unknown and not self.exporters(library, symbol):
            return Binding(symbol, " or ".join(unknown), assumed=True)
        return Binding(symbol, None)

    def is_awaited(self, name: str) -> bool:
        """Whether another part of the app could supply a library that is not found."""
        return self._is_part_of_an_app and _INSTALLABLE.fullmatch(name) is not None

    def _awaited_providers(self, library: Library, symbol: Symbol, closure: Closure) -> list[str]:
        """The libraries, of which only the names are known, that an import may come from."""
        awaited = list(filter(self.is_awaited, closure.absent))
        if symbol.weak or not awaited:
            return []
        if need := library.version_need(symbol):
            return [name for name in awaited if name == need.file]
        if is_litert_symbol(symbol.name):
            return [name for name in awaited if "litert" in name.lower()]
        # A known provider is what the library fails to link. C++ has many copies of one name.
        known = {*self.system_owners(library, symbol), *self.exporters(library, symbol)}
        is_explained = known and known.isdisjoint(awaited) and not _CXX_NAME.match(symbol.name)
        return [] if is_explained else awaited

    def system_owners(self, library: Library, symbol: Symbol) -> dict[str, Version]:
        """The system libraries that could serve an import, needed or not."""
        need = library.version_need(symbol)
        owners = self.system.owners(symbol.name, need)
        if need:
            return owners
        # The import has no version. If the linker had found it in a library that versions every
        # symbol, it would have one, unless the symbol is newer than the linker's copy.
        linked_against = {each.file for each in library.linkage.version_needs}
        ruled_out = linked_against.intersection(self.system.always_versioned)
        possible = {}
        for name, since in owners.items():
            if name not in ruled_out or since > self.system.oldest_version:
                possible[name] = since
        return possible

    def unresolved(self, library: Library) -> list[Symbol]:
        """The imports that make `dlopen` fail: those that are not weak and have no provider."""
        return [symbol for symbol in self._without_provider(library) if not symbol.weak]

    def _without_provider(self, library: Library) -> list[Symbol]:
        return [binding.symbol for binding in self.bindings(library) if not binding.provider]

    def exporters(self, library: Library, symbol: Symbol) -> list[str]:
        """The libraries of the bundle that could serve an import, needed or not."""
        need = library.version_need(symbol)
        key = (symbol.name, need.name if need else None)
        if key not in self._exporters:
            names = []
            for name, provider in self._loadable.items():
                if self.defines(provider, symbol.name, need):
                    names.append(name)
            self._exporters[key] = names
        return self._exporters[key]

    def weak_strays(self, library: Library) -> dict[str, list[str]]:
        """Public Android libraries outside the closure, with the weak imports they would serve."""
        if not self.target.android:
            return {}
        strays: dict[str, list[str]] = {}
        for symbol in self._without_provider(library):
            if symbol.weak and (owner := self._oldest_public_owner(library, symbol)):
                strays.setdefault(owner, []).append(symbol.name)
        return strays

    def _oldest_public_owner(self, library: Library, symbol: Symbol) -> str | None:
        public = {}
        for name in self.system.owners(symbol.name, library.version_need(symbol)):
            if since := self.system.library_since(name):
                public[name] = since
        return min(public, key=lambda name: public[name], default=None)

    def minimum_versions(self, library: Library) -> list[MinimumVersion]:
        """The release that each of the library's features, dependencies and imports needs."""
        if library not in self._minimum_versions:
            self._minimum_versions[library] = list(self._find_minimum_versions(library))
        return self._minimum_versions[library]

    def oldest_release(self, root: Library) -> Version:
        """The oldest system that loads `root` and its dependencies."""
        needed = self.system.oldest_version
        for library in self.closure(root).libraries:
            with suppress(MalformedError):  # `malformed-elf` reports that, and a load is still due
                minimums = [since for since, _ in self.minimum_versions(library) if since != NEVER]
                needed = max([needed, *minimums])
        return needed

    def _find_minimum_versions(self, library: Library) -> Iterator[MinimumVersion]:
        yield from self.system.feature_minimums(library)
        for name, found in self.closure(library).direct.items():
            if not found and name not in self.target.system_libraries:
                since = self.system.library_since(name) or ()
                if not self._bundle_stands_in(name, since):
                    yield MinimumVersion(since, name)
            elif found and self.target.android and not self._in_app(name):
                yield MinimumVersion(_RUNPATH_SINCE, f"finding {name} through RUNPATH")
        for binding in self.bindings(library):
            if not (binding.symbol.weak or self._bundle_stands_in(binding.provider, binding.since)):
                yield MinimumVersion(binding.since, versioned_name(library, binding.symbol))

    def _bundle_stands_in(self, name: str | None, since: Version) -> bool:
        """Whether every release before `since` lacks this library, and loads the bundle's copy."""
        return name in self.displaced and since == self.system.library_since(name)


def _is_opened_itself(library: Library) -> bool:
    """Whether a program opens it directly, even if another library needs it too."""
    is_upstreams = bool(kind_of(library.name) or find_runtime([library]))
    return is_upstreams or is_opened_by_path(library) or library.exports("JNI_OnLoad")


def versioned_name(library: Library, symbol: Symbol) -> str:
    """An import as readelf writes it: `name`, or `name@VERSION`."""
    if need := library.version_need(symbol):
        return f"{symbol.name}@{need.name}"
    return symbol.name
