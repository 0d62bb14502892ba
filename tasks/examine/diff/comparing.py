"""Decides which old bundle each new one is compared with, and lists what changed."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath

from ...text import listing, size_text
from ...verify import Tools
from .breaks import changed_prototypes
from .snapshot import ChangedFile, Snapshot, changed_shapes, file_changes, snapshots_of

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
        Change("C ABI", _names(_abi_changes(old, new))),
        Change("floor", _transition(old.floor, new.floor)),
        Change("CPU", _transition(old.cpu, new.cpu)),
        Change("samplers", _transition(old.samplers, new.samplers)),
        Change("findings new", _names(new.findings - old.findings)),
        Change("findings gone", _names(old.findings - new.findings)),
    ]
    return [change for change in changes if change.text]


def _abi_changes(old: Snapshot, new: Snapshot) -> Iterator[str]:
    if shapes := changed_shapes(old, new):
        yield " -> ".join(shape.description for shape in shapes)
    for name in changed_prototypes(old, new):
        yield f"{name} changed"


def _file_changes(old: Snapshot, new: Snapshot) -> Iterator[Change]:
    changes = file_changes(old, new)
    added = [f"{file.name} ({size_text(file.size)})" for file in changes.added]
    yield Change("files added", _names(added))
    yield Change("files dropped", _names(file.name for file in changes.dropped))
    other_files = []
    for file in changes.changed:
        if file.new.is_library:
            yield from _library_changes(file)
        else:
            other_files.append(file.new.name)
    yield Change("other files changed", _names(other_files))


def _library_changes(file: ChangedFile) -> Iterator[Change]:
    old, new = file.old, file.new
    summary = f"{size_text(old.size)} -> {size_text(new.size)} ({new.size - old.size:+,} bytes)"
    if old.name != new.name:
        summary += f", was {old.name}"
    yield Change(new.name, summary)

    yield Change("DT_NEEDED added", _names(file.needed_added), is_detail=True)
    yield Change("DT_NEEDED removed", _names(file.needed_removed), is_detail=True)
    added, removed = file.functions_added, file.functions_removed
    yield Change(f"C API added ({len(added)})", _names(added), is_detail=True)
    yield Change(f"C API removed ({len(removed)})", _names(removed), is_detail=True)
    if old.other_exports != new.other_exports:
        counts = f"{old.other_exports:,} -> {new.other_exports:,}"
        yield Change("C++ and other exports", counts, is_detail=True)


def _names(names: Iterable[str]) -> str:
    """A sorted list. LiteRT-LM's own functions come first, since a long list is cut short."""
    ordered = sorted(names, key=lambda name: (not name.startswith("litert_lm_"), name))
    return listing(ordered)


def _transition(old: str, new: str) -> str:
    if old == new:
        return f"{new} (unchanged)"
    return f"{old} -> {new}"
