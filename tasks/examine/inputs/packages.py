"""The libraries that a wheel or an npm package takes from the packages installed with it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from ...elf.library import Library
from ...host import files
from ...host.archives.wheel import unpacked_wheels
from ...loader import search_path
from ...loader.bundle import Bundle
from ...loader.resolver import Nearby, Resolver

_NPM_KEYS = ("dependencies", "optionalDependencies", "peerDependencies")


def is_npm_package(root: Path) -> bool:
    """An app's own folder has a package.json too, which is marked as private."""
    records = (root / "package.json", root / "package" / "package.json")
    return any(path.is_file() and not files.read_record(path).get("private") for path in records)


def dependency_folders(root: Path) -> list[Path]:
    """Where an installer would put the dependencies of the package that is unpacked in `root`."""
    folders = []
    for wheel in unpacked_wheels(root):
        for name in wheel.requires:
            words = re.split(r"[-_.]", name)
            # The first word may be a namespace, as in nvidia-cublas-cu12.
            folders += [root / "_".join(words), root / words[0]]
    for package in (root, root / "package"):
        record = files.read_record(package / "package.json")
        for key in _NPM_KEYS:
            names = record.get(key)
            if isinstance(names, dict):
                folders += _npm_folders(package, str(record.get("name")), list(names))
    return [Path(os.path.abspath(folder)) for folder in folders]


def _npm_folders(package: Path, own_name: str, names: Sequence[str]) -> list[Path]:
    """npm puts a dependency inside the package or beside it. A scope is a folder of its own."""
    own_scope = own_name.rpartition("/")[0]
    folders = []
    for name in names:
        beside = os.path.relpath(f"/{name}", f"/{own_scope}")
        folders += [package / "node_modules" / name, package / ".." / beside]
    return folders


def supplied_libraries(
    bundle: Bundle, nearby: Nearby | None, dependencies: Sequence[Path]
) -> list[str]:
    """The names that the input lacks, and that a search path looks for in one of `dependencies`."""
    if bundle.target.android or not dependencies:
        return []
    resolver = Resolver(bundle.libraries.values(), bundle.target, nearby=nearby)
    # A folder that the input has is its own, and what that lacks is really missing.
    absent = {folder for folder in dependencies if not folder.exists()}
    names = []
    for library in bundle.libraries.values():
        for name in resolver.closure(library).missing:
            if name not in resolver.nearby.names and _is_sought_in(absent, name, library):
                names.append(name)
    return names


def _is_sought_in(folders: set[Path], name: str, library: Library) -> bool:
    for path in search_path.candidates(name, [library]):
        if folders.intersection(Path(os.path.abspath(path)).parents):
            return True
    return False
