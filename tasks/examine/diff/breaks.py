"""The rules on what a new bundle takes away from the users of the old one."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from ...engine.c_api import Shape, functions_changed
from ...findings import Finding, Skipped
from ...findings.rules import RuleId
from ...targets import RUNTIME
from ...text import listing, one_line
from .c_types import find_break
from .headers import Prototype
from .snapshot import Snapshot, changed_shapes, file_changes

_LOST_FUNCTIONS_REMEDY = (
    "Check that no wrapper calls them, then waive this rule with their names as `symbol`, "
    "and bump again."
)


def check_compatibility(old: Snapshot, new: Snapshot) -> Iterator[Finding | Skipped]:
    yield from _dropped(old, new)
    yield from _check_generation(old, new)
    yield from _check_prototypes(old, new)
    yield from _check_declared(old, new)
    yield from _headers_not_compared(old, new)


def _dropped(old: Snapshot, new: Snapshot) -> Iterator[Finding]:
    """A finding for each file that is gone, and for each library that has lost C functions."""
    changes = file_changes(old, new)
    for file in changes.dropped:
        message = "It was in the old bundle, and is not in the new one."
        yield Finding.of(RuleId.DROPPED_FILE, file.name, message)
    for each in changes.changed:
        if gone := each.functions_removed:
            yield Finding.about(
                RuleId.DROPPED_FILE, each.old.name, gone, _lost_message, _LOST_FUNCTIONS_REMEDY
            )


def _lost_message(names: Sequence[str]) -> str:
    count = "One function is" if len(names) == 1 else f"{len(names)} functions are"
    return f"{count} gone: it no longer exports {listing(names)}."


def _check_generation(old: Snapshot, new: Snapshot) -> Iterator[Finding]:
    """Headers do not excuse this: they may be incomplete, or pinned apart from the runtime."""
    shapes = changed_shapes(old, new)
    if not shapes:
        return
    runtime = new.files[RUNTIME]
    kept = runtime.functions & old.files[RUNTIME].functions
    if suspects := functions_changed(*shapes, kept):
        describe = partial(_generation_message, *shapes)
        yield Finding.about(RuleId.ABI_BREAK, runtime.name, suspects, describe)


def _generation_message(old: Shape, new: Shape, names: Sequence[str]) -> str:
    return (
        f"It had {old.description}, and now has {new.description}.\n"
        f"These functions kept their names, and may take other arguments ({len(names)}): "
        f"{listing(names)}."
    )


def changed_prototypes(old: Snapshot, new: Snapshot) -> dict[str, str]:
    """How each function changed, of those that the headers of both bundles declare."""
    changes = {}
    for name, after in sorted(new.headers.prototypes.items()):
        before = old.headers.prototypes.get(name)
        if before and (change := _change(before, after)):
            changes[name] = change
    return changes


def _check_prototypes(old: Snapshot, new: Snapshot) -> Iterator[Finding]:
    changes_by_file: dict[str, dict[str, str]] = {}
    for name, change in changed_prototypes(old, new).items():
        file = _exporter(name, new) or new.headers.prototypes[name].header
        changes_by_file.setdefault(file, {})[name] = change
    for file, changes in changes_by_file.items():
        describe = partial(_prototypes_message, changes)
        yield Finding.about(RuleId.ABI_BREAK, file, list(changes), describe)


def _change(old: Prototype, new: Prototype) -> str | None:
    broken = find_break(old.type, new.type)
    if not broken:
        return None
    if old.text == new.text:
        return f"{broken.culprit or 'a typedef'} changed in {new.text}"
    if broken.culprit:
        return f"{old.text} -> {new.text}, and {broken.culprit} changed"
    return f"{old.text} -> {new.text}"


def _exporter(function: str, snapshot: Snapshot) -> str | None:
    for file in snapshot.files.values():
        if function in file.functions:
            return file.name
    return None


def _prototypes_message(changes: Mapping[str, str], names: Sequence[str]) -> str:
    lines = ["The headers show that these functions kept their names and changed:"]
    lines += [one_line(f"  {name}: {changes[name]}") for name in names]
    return "\n".join(lines)


def _check_declared(old: Snapshot, new: Snapshot) -> Iterator[Finding]:
    """A header that is split, or that no longer parses, must not switch the comparison off."""
    if not new.headers.names:  # They are reported as dropped files.
        return
    undeclared = old.headers.prototypes.keys() - new.headers.prototypes.keys()
    remedy = "Add the headers that are missing to `files`, or compare by hand and waive this rule."
    for file in new.files.values():
        if names := sorted(file.functions & undeclared):
            yield Finding.about(RuleId.ABI_BREAK, file.name, names, _undeclared_message, remedy)


def _undeclared_message(names: Sequence[str]) -> str:
    return (
        "The old headers declare these functions, and no new header that can be parsed does, "
        f"so they cannot be compared ({len(names)}): {listing(names)}."
    )


def _headers_not_compared(old: Snapshot, new: Snapshot) -> Iterator[Skipped]:
    for side, snapshot in (("old", old), ("new", new)):
        for name, reason in snapshot.headers.unparsed.items():
            text = f"{one_line(name)} of the {side} bundle cannot be parsed as C: {reason}"
            yield Skipped.of(RuleId.ABI_BREAK, text)
    if new.headers.names and not old.headers.names:
        yield Skipped.of(RuleId.ABI_BREAK, "the old bundle has no headers to compare with")
