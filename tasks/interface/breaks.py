"""The rules on what a new interface takes away from the users of the old one."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial

from ..engine import ENTRY_POINT
from ..findings import Finding, Skipped
from ..findings.rules import BUMP_RULES, RuleId
from ..text import listing, one_line
from . import changes
from .baseline import Declarations, Interface
from .bindings import BINDINGS
from .changes import Kind, counterparts, kept_functions
from .headers import HEADER_SUFFIXES

_MOST_SHOWN = 10


def check_compatibility(old: Interface, new: Interface) -> Iterator[Finding | Skipped]:
    """The first line of each message stands by itself, for where a report has the rest."""
    yield from _dropped(old, new)
    yield from _check_symbol_versions(old, new)
    yield from _check_conventions(old, new)
    yield from _check_prototypes(old, new)
    yield from _check_enumerators(old, new)
    yield from _check_declared(old, new)
    yield from _not_compared(old, new)


def missing_baseline(target: str) -> Finding:
    message = "This target has no API baseline, although other targets do."
    remedy = (
        "Restore the baseline from version control. For a new target, run `litert-bundler "
        "accept`, or pass `--accept` to `bump`."
    )
    return Finding.of(RuleId.ABI_BREAK, f"interface/{target}.json", message, remedy)


def check_baseline_is_current(
    baseline: Interface | None, bundle: Interface | None
) -> list[Skipped]:
    """What a baseline lacks could be lost again unseen. `bundle` is None if it is not at hand."""
    if not baseline:
        problem = "there is no API baseline to compare with"
    elif bundle and (added := _offered(bundle) - _offered(baseline)):
        names = name_list({name for _kind, name in added})
        problem = one_line(f"the API baseline lacks {names}, which the bundle now offers")
    else:
        return []
    reason = f"{problem} (run `litert-bundler accept`, and commit interface/)"
    return [Skipped.of(rule, reason, gap=True) for rule in BUMP_RULES]


def _offered(interface: Interface) -> set[tuple[str, str]]:
    """Each thing that a comparison protects, as its kind and its name."""
    offered = set()
    for file, functions in interface.files.items():
        offered.add(("file", interface.key_of(file)))
        offered.update((f"export of {interface.key_of(file)}", name) for name in functions)
    for source, declarations in (("header", interface.headers), ("wheel", interface.wheel)):
        offered.update((source, name) for name in declarations.functions)
        for tag, members in declarations.tags.items():
            offered.add((source, tag))
            if tag.startswith("enum "):
                offered.update((tag, member.partition(":")[0]) for member in members[1:])
    return offered


def check_targets_remain(expected: Iterable[str], pinned: Collection[str]) -> Iterator[Finding]:
    for target in expected:
        if target not in pinned:
            message = (
                f"This target has an API baseline, interface/{target}.json, but is not in "
                "pins.yaml."
            )
            yield Finding.of(RuleId.DROPPED_FILE, target, message)


def name_list(names: Iterable[str]) -> str:
    """Sorted. LiteRT-LM's own functions come first, since a long list is cut short."""
    return listing(sorted(names, key=lambda name: (not name.startswith("litert_lm_"), name)))


def _dropped(old: Interface, new: Interface) -> Iterator[Finding]:
    """A finding for each file that is gone, and for each library that has lost C functions."""
    for name, new_name in counterparts(old, new).items():
        if not new_name:
            message = "It was in the old bundle, and is not in the new one."
            yield Finding.of(RuleId.DROPPED_FILE, name, message)
            continue
        if new_name != name:
            message = (
                f"It is now named {new_name}, but programs that are already linked need the old "
                "name."
            )
            yield Finding.of(RuleId.DROPPED_FILE, name, message)
        if gone := sorted(set(old.files[name]) - set(new.files[new_name])):
            yield Finding.about(RuleId.DROPPED_FILE, name, gone, _lost_message)


def _lost_message(names: Sequence[str]) -> str:
    count = "One function is" if len(names) == 1 else f"{len(names)} functions are"
    return f"{count} gone.\nIt no longer exports {name_list(names)}."


def _check_symbol_versions(old: Interface, new: Interface) -> Iterator[Finding]:
    """A program that is linked asks for each function in the version that it had then."""
    kept, names = kept_functions(old, new), counterparts(old, new)
    for file, versions in old.symbol_versions.items():
        new_name = names.get(file) or ""
        for version, functions in versions.items():
            now = new.symbol_versions.get(new_name, {}).get(version, ())
            if moved := sorted(kept.get(new_name, set()).intersection(functions).difference(now)):
                describe = partial(_version_message, version)
                yield Finding.about(RuleId.ABI_BREAK, new_name, moved, describe)


def _version_message(version: str, names: Sequence[str]) -> str:
    return one_line(f"These functions lost the symbol version {version}: {name_list(names)}.")


def _check_conventions(old: Interface, new: Interface) -> Iterator[Finding]:
    if new.runtime and (suspects := changes.suspect_functions(old, new)):
        describe = partial(_conventions_message, changes.convention_changes(old, new))
        yield Finding.about(RuleId.ABI_BREAK, new.runtime, suspects, describe)


def _conventions_message(sentences: Sequence[str], names: Sequence[str]) -> str:
    opening = (
        f"The arguments of {_counted(names, 'function')} with no known prototype may have changed."
    )
    return "\n".join([opening, *sentences, f"Check {listing(names)}."])


def _check_prototypes(old: Interface, new: Interface) -> Iterator[Finding]:
    """A change is reported for the library that exports the function, or else for its header."""
    homes: dict[str, str] = {}
    for file, functions in [*new.files.items(), *new.headers.prototypes.items()]:
        for name in functions:
            homes.setdefault(name, file)
    lines_by_file: dict[str, dict[str, str]] = {}
    for change in changes.function_changes(old, new):
        if change.kind is not Kind.GAINED_RESULT:
            line = f"{change.old} -> {change.new}"
            if change.kind is Kind.TYPE and change.changed_type:
                line = f"{change.new} now uses {change.changed_type[1]}"
            lines_by_file.setdefault(homes.get(change.name, BINDINGS), {})[change.name] = line
    for file, lines in lines_by_file.items():
        describe = partial(
            _listed, "{} kept the same name but changed prototype.", "function", lines
        )
        yield Finding.about(RuleId.ABI_BREAK, file, list(lines), describe)


def _check_enumerators(old: Interface, new: Interface) -> Iterator[Finding]:
    lines = {
        change.name: str(change)
        for change in changes.enumerator_changes(old, new)
        if not change.is_in_a_prototype
    }
    if lines:
        describe = partial(_listed, "{} changed.", "enum value", lines)
        yield Finding.about(RuleId.ABI_BREAK, new.runtime or new.target, list(lines), describe)


def _counted(names: Sequence[str], noun: str) -> str:
    return f"1 {noun}" if len(names) == 1 else f"{len(names)} {noun}s"


def _listed(opening: str, noun: str, lines: Mapping[str, str], names: Sequence[str]) -> str:
    shown = [one_line(f"  {lines[name]}") for name in names[:_MOST_SHOWN]]
    if len(names) > _MOST_SHOWN:
        shown.append(f"  and {len(names) - _MOST_SHOWN} more")
    return "\n".join([opening.format(_counted(names, noun)), *shown])


def _check_declared(old: Interface, new: Interface) -> Iterator[Finding]:
    """A source that is gone, split or unreadable must not switch the comparison off."""
    undeclared: set[str] = set()
    if any(name.endswith(HEADER_SUFFIXES) for name in new.files):  # or they are dropped files
        undeclared |= old.headers.functions.keys() - new.headers.functions.keys()
    # An archive with upstream's headers has nothing that stands for the bindings.
    is_out_of_sight = ENTRY_POINT in new.headers.functions and BINDINGS not in new.wheel.unread
    if not new.wheel.functions and not is_out_of_sight:
        undeclared |= old.wheel.functions.keys()
    remedy = (
        "Add any headers that are missing to `files`. Or compare the functions by hand. Then run "
        "`litert-bundler accept`, or pass `--accept` to `bump`."
    )
    for file, functions in new.files.items():
        if names := sorted(undeclared.intersection(functions)):
            yield Finding.about(RuleId.ABI_BREAK, file, names, _undeclared_message, remedy)


def _undeclared_message(names: Sequence[str]) -> str:
    return (
        f"{_counted(names, 'function')} cannot be compared, because the old bundle had prototypes "
        f"and the new bundle has none that can be read: {listing(names)}."
    )


def _declared_by_both(old: Declarations, new: Declarations) -> set[str]:
    return old.functions.keys() & new.functions.keys()


def _not_compared(old: Interface, new: Interface) -> Iterator[Skipped]:
    reasons = []
    old_unread = old.headers.unread | old.wheel.unread
    new_unread = new.headers.unread | new.wheel.unread
    for name, why in (old_unread | new_unread).items():
        reasons.append(f"{name} of the {'new' if name in new_unread else 'old'} bundle {why}")
    if new.wheel.functions and (unbound := changes.unbound_functions(old, new)):
        reasons.append(f"the bindings no longer declare {', '.join(sorted(unbound))}")
    compared = _declared_by_both(old.headers, new.headers) | _declared_by_both(old.wheel, new.wheel)
    for file, kept in kept_functions(old, new).items():
        if uncovered := kept - compared:
            reasons.append(
                f"no prototype covers {len(uncovered)} of the {len(kept)} functions that {file} "
                f"kept, so only their names were compared: {', '.join(sorted(uncovered))}"
            )
    for reason in reasons:
        yield Skipped.of(RuleId.ABI_BREAK, one_line(reason))
