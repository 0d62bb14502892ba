"""Rewrites a library that has no room for its new linkage.

This is a script, run in a child process, because LIEF holds the GIL and can crash on bad input.
Its arguments are the source, the destination, the page size, and the linkage as JSON.
"""

import json
import sys
from typing import Any

import lief

ELF = lief.ELF
TAG = ELF.DynamicEntry.TAG


def make_room_for_segments(binary: ELF.Binary, page_size: int) -> None:
    """Shift the image by whole pages.

    LIEF makes room for more program headers by shifting all that follows them by 4 KB, whatever the page
    size. On larger pages that can put code and data into one page, while every p_align still looks right.
    A gap at the first section makes up the rest of the page.
    """
    first = min((s for s in binary.sections if s.virtual_address and s.size), key=lambda s: s.offset)
    offset, size = first.offset, first.size
    if not binary.relocate_phdr_table(ELF.Binary.PHDR_RELOC.PIE_SHIFT):
        raise SystemExit("LIEF could not make room for more program headers")
    if rest := (offset - first.offset) % page_size:
        first.size = 0  # so that the gap opens in front of it, and notes stay next to each other
        binary.extend(first, rest)
        first.size = size


def set_linkage(binary: ELF.Binary, linkage: dict[str, Any]) -> None:
    files = {need["index"]: need["file"] for need in linkage["version_needs"]}
    for requirement in list(binary.symbols_version_requirement):
        if name := files.get(next(iter(requirement.get_auxiliary_symbols())).other & 0x7FFF):
            requirement.name = name
        else:
            binary.remove_version_requirement(requirement.name)
    for tag in (TAG.NEEDED, TAG.SONAME, TAG.RPATH, TAG.RUNPATH):
        binary.remove(tag)
    for name in reversed(linkage["needed"]):  # LIEF puts each one first
        binary.add_library(name)
    if linkage["soname"] is not None:
        binary.add(ELF.DynamicSharedObject(linkage["soname"]))
    if linkage["rpath"] is not None:
        binary.add(ELF.DynamicEntryRpath(linkage["rpath"]))
    if linkage["runpath"] is not None:
        binary.add(ELF.DynamicEntryRunPath(linkage["runpath"]))


def main(source: str, destination: str, page_size: str, linkage: str) -> None:
    config = ELF.ParserConfig()
    config.page_size = int(page_size)
    binary = ELF.parse(source, config)
    if binary is None:
        raise SystemExit("LIEF cannot read the file")
    make_room_for_segments(binary, int(page_size))
    set_linkage(binary, json.loads(linkage))
    binary.write(destination)


if __name__ == "__main__":
    main(*sys.argv[1:])
