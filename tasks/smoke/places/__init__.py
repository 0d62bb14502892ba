"""Where the runner can run: this machine, qemu-user, a root of Bionic, and an Android device."""

from .app import app_for
from .choice import find_places
from .place import (
    ANDROID_LOADER,
    BUNDLE,
    MODEL,
    REQUEST,
    CannotRunError,
    Job,
    NotStartedError,
    Place,
    cache_bytes,
)

__all__ = [
    "ANDROID_LOADER",
    "BUNDLE",
    "MODEL",
    "REQUEST",
    "CannotRunError",
    "Job",
    "NotStartedError",
    "Place",
    "app_for",
    "cache_bytes",
    "find_places",
]
