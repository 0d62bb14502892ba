"""The CPU features that a library says it needs. Its instructions are not read."""

import re
import struct
from collections.abc import Iterator

from ..elf.image import EM_X86_64, Image
from ..elf.library import Library
from ..elf.notes import aligned, notes
from .constants import Prefix, strings_with

# Google's libraries test the CPU as they load, and hold one such message for each feature.
_CPU_CHECK = re.compile(re.escape(Prefix.CPU_CHECK) + r"([a-z0-9][a-z0-9._-]*) enabled")

_NT_GNU_PROPERTY_TYPE_0 = 5
_GNU_PROPERTY_X86_ISA_1_NEEDED = 0xC0008002
_ISA_LEVEL_BITS = {"x86-64-v2": 0b0010, "x86-64-v3": 0b0100, "x86-64-v4": 0b1000}
_PROPERTY_HEADER = struct.Struct("<II")  # pr_type, pr_datasz
_PROPERTY_ALIGNMENT = 8


def needed_features(library: Library) -> set[str]:
    """Those that its own start-up check names, and the level in its x86 ISA note."""
    features = set()
    for message in strings_with(Prefix.CPU_CHECK, library):
        if match := _CPU_CHECK.match(message):
            features.add(match[1])
    if library.image.machine == EM_X86_64:
        features.update(_isa_levels(library.image))
    return features


def _isa_levels(image: Image) -> Iterator[str]:
    for note in _property_notes(image):
        offset = 0
        while offset + _PROPERTY_HEADER.size <= len(note):
            kind, size = _PROPERTY_HEADER.unpack_from(note, offset)
            start = offset + _PROPERTY_HEADER.size
            if kind == _GNU_PROPERTY_X86_ISA_1_NEEDED:
                bits = int.from_bytes(note[start : start + size], "little")
                yield from (level for level, bit in _ISA_LEVEL_BITS.items() if bits & bit)
            offset = aligned(start + size, _PROPERTY_ALIGNMENT)


def _property_notes(image: Image) -> Iterator[bytes]:
    """The contents of the GNU property notes. Like glibc, this passes over misaligned ones."""
    for note in notes(image, _PROPERTY_ALIGNMENT):
        if note.owner == b"GNU" and note.type == _NT_GNU_PROPERTY_TYPE_0:
            yield note.content
