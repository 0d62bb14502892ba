"""Decides what each library's linkage should be. Nothing here touches a file."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ..addresses import public_path
from ..elf.dynamic import Linkage, Tag
from ..elf.library import Library
from ..elf.symbols import Symbol
from ..engine import plugins
from ..errors import BundlerError
from ..host import log
from ..loader import search_path
from ..loader.bundle import Bundle
from ..loader.resolver import Resolver
from ..pins import Edits
from ..targets import Target
from ..text import listing, suggest

_ORIGIN = ("$ORIGIN", "$ORIGIN/")


def plan_bundle(
    bundle: Bundle, edits: Sequence[Edits], former_names: Mapping[str, str]
) -> dict[str, Linkage]:
    """The new linkage of each library that needs one."""
    _check_edits_name_libraries(bundle, edits)
    user_edits = {name: Edits(name) for name in bundle.libraries}
    user_edits.update({entry.file: entry for entry in edits})
    renames = _find_renames(bundle, former_names)

    plan = {}
    for name, library in bundle.libraries.items():
        linkage = _apply_user_edits(library.linkage, user_edits[name], bundle.target)
        plan[name] = replace(_rename_dependencies(linkage, renames), soname=name)
    before = dict(plan)
    _add_missing_dependencies(bundle, plan, user_edits)
    _report_repairs(bundle.target, before, plan)
    if not bundle.target.android:  # Bionic finds an app's libraries without a search path
        _set_search_paths(bundle, plan)

    changed = {}
    for name, library in bundle.libraries.items():
        if plan[name] != library.linkage:
            changed[name] = plan[name]
    return changed


def _report_repairs(
    target: Target, before: Mapping[str, Linkage], after: Mapping[str, Linkage]
) -> None:
    for name, linkage in after.items():
        for added in linkage.needed:
            if added not in before[name].needed:
                log.info(
                    f"{target.name}: {name} uses {added} without linking it, "
                    "so a DT_NEEDED entry is added."
                )


def _check_edits_name_libraries(bundle: Bundle, edits: Sequence[Edits]) -> None:
    for entry in edits:
        if entry.file not in bundle.libraries and entry.file not in bundle.unreadable:
            raise BundlerError(
                f"pins.yaml: `patch:` of {bundle.target.name} names {entry.file}, "
                "which is not a library of the bundle.",
                suggest(entry.file, bundle.libraries),
            )


def _find_renames(bundle: Bundle, former_names: Mapping[str, str]) -> dict[str, str]:
    """The present name for each former file name or SONAME that can mean only one library."""
    system = Resolver((), bundle.target).system
    pairs = list(former_names.items())
    for name, library in bundle.libraries.items():
        if library.linkage.soname:
            pairs.append((library.linkage.soname, name))
    candidates: dict[str, set[str]] = {}
    for old, new in pairs:
        still_in_use = old in bundle.libraries or system.has(old)
        if old and new in bundle.libraries and not still_in_use:
            candidates.setdefault(old, set()).add(new)
    return {old: names.pop() for old, names in candidates.items() if len(names) == 1}


def _rename_dependencies(linkage: Linkage, renames: Mapping[str, str]) -> Linkage:
    dependencies = [*linkage.needed, *(need.file for need in linkage.version_needs)]
    if renames.keys().isdisjoint(dependencies):
        return linkage
    needed = [renames.get(name, name) for name in linkage.needed]
    version_needs = []
    for need in linkage.version_needs:
        version_needs.append(replace(need, file=renames.get(need.file, need.file)))
    return replace(linkage, needed=_without_repeats(needed), version_needs=tuple(version_needs))


def _apply_user_edits(linkage: Linkage, edits: Edits, target: Target) -> Linkage:
    for old, new in edits.replace_needed:
        if old not in linkage.needed and new not in linkage.needed:
            raise BundlerError(
                f"pins.yaml: `replace_needed` of {edits.file} names {old}, "
                "which that file does not need.",
                suggest(old, linkage.needed),
            )
        if old not in linkage.needed and old not in linkage.version_files.values():
            _warn_unmatched(edits, "replace_needed", old, target, f"That file needs {new} already.")
    linkage = _rename_dependencies(linkage, dict(edits.replace_needed))
    needed = [name for name in linkage.needed if name not in edits.remove_needed]
    for name in edits.add_needed:
        if name not in needed:
            needed.append(name)
        else:
            _warn_unmatched(edits, "add_needed", name, target, "That file needs it already.")
    version_needs = [need for need in linkage.version_needs if need.file not in edits.remove_needed]
    return replace(linkage, needed=tuple(needed), version_needs=tuple(version_needs))


def _warn_unmatched_removals(
    resolver: Resolver, old: Linkage, planned: Library, edits: Edits
) -> None:
    """A removal also has an effect if it keeps a dependency from being added."""
    if not edits.remove_needed:
        return
    matched = {*old.needed, *old.version_files.values(), *dict(edits.replace_needed).values()}
    matched.update(_certain_providers(resolver, planned, removed=()))
    for name in edits.remove_needed:
        if name not in matched:
            reason = f"That file needs {listing(old.needed) or 'no library'}."
            _warn_unmatched(edits, "remove_needed", name, resolver.target, reason)


def _warn_unmatched(edits: Edits, key: str, name: str, target: Target, reason: str) -> None:
    log.warning(
        f"pins.yaml: `{key}` of {edits.file} in {target.name} names {name}, "
        f"which changes nothing. {reason}"
    )


def _as_planned(library: Library, linkage: Linkage) -> Library:
    """The library with the linkage planned so far, and a search path that finds its siblings."""
    return replace(library, linkage=replace(linkage, rpath=None, runpath="$ORIGIN"))


def _resolver_for(bundle: Bundle, plan: dict[str, Linkage]) -> Resolver:
    planned = [_as_planned(library, plan[name]) for name, library in bundle.libraries.items()]
    return Resolver(planned, bundle.target)


def _add_missing_dependencies(
    bundle: Bundle, plan: dict[str, Linkage], user_edits: Mapping[str, Edits]
) -> None:
    """Add to the plan the DT_NEEDED entries that the libraries' imports call for."""
    resolver = _resolver_for(bundle, plan)
    unresolved_libraries = []
    for name, library in bundle.libraries.items():
        removed = user_edits[name].remove_needed
        while additions := _certain_providers(resolver, _as_planned(library, plan[name]), removed):
            plan[name] = replace(plan[name], needed=plan[name].needed + additions)
        planned = _as_planned(library, plan[name])
        _warn_unmatched_removals(resolver, library.linkage, planned, user_edits[name])
        if resolver.unresolved(planned):
            unresolved_libraries.append(name)
    if unresolved_libraries:
        # A dependency that one library has gained may serve another, so resolve them again.
        _refuse_ambiguous_imports(_resolver_for(bundle, plan), unresolved_libraries)


def _certain_providers(
    resolver: Resolver, library: Library, removed: Collection[str]
) -> tuple[str, ...]:
    """The libraries, not yet needed, that are the only possible source of an import."""
    exporters = {}
    providers: set[str] = set()
    for symbol in resolver.unresolved(library):
        exporters[symbol] = resolver.exporters(library, symbol)
        if len(exporters[symbol]) == 1:
            providers.update(exporters[symbol])
    for symbol, candidates in exporters.items():
        if len(providers.intersection(candidates)) > 1:
            # The order in which we added the two would decide which one the symbol comes from.
            raise _ambiguity(resolver, library, symbol)
    for name in resolver.weak_strays(library):
        if _is_on_every_device(resolver, name):
            providers.add(name)
    return tuple(sorted(providers - {*library.linkage.needed, *removed, library.name}))


def _is_on_every_device(resolver: Resolver, system_library: str) -> bool:
    since = resolver.system.library_since(system_library)
    oldest_supported = resolver.target.floor or resolver.system.oldest_version
    return not since or since <= oldest_supported


def _refuse_ambiguous_imports(resolver: Resolver, names: list[str]) -> None:
    """An import with no provider at all is left for the verifier to report."""
    for name in names:
        library = resolver.libraries[name]
        for symbol in resolver.unresolved(library):
            if len(resolver.exporters(library, symbol)) > 1:
                raise _ambiguity(resolver, library, symbol)


def _ambiguity(resolver: Resolver, library: Library, symbol: Symbol) -> BundlerError:
    names = resolver.exporters(library, symbol)
    example = f"patch: {{{library.name}: {{add_needed: [{names[0]}]}}}}"
    return BundlerError(
        f"{library.name} in {resolver.target.name} imports {symbol.name}, which more than one "
        f"library of the bundle could provide: {listing(names)}.",
        f"Choose in pins.yaml, under the target: `{example}`.",
    )


def _without_repeats(names: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def describe(old: Linkage, new: Linkage) -> list[str]:
    """The edits, as the log, the manifest and the notice tell them."""
    before, after = old.entries(), new.entries()
    edits = [f"removed {_entry_text(*entry)}" for entry in before if entry not in after]
    edits += [f"added {_entry_text(*entry)}" for entry in after if entry not in before]
    version_edits = []
    new_files = new.version_files
    for need in old.version_needs:
        new_file = new_files.get(need.index)
        if new_file == need.file:
            continue
        if new_file:
            version_edits.append(f"moved version needs from {_shown(need.file)} to {new_file}")
        else:
            version_edits.append(f"removed version needs on {_shown(need.file)}")
    return [*edits, *_without_repeats(version_edits)]


def _entry_text(tag: Tag, value: str) -> str:
    return f"DT_{tag.name} {':'.join(map(_shown, value.split(':')))}"


def _shown(path: str) -> str:
    """An absolute path is the build machine's, and a manifest is published."""
    return f".../{public_path(path)}" if path.startswith("/") else path


def _set_search_paths(bundle: Bundle, plan: dict[str, Linkage]) -> None:
    """Make each search path in the plan safe, and let it find the siblings that it must."""
    siblings = _siblings_loaded(bundle, plan)
    keep_rpath = _sharing_an_rpath(plan, siblings)
    for name, linkage in plan.items():
        lacks_origin = siblings[name] and set(_ORIGIN).isdisjoint(linkage.search_path)
        if not lacks_origin and not search_path.unsafe_entries(linkage):
            continue
        path = ":".join(dict.fromkeys(["$ORIGIN", *_safe_entries(linkage)]))
        if name in keep_rpath:
            plan[name] = replace(linkage, rpath=path)
        else:
            plan[name] = replace(linkage, rpath=None, runpath=path)


def _safe_entries(linkage: Linkage) -> list[str]:
    return list(filter(search_path.is_safe, linkage.search_path))


def _siblings_loaded(bundle: Bundle, plan: dict[str, Linkage]) -> dict[str, set[str]]:
    """For each library, those of the bundle that it needs or opens by bare name."""
    siblings = {name: plan.keys() & linkage.needed for name, linkage in plan.items()}
    for opening in plugins.searched_for(bundle.libraries):
        siblings[opening.opener.name].add(opening.file)
    return siblings


def _sharing_an_rpath(plan: dict[str, Linkage], siblings: dict[str, set[str]]) -> set[str]:
    """The libraries that hand an RPATH down or inherit one, and so must not get a RUNPATH.

    A RUNPATH serves only its own library, and turns off every RPATH that it would inherit.
    """
    sharing: set[str] = set()
    for name, linkage in plan.items():
        entries = _safe_entries(linkage)
        if linkage.runpath is not None or not entries:
            continue
        heirs = [each for each in _loaded_below(name, siblings) if plan[each].runpath is None]
        # A library in another folder may be an heir too, and we cannot see it.
        leads_elsewhere = any(entry not in _ORIGIN for entry in entries)
        if heirs or leads_elsewhere:
            sharing.update([name, *heirs])
    return sharing


def _loaded_below(root: str, siblings: dict[str, set[str]]) -> set[str]:
    """The libraries that `root` loads, directly or through others."""
    found = {root}
    waiting = [root]
    while waiting:
        for name in siblings[waiting.pop()] - found:
            found.add(name)
            waiting.append(name)
    return found - {root}
