"""Run environments: this machine, qemu-user, an Android sysroot, and an Android device."""

from .app import app_for
from .base import (
    ANDROID_LOADER,
    BUNDLE,
    MODEL,
    REQUEST,
    CannotRunError,
    Job,
    NotStartedError,
    RunEnvironment,
    cache_bytes,
)
from .choice import find_environments

__all__ = [
    "ANDROID_LOADER",
    "BUNDLE",
    "MODEL",
    "REQUEST",
    "CannotRunError",
    "Job",
    "NotStartedError",
    "RunEnvironment",
    "app_for",
    "cache_bytes",
    "find_environments",
]
