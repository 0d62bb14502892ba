"""C types with every typedef resolved, and whether code built for one works with another.

They are built from clang's syntax tree. That gives the type of a function or a field only as text,
but takes the type of a typedef apart. So a header is parsed a second time, with a typedef (a probe)
for each such text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

Node = dict[str, Any]
"""A node of the syntax tree that clang prints as JSON."""


_PROBE = "litert_bundler_probe_"
_UNNAMED_TYPE = re.compile(r"(struct|union|enum) [\w:]*\((unnamed|anonymous).*:\d+:\d+\)")
_TAGS = ("RecordDecl", "EnumDecl")
_LAYOUT_ATTRIBUTES = ("PackedAttr", "AlignedAttr", "MaxFieldAlignmentAttr")
_DERIVED_TYPES = (
    "PointerType",
    "ConstantArrayType",
    "IncompleteArrayType",
    "FunctionProtoType",
    "VectorType",
    "ExtVectorType",
    "ComplexType",
    "AtomicType",
)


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


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in node.get("inner", ()):
        yield from walk(child)


def probe_names(declarations: list[Node]) -> dict[str, str]:
    """A typedef's name for the text of each declaration's type."""
    texts = dict.fromkeys(_type_text(declaration) for declaration in declarations)
    return {text: f"{_PROBE}{number}" for number, text in enumerate(texts)}


def probe_source(names: dict[str, str]) -> str:
    return "".join(f"typedef __typeof__({text}) {name};\n" for text, name in names.items())


def _type_text(declaration: Node) -> str:
    """A type without a name cannot be written again, so `char` stands in for it."""
    return _UNNAMED_TYPE.sub("char", declaration["type"]["qualType"])


def _children(node: Node, *suffixes: str) -> list[Node]:
    return [child for child in node.get("inner", ()) if child.get("kind", "").endswith(suffixes)]


def _constant(node: Node) -> str | None:
    """The value of a bit-field's width, an enumerator or an attribute's argument."""
    for expression in _children(node, "Expr"):
        for each in walk(expression):
            if each.get("kind") == "ConstantExpr":
                return str(each["value"])
    return None


def _layout_attributes(node: Node) -> list[str]:
    return [f"{each['kind']} {_constant(each)}" for each in _children(node, *_LAYOUT_ATTRIBUTES)]


def _definitions(tree: Node) -> dict[str, Node]:
    """By the id of each declaration of a struct, union or enum: its definition, if it has one."""
    first_declaration: dict[str, str] = {}
    best: dict[str, Node] = {}
    for node in walk(tree):
        if node.get("kind") in _TAGS:
            own_id: str = node["id"]
            first = first_declaration.get(node.get("previousDecl", ""), own_id)
            first_declaration[own_id] = first
            if first not in best or node.get("completeDefinition") or _children(node, "Decl"):
                best[first] = node
    return {identifier: best[first] for identifier, first in first_declaration.items()}


class Types:
    """The types of a tree that was parsed with probes."""

    def __init__(self, tree: Node, probes: dict[str, str]) -> None:
        self._probe_names = probes
        self._typedefs = {each["name"]: each for each in _children(tree, "TypedefDecl")}
        self._tags = _definitions(tree)
        self._built: dict[str, CType] = {}

    def of(self, declaration: Node) -> CType:
        probe = self._typedefs[self._probe_names[_type_text(declaration)]]
        return self._type(_children(probe, "Type")[0])

    def _type(self, node: Node) -> CType:
        kind, text = node["kind"], node["type"]["qualType"]
        inner = _children(node, "Type")
        if kind in ("RecordType", "EnumType"):
            return self._tag(node["decl"]["id"], text)
        if kind == "FunctionNoProtoType":  # Upstream writes f() for f(void), as in C++.
            kind = "FunctionProtoType"
        if kind in _DERIVED_TYPES:
            details = [kind, node.get("size"), node.get("numElements"), node.get("variadic")]
            shape = " ".join(map(str, [*details, node.get("cc")]))
            return CType(TypeKind.PLAIN, shape, parts=[self._type(each) for each in inner])
        if inner:  # a typedef, a qualifier or parentheses: the last child is what it stands for
            return self._type(inner[-1])
        if text == "bool":  # clang prints either spelling, depending on what it parsed before.
            text = "_Bool"
        return CType(TypeKind.PLAIN, text)

    def _tag(self, identifier: str, text: str) -> CType:
        if identifier in self._built:
            return self._built[identifier]
        node = self._tags.get(identifier, {})
        name = "" if _UNNAMED_TYPE.search(text) else text
        if node.get("name"):
            name = f"{node.get('tagUsed', 'enum')} {node['name']}"
        result = self._built[identifier] = CType(TypeKind.OPAQUE, "", name)
        if node.get("kind") == "EnumDecl":
            _fill_enum(result, node)
        elif node.get("completeDefinition"):
            self._fill_record(result, node)
        return result

    def _fill_record(self, record: CType, node: Node) -> None:
        record.kind = TypeKind.RECORD
        record.shape = " ".join([node["tagUsed"], *_layout_attributes(node)])
        latest_tag = ""
        for child in _children(node, "FieldDecl", *_TAGS):
            if child["kind"] in _TAGS:
                latest_tag = child["id"]
            elif child["kind"] == "FieldDecl":
                parts = [self.of(child)]
                if _UNNAMED_TYPE.search(child["type"]["qualType"]) and latest_tag:
                    parts.append(self._tag(latest_tag, ""))  # it is defined just before its field
                shape = " ".join([f"field {_constant(child)}", *_layout_attributes(child)])
                if "name" in child:
                    record.members[child["name"]] = len(record.parts)
                record.parts.append(CType(TypeKind.PLAIN, shape, parts=parts))


def _fill_enum(enum: CType, node: Node) -> None:
    enum.kind = TypeKind.ENUM
    underlying = node.get("fixedUnderlyingType", {})
    width = underlying.get("desugaredQualType") or underlying.get("qualType", "int")
    enum.shape = " ".join([width, *_layout_attributes(node)])
    value = -1
    for enumerator in _children(node, "EnumConstantDecl"):
        value = int(_constant(enumerator) or value + 1)
        enum.members[enumerator["name"]] = value
