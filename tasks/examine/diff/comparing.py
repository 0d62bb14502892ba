"""Comparing the snapshots of two bundles."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ...text import listing, size_text
from ...verify import Tools
from .breaks import changed_prototypes
from .pairing import Pair, pair_bundles
from .snapshot import ChangedFile, Snapshot, file_changes, snapshots_of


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
    return sorted(pair_bundles(old, new), key=lambda pair: pair.title)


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
    if old.c_abi and new.c_abi and old.c_abi != new.c_abi:
        yield f"{old.c_abi.description} -> {new.c_abi.description}"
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
