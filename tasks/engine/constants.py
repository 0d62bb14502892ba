"""The C strings among a library's constants, which tell what its symbols do not."""

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import chain
from weakref import WeakKeyDictionary

from ..elf.dynamic import Tag
from ..elf.image import (
    PF_W,
    SHF_ALLOC,
    SHF_EXECINSTR,
    SHF_WRITE,
    SHT_PROGBITS,
    decode,
    encode,
    read_range,
)
from ..elf.library import Library


class Prefix(StrEnum):
    """The starts of the strings that can be asked for. One pass over a file finds them all."""

    CPU_CHECK = "This binary was compiled with "
    GPU_DELEGATE = "LITERT_"
    LIBRARY = "lib"
    LITERT = "LiteRt"
    SAMPLER = "LiteRtTopK"
    SAMPLER_CLASS = "N6litert2lm17TopK"
    STATIC_SAMPLER = "Static WebGPU sampler"


_CHUNK_SIZE = 1024 * 1024
_LONGEST_STRING = 256  # with its NUL; chunks overlap by this much, so none is lost between two
_UNWIND_TABLES = (".eh_frame", ".eh_frame_hdr", ".gcc_except_table")  # large, and without strings
# A file name can be followed by more, as in a message.
_LIBRARY_NAME = re.compile(r"lib[\w.+-]+\.so(?![\w.])", re.ASCII)
# Matched in reversed data, where the NUL comes first and so can be searched for quickly.
_REVERSED_IDENTIFIER = re.compile(rb"\0(\w{2,255})")
_SOURCE_PATH = re.compile(rb"third_party/[\w/]*")
_START_OF_A_PART = re.compile(r"^|(?<=_)|(?<=[a-z0-9])(?=[A-Z_])")

_scanned: WeakKeyDictionary[Library, dict[Prefix, set[str]]] = WeakKeyDictionary()


def strings_with(prefix: Prefix, library: Library) -> frozenset[str]:
    """Each text that runs from `prefix` to a NUL.

    It can be the end of a longer string, because linkers store "b" as the end of "ab".
    """
    if library not in _scanned:
        _scanned[library] = _scan(library)
    return frozenset(_scanned[library][prefix])


def libraries_named_by(library: Library) -> set[str]:
    """The `lib*.so` file names among the constants, which the library may pass to `dlopen`."""
    names = set()
    for text in strings_with(Prefix.LIBRARY, library):
        if match := _LIBRARY_NAME.match(text):
            names.add(match[0])
    return names


def identifiers_in(library: Library) -> set[str]:
    """The last word of each string in its data, which may be the name of a symbol.

    So may its last parts, since a linker stores "create" as the end of "plug_create".
    """
    words = set()
    for chunk in _chunks(library, [*_constant_data(library), *_writable_data(library)]):
        words.update(_REVERSED_IDENTIFIER.findall(chunk[::-1]))
    names: set[str] = set()
    for word in (decode(each[::-1]) for each in words):
        names.update(word[part.start() :] for part in _START_OF_A_PART.finditer(word))
    return names


def texts_in(library: Library, wanted: Iterable[str]) -> set[str]:
    """Those of the texts that occur among its constants, or in the names of its symbols."""
    missing = set(map(encode, wanted))
    found = set()
    for chunk in chain(_chunks(library, _constant_data(library)), [library.dynamic.strings]):
        # Many are paths of source files. One pass gathers those, and they are few.
        paths = b"\0".join(set(_SOURCE_PATH.findall(chunk)))
        found |= {
            text for text in missing if text in (paths if _SOURCE_PATH.fullmatch(text) else chunk)
        }
        missing -= found
    return set(map(decode, found))


def _scan(library: Library) -> dict[Prefix, set[str]]:
    found: dict[Prefix, set[str]] = {prefix: set() for prefix in Prefix}
    for chunk in _chunks(library, _constant_data(library)):
        for prefix, strings in found.items():
            strings.update(_strings_in(chunk, encode(prefix)))
    return found


def _chunks(library: Library, ranges: Iterable[range]) -> Iterator[bytes]:
    for constants in ranges:
        end = min(constants.stop, library.image.size)
        for offset in range(constants.start, end, _CHUNK_SIZE):
            size = min(_CHUNK_SIZE + _LONGEST_STRING, end - offset)
            yield read_range(library.path, offset, size, "a section")


def _strings_in(chunk: bytes, prefix: bytes) -> Iterator[str]:
    start = chunk.find(prefix)
    while start >= 0:
        end = chunk.find(b"\0", start, start + _LONGEST_STRING)
        if end >= 0:
            yield decode(chunk[start:end])
        start = chunk.find(prefix, start + 1)


def _constant_data(library: Library) -> Iterator[range]:
    """The file offsets of read-only data.

    The dynamic string table is left out, because the names in it are those of symbols.
    """
    image = library.image
    if image.sections:
        for section in image.sections:
            access = section.flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR)
            is_constant = section.type == SHT_PROGBITS and access == SHF_ALLOC
            if is_constant and section.name not in _UNWIND_TABLES:
                yield range(section.offset, section.file_end)
        return
    # With no section headers, take the read-only segments on both sides of the string table.
    strings_start = image.offset_of(library.dynamic.values[Tag.STRTAB], 0, "DT_STRTAB")
    strings_end = strings_start + len(library.dynamic.strings)
    for load in image.loads:
        if not load.flags & PF_W:
            yield range(load.offset, min(load.file_end, strings_start))
            yield range(max(load.offset, strings_end), load.file_end)


def _writable_data(library: Library) -> list[range]:
    """A constant table lies here too if it holds pointers, since the loader has to write those."""
    return [range(load.offset, load.file_end) for load in library.image.loads if load.flags & PF_W]
