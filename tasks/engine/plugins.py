"""Who opens what: the files that a bundle loads as it runs, which no DT_NEEDED entry shows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from ..elf.library import Library
from .constants import libraries_named_by


class Lookup(Enum):
    """How a plug-in is found."""

    BARE_NAME = auto()  # `dlopen` searches for it, by the search path of the library that calls
    FOLDER_SCAN = auto()  # LiteRT lists a folder that the app names, and opens what matches
    DSP = auto()  # the DSP's own loader reads it from a folder, at the request of a stub


@dataclass(frozen=True)
class PlugInKind:
    """One kind of plug-in. A library opens those whose file names are among its constants."""

    file_pattern: str
    lookup: Lookup
    harm: str  # what happens if it is not found
    opener_pattern: str = r".*"

    def matches(self, file: str) -> bool:
        return re.fullmatch(self.file_pattern, file) is not None


SAMPLER = PlugInKind(
    r"libLiteRtTopK\w+Sampler\.so", Lookup.BARE_NAME, "That sampler will go unused."
)
ACCELERATOR = PlugInKind(
    r"libLiteRt\w+Accelerator\.so", Lookup.BARE_NAME, "That accelerator will not register."
)
DISPATCH = PlugInKind(
    r"libLiteRt(Dispatch|CompilerPlugin)\w*\.so", Lookup.FOLDER_SCAN, "The NPU will go unused."
)
SKEL = PlugInKind(
    r"libQnn\w+Skel\.so", Lookup.DSP, "The NPU will go unused.", opener_pattern=r"libQnn\w+Stub\.so"
)
KINDS = (SAMPLER, ACCELERATOR, DISPATCH, SKEL)

# The device maker's libraries that LiteRT and its plug-ins open: OpenCL and the NPU drivers.
_VENDOR_LIBRARY = re.compile(
    r"lib(OpenCL(-\w+)?|GLES_mali|vndksupport|[ac]dsprpc|neuron\w*_adapter[\w.]*|edgetpu_\w+)\.so"
)


@dataclass(frozen=True)
class Opening:
    """A library that asks for a plug-in, which may or may not be in the bundle."""

    opener: Library
    file: str
    kind: PlugInKind


def kind_of(file: str) -> PlugInKind | None:
    for kind in KINDS:
        if kind.matches(file):
            return kind
    return None


def openings(libraries: Iterable[Library]) -> Iterator[Opening]:
    for library in libraries:
        for file in sorted(libraries_named_by(library) - {library.name}):
            kind = kind_of(file)
            if kind and re.fullmatch(kind.opener_pattern, library.name):
                yield Opening(library, file, kind)


def searched_for(libraries: dict[str, Library]) -> Iterator[Opening]:
    """The openings of one of `libraries` by another that go by the opener's search path."""
    for opening in openings(libraries.values()):
        if opening.kind.lookup is Lookup.BARE_NAME and opening.file in libraries:
            yield opening


def vendor_libraries(library: Library) -> set[str]:
    """The device maker's libraries that `library` may open."""
    return set(filter(_VENDOR_LIBRARY.fullmatch, libraries_named_by(library)))
