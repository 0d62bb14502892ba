"""The functions that a bundle's headers declare, as the embedded clang parses them."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...host import files, process
from ...host.toolchain.compiler import UNSET_VARIABLES
from ...host.toolchain.programs import zig_folder
from ...targets import Target
from ...text import one_line
from . import c_types
from .c_types import CType, Node

_SUFFIXES = (".h", ".hh", ".hpp", ".hxx")
_TIME_LIMIT_SECONDS = 60
_FIRST_ERROR = re.compile(r"error: (.*)")


@dataclass(frozen=True)
class Prototype:
    header: str
    text: str  # as in "int (Engine *, size_t)"
    type: CType


@dataclass
class Headers:
    names: list[str] = field(default_factory=list)
    prototypes: dict[str, Prototype] = field(default_factory=dict)  # by function
    unparsed: dict[str, str] = field(default_factory=dict)  # why, by header


class _ParseError(Exception):
    pass


def read_headers(folder: Path, names: Sequence[str], target: Target) -> Headers:
    """Parse, as C, each of the files `names` in `folder` that is a header."""
    headers = Headers([name for name in names if name.endswith(_SUFFIXES)])
    if not headers.names:
        return headers
    by_path = {(folder / name).resolve(): name for name in headers.names}
    reached: set[str] = set()
    with files.scratch() as scratch:
        for name in headers.names:
            command = _command(folder.resolve(), name, headers.names, target)
            try:
                prototypes, included = _read_header(command, by_path, scratch)
            except _ParseError as error:
                headers.unparsed[name] = one_line(str(error))
                continue
            headers.prototypes = prototypes | headers.prototypes
            reached |= included
    for name in reached:  # it cannot stand alone, but was parsed as a part of another
        headers.unparsed.pop(name, None)
    return headers


def _command(folder: Path, header: str, names: Sequence[str], target: Target) -> list[str | Path]:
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
    # Any folder above a header may be the one that users put on their include path.
    parents: list[Path] = []
    for name in [header, *names]:
        parents += Path(name).parents
    for parent in dict.fromkeys(parents):
        command += ["-idirafter", folder / parent]
    return [*command, "-include", folder / header]


def _read_header(
    command: list[str | Path], by_path: dict[Path, str], scratch: Path
) -> tuple[dict[str, Prototype], set[str]]:
    """The prototypes, and the bundle's headers that declared anything."""
    tree, _ = _parse(command, "", by_path, scratch)
    fields = [node for node in c_types.walk(tree) if node.get("kind") == "FieldDecl"]
    probes = c_types.probe_names([*_functions(tree), *fields])
    tree, included = _parse(command, c_types.probe_source(probes), by_path, scratch)
    types = c_types.Types(tree, probes)
    prototypes = {}
    try:
        for function in _functions(tree):
            text = function["type"]["qualType"]
            prototypes[function["name"]] = Prototype(_header_of(function), text, types.of(function))
    except RecursionError:
        raise _ParseError("its types are nested too deeply") from None
    return prototypes, included


def _functions(tree: Node) -> list[Node]:
    """Those of the bundle's own headers. A static function is compiled into its caller."""
    functions = []
    for node in tree["inner"]:
        is_external = node["kind"] == "FunctionDecl" and node.get("storageClass") != "static"
        if is_external and not node.get("isImplicit") and _header_of(node):
            functions.append(node)
    return functions


def _header_of(node: Node) -> str:
    location = node["loc"].get("expansionLoc", node["loc"])
    return str(location.get("header", ""))


def _parse(
    command: list[str | Path], source: str, by_path: dict[Path, str], scratch: Path
) -> tuple[Node, set[str]]:
    """The tree, with a `header` in each location, and the bundle's headers that occur in it."""
    (scratch / "probes.c").write_text(source, encoding="utf-8")
    env = dict.fromkeys(UNSET_VARIABLES)
    outcome = process.run([*command, "probes.c"], cwd=scratch, env=env, timeout=_TIME_LIMIT_SECONDS)
    if outcome.status != 0:
        error = _FIRST_ERROR.search(outcome.stderr)
        raise _ParseError(error[1] if error else f"clang {outcome.ending}")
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
