"""The rules on what a new interface takes away from the users of the old one."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial

from ..engine.c_api import Shape, functions_changed
from ..findings import Finding, Skipped
from ..findings.rules import BUMP_RULES, RuleId
from ..text import listing, one_line
from .c_types import TypeComparison
from .headers import HEADER_SUFFIXES
from .record import Declarations, Interface

_MOST_SHOWN = 20


def check_compatibility(old: Interface, new: Interface) -> Iterator[Finding | Skipped]:
    yield from _dropped(old, new)
    yield from _check_generation(old, new)
    yield from _check_prototypes(old, new)
    yield from _check_declared(old, new)
    yield from _not_compared(old, new)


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


def check_targets_remain(recorded: Iterable[str], pinned: Collection[str]) -> Iterator[Finding]:
    for target in recorded:
        if target not in pinned:
            message = f"interface/{target}.json records this target, and the pins do not have it."
            yield Finding.of(RuleId.DROPPED_FILE, target, message)


def counterparts(old: Interface, new: Interface) -> dict[str, str | None]:
    """For each old file, its name in the new interface. None if it is gone."""
    new_names = {new.key_of(name): name for name in new.files}
    return {name: new_names.get(old.key_of(name)) for name in old.files}


def name_list(names: Iterable[str]) -> str:
    """Sorted. LiteRT-LM's own functions come first, since a long list is cut short."""
    return listing(sorted(names, key=lambda name: (not name.startswith("litert_lm_"), name)))


def _dropped(old: Interface, new: Interface) -> Iterator[Finding]:
    """A finding for each file that is gone, and for each library that has lost C functions."""
    for name, new_name in counterparts(old, new).items():
        if not new_name:
            message = "It was in the old bundle, and is not in the new one."
            yield Finding.of(RuleId.DROPPED_FILE, name, message)
        elif gone := sorted(set(old.files[name]) - set(new.files[new_name])):
            yield Finding.about(RuleId.DROPPED_FILE, name, gone, _lost_message)


def _lost_message(names: Sequence[str]) -> str:
    count = "One function is" if len(names) == 1 else f"{len(names)} functions are"
    return f"{count} gone: it no longer exports {name_list(names)}."


def _kept_functions(old: Interface, new: Interface) -> dict[str, set[str]]:
    """By the new name of each file that remains."""
    kept = {}
    for name, new_name in counterparts(old, new).items():
        if new_name:
            kept[new_name] = set(old.files[name]) & set(new.files[new_name])
    return kept


def _declared_by_both(old: Declarations, new: Declarations) -> set[str]:
    return old.functions.keys() & new.functions.keys()


def changed_shapes(old: Interface, new: Interface) -> tuple[Shape, Shape] | None:
    """The old and the new shape of the C API, if they are known to differ."""
    if not old.shape or not new.shape or old.shape == new.shape:
        return None
    if old.shape.family != new.shape.family or (old.c_abi_is_certain and new.c_abi_is_certain):
        return old.shape, new.shape
    return None


def _check_generation(old: Interface, new: Interface) -> Iterator[Finding]:
    """A wheel's prototypes overrule this. Headers do not, since they may be pinned apart."""
    shapes = changed_shapes(old, new)
    if not shapes or not new.runtime:
        return
    kept = _kept_functions(old, new).get(new.runtime, set())
    if suspects := functions_changed(*shapes, kept - _declared_by_both(old.wheel, new.wheel)):
        describe = partial(_generation_message, *shapes)
        yield Finding.about(RuleId.ABI_BREAK, new.runtime, suspects, describe)


def _generation_message(old: Shape, new: Shape, names: Sequence[str]) -> str:
    return (
        f"It had {old.description}, and now has {new.description}.\n"
        f"These functions kept their names, and may take other arguments ({len(names)}): "
        f"{listing(names)}."
    )


def changed_prototypes(old: Interface, new: Interface) -> dict[str, str]:
    """How each function changed. Like is compared with like: a wheel has `void *` for a handle."""
    changes = _changes(old.wheel, new.wheel) | _changes(old.headers, new.headers)
    return dict(sorted(changes.items()))


def _changes(old: Declarations, new: Declarations) -> dict[str, str]:
    comparison, before, changes = TypeComparison(old, new), old.functions, {}
    for name, after in new.functions.items():
        if name not in before or not (broken := comparison.of_function(before[name], after)):
            continue
        if before[name] == after:
            changes[name] = f"{broken.culprit or 'a type'} changed in {after}"
        elif broken.culprit:
            changes[name] = f"{before[name]} -> {after}, and {broken.culprit} changed"
        else:
            changes[name] = f"{before[name]} -> {after}"
    return changes


def _check_prototypes(old: Interface, new: Interface) -> Iterator[Finding]:
    """A change is reported for the library that exports the function, or else for its header."""
    homes: dict[str, str] = {}
    for file, functions in [*new.files.items(), *new.headers.prototypes.items()]:
        homes = dict.fromkeys(functions, file) | homes
    changes_by_file: dict[str, dict[str, str]] = {}
    for name, change in changed_prototypes(old, new).items():
        changes_by_file.setdefault(homes[name], {})[name] = change
    for file, changes in changes_by_file.items():
        describe = partial(_prototypes_message, changes)
        yield Finding.about(RuleId.ABI_BREAK, file, list(changes), describe)


def _prototypes_message(changes: Mapping[str, str], names: Sequence[str]) -> str:
    lines = [f"These functions kept their names, and their prototypes changed ({len(names)}):"]
    lines += [one_line(f"  {name}: {changes[name]}") for name in names[:_MOST_SHOWN]]
    if len(names) > _MOST_SHOWN:
        lines.append(f"  and {len(names) - _MOST_SHOWN} more")
    return "\n".join(lines)


def _check_declared(old: Interface, new: Interface) -> Iterator[Finding]:
    """A source that is split, or that can no longer be read, must not switch the comparison off."""
    undeclared: set[str] = set()
    if any(name.endswith(HEADER_SUFFIXES) for name in new.files):  # or they are dropped files
        undeclared |= old.headers.functions.keys() - new.headers.functions.keys()
    if new.wheel.unread:
        undeclared |= old.wheel.functions.keys() - new.wheel.functions.keys()
    remedy = (
        "Add any headers that are missing to `files`. Or compare by hand, and then add `--accept` "
        "to a bump, or outside one run `litert-bundler accept`."
    )
    for file, functions in new.files.items():
        if names := sorted(undeclared.intersection(functions)):
            yield Finding.about(RuleId.ABI_BREAK, file, names, _undeclared_message, remedy)


def _undeclared_message(names: Sequence[str]) -> str:
    return (
        "These functions had prototypes, and now have none that can be read, "
        f"so they cannot be compared ({len(names)}): {listing(names)}."
    )


def _not_compared(old: Interface, new: Interface) -> Iterator[Skipped]:
    reasons = []
    old_unread = old.headers.unread | old.wheel.unread
    new_unread = new.headers.unread | new.wheel.unread
    for name, why in (old_unread | new_unread).items():
        reasons.append(f"{name} of the {'new' if name in new_unread else 'old'} bundle {why}")
    compared = _declared_by_both(old.headers, new.headers) | _declared_by_both(old.wheel, new.wheel)
    for file, kept in _kept_functions(old, new).items():
        if uncovered := kept - compared:
            reasons.append(
                f"no prototype covers {len(uncovered)} of the {len(kept)} functions that {file} "
                f"kept, so only their names were compared: {name_list(uncovered)}"
            )
    for reason in reasons:
        yield Skipped.of(RuleId.ABI_BREAK, one_line(reason))
