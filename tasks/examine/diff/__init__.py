"""`diff`: what changed between two bundles."""

from .checking import check_pairs
from .comparing import (
    Change,
    Comparison,
    compare,
    compare_inputs,
    compare_interfaces,
    compare_pairs,
    lost_files,
    pair_inputs,
)
from .rendering import as_json, as_markdown, as_text
from .snapshot import Snapshot, take_snapshot

__all__ = [
    "Change",
    "Comparison",
    "Snapshot",
    "as_json",
    "as_markdown",
    "as_text",
    "check_pairs",
    "compare",
    "compare_inputs",
    "compare_interfaces",
    "compare_pairs",
    "lost_files",
    "pair_inputs",
    "take_snapshot",
]
