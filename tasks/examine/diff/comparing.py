"""Decides which old bundle each new one is compared with, and lists what changed."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath

from ...host import files
from ...interface import Interface
from ...interface.breaks import changed_prototypes, changed_shapes, counterparts, name_list
from ...text import size_text
from ...verify import Tools
from .snapshot import ChangedFile, Snapshot, file_changes, snapshots_of

Bundles = Mapping[PurePath, Snapshot]
"""Snapshots by the places of their bundles within one input."""

_VERSION = re.compile(r"\d+(\.\d+)+([-.]?(a|b|rc|dev|post)?\d+)*")


@dataclass(frozen=True)
class Pair:
    title: str
    old: Snapshot | None
    new: Snapshot | None


def _pair_bundles(old: Bundles, new: Bundles) -> Iterator[Pair]:
    """Every bundle of either side is in exactly one pair."""
    if len(old) == len(new) == 1:  # two single bundles are compared even if their targets differ
        (before,), (after,) = old.values(), new.values()
        title = " -> ".join(dict.fromkeys([before.target, after.target]))
        yield Pair(title, before, after)
        return
    for target in sorted({each.target for each in [*old.values(), *new.values()]}):
        yield from _pair_by_place(target, _of_target(old, target), _of_target(new, target))


def _of_target(bundles: Bundles, target: str) -> Bundles:
    return {place: each for place, each in bundles.items() if each.target == target}


def _pair_by_place(target: str, old: Bundles, new: Bundles) -> Iterator[Pair]:
    if len(old) <= 1 and len(new) <= 1:
        yield Pair(target, next(iter(old.values()), None), next(iter(new.values()), None))
        return
    dropped, added = dict(old), dict(new)
    for key_of in _KEYS:
        old_places = _by_unique_key(dropped, old, key_of)
        for key, place in _by_unique_key(added, new, key_of).items():
            if key in old_places:
                yield Pair(f"{target} {place}", dropped.pop(old_places[key]), added.pop(place))
    for place, snapshot in dropped.items():
        yield Pair(f"{target} {place}", snapshot, None)
    for place, snapshot in added.items():
        yield Pair(f"{target} {place}", None, snapshot)


def _whole_place(place: PurePath, _side: Bundles) -> str:
    return str(place)


def _without_versions(place: PurePath, _side: Bundles) -> str:
    return _VERSION.sub("*", str(place))


def _below_shared_folder(place: PurePath, side: Bundles) -> str:
    return _without_versions(place.relative_to(os.path.commonpath(list(side))), side)


_Key = Callable[[PurePath, Bundles], str]
_KEYS: tuple[_Key, ...] = (_whole_place, _without_versions, _below_shared_folder)
"""What two places can have in common, from the most certain to the least."""


def _by_unique_key(unpaired: Bundles, side: Bundles, key_of: _Key) -> dict[str, PurePath]:
    places: dict[str, list[PurePath]] = {}
    for place in unpaired:
        places.setdefault(key_of(place, side), []).append(place)
    return {key: group[0] for key, group in places.items() if len(group) == 1}


@dataclass(frozen=True)
class Change:
    heading: str
    text: str
    is_detail: bool = False  # it belongs to the library named above it, and is shown indented


Comparison = dict[str, list[Change]]
"""Changes under their titles, which are usually target names."""


def compare_inputs(old_path: Path, new_path: Path) -> Comparison:
    return compare_pairs(pair_inputs(old_path, new_path))


def pair_inputs(old_path: Path, new_path: Path) -> list[Pair]:
    tools = Tools.find()
    old = snapshots_of(old_path, tools)
    new = snapshots_of(new_path, tools)
    return sorted(_pair_bundles(old, new), key=lambda pair: pair.title)


def lost_files(old: Path, new: Path, pairs: Iterable[Pair]) -> list[str]:
    """Of two releases' folders: what only the old one has, beside bundles and their archives."""
    if not (old.is_dir() and new.is_dir()):
        return []
    places = [pair.old.place for pair in pairs if pair.old]
    candidates = []
    for path in map(PurePath, files.names_under(old)):
        is_hidden = any(part.startswith(".") for part in path.parts)
        in_bundle = any(path.is_relative_to(at) or at.is_relative_to(path) for at in places)
        if not is_hidden and not in_bundle:
            candidates.append(path)
    # Each new file stands for one old file of its name, in whatever folder.
    remaining = Counter(_VERSION.sub("*", PurePath(name).name) for name in files.names_under(new))
    lost = []
    for path in sorted(candidates, key=lambda path: not (new / path).exists()):
        name = _VERSION.sub("*", path.name)
        remaining[name] -= 1
        if remaining[name] < 0:
            lost.append(str(path))
    return lost


def compare_pairs(pairs: Iterable[Pair]) -> Comparison:
    comparison = {}
    for pair in pairs:
        if not pair.old:
            comparison[pair.title] = [Change("bundle", "added")]
        elif not pair.new:
            comparison[pair.title] = [Change("bundle", "dropped")]
        else:
            comparison[pair.title] = compare(pair.old, pair.new)
    return comparison


def compare(old: Snapshot, new: Snapshot) -> list[Change]:
    changes = [
        *_file_changes(old, new),
        Change("C ABI", name_list(_abi_changes(old.interface, new.interface))),
        Change("floor", _transition(old.floor, new.floor)),
        Change("CPU", _transition(old.cpu, new.cpu)),
        Change("samplers", _transition(old.samplers, new.samplers)),
        Change("findings new", name_list(new.findings - old.findings)),
        Change("findings gone", name_list(old.findings - new.findings)),
    ]
    return [change for change in changes if change.text]


def compare_interfaces(old: Interface, new: Interface) -> list[Change]:
    """As much of `compare` as two records can tell."""
    names = counterparts(old, new)
    changes = [
        Change("files added", name_list(new.files.keys() - names.values())),
        Change("files dropped", name_list(name for name in names if not names[name])),
    ]
    for name, new_name in names.items():
        if new_name and old.files[name] != new.files[new_name]:
            before, after = set(old.files[name]), set(new.files[new_name])
            changes.append(Change(new_name, f"{len(before)} -> {len(after)} functions"))
            changes += _api_changes(after - before, before - after)
    changes.append(Change("C ABI", name_list(_abi_changes(old, new))))
    return [change for change in changes if change.text]


def _api_changes(added: Collection[str], removed: Collection[str]) -> Iterator[Change]:
    yield Change(f"C API added ({len(added)})", name_list(added), is_detail=True)
    yield Change(f"C API removed ({len(removed)})", name_list(removed), is_detail=True)


def _abi_changes(old: Interface, new: Interface) -> Iterator[str]:
    if shapes := changed_shapes(old, new):
        yield " -> ".join(shape.description for shape in shapes)
    for name in changed_prototypes(old, new):
        yield f"{name} changed"


def _file_changes(old: Snapshot, new: Snapshot) -> Iterator[Change]:
    changes = file_changes(old, new)
    added = [f"{file.name} ({size_text(file.size)})" for file in changes.added]
    yield Change("files added", name_list(added))
    yield Change("files dropped", name_list(file.name for file in changes.dropped))
    other_files = []
    for file in changes.changed:
        if file.new.is_library:
            yield from _library_changes(file)
        else:
            other_files.append(file.new.name)
    yield Change("other files changed", name_list(other_files))


def _library_changes(file: ChangedFile) -> Iterator[Change]:
    old, new = file.old, file.new
    summary = f"{size_text(old.size)} -> {size_text(new.size)} ({new.size - old.size:+,} bytes)"
    if old.name != new.name:
        summary += f", was {old.name}"
    yield Change(new.name, summary)

    yield Change("DT_NEEDED added", name_list(file.needed_added), is_detail=True)
    yield Change("DT_NEEDED removed", name_list(file.needed_removed), is_detail=True)
    yield from _api_changes(file.functions_added, file.functions_removed)
    if old.other_exports != new.other_exports:
        counts = f"{old.other_exports:,} -> {new.other_exports:,}"
        yield Change("C++ and other exports", counts, is_detail=True)


def _transition(old: str, new: str) -> str:
    if old == new:
        return f"{new} (unchanged)"
    return f"{old} -> {new}"
