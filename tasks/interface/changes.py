"""What differs between two interfaces. The gate and the report both go by this."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from msgspec import structs

from ..engine.c_api import API_REVISIONS, ApiRevision, functions_changed
from .baseline import Declarations, Interface
from .c_types import (
    Signature,
    TypeComparison,
    declaration,
    definition,
    members_of,
    only_what_is_used,
    signature_of,
)

_ENDS_WITH_POINTER_TO_CONST = re.compile(r"\bconst [^,*]*\*\)$")


class Kind(Enum):
    RESULT_MOVED = auto()  # it returns a status, and gives its result through a last argument
    ARGUMENTS = auto()
    RESULT = auto()
    TYPE = auto()  # it is written as before, and a type that it uses has changed
    GAINED_RESULT = auto()  # the only kind that is no break


@dataclass(frozen=True)
class FunctionChange:
    name: str
    old: str  # as C declares it
    new: str
    kind: Kind
    changed_type: tuple[str, str] | None  # the old and the new definition of the type at fault


@dataclass(frozen=True)
class EnumeratorChange:
    name: str
    old: str
    new: str | None  # None if it is gone
    is_in_a_prototype: bool  # Then the functions that use its enum have changed too.

    def __str__(self) -> str:
        return f"{self.name} = {self.old} is " + (f"now {self.new}" if self.new else "gone")


def counterparts(old: Interface, new: Interface) -> dict[str, str | None]:
    """For each old file, its name in the new interface. None if it is gone."""
    new_names = {new.key_of(name): name for name in new.files}
    return {name: new_names.get(old.key_of(name)) for name in old.files}


def kept_functions(old: Interface, new: Interface) -> dict[str, set[str]]:
    """By the new name of each file that remains."""
    kept = {}
    for name, new_name in counterparts(old, new).items():
        if new_name:
            kept[new_name] = set(old.files[name]) & set(new.files[new_name])
    return kept


def _sources(old: Interface, new: Interface) -> list[tuple[Declarations, Declarations]]:
    """Like is compared with like: bindings have `void *` for a handle. Headers come last."""
    return [(old.wheel, new.wheel), (old.headers, new.headers)]


def function_changes(old: Interface, new: Interface) -> list[FunctionChange]:
    changes: dict[str, FunctionChange] = {}
    for before, after in _sources(old, new):
        for change in _function_changes(before, after):
            if change.kind is not Kind.GAINED_RESULT or change.name not in changes:
                changes[change.name] = change
    return [changes[name] for name in sorted(changes)]


def _function_changes(old: Declarations, new: Declarations) -> Iterator[FunctionChange]:
    comparison, before = TypeComparison(old, new), old.functions
    definitions: dict[str, tuple[str, str]] = {}
    for name, text in new.functions.items():
        if name not in before:
            continue
        broken = comparison.of_function(before[name], text)
        one, other = signature_of(before[name], old), signature_of(text, new)
        if not broken and (one.result != ["void"] or other.result == ["void"]):
            continue
        culprit = broken.culprit if broken else None
        if culprit and culprit not in definitions:
            definitions[culprit] = definition(culprit, old), definition(culprit, new)
        kind = Kind.GAINED_RESULT
        if broken:
            kind = Kind.TYPE if before[name] == text else _kind(one, other, text)
        old_text, new_text = declaration(before[name], name), declaration(text, name)
        yield FunctionChange(name, old_text, new_text, kind, definitions.get(culprit or ""))


def _kind(old: Signature, new: Signature, new_text: str) -> Kind:
    if old.arguments == new.arguments:
        return Kind.TYPE if old.result == new.result else Kind.RESULT
    is_status = new.result == ["int"] or new.result[-1].startswith("enum ")
    gains_pointer = len(new.arguments) == len(old.arguments) + 1 and new.arguments[-1][-1] == "*"
    if not is_status or not gains_pointer or old.result == ["void"]:
        return Kind.ARGUMENTS
    may_be_an_input = old.result == new.result and new.arguments[-1] == ["void", "*"]
    is_an_input = _ENDS_WITH_POINTER_TO_CONST.search(new_text)
    return Kind.ARGUMENTS if may_be_an_input or is_an_input else Kind.RESULT_MOVED


def enumerator_changes(old: Interface, new: Interface) -> list[EnumeratorChange]:
    changes = {}
    for before, after in _sources(old, new):
        if not after.functions and not after.tags:  # Other rules tell of a source that is gone.
            continue
        in_prototypes, values = _enumerators(only_what_is_used(before)), _enumerators(after)
        for name, value in _enumerators(before).items():
            if values.get(name) != value:
                change = EnumeratorChange(name, value, values.get(name), name in in_prototypes)
                changes[name] = change
    return [changes[name] for name in sorted(changes)]


def _enumerators(declarations: Declarations) -> dict[str, str]:
    """C has one scope for them all, so it does not matter which enum holds one."""
    values: dict[str, str] = {}
    for tag in declarations.tags:
        if tag.startswith("enum "):
            values |= members_of(tag, declarations)
    return values


def added_enumerators(old: Interface, new: Interface) -> list[str]:
    """As C. A new enum is given whole."""
    added: dict[str, list[str]] = {}
    for before, after in _sources(old, new):
        for tag in filter(lambda tag: tag.startswith("enum "), after.tags):
            known = members_of(tag, before)
            members = members_of(tag, after).items()
            values = [f"{name} = {value}" for name, value in members if name not in known]
            added[tag] = values if known else [definition(tag, after)]
    return [text for texts in added.values() for text in texts]


def changed_revisions(old: Interface, new: Interface) -> tuple[ApiRevision, ApiRevision] | None:
    """The old and the new API revision, if they are known to differ."""
    if not old.revision or not new.revision or old.revision == new.revision:
        return None
    if old.revision.family != new.revision.family or (
        old.c_abi_is_certain and new.c_abi_is_certain
    ):
        return old.revision, new.revision
    return None


def convention_changes(old: Interface, new: Interface) -> list[str]:
    """A sentence for each change to how the whole C API is called."""
    if not (revisions := changed_revisions(old, new)):
        return []
    before, after = map(API_REVISIONS.index, revisions)
    if before < after:
        return [f"Now {each.change}." for each in API_REVISIONS[before + 1 : after + 1]]
    return [f"No longer true: {each.change}." for each in API_REVISIONS[after + 1 : before + 1]]


def suspect_functions(old: Interface, new: Interface) -> list[str]:
    """Those that such a change may have touched, and whose bindings do not tell.

    Headers do not clear a function, since they may be pinned apart from the runtime.
    """
    revisions = changed_revisions(old, new)
    if not revisions or not new.runtime:
        return []
    bound = old.wheel.functions.keys() & new.wheel.functions.keys()
    return functions_changed(*revisions, kept_functions(old, new).get(new.runtime, set()) - bound)


def unbound_functions(old: Interface, new: Interface) -> set[str]:
    """Those that the runtime still exports, and that its bindings no longer declare."""
    exported: Iterable[str] = new.files.get(new.runtime or "", ())
    return (old.wheel.functions.keys() - new.wheel.functions.keys()) & set(exported)


def next_baseline(old: Interface | None, new: Interface) -> Interface:
    """Within one API revision, a function that is merely no longer bound keeps its prototype."""
    if not old or old.c_abi != new.c_abi or not new.wheel.functions:
        return new
    names = unbound_functions(old, new)
    prototypes = {
        file: {name: text for name, text in each.items() if name in names}
        for file, each in old.wheel.prototypes.items()
    }
    kept = only_what_is_used(structs.replace(old.wheel, prototypes=prototypes))
    return structs.replace(new, wheel=new.wheel.with_added(kept))
