"""Writes one edited file, and keeps the result only if the byte check and LIEF accept it."""

import shutil
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from ..elf import records
from ..elf.dynamic import Linkage
from ..elf.edit.linkage import set_linkage
from ..elf.edit.trimming import write_trimmed
from ..elf.image import Image, MalformedError
from ..elf.library import Library, read_library
from ..errors import BundlerError
from ..loader import google_play
from ..targets import Target
from .byte_check import check_bytes_unchanged
from .lief_check import check_segments_with_lief, check_with_lief


def write_library(
    library: Library,
    wanted: Linkage,
    kept: Collection[int] | None,
    target: Target,
    destination: Path,
) -> None:
    """`kept` holds the indexes of the dynamic symbols that remain, or is None if all do."""
    try:
        copy = _copy(library, wanted, kept, target, destination)
        if wanted != library.linkage:
            with destination.open("r+b") as stream:
                set_linkage(stream, copy, wanted, target.page_size)
        edited = read_library(destination)
        problem = check_bytes_unchanged(library, edited, wanted, target, trimmed=kept is not None)
        problem = problem or check_with_lief(library, destination, wanted, kept)
    except MalformedError as error:
        problem = str(error)
    if not problem:
        return
    remedy = "Link it with the SONAME, DT_NEEDED and RUNPATH that it needs (docs/builds.md)."
    if kept is not None:
        remedy = "Remove its `keep_exports` from pins.yaml, or link it with a version script."
    raise BundlerError(
        f"{library.name} for {target.name} cannot be edited safely: {problem}.",
        f"The file was not changed. {remedy}",
    )


def _copy(
    library: Library,
    wanted: Linkage,
    kept: Collection[int] | None,
    target: Target,
    destination: Path,
) -> Library:
    """Copy the file, trimming it on the way, and return the facts that hold for the copy."""
    if kept is None:
        shutil.copyfile(library.path, destination)
        return library
    texts = [text for _, text in wanted.entries()]
    with destination.open("w+b") as stream:
        write_trimmed(stream, library, kept, texts, target.page_size)
    return read_library(destination)


def can_raise_alignment(image: Image, target: Target) -> bool:
    """Whether it is too low, and each offset agrees with its address modulo the higher one."""
    alignment = google_play.required_alignment(target)
    loads = google_play.underaligned(image, target)
    return bool(loads) and all((load.address - load.offset) % alignment == 0 for load in loads)


def write_aligned(image: Image, target: Target, destination: Path) -> str:
    """Write the edited file, and return the edit as the manifest tells it."""
    alignment = google_play.required_alignment(target)
    loads = google_play.underaligned(image, target)
    header_size = records.header_layouts(image.bits, image.little_endian).program.size
    field = alignment.to_bytes(image.bits // 8, "little" if image.little_endian else "big")
    shutil.copyfile(image.path, destination)
    with destination.open("r+b") as stream:
        for index, segment in enumerate(image.segments):
            if segment in loads:
                header_end = image.segments_offset + (index + 1) * header_size
                stream.seek(header_end - len(field))  # p_align is the last field
                stream.write(field)
    wanted = [replace(each, align=alignment) if each in loads else each for each in image.segments]
    if problem := check_segments_with_lief(image.path, destination, wanted):
        raise BundlerError(
            f"{image.path.name} for {target.name} cannot be edited safely: {problem}.",
            f"The file was not changed. Link it with `-z max-page-size={alignment}`.",
        )
    lowest = min(load.align for load in loads)
    return f"raised PT_LOAD p_align from {lowest} to {alignment}"
