"""A comparison as JSON. docs/outputs.md describes the fields. No list in it is cut short."""

from collections.abc import Sequence
from typing import Any

from ...interface import Interface, changes
from .comparing import Comparison
from .snapshot import Pair


def pairs_as_json(pairs: Sequence[Pair], comparison: Comparison) -> list[dict[str, Any]]:
    records = []
    for pair in pairs:
        old, new = (side.interface if side else None for side in (pair.old, pair.new))
        names = (
            changes.counterparts(old, new)
            if old and new
            else dict.fromkeys(old.files if old else ())
        )
        functions = changes.function_changes(old, new) if old and new else []
        record = {
            "bundle": pair.title,
            "old": _side(old),
            "new": _side(new),
            "files_added": sorted(new.files.keys() - names.values()) if new else [],
            "files_dropped": [name for name, new_name in names.items() if not new_name],
            "files_changed": _changed_files(old, new) if old and new else [],
            "functions_changed": [
                {"name": each.name, "old": each.old, "new": each.new} for each in functions
            ],
            "changes": [
                {"section": each.topic.value, "text": each.text} for each in comparison[pair.title]
            ],
        }
        records.append(record)
    return records


def _side(interface: Interface | None) -> dict[str, Any] | None:
    if not interface:
        return None
    facts = interface.facts
    return {
        "target": interface.target,
        "floor": facts and facts.floor,
        "cpu_features": facts and facts.cpu_features,
        "samplers": facts and facts.samplers,
        "gpu_backends": facts and facts.gpu_backends,
        "c_abi": interface.revision and interface.revision.family,
        "c_abi_since": interface.c_abi if interface.c_abi_is_certain else None,
    }


def _changed_files(old: Interface, new: Interface) -> list[dict[str, Any]]:
    records = []
    for old_name, new_name in changes.counterparts(old, new).items():
        if not new_name:
            continue
        (before, needed_before), (after, needed_after) = _file(old, old_name), _file(new, new_name)
        functions_before, functions_after = set(old.files[old_name]), set(new.files[new_name])
        if before != after:
            record = {
                "old": before,
                "new": after,
                "needed_added": sorted(needed_after - needed_before) if before["size"] else [],
                "needed_removed": sorted(needed_before - needed_after) if after["size"] else [],
                "functions_added": sorted(functions_after - functions_before),
                "functions_removed": sorted(functions_before - functions_after),
            }
            records.append(record)
    return records


def _file(interface: Interface, name: str) -> tuple[dict[str, Any], set[str]]:
    """Its fields, and what it needs. A baseline of an earlier release has only its name."""
    facts = interface.facts.files.get(name) if interface.facts else None
    fields = {"name": name, "size": facts and facts.size, "sha256": facts and facts.sha256}
    return fields, set(facts.needed if facts else ())
