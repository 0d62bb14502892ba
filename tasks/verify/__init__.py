"""The verify stage: predicts whether a bundle will load."""

from .stage import apply_waivers, verify_bundle, verify_pinned
from .tools import Tools

__all__ = ["Tools", "apply_waivers", "verify_bundle", "verify_pinned"]
