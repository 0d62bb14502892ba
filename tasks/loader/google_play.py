"""What Google Play asks of Hexagon DSP files. Bionic never maps them, so nothing else applies."""

from collections.abc import Sequence

from ..elf.image import Image, Segment
from ..targets import Target

_PAGE_SIZE = 16384
# The folders that hold one folder for each ABI: in an APK or app bundle, an AAR, a Gradle project.
_LIBRARY_FOLDERS = ("lib", "jni", "jniLibs")
_DATA_FOLDERS = ("assets", "res")


def required_alignment(target: Target) -> int:
    """A target with smaller pages has given up on Play's check. Larger ones do not raise it."""
    return min(target.page_size, _PAGE_SIZE) if target.android else 0


def underaligned(image: Image, target: Target) -> list[Segment]:
    return [load for load in image.loads if load.align < required_alignment(target)]


def is_library_folder(names: Sequence[str], target: Target) -> bool:
    """Whether Play checks the folder that has this path within a package."""
    if any(name in _DATA_FOLDERS for name in names):
        return False
    return any(tuple(names[-2:]) == (parent, target.abi) for parent in _LIBRARY_FOLDERS)
