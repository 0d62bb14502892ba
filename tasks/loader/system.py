"""What a platform offers to a bundle."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..elf.dynamic import VersionNeed
from ..elf.library import Library
from ..elf.symbols import Symbol
from ..targets import Target, Version

NEVER: Version = (999,)
"""The minimum OS version of something that no release offers."""


class MinimumVersion(NamedTuple):
    """The oldest release that offers something which a library uses."""

    since: Version
    cause: str  # the symbol, library or ELF feature


@dataclass(frozen=True)
class Family:
    """Symbols that are recognised by a pattern in their names, and the libraries that have them."""

    pattern: str
    libraries: tuple[str, ...]
    since: Version = ()


def owners_by_family(families: Sequence[Family], symbol: str) -> dict[str, Version]:
    """The libraries of the first family that matches, each with its first release."""
    for family in families:
        if re.fullmatch(family.pattern, symbol):
            return dict.fromkeys(family.libraries, family.since)
    return {}


class System(ABC):
    oldest_version: Version
    """The minimum OS version of a library that asks for nothing."""

    always_loaded: tuple[str, ...] = ()
    """Libraries that every lookup reaches, needed or not."""

    always_versioned: tuple[str, ...] = ()
    """Libraries that give every symbol a version, and whose symbols we only guess from patterns.

    If a file was linked against one of them, an import with no version does not come from there.
    """

    def __init__(self, target: Target) -> None:
        self.target = target

    @abstractmethod
    def library_since(self, name: str) -> Version | None:
        """The first release that has this library; None if it is not the platform's."""

    @abstractmethod
    def owners(self, symbol: str, need: VersionNeed | None) -> dict[str, Version]:
        """The platform's libraries that have this symbol, each with the release that added it."""

    @abstractmethod
    def accepts(self, definition: Symbol, provider: Library, need: VersionNeed | None) -> bool:
        """Whether the loader binds an import that asks for version `need` to this definition."""

    @abstractmethod
    def knows_symbols_of(self, name: str) -> bool:
        """Whether `owners` covers this library."""

    @abstractmethod
    def feature_minimums(self, library: Library) -> Iterator[MinimumVersion]:
        """What the file's format asks of the loader."""

    def dependencies(self, name: str) -> tuple[str, ...]:
        """The dependencies of a system library that its users can rely on."""
        return ()

    def has(self, name: str) -> bool:
        return name in self.target.system_libraries or self.library_since(name) is not None
