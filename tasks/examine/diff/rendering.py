"""A comparison as text for a terminal, as Markdown for a pull request, or as JSON."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...findings import Report
from ...findings.render import markdown_escape
from ...text import one_line
from .comparing import Change, Comparison, Pair
from .snapshot import ChangedFile, Snapshot, file_changes

_LONGEST_REPEATED_TEXT = 80
_WRAPPER = textwrap.TextWrapper(
    width=120, subsequent_indent=" " * 6, break_long_words=False, break_on_hyphens=False
)


def as_text(comparison: Comparison) -> str:
    lines = []
    for title, changes in _without_repeats(comparison).items():
        lines.append(title)
        for change in changes:
            lines += _WRAPPER.wrap(one_line(f"  {_indent(change)}{change.heading}: {change.text}"))
    return "\n".join(lines)


def as_markdown(title: str, comparison: Comparison) -> str:
    lines = [f"## {markdown_escape(title)}"]
    for section, changes in _without_repeats(comparison).items():
        lines += ["", f"### {markdown_escape(section)}", ""]
        for change in changes:
            heading = markdown_escape(change.heading.strip())
            lines.append(f"{_indent(change)}- **{heading}**: {markdown_escape(change.text)}")
    return "\n".join(lines) + "\n"


def _indent(change: Change) -> str:
    return "  " if change.is_detail else ""


def _without_repeats(comparison: Comparison) -> Comparison:
    """Write a long text that several targets share once, and refer to it after that."""
    first_seen_under: dict[Change, str] = {}
    shortened: Comparison = {}
    for title, changes in comparison.items():
        shortened[title] = []
        for change in changes:
            first_title = first_seen_under.setdefault(change, title)
            if first_title != title and len(change.text) > _LONGEST_REPEATED_TEXT:
                shortened[title].append(replace(change, text=f"as for {first_title}"))
            else:
                shortened[title].append(change)
    return shortened


def as_json(pairs: Sequence[Pair], report: Report) -> dict[str, Any]:
    """docs/outputs.md describes the fields. No list in it is cut short."""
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
    summary, interface = snapshot.report.bundles[0], snapshot.interface
    return {
        "target": summary.target,
        "floor": summary.floor,
        "cpu_features": summary.cpu_features,
        "samplers": summary.samplers,
        "c_abi": interface.shape and interface.shape.family,
        "c_abi_since": interface.c_abi if interface.c_abi_is_certain else None,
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
