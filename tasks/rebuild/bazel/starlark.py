"""Reads and edits the files that Bazel evaluates. Their syntax is a subset of Python's."""

import ast
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...errors import BundlerError
from ...host import files, log
from ...host.toolchain.programs import Ndk
from ...targets import Target
from ...text import listing

WORKSPACE_FILES = ("WORKSPACE", "WORKSPACE.bazel", "MODULE.bazel", "REPO.bazel")

_NAMES = (*WORKSPACE_FILES, "WORKSPACE.bzlmod", "BUILD", "BUILD.bazel")
_SUFFIXES = (".bzl", ".scl", ".MODULE.bazel")

_RULE = "android_ndk_repository"
_ATTRIBUTE = "api_level"


def _files_in(folder: Path) -> Iterator[Path]:
    for path in files.files_under(folder, through_links=False):
        is_starlark = path.name in _NAMES or path.name.endswith(_SUFFIXES)
        if is_starlark and path.is_file() and os.access(path, os.R_OK):
            yield path


def parse(content: bytes) -> ast.Module | None:
    """None if Python cannot parse the file."""
    with warnings.catch_warnings(action="ignore"):  # such as those about escapes in strings
        try:
            return ast.parse(content)
        except (SyntaxError, ValueError, RecursionError):
            return None


def span(content: bytes, node: ast.keyword) -> tuple[int, int]:
    """The offsets in `content` at which the node starts and ends."""
    assert node.end_lineno is not None
    assert node.end_col_offset is not None
    lines = content.splitlines(keepends=True)
    start = len(b"".join(lines[: node.lineno - 1])) + node.col_offset
    end = len(b"".join(lines[: node.end_lineno - 1])) + node.end_col_offset
    return start, end


def unread_defines(flags: Sequence[str], folders: Sequence[Path]) -> list[str]:
    """The names that `flags` define and that no Starlark code under `folders` mentions.

    Bazel accepts such a flag without a warning.
    """
    unread = set(re.findall(r"(?:^| )--define[= ]([^=\s]+)=", " ".join(flags)))
    for folder in folders:
        for path in _files_in(folder):
            if not unread:
                return []
            content = path.read_bytes()
            unread = {name for name in unread if not _mentions(content, name)}
    return sorted(unread)


def _mentions(content: bytes, name: str) -> bool:
    if name.encode() not in content:  # This is much faster than parsing.
        return False
    return re.search(rf"\b{re.escape(name)}\b", _code(content)) is not None


def _code(content: bytes) -> str:
    """The file's strings and keyword arguments, which leaves out comments and docstrings."""
    module = parse(content)
    if not module:
        return content.decode(errors="replace")
    docstrings = {node.value for node in ast.walk(module) if isinstance(node, ast.Expr)}
    words = []
    for node in ast.walk(module):
        if isinstance(node, ast.Constant) and node not in docstrings:
            words.append(str(node.value))
        elif isinstance(node, ast.keyword) and node.arg:
            words.append(node.arg)
    return "\n".join(words)


def set_api_level(tree: Path, target: Target, ndk: Ndk) -> int | None:
    """Have the tree's Android toolchain build for the target's `min_api`, and return that level.

    rules_android_ndk takes the level only from its `api_level` attribute, and uses 31 without one.
    No flag or variable sets it, so the attribute is written into the call, in the private tree.
    If the tree has no call to edit, this warns and returns None.
    """
    assert target.floor
    level = target.floor[0]
    edited = [path for path in _files_in(tree) if _edit_file(path, level)]
    if not edited:
        log.warning(
            f"min_api {level} cannot be passed to Bazel, because the source has no plain call of "
            f"{_RULE}. Unless its toolchain is set to that level or a lower one, the result may "
            "be rejected after the build. Set the level with `patches` or `flags`",
            target=target.name,
        )
        return None
    available = ndk.api_levels(target)
    if level not in available:
        levels = listing(str(each) for each in available) or "none"
        raise BundlerError(
            f"The NDK at {ndk.root} cannot build {target.name} for API {level}. It has: {levels}.",
            "Change `min_api`, or pin another `ndk`.",
        )
    return level


def _edit_file(path: Path, level: int) -> bool:
    content = path.read_bytes()
    if _RULE.encode() not in content:
        return False
    module = parse(content)
    if not module:
        return False
    tags = [f"{variable}.configure" for variable in _extension_variables(module)]
    calls = _calls(module, [_RULE, f"native.{_RULE}", *tags])
    if not calls and not tags:
        return False
    for call in reversed(calls):  # From the end, so that the earlier positions stay right.
        _warn_if_lowered(path, call, level)
        content = _with_level(content, call, level)
    if not calls:
        content += f"\n{tags[0]}({_ATTRIBUTE} = {level})\n".encode()
    path.unlink()  # If it is a link, the file behind it must stay as it is.
    path.write_bytes(content)
    return True


def _warn_if_lowered(path: Path, call: ast.Call, level: int) -> None:
    for keyword in call.keywords:
        stated = ast.unparse(keyword.value)
        if keyword.arg == _ATTRIBUTE and stated.isdecimal() and int(stated) > level:
            log.warning(
                f"min_api {level} replaces the source's {_ATTRIBUTE} = {stated} in {path.name}. "
                f"Code that needs API {stated} may not compile"
            )


def _extension_variables(module: ast.Module) -> list[str]:
    """The names that a MODULE.bazel gives to the rule's module extension."""
    variables = []
    for node in module.body:
        match = re.match(rf"(\w+) = use_extension\(.*'{_RULE}_extension'", ast.unparse(node))
        if match:
            variables.append(match[1])
    return variables


def _calls(module: ast.Module, functions: list[str]) -> list[ast.Call]:
    """The calls of these functions, in order. One with **kwargs may hide a level: it is left."""
    calls = []
    for node in ast.walk(module):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in functions:
            names = [keyword.arg for keyword in node.keywords]
            if names and None not in names:
                calls.append(node)
    return sorted(calls, key=lambda call: (call.lineno, call.col_offset))


def _with_level(content: bytes, call: ast.Call, level: int) -> bytes:
    setting = f"{_ATTRIBUTE} = {level}".encode()
    for keyword in call.keywords:
        if keyword.arg == _ATTRIBUTE:
            start, end = span(content, keyword)
            return content[:start] + setting + content[end:]
    start, _ = span(content, call.keywords[0])
    return content[:start] + setting + b", " + content[start:]
