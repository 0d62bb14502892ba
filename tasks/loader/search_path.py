"""Search paths (RUNPATH and RPATH): where they lead, and which entries may ship."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..elf.dynamic import Linkage
from ..elf.library import Library

_RELATIVE_TO_ORIGIN = re.compile(r"\$(ORIGIN|\{ORIGIN\})(/.*)?")
_INSTALLED = re.compile(
    r"/(usr(/local)?/)?lib(32|64|exec)?(/.*)?|/opt/.+|/usr/local/[^/]+/lib(64)?"
)
_BUILD_FOLDER = re.compile(r"_solib_|\.runfiles|bazel-(out|bin)|/execroot/")


def candidates(name: str, requesters: list[Library]) -> Iterator[Path]:
    """The paths under $ORIGIN at which glibc looks for `name`, in order.

    The first of `requesters` needs `name`, the second needed the first, and so on.
    """
    if "/" in name:  # a path is opened as it is, with no search
        yield from _under_origin(requesters[0], name.replace("${ORIGIN}", "$ORIGIN"))
        return
    for library in _whose_paths_apply(requesters):
        for entry in library.linkage.search_path:
            yield from _under_origin(library, f"{entry}/{name}")


def _whose_paths_apply(requesters: list[Library]) -> list[Library]:
    """An RPATH is inherited by dependencies. A RUNPATH is not, and it turns inherited ones off."""
    if requesters[0].linkage.runpath is not None:
        return [requesters[0]]
    return [library for library in requesters if library.linkage.runpath is None]


def _under_origin(library: Library, path: str) -> Iterator[Path]:
    """`path` with $ORIGIN expanded. Any other path depends on the device, and yields nothing."""
    if path.startswith("$ORIGIN/"):
        yield library.path.parent / ("." + path.removeprefix("$ORIGIN"))


def is_under_origin(entry: str) -> bool:
    return _RELATIVE_TO_ORIGIN.fullmatch(entry) is not None


def is_safe(entry: str) -> bool:
    if _BUILD_FOLDER.search(entry):
        return False
    return is_under_origin(entry) or _INSTALLED.fullmatch(entry) is not None


def unsafe_entries(linkage: Linkage) -> list[str]:
    return [entry for entry in dict.fromkeys(linkage.search_path) if not is_safe(entry)]
