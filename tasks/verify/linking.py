"""The rules on how a library links with the others and with the system."""

from collections.abc import Iterator, Sequence
from functools import partial

from .. import engine
from ..elf.dynamic import VersionNeed
from ..elf.library import Library
from ..elf.symbols import Symbol
from ..findings import Finding, Skipped
from ..findings.rules import RuleId
from ..loader import search_path
from ..loader.host_programs import is_opened_by_path
from ..loader.resolver import Closure, Resolver, versioned_name
from ..loader.system import NEVER
from ..targets import link_flag
from ..text import listing

ADD_ORIGIN = "Link with `-Wl,-rpath,'$ORIGIN'`, or let the patch step add it."

_Providers = dict[str | None, Library | None]
"""The names that a version-needs table may use, each with its library (None for a system one)."""


def check_linking(library: Library, resolver: Resolver) -> Iterator[Finding | Skipped]:
    yield from _check_dependencies(library, resolver)
    yield from _check_imports(library, resolver)
    yield from _check_soname(library, resolver)
    yield from _check_os_version(library, resolver)
    if library.name in resolver.displaced:
        yield _system_name_finding(library, resolver)
    if not resolver.target.android:
        yield from _check_search_path(library)


def check_awaited_libraries(libraries: Sequence[Library], resolver: Resolver) -> Iterator[Finding]:
    """One warning for all that a part of an app needs and lacks."""
    missing = {
        library.name: list(filter(resolver.is_awaited, resolver.closure(library).missing))
        for library in libraries
    }
    if users := [name for name in missing if missing[name]]:
        names = listing(dict.fromkeys(name for user in users for name in missing[user]))
        yield Finding.of(
            RuleId.MISSING_DEPENDENCY,
            users[0],
            f"This package does not contain {names}, needed by {listing(users)}.",
            "The app has to get the dependency from another package, or declare a vendor's "
            "library with `uses-native-library`. Audit the APK to be sure.",
            "warning",
        )


def _system_name_finding(library: Library, resolver: Resolver) -> Finding:
    since = resolver.system.library_since(library.name) or resolver.system.oldest_version
    message = (
        "Android has a public library of this name from "
        f"{resolver.target.os_version_text(since)}.\nOn those versions an app gets the system's "
        "copy, and this file is never loaded."
    )
    return Finding.of(RuleId.SYSTEM_NAME, library.name, message)


def _check_imports(library: Library, resolver: Resolver) -> Iterator[Finding | Skipped]:
    if unresolved := resolver.unresolved(library):
        yield _unresolved_finding(library, unresolved, resolver)
    for owner, symbols in resolver.weak_strays(library).items():
        describe = partial(_weak_message, owner)
        yield Finding.about(RuleId.WEAK_UNRESOLVED, library.name, sorted(symbols), describe)
    if assumed := [binding for binding in resolver.bindings(library) if binding.assumed]:
        names = listing(binding.symbol.name for binding in assumed)
        reason = f"{library.name} is taken to get {names} from {assumed[0].provider}"
        yield Skipped.of(RuleId.UNRESOLVED_SYMBOL, reason)


def _weak_message(owner: str, names: Sequence[str]) -> str:
    return f"It imports {listing(names)} weakly, but its DT_NEEDED does not list {owner}."


def _unresolved_finding(library: Library, unresolved: list[Symbol], resolver: Resolver) -> Finding:
    defined_nowhere = []
    repairable = []  # by one more DT_NEEDED entry
    libraries_to_add = []
    for symbol in unresolved:
        owners = resolver.exporters(library, symbol) or list(
            resolver.system_owners(library, symbol)
        )
        if owners:
            repairable.append(symbol)
            libraries_to_add.append(owners[0])
        else:
            defined_nowhere.append(symbol)

    remedy, audit_remedy = None, ""
    if not defined_nowhere:
        goal = f"It has to reach {listing(dict.fromkeys(libraries_to_add))} through DT_NEEDED."
        remedy = f"{goal} Let the patch step add it, or use `add_needed`."
        audit_remedy = f"{goal} Link it again with that dependency."
        if resolver.libraries.keys().isdisjoint(libraries_to_add):  # The patch step adds no such.
            flags = " ".join(map(link_flag, dict.fromkeys(libraries_to_add)))
            audit_remedy = f"{goal} Link it with `{flags}`."
            remedy = f"{goal} Add `{flags}` to its build's `flags`, or use `add_needed`."
    # The list may be cut short, so the symbols that no patch can supply come first.
    defined_nowhere.sort(key=lambda symbol: symbol.name)
    repairable.sort(key=lambda symbol: symbol.name)
    ordered = defined_nowhere + repairable
    names = list(dict.fromkeys(symbol.name for symbol in ordered))
    describe = partial(_unresolved_message, library, ordered)
    return Finding.about(
        RuleId.UNRESOLVED_SYMBOL, library.name, names, describe, remedy, audit_remedy=audit_remedy
    )


def _unresolved_message(library: Library, unresolved: list[Symbol], chosen: Sequence[str]) -> str:
    wanted = set(chosen)
    required = [symbol for symbol in library.symbols.imports if not symbol.weak]
    names = [versioned_name(library, symbol) for symbol in unresolved if symbol.name in wanted]
    verb = "has" if len(names) == 1 else "have"
    consequence = "dlopen will fail"
    if library.name in engine.SAMPLERS.values():
        consequence += " and the engine will not use this sampler"
    return (
        f"{len(names)} of {len(required)} imports {verb} no provider: "
        f"{listing(names)}.\n{consequence}."
    )


def _check_soname(library: Library, resolver: Resolver) -> Iterator[Finding]:
    name, soname = library.name, library.linkage.soname
    if is_opened_by_path(library) and soname not in resolver.nearby.dependents:
        return
    if soname is None:
        yield Finding.of(RuleId.SONAME, name, "It has no SONAME.", severity="warning")
        return
    if soname == name:
        return
    # On Linux it is usual for libx.so.1.2 to have the SONAME libx.so.1, or for a link with the
    # SONAME as its name to stand beside the file.
    differs_by_version = name.startswith(f"{soname}.") or soname.startswith(f"{name}.")
    usual_on_linux = differs_by_version or soname in resolver.libraries
    if usual_on_linux and not resolver.target.android:
        return
    if dependents := resolver.nearby.dependents.get(soname):
        names = listing(dependent.name for dependent in dependents)
        yield Finding.of(
            RuleId.SONAME, name, f"Its SONAME is {soname}, which is needed by {names}."
        )
    else:
        message = f"Its SONAME is {soname}. No library here asks for it by that name."
        yield Finding.of(RuleId.SONAME, name, message, severity="warning")


def _check_os_version(library: Library, resolver: Resolver) -> Iterator[Finding]:
    target = resolver.target
    rule = RuleId.API_LEVEL if target.android else RuleId.GLIBC_VERSION
    unsupported = []
    too_new = []
    imports = {versioned_name(library, symbol): symbol.name for symbol in library.symbols.imports}
    needs_by_symbol: dict[str, str] = {}
    for minimum in sorted(set(resolver.minimum_versions(library)), reverse=True):
        if minimum.since == NEVER:
            unsupported.append(minimum.cause)
        elif target.floor and target.floor < minimum.since < NEVER:
            need = f"{minimum.cause} needs {target.os_version_text(minimum.since)}"
            if minimum.cause in imports:
                needs_by_symbol.setdefault(imports[minimum.cause], need)
            else:
                too_new.append(need)
    if unsupported:
        message = f"It uses {listing(unsupported)}, which no release supports."
        yield Finding.of(rule, library.name, message, "Build the library without that feature.")
    if not target.floor:
        return
    opening = f"The stated minimum OS version is {target.os_version_text(target.floor)}, but"

    def describe(names: Sequence[str]) -> str:
        return f"{opening} {listing(needs_by_symbol[name] for name in names)}."

    if needs_by_symbol:
        yield Finding.about(rule, library.name, list(needs_by_symbol), describe)
    if too_new:  # a finding of its own, so that no waiver of a symbol covers it
        yield Finding.of(rule, library.name, f"{opening} {listing(too_new)}.")


def _check_search_path(library: Library) -> Iterator[Finding]:
    if entries := search_path.unsafe_entries(library.linkage):
        tag = "RPATH" if library.linkage.runpath is None else "RUNPATH"
        if all(search_path.is_under_origin(entry) for entry in entries):
            message = f"Its {tag} names folders of Bazel's build. The library still loads."
            yield Finding.of(RuleId.UNSAFE_RUNPATH, library.name, message, severity="warning")
        else:
            message = f"Its {tag} holds {listing(map(repr, entries))}."
            yield Finding.of(RuleId.UNSAFE_RUNPATH, library.name, message)


def _check_dependencies(library: Library, resolver: Resolver) -> Iterator[Finding]:
    closure = resolver.closure(library)
    for name in closure.missing:
        if not resolver.is_awaited(name):
            yield _missing_library(library, name, resolver)

    android = resolver.target.android
    providers = _bionic_providers(closure) if android else _glibc_providers(closure)
    for need in library.linkage.version_needs:
        provider = providers.get(need.file)
        if need.file not in providers and need.file not in closure.missing:
            yield _unknown_provider(library, need)
        elif provider and not android:  # Bionic checks versions only as it binds each symbol
            yield from _check_version(library, need, provider, resolver)


def _missing_library(library: Library, name: str, resolver: Resolver) -> Finding:
    if name in resolver.libraries:
        message = (
            f"It needs {name}, which is in the bundle, "
            "but no $ORIGIN in its own search path leads there."
        )
        return Finding.of(RuleId.MISSING_DEPENDENCY, library.name, message, ADD_ORIGIN)
    message = f"It needs {name}, which is neither in the bundle nor a system library."
    return Finding.of(RuleId.MISSING_DEPENDENCY, library.name, message)


def _bionic_providers(closure: Closure) -> _Providers:
    """Bionic accepts only the SONAME of a direct dependency."""
    providers: _Providers = {}
    for name, found in closure.direct.items():
        if found:
            providers[found.linkage.soname] = found
        else:
            providers[name] = None
    return providers


def _glibc_providers(closure: Closure) -> _Providers:
    """glibc accepts any loaded library, by its file name, its SONAME or its DT_NEEDED name."""
    providers: _Providers = dict.fromkeys(closure.system)
    for library in closure.libraries:
        providers[library.name] = library
        providers[library.linkage.soname] = library
    for name, found in closure.direct.items():
        providers[name] = found
    return providers


def _unknown_provider(library: Library, need: VersionNeed) -> Finding:
    return Finding.of(
        RuleId.MISSING_DEPENDENCY,
        library.name,
        f"Its version-needs table names {need.file}, which is not the SONAME of a dependency.",
        "Give the dependency that SONAME, "
        "or rename it in both places with `replace_needed` under `patch:`.",
        audit_remedy="Give the dependency that SONAME, or link the library against it again.",
    )


def _check_version(
    library: Library, need: VersionNeed, provider: Library, resolver: Resolver
) -> Iterator[Finding]:
    defined = provider.dynamic.version_definitions.values()
    if defined and need.name not in defined and not need.weak:
        message = f"It needs version {need.name}, which {provider.name} does not define."
        yield Finding.of(RuleId.UNRESOLVED_SYMBOL, library.name, message)
    elif provider.symbols.versions is None and _binds_to(library, need, provider, resolver):
        message = f"It needs version {need.name} of {provider.name}, which has no version table."
        yield Finding.of(RuleId.UNRESOLVED_SYMBOL, library.name, message)


def _binds_to(library: Library, need: VersionNeed, provider: Library, resolver: Resolver) -> bool:
    """Whether `provider` serves any import that asks for this version."""
    for binding in resolver.bindings(library):
        if binding.provider == provider.name and binding.symbol.version_index == need.index:
            return True
    return False
