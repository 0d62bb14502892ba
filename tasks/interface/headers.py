"""What a bundle's headers declare, as the embedded clang parses them."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..host import files, process
from ..host.toolchain.compiler import UNSET_VARIABLES
from ..host.toolchain.faults import check_host, tool_failure
from ..host.toolchain.programs import zig_folder
from ..targets import Target
from ..text import one_line
from .baseline import Declarations
from .c_types import only_what_is_used

Node = dict[str, Any]
"""A node of the syntax tree that clang prints as JSON."""

HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx")
_TIME_LIMIT_SECONDS = 60
_CLANG_REMEDY = "Run again. If it still fails, install litert-bundler again with pip."
_FIRST_ERROR = re.compile(r"error: (.*)")
# As in `union Outer::(anonymous at api.h:3:24)`, with any number of outer scopes.
_UNNAMED = re.compile(
    r"(?P<keyword>struct|union|enum) "
    r"([\w$]+::|\((unnamed|anonymous)( \w+)? at (?P<site>.*?:\d+:\d+)\)(::)?)+(?<=\))"
)
_TAGS = ("RecordDecl", "EnumDecl")
_BOOLEANS = {"true": "1", "false": "0"}
_LAYOUT_ATTRIBUTES = {
    "PackedAttr": "packed",
    "AlignedAttr": "aligned",
    "MaxFieldAlignmentAttr": "pragma pack",
}


class _ParseError(Exception):
    pass


def read_headers(folder: Path, names: Sequence[str], target: Target) -> Declarations:
    """Parse, as C, each of the files `names` in `folder` that is a header.

    They share their types, so a struct that one of them defines is opaque in none.
    """
    headers = [name for name in names if name.endswith(HEADER_SUFFIXES)]
    reader = _Reader()
    unread: dict[str, str] = {}
    for tree in _trees(folder, headers, headers, target, unread):
        reader.add(tree)
    found = only_what_is_used(reader.found, reader.own_enums)
    found.unread = unread
    for name in sorted(reader.ambiguous & {*found.typedefs, *found.tags}):
        found.unread[name] = "has two definitions, of which only the first is compared"
    return found


def read_each_header(
    folder: Path, headers: Sequence[str], wanted: Sequence[str], target: Target
) -> tuple[dict[str, Declarations], dict[str, str]]:
    """What each `wanted` header declares, with the types that it sees, and why any was not read."""
    declared: dict[str, Declarations] = {}
    unread: dict[str, str] = {}
    for tree in _trees(folder, headers, wanted, target, unread):
        reader = _Reader()
        reader.add(tree)
        for name in reader.found.prototypes:
            declared.setdefault(name, reader.found)
    return declared, unread


def _trees(
    folder: Path,
    headers: Sequence[str],
    wanted: Sequence[str],
    target: Target,
    unread: dict[str, str],
) -> Iterator[Node]:
    """The syntax tree of each `wanted` header. At the end, `unread` says why any has none."""
    by_path = {(folder / name).resolve(): name for name in headers}
    # Any folder above a header may be the one that users put on their include path.
    parents = list(dict.fromkeys(parent for name in headers for parent in Path(name).parents))
    reached: set[str] = set()
    for name in wanted:
        try:
            tree, included = _parse(_command(folder.resolve(), name, parents, target), by_path)
        except _ParseError as error:
            cause = one_line(str(error).replace(f"{folder.resolve()}/", ""))
            unread[name] = f"cannot be parsed as C: {cause}"
            continue
        reached |= included
        yield tree
    for name in reached:  # It cannot stand alone, but was parsed as a part of another.
        unread.pop(name, None)


def _command(folder: Path, header: str, parents: list[Path], target: Target) -> list[str | Path]:
    """zig has none of Bionic's headers. musl's stand in for every libc: its C types are alike."""
    zig = zig_folder()
    system = "android" if target.android else "gnu"
    command: list[str | Path] = [zig / "zig", "clang", f"--target={target.cpu}-linux-{system}"]
    command += ["-x", "c", "-fsyntax-only", "-w", "-nostdinc", "-Xclang", "-ast-dump=json"]
    command += ["-isystem", zig / "lib/include"]
    kernel = "x86" if target.cpu == "x86_64" else target.cpu
    for name in (f"{target.cpu}-linux-musl", "generic-musl", f"{kernel}-linux-any"):
        command += ["-isystem", zig / "lib/libc/include" / name]
    command += ["-isystem", zig / "lib/libc/include/any-linux-any"]
    for parent in dict.fromkeys([*Path(header).parents, *parents]):
        command += ["-idirafter", folder / parent]
    return [*command, "-include", folder / header]


def _parse(command: list[str | Path], by_path: dict[Path, str]) -> tuple[Node, set[str]]:
    """The tree, with a `header` in each location, and the bundle's headers that occur in it."""
    with files.scratch() as empty:
        env = dict.fromkeys(UNSET_VARIABLES)
        outcome = process.run(
            [*command, "-"], cwd=empty, env=env, timeout=_TIME_LIMIT_SECONDS, limit=None
        )
    check_host("clang", outcome)
    if outcome.status == 1 and (error := _FIRST_ERROR.search(outcome.stderr)):
        raise _ParseError(error[1])
    if outcome.status != 0 or not outcome.stdout:  # Only a diagnostic speaks of the header.
        raise tool_failure(f"clang, reading {Path(command[-1]).name},", outcome, _CLANG_REMEDY)
    included: set[str] = set()
    current = ""

    def locate(node: Node) -> Node:
        """clang names a location's file only where it differs from the previous location's."""
        nonlocal current
        if "offset" in node:
            if "file" in node:
                current = by_path.get(Path(node["file"]).resolve(), "")
                included.add(current)
            node["header"] = current
        return node

    try:
        return json.loads(outcome.stdout, object_hook=locate), included
    except RecursionError:
        raise _ParseError("its declarations are nested too deeply") from None


class _Reader:
    def __init__(self) -> None:
        self.found = Declarations()
        self.ambiguous: set[str] = set()
        self.own_enums: set[str] = set()  # of the bundle's headers; a function may take one as int
        self._given_names: dict[str, str] = {}  # of unnamed tags, by where clang says that they are
        self._added: set[str] = set()  # the ids of the current tree's tags

    def add(self, tree: Node) -> None:
        self._added.clear()
        self.add_types(tree, "")
        self.add_functions(tree)
        for node in _children(tree, "EnumDecl"):  # One with no name is named after its first value.
            if _header_of(node) and node["id"] not in self._added:
                for first in _children(node, "EnumConstantDecl")[:1]:
                    self._add_tag(node, f"{first['name']}.group")

    def add_functions(self, tree: Node) -> None:
        """Those of the bundle's own headers, and their variables. A static one is no export."""
        known = self.found.functions
        for node in _children(tree, "FunctionDecl", "VarDecl"):
            is_external = node.get("storageClass") != "static" and not node.get("isImplicit")
            header = _header_of(node)
            if is_external and header and node["name"] not in known:
                self.found.prototypes.setdefault(header, {})[node["name"]] = self._text(node)

    def add_types(self, parent: Node, owner: str) -> list[str]:
        """Add the types that are defined in the whole tree or in one struct, and return its fields.

        A tag with no name comes just before its first use, and is named after that.
        """
        fields: list[str] = []
        unnamed: Node | None = None
        tag_names = {tag.get("name") for tag in _children(parent, *_TAGS)}
        for node in _children(parent, *_TAGS, "TypedefDecl", "FieldDecl"):
            if node["kind"] in _TAGS:
                unnamed = None if node.get("name") else node
                if not unnamed:
                    self._add_tag(node, node["name"])
                continue
            name, text = node.get("name") or str(len(fields)), node["type"]["qualType"]
            if unnamed and (mention := _UNNAMED.search(text)):
                self._given_names[mention["site"]] = f"{owner}.{name}" if owner else f"{name}.type"
                self._add_tag(unnamed, self._given_names[mention["site"]])
                unnamed = None
            text = self._text(node)
            if unnamed and text.endswith(f"{_keyword(unnamed)} {name}"):  # a typedef's own tag
                suffix = ".type" if name in tag_names else ""
                self._add_tag(unnamed, name + suffix)
                text, unnamed = text + suffix, None
            width = [f":{_constant(node)}"] if node.get("isBitfield") else []
            text = " ".join([text, *width, *_layout(node)])
            if node["kind"] == "FieldDecl":
                fields.append(f"{name}: {text}")
            elif self.found.typedefs.setdefault(name, text) != text:
                self.ambiguous.add(name)
        return fields

    def _text(self, node: Node) -> str:
        def named(mention: re.Match[str]) -> str:
            return f"{mention['keyword']} {self._given_names.get(mention['site'], 'unnamed')}"

        return _UNNAMED.sub(named, node["type"]["qualType"])

    def _add_tag(self, node: Node, name: str) -> None:
        if _children(node, "EnumConstantDecl") or "fixedUnderlyingType" in node:
            members = _enumerators(node)
        elif node.get("completeDefinition"):
            members = [f"(layout): {' '.join(_layout(node))}"] if _layout(node) else []
            members += self.add_types(node, name)
        else:
            return
        tag = f"{_keyword(node)} {name}"
        self._added.add(node["id"])
        if node["kind"] == "EnumDecl" and _header_of(node):
            self.own_enums.add(tag)
        known = self.found.tags.setdefault(tag, members)
        if known == members[: len(known)] and node["kind"] == "EnumDecl":  # it was only declared
            self.found.tags[tag] = members
        elif known != members:
            self.ambiguous.add(tag)


def _header_of(node: Node) -> str | None:
    """The bundle's header in which it is declared. None for one of the system's."""
    header: str | None = node["loc"].get("expansionLoc", node["loc"]).get("header")
    return header


def _enumerators(node: Node) -> list[str]:
    values: dict[str, int] = {}
    value = -1
    for enumerator in _children(node, "EnumConstantDecl"):
        stated = _constant(enumerator)
        value = values[enumerator["name"]] = int(_BOOLEANS.get(stated, stated) or value + 1)
    fixed = node.get("fixedUnderlyingType", {})
    size = fixed.get("desugaredQualType") or fixed.get("qualType")
    if not size:  # It grows with its values.
        lowest, highest = min(values.values()), max(values.values())
        needed = max((~min(lowest, 0)).bit_length(), highest.bit_length()) + (lowest < 0)
        choices = (8, 16, 32) if "packed" in _layout(node) else (32,)
        size = f"{next((bits for bits in choices if needed <= bits), 64)} bits"
    return [f"(size): {size}", *(f"{name}: {value}" for name, value in values.items())]


def _keyword(tag: Node) -> str:
    return str(tag.get("tagUsed", "enum"))


def _layout(node: Node) -> list[str]:
    attributes = _children(node, *_LAYOUT_ATTRIBUTES)
    return [f"{_LAYOUT_ATTRIBUTES[each['kind']]} {_constant(each)}".strip() for each in attributes]


def _children(node: Node, *kinds: str) -> list[Node]:
    return [child for child in node.get("inner", ()) if child.get("kind") in kinds]


def _constant(node: Node) -> str:
    """The value of a bit-field's width, an enumerator or an attribute's argument, if it has one."""
    return next(
        (str(each["value"]) for each in _expressions(node) if each["kind"] == "ConstantExpr"), ""
    )


def _expressions(node: Node) -> Iterator[Node]:
    for child in node.get("inner", ()):
        if child.get("kind", "").endswith("Expr"):
            yield child
            yield from _expressions(child)
