"""A shared library, read once."""

from dataclasses import dataclass
from pathlib import Path

from .dynamic import Dynamic, Linkage, VersionNeed
from .image import ET_DYN, Image, MalformedError, read_image
from .symbols import Symbol, Symbols


@dataclass(frozen=True, eq=False)
class Library:
    image: Image
    dynamic: Dynamic
    symbols: Symbols
    linkage: Linkage  # the file's own, or the one that a patch plans for it

    @property
    def path(self) -> Path:
        return self.image.path

    @property
    def name(self) -> str:
        return self.path.name

    def exports(self, name: str) -> bool:
        """Whether `dlsym` would find `name` here."""
        return any(not symbol.hidden for symbol in self.symbols.definitions(name))

    def exports_any(self, pattern: str) -> bool:
        """The same for a name or a glob."""
        matches = self.symbols.matching([pattern])[pattern]
        return any(not symbol.hidden for symbol in matches.values())

    def version_need(self, symbol: Symbol) -> VersionNeed | None:
        """The version that an import asks for, if it asks for one."""
        for need in self.linkage.version_needs:
            if need.index == symbol.version_index:
                return need
        return None


def library_from(image: Image) -> Library:
    if image.bits != 64 or not image.little_endian or image.type != ET_DYN:
        raise MalformedError("it is not a 64-bit shared library")
    dynamic = Dynamic(image)
    return Library(image, dynamic, Symbols(image, dynamic), dynamic.linkage)


def read_library(path: Path) -> Library:
    return library_from(read_image(path))
