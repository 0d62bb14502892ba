"""`bump`: moves the pins to another upstream version, all or nothing."""

from .trial import Bump, bump

__all__ = ["Bump", "bump"]
