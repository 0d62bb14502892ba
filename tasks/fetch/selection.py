"""Which files a `files` mapping asks for, and the names that they get in a bundle."""

import fnmatch
import posixpath
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import BundlerError
from ..pins import BazelBuild, GitSource, Source
from ..pins.values import destination_of
from ..targets import is_named_as_library
from ..text import listing

_MAX_LISTED_MEMBERS = 40


@dataclass(frozen=True)
class Selected:
    member: str  # its path in the archive or the source tree
    name: str  # its name in the bundle


def select(
    owner: Source | GitSource | BazelBuild,
    members: Collection[str],
    label: str,
    top_folder: str = "",
) -> list[Selected]:
    """What the `files` of `owner` name among `members`, which are the files of `label`."""
    selected = []
    for pattern, destination in owner.files:
        found = matches(members, pattern, top_folder)
        if not found:
            raise _no_member(owner, members, label, pattern)
        names_a_file = destination and not destination.endswith("/")
        if names_a_file and (len(found) > 1 or pattern.endswith("/")):
            raise owner.entry.error(
                f"{pattern} matches {listing(found)}, which cannot all be named {destination}.",
                'Narrow the glob, or write "*" or a folder/ to keep each member\'s own name.',
            )
        for member, own_name in found.items():
            selected.append(Selected(member, destination_of(own_name, destination, owner.entry)))
    return selected


def _no_member(
    owner: Source | GitSource | BazelBuild, members: Collection[str], label: str, pattern: str
) -> BundlerError:
    libraries_first = sorted(members, key=lambda name: (not is_named_as_library(name), name))
    contents = listing(libraries_first, _MAX_LISTED_MEMBERS) or "nothing"
    remedy = "Correct the entry under `files:`."
    if "*" in pattern:
        remedy += " `*` stays inside one folder, and `**/` crosses folders."
    return owner.entry.error(f"{label} has no member {pattern}. It holds: {contents}.", remedy)


def matches(members: Collection[str], pattern: str, top_folder: str) -> dict[str, str]:
    """The members that a path, a glob or a `folder/` names. A single top folder may be left out.

    Each comes with the name that it keeps: its last part, or its path inside the `folder/`.
    """
    pattern = pattern.removeprefix("./")
    return _matches(members, pattern) or _matches(members, top_folder + pattern)


def _matches(members: Collection[str], pattern: str) -> dict[str, str]:
    if pattern.endswith("/"):
        inside = sorted(name for name in members if name.startswith(pattern))
        return {name: name.removeprefix(pattern) for name in inside}
    if pattern in members:  # A member's own name may hold a glob's characters.
        found = [pattern]
    else:
        found = sorted(name for name in members if _fits(name.split("/"), pattern.split("/")))
    return {name: posixpath.basename(name) for name in found}


def _fits(parts: Sequence[str], globs: Sequence[str]) -> bool:
    """As in a shell, a glob matches one part of a path, and `**` any number of parts."""
    if not parts or not globs:
        return not parts and not globs
    if globs[0] == "**":
        return len(globs) == 1 or any(_fits(parts[at:], globs[1:]) for at in range(len(parts)))
    return fnmatch.fnmatchcase(parts[0], globs[0]) and _fits(parts[1:], globs[1:])


class Destinations:
    """Hands out the paths below a folder, each only once. On macOS, case makes no difference."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, str] = {}  # these two have who asked first, by the folded name
        self._folders: dict[str, str] = {}

    def reserve(self, name: str, owner: str) -> Path:
        """`owner` says where the file comes from, as in "build x"."""
        path = name.casefold()
        rival = self._files.get(path) or self._folders.get(path)
        parent = path
        while parent := posixpath.dirname(parent):
            rival = rival or self._files.get(parent)
            self._folders.setdefault(parent, owner)
        if rival:
            raise BundlerError(
                f"pins.yaml: the bundle gets {name} from {owner}, and from {rival} too.",
                "Give one of the two files another name, or drop it.",
            )
        self._files[path] = owner
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        return self._folder / name
