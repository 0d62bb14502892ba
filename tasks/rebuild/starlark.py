"""Finds and parses the files that Bazel evaluates. Their syntax is a subset of Python's."""

import ast
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

from ..host import files

WORKSPACE_FILES = ("WORKSPACE", "WORKSPACE.bazel", "MODULE.bazel", "REPO.bazel")

_NAMES = (*WORKSPACE_FILES, "WORKSPACE.bzlmod", "BUILD", "BUILD.bazel")
_SUFFIXES = (".bzl", ".scl", ".MODULE.bazel")


def files_in(folder: Path) -> Iterator[Path]:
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
