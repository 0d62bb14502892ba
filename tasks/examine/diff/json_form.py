"""`diff --json`. docs/bumping.md describes the fields. No list in it is cut short."""

from collections.abc import Sequence
from typing import Any

from ...findings import Report
from .pairing import Pair
from .snapshot import ChangedFile, Snapshot, file_changes


def as_json(pairs: Sequence[Pair], report: Report) -> dict[str, Any]:
    """docs/bumping.md describes the fields. No list in it is cut short."""
    verdict = report.as_json()
    return {
        "schema": 1,
        "ok": report.ok,
        "pairs": [_pair(pair) for pair in pairs],
        "findings": verdict["findings"],
        "skipped": verdict["skipped"],
        "waived": verdict["waived"],
    }


def _pair(pair: Pair) -> dict[str, Any]:
    changes = file_changes(pair.old, pair.new)
    return {
        "bundle": pair.title,
        "old": _side(pair.old),
        "new": _side(pair.new),
        "files_added": sorted(file.name for file in changes.added),
        "files_dropped": sorted(file.name for file in changes.dropped),
        "files_changed": [_changed_file(file) for file in changes.changed],
    }


def _side(snapshot: Snapshot | None) -> dict[str, Any] | None:
    if not snapshot:
        return None
    summary = snapshot.report.bundles[0]
    return {
        "target": summary.target,
        "floor": summary.floor,
        "cpu_features": summary.cpu_features,
        "samplers": summary.samplers,
        "c_abi": snapshot.c_abi,
    }


def _changed_file(file: ChangedFile) -> dict[str, Any]:
    old, new = file.old, file.new
    return {
        "old": {"name": old.name, "size": old.size, "sha256": old.sha256},
        "new": {"name": new.name, "size": new.size, "sha256": new.sha256},
        "needed_added": file.needed_added,
        "needed_removed": file.needed_removed,
        "functions_added": file.functions_added,
        "functions_removed": file.functions_removed,
    }
