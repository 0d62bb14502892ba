"""The places where the runner can run: this machine, qemu-user, and an Android device."""

from .choice import find_place
from .place import BUNDLE, MODEL, CannotRunError, Job, Place

__all__ = ["BUNDLE", "MODEL", "CannotRunError", "Job", "Place", "find_place"]
