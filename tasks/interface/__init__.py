"""What a bundle offers to the code that uses it, and how that is compared with an API baseline."""

from .baseline import Interface, read_baseline
from .breaks import (
    check_baseline_is_current,
    check_compatibility,
    check_targets_remain,
    missing_baseline,
)
from .changes import next_baseline
from .mismatches import check_headers
from .reading import interface_of, wheel_bindings, with_facts

__all__ = [
    "Interface",
    "check_baseline_is_current",
    "check_compatibility",
    "check_headers",
    "check_targets_remain",
    "interface_of",
    "missing_baseline",
    "next_baseline",
    "read_baseline",
    "wheel_bindings",
    "with_facts",
]
