"""The `bazel` build kind."""

from .build import run

__all__ = ["run"]
