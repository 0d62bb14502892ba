"""Decides which old bundle each new one is compared with, and which other files are lost."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path, PurePath

from ...host import files
from ...host.archives.reader import RefusedArchiveError, open_archive
from ...manifests.archive import is_debug_file
from ...verify import Tools
from .snapshot import Pair, Snapshot, snapshots_of

Bundles = Mapping[PurePath, Snapshot]
"""Snapshots by the relative paths of their bundles within one input."""

_VERSION = re.compile(r"\d+(\.\d+)+([-.]?(a|b|rc|dev|post)?\d+)*")


def _pair_bundles(old: Bundles, new: Bundles) -> Iterator[Pair]:
    """Every bundle of either side is in exactly one pair."""
    if len(old) == len(new) == 1:  # two single bundles are compared even if their targets differ
        (before,), (after,) = old.values(), new.values()
        title = " -> ".join(dict.fromkeys([before.target, after.target]))
        yield Pair(title, before, after)
        return
    for target in sorted({each.target for each in [*old.values(), *new.values()]}):
        yield from _pair_by_path(target, _of_target(old, target), _of_target(new, target))


def _of_target(bundles: Bundles, target: str) -> Bundles:
    return {subpath: each for subpath, each in bundles.items() if each.target == target}


def _pair_by_path(target: str, old: Bundles, new: Bundles) -> Iterator[Pair]:
    if len(old) <= 1 and len(new) <= 1:
        yield Pair(target, next(iter(old.values()), None), next(iter(new.values()), None))
        return
    dropped, added = dict(old), dict(new)
    for key_of in _KEYS:
        old_paths = _by_unique_key(dropped, old, key_of)
        for key, subpath in _by_unique_key(added, new, key_of).items():
            if key in old_paths:
                yield Pair(f"{target} {subpath}", dropped.pop(old_paths[key]), added.pop(subpath))
    for subpath, snapshot in dropped.items():
        yield Pair(f"{target} {subpath}", snapshot, None)
    for subpath, snapshot in added.items():
        yield Pair(f"{target} {subpath}", None, snapshot)


def _whole_path(subpath: PurePath, _side: Bundles) -> str:
    return str(subpath)


def _without_versions(subpath: PurePath, _side: Bundles) -> str:
    return _VERSION.sub("*", str(subpath))


def _below_shared_folder(subpath: PurePath, side: Bundles) -> str:
    return _without_versions(subpath.relative_to(os.path.commonpath(list(side))), side)


_Key = Callable[[PurePath, Bundles], str]
_KEYS: tuple[_Key, ...] = (_whole_path, _without_versions, _below_shared_folder)
"""What two paths can have in common, from the most certain to the least."""


def _by_unique_key(unpaired: Bundles, side: Bundles, key_of: _Key) -> dict[str, PurePath]:
    subpaths: dict[str, list[PurePath]] = {}
    for subpath in unpaired:
        subpaths.setdefault(key_of(subpath, side), []).append(subpath)
    return {key: group[0] for key, group in subpaths.items() if len(group) == 1}


def pair_inputs(old_path: Path, new_path: Path) -> list[Pair]:
    tools = Tools.find()
    old = snapshots_of(old_path, tools)
    new = snapshots_of(new_path, tools)
    return sorted(_pair_bundles(old, new), key=lambda pair: pair.title)


def lost_files(old: Path, new: Path, pairs: Iterable[Pair]) -> list[str]:
    """Of two releases' folders: what only the old one has, beside bundles and their archives."""
    if not (old.is_dir() and new.is_dir()):
        return []
    subpaths = [pair.old.relative_path for pair in pairs if pair.old]
    candidates = []
    for path in map(PurePath, files.names_under(old)):
        is_hidden = any(part.startswith(".") for part in path.parts)
        in_bundle = any(path.is_relative_to(at) or at.is_relative_to(path) for at in subpaths)
        if not is_hidden and not in_bundle:
            candidates.append(path)
    # Each new file stands for one old file of its name, in whatever folder.
    remaining: dict[str, list[str]] = {}
    for name in files.names_under(new):
        remaining.setdefault(_VERSION.sub("*", PurePath(name).name), []).append(name)
    lost = []
    for path in sorted(candidates, key=lambda path: not (new / path).exists()):
        if successors := remaining.get(_VERSION.sub("*", path.name)):
            successor = str(path) if str(path) in successors else successors[0]
            successors.remove(successor)
            lost += [f"{path}/{name}" for name in _lost_members(old / path, new / successor)]
        else:
            lost.append(str(path))
    return lost


def _lost_members(old: Path, new: Path) -> list[str]:
    """Of an archive that holds no bundle, such as one for iOS. Debug files have no lasting name."""
    before = [name for name in _members(old) if not is_debug_file(name)]
    after = set(_members(new)) if before else set()
    # Each new name stands for one old name that differs only by a version.
    renamed = Counter(_VERSION.sub("*", name) for name in after.difference(before))
    lost = []
    for name in before:
        if name not in after:
            renamed[_VERSION.sub("*", name)] -= 1
            if renamed[_VERSION.sub("*", name)] < 0:
                lost.append(name)
    return lost


def _members(path: Path) -> list[str]:
    try:
        with open_archive(path, str(path)) as archive:
            return list(archive.members)
    except RefusedArchiveError:  # as for a file that is no archive
        return []
