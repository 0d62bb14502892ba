"""The rules on what a library needs, and on who provides it."""

from collections.abc import Iterator

from ..elf.library import Library
from ..elf.symbols import Symbol
from ..findings import Fault, Skip
from ..loader import engine, search_path
from ..loader.resolver import Resolver
from ..loader.system import NEVER
from ..text import listing


def check_linking(library: Library, resolver: Resolver) -> Iterator[Fault | Skip]:
    yield from _dependencies(library, resolver)
    yield from _imports(library, resolver)
    yield from _soname(library, resolver)
    yield from _floor(library, resolver)
    if not resolver.target.android and (entries := search_path.unsafe_entries(library.linkage)):
        tag = "RPATH" if library.linkage.runpath is None else "RUNPATH"
        yield Fault("unsafe-runpath", library.name, f"Its {tag} holds {listing(map(repr, entries))}.")


def _dependencies(library: Library, resolver: Resolver) -> Iterator[Fault]:
    closure, android = resolver.closure(library), resolver.target.android
    for name in closure.missing:
        if name in resolver.libraries:
            message = f"It needs {name}, which is in the bundle, but no $ORIGIN in its own search path leads there."
            yield Fault(
                "missing-dependency",
                library.name,
                message,
                "Link with `-Wl,-rpath,'$ORIGIN'`, or let the patch step add it.",
            )
        else:
            message = f"It needs {name}, which is neither in the bundle nor a system library."
            yield Fault("missing-dependency", library.name, message)
    # What the version-needs table may call a dependency: Bionic goes by the SONAMEs of the direct ones alone.
    known = {found.linkage.soname if found and android else name: found for name, found in closure.direct.items()}
    if not android:
        known = (
            dict.fromkeys(closure.system)
            | {name: each for each in closure.libraries for name in (each.name, each.linkage.soname)}
            | known
        )
    for need in library.linkage.version_needs:
        provider = known.get(need.file)
        if need.file not in known and need.file not in closure.missing:
            message = f"Its version-needs table names {need.file}, which is not the SONAME of a dependency."
            remedy = (
                "Give the dependency that SONAME, or rename it in both places with `replace_needed` under `patch:`."
            )
            yield Fault("missing-dependency", library.name, message, remedy)
        elif provider and not android:
            versions = provider.dynamic.version_definitions.values()
            if versions and need.name not in versions and not need.weak:
                yield Fault(
                    "unresolved-symbol",
                    library.name,
                    f"It needs version {need.name}, which {provider.name} does not define.",
                )
            elif provider.symbols.versions is None and any(
                binding.provider == provider.name and binding.symbol.version_index == need.index
                for binding in resolver.bindings(library)
            ):
                message = f"It needs version {need.name} of {provider.name}, which has no version table."
                yield Fault("unresolved-symbol", library.name, message)


def _imports(library: Library, resolver: Resolver) -> Iterator[Fault | Skip]:
    def spelled(symbol: Symbol) -> str:
        need = library.version_need(symbol)
        return f"{symbol.name}@{need.name}" if need else symbol.name

    if missing := resolver.unresolved(library):
        owners = {
            symbol: resolver.exporters(library, symbol) or list(resolver.system_owners(library, symbol))
            for symbol in missing
        }
        missing.sort(key=lambda symbol: (bool(owners[symbol]), symbol.name))  # first those that no edit can mend
        total = sum(not symbol.weak for symbol in library.symbols.imports)
        message = f"{len(missing)} of {total} imports {'has' if len(missing) == 1 else 'have'} no provider: "
        message += f"{listing(map(spelled, missing), 12)}.\ndlopen will fail"
        message += " and the engine will not use this sampler." if library.name in engine.SAMPLERS.values() else "."
        remedy = None
        if all(owners.values()):
            add = listing(dict.fromkeys(names[0] for names in owners.values()))
            remedy = f"It has to reach {add} through DT_NEEDED. Let the patch step add it, or use `add_needed`."
        yield Fault("unresolved-symbol", library.name, message, remedy)
    for name, symbols in resolver.weak_strays(library).items():
        yield Fault(
            "weak-unresolved", library.name, f"It imports {listing(sorted(symbols))} weakly, and does not need {name}."
        )
    if assumed := [binding for binding in resolver.bindings(library) if binding.assumed]:
        names = listing(binding.symbol.name for binding in assumed)
        yield Skip("unresolved-symbol", f"{library.name} is taken to get {names} from {assumed[0].provider}")


def _soname(library: Library, resolver: Resolver) -> Iterator[Fault]:
    soname, name = library.linkage.soname, library.name
    if soname is None:
        yield Fault("soname", name, "It has no SONAME.", severity="warning")
    elif soname != name:
        # On Linux, libx.so.1.2 may well be libx.so.1, and a link of that name may stand beside any library.
        ordinary = name.startswith(f"{soname}.") or soname.startswith(f"{name}.") or soname in resolver.libraries
        if resolver.target.android or not ordinary:
            yield Fault("soname", name, f"Its SONAME is {soname}.")


def _floor(library: Library, resolver: Resolver) -> Iterator[Fault]:
    target = resolver.target
    rule = "api-level" if target.android else "glibc-version"
    causes = sorted(set(resolver.floors(library)), reverse=True)
    if never := [cause for since, cause in causes if since == NEVER]:
        yield Fault(
            rule, library.name, f"It uses {listing(never)}, which no release supports.", "Build it without that."
        )
    if target.floor and (above := [(since, cause) for since, cause in causes if target.floor < since < NEVER]):
        needs = listing(f"{cause} needs {target.floor_text(since)}" for since, cause in above)
        yield Fault(rule, library.name, f"The stated floor is {target.floor_text(target.floor)}, but {needs}.")
