"""Which files a `files` mapping asks for, and the names that they get in a bundle."""

import fnmatch
import posixpath
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from ..errors import BundlerError
from ..pins import BazelBuild, GitSource, Source
from ..pins.values import place_of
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
    for pattern, place in owner.files:
        found = matches(members, pattern, top_folder)
        if not found:
            libraries_first = sorted(
                members, key=lambda name: (not is_named_as_library(name), name)
            )
            contents = listing(libraries_first, _MAX_LISTED_MEMBERS) or "nothing"
            raise owner.entry.error(
                f"{label} has no member {pattern}. It holds: {contents}.",
                "Correct the entry under `files:`.",
            )
        if place and not place.endswith("/") and len(found) > 1:
            raise owner.entry.error(
                f"{pattern} matches {listing(found)}, which cannot all be named {place}.",
                'Narrow the glob, or write "*" as the name to keep each member\'s own.',
            )
        for member in found:
            selected.append(Selected(member, place_of(member, place, owner.entry)))
    return selected


def matches(members: Collection[str], pattern: str, top_folder: str) -> list[str]:
    """The members that a path or glob names. A single top folder may be left out of it."""
    pattern = pattern.removeprefix("./")
    return _glob(members, pattern) or _glob(members, top_folder + pattern)


def _glob(members: Collection[str], pattern: str) -> list[str]:
    if pattern in members:  # A member's own name may hold a glob's characters.
        return [pattern]
    return sorted(fnmatch.filter(members, pattern))


class Destinations:
    """Hands out the paths below a folder, each only once. On macOS, case makes no difference."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: dict[str, str] = {}  # these two have who asked first, by the folded name
        self._folders: dict[str, str] = {}

    def claim(self, name: str, owner: str) -> Path:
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
