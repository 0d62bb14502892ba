"""C types with every typedef resolved, and whether code built for one works with another."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

Node = dict[str, Any]
"""A node of the syntax tree that clang prints as JSON."""


class TypeKind(Enum):
    PLAIN = auto()  # a built-in type, a pointer, an array or a function
    OPAQUE = auto()  # a struct or union that is declared and not defined
    RECORD = auto()
    ENUM = auto()


@dataclass(eq=False)
class CType:
    """Types form a graph with cycles, since a struct can point to itself."""

    kind: TypeKind
    shape: str  # what must be equal, apart from `parts`: "int", "pointer", "struct packed"
    name: str = ""  # of a struct, a union or an enum
    parts: list["CType"] = field(default_factory=list)  # pointee, result and arguments, or fields
    members: dict[str, int] = field(default_factory=dict)  # fields' positions, or enum values


@dataclass(frozen=True)
class Break:
    culprit: str | None = None  # the innermost named type that changed


def find_break(old: CType, new: CType) -> Break | None:
    """None if the two have one ABI."""
    return _find_break(old, new, set())


def _find_break(old: CType, new: CType, seen: set[tuple[CType, CType]]) -> Break | None:
    if (old, new) in seen:
        return None
    seen.add((old, new))
    if old.kind is TypeKind.OPAQUE:  # callers know nothing of it but its name
        return None if old.name == new.name else Break()
    here = Break(old.name) if old.name and old.name == new.name else Break()
    if not _same_outline(old, new):
        return here
    for old_part, new_part in zip(old.parts, new.parts, strict=True):
        if inside := _find_break(old_part, new_part, seen):
            return inside if inside.culprit else here
    return None


def _same_outline(old: CType, new: CType) -> bool:
    """A member may be renamed and an enum may grow, but no member may move or be lost."""
    if (old.kind, old.shape, len(old.parts)) != (new.kind, new.shape, len(new.parts)):
        return False
    if old.kind is TypeKind.ENUM and not set(old.members.values()) <= set(new.members.values()):
        return False
    return all(new.members.get(name, value) == value for name, value in old.members.items())
