"""The verify stage: predicts whether a bundle will load."""

from .stage import BUMP_RULES, apply_waivers, verify_bundle, verify_pinned
from .tools import Tools

__all__ = ["BUMP_RULES", "Tools", "apply_waivers", "verify_bundle", "verify_pinned"]
