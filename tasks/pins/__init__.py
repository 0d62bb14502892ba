"""pins.yaml, read into typed and frozen values."""

from ..findings import Waiver
from .model import (
    BazelBuild,
    Build,
    CcBuild,
    CommandBuild,
    Edits,
    GitSource,
    Packaging,
    Pins,
    PreflightBuild,
    Source,
    TargetPins,
)
from .parse import load_pins

__all__ = [
    "BazelBuild",
    "Build",
    "CcBuild",
    "CommandBuild",
    "Edits",
    "GitSource",
    "Packaging",
    "Pins",
    "PreflightBuild",
    "Source",
    "TargetPins",
    "Waiver",
    "load_pins",
]
