"""Who opens what: the files that a bundle loads as it runs, which no DT_NEEDED entry shows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from xml.sax.saxutils import quoteattr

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
    is_upstreams: bool = True  # It shares structures with the runtime of its own release.
    takes_cxx_objects: bool = False  # behind its C API
    entry_points: tuple[str, ...] = ()  # Each release looks up one, and holds its name as a string.

    def matches(self, file: str) -> bool:
        return re.fullmatch(self.file_pattern, file) is not None


_NO_NPU = "The NPU will go unused."
SAMPLER = PlugInKind(
    r"libLiteRtTopK\w+Sampler\.so", Lookup.BARE_NAME, "That sampler will go unused."
)
ACCELERATOR = PlugInKind(
    r"libLiteRt\w+Accelerator\.so",
    Lookup.BARE_NAME,
    "That accelerator will not register.",
    takes_cxx_objects=True,
)
DISPATCH = PlugInKind(
    r"libLiteRtDispatch\w*\.so",
    Lookup.FOLDER_SCAN,
    _NO_NPU,
    entry_points=("LiteRtDispatchGetApi", "LiteRtDispatchQueryInterface"),
)
COMPILER = PlugInKind(r"libLiteRtCompilerPlugin\w*\.so", Lookup.FOLDER_SCAN, _NO_NPU)
SKEL = PlugInKind(r"libQnn\w+Skel\.so", Lookup.DSP, _NO_NPU, is_upstreams=False)
KINDS = (SAMPLER, ACCELERATOR, DISPATCH, COMPILER, SKEL)

CONSTRAINT_PROVIDER = "libGemmaModelConstraintProvider.so"

_QNN_STUB = re.compile(r"(libQnn[A-Za-z]+V\d+)Stub\.so")

# The device maker's libraries that LiteRT and its plug-ins open.
GPU_LIBRARIES = ("libOpenCL.so", "libvndksupport.so")  # An app should declare both.
_GPU_LIBRARY = re.compile(r"lib(OpenCL(-\w+)?|GLES_mali|vndksupport)\.so")
_NPU_LIBRARY = re.compile(r"lib([ac]dsprpc|neuron\w*_adapter[\w.]*|edgetpu_\w+)\.so")


@dataclass(frozen=True)
class Opening:
    """A library that asks for a plug-in, which may or may not be in the bundle."""

    opener: Library
    file: str
    kind: PlugInKind


def moves_with_runtime(file: str) -> bool:
    kind = kind_of(file)
    return kind.is_upstreams if kind else file == CONSTRAINT_PROVIDER


def kind_of(file: str) -> PlugInKind | None:
    for kind in KINDS:
        if kind.matches(file):
            return kind
    return None


def openings(libraries: Iterable[Library]) -> Iterator[Opening]:
    for library in libraries:
        for file in sorted(libraries_named_by(library) - {library.name}):
            kind = kind_of(file)
            if kind and kind is not SKEL:
                yield Opening(library, file, kind)
        if stub := _QNN_STUB.fullmatch(library.name):  # It puts the name together as it runs.
            yield Opening(library, f"{stub[1]}Skel.so", SKEL)


def searched_for(libraries: dict[str, Library]) -> Iterator[Opening]:
    """The openings of one of `libraries` by another that go by the opener's search path."""
    for opening in openings(libraries.values()):
        if opening.kind.lookup is Lookup.BARE_NAME and opening.file in libraries:
            yield opening


def vendor_libraries(library: Library) -> set[str]:
    """The device maker's libraries that `library` may open."""
    named = libraries_named_by(library)
    return {name for name in named if _GPU_LIBRARY.fullmatch(name) or _NPU_LIBRARY.fullmatch(name)}


def npu_drivers(library: Library) -> set[str]:
    """Those of which an NPU's plug-in needs one. LiteRT itself names them even without an NPU."""
    if kind_of(library.name) in (DISPATCH, COMPILER) or library.name.startswith("libQnn"):
        return set(filter(_NPU_LIBRARY.fullmatch, libraries_named_by(library)))
    return set()


def declaration(name: str) -> str:
    """The line of an AndroidManifest.xml without which an app cannot open a vendor's library."""
    return f'<uses-native-library android:name={quoteattr(name)} android:required="false" />'
