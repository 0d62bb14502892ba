"""`diff`: what changed between two bundles."""

from .as_json import pairs_as_json
from .checking import check_pairs
from .comparing import Change, Comparison, Topic, compare, compare_findings, compare_pair
from .pairing import lost_files, pair_inputs
from .rendering import Section, as_markdown, as_text, sections_of
from .snapshot import Pair, Snapshot

__all__ = [
    "Change",
    "Comparison",
    "Pair",
    "Section",
    "Snapshot",
    "Topic",
    "as_markdown",
    "as_text",
    "check_pairs",
    "compare",
    "compare_findings",
    "compare_pair",
    "lost_files",
    "pair_inputs",
    "pairs_as_json",
    "sections_of",
]
