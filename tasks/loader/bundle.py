"""A folder of files, read into facts."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..elf.image import (
    EM_HEXAGON,
    ET_DYN,
    MAGIC,
    PT_INTERP,
    SHT_NOBITS,
    Image,
    MalformedError,
    NotElfError,
    read_image,
)
from ..elf.library import Library, library_from
from ..findings.rules import RuleId
from ..host.content import head_of, is_macos_sidecar, system_without_elf
from ..targets import Target, is_named_as_library

_E_TYPE = slice(16, 18)  # where the ELF header has the type of the file


def is_library(path: Path) -> bool:
    """A file that is named as a library, or is one under another name."""
    if is_macos_sidecar(path):
        return False
    if is_named_as_library(path.name):
        return True
    if not path.is_file():
        return False
    head = head_of(path)
    if path.suffix == ".node" and system_without_elf(head):  # other data is named .node too
        return True
    if not head.startswith(MAGIC) or head[_E_TYPE] != ET_DYN.to_bytes(2, "little"):
        return False
    return not _is_program_or_debug_file(path)


def _is_program_or_debug_file(path: Path) -> bool:
    """A position-independent program is ET_DYN too, and so is a library's separate debug file."""
    try:
        image = read_image(path)
    except MalformedError:
        return False
    is_debug_file = any(
        section.name == ".dynamic" and section.type == SHT_NOBITS for section in image.sections
    )
    return is_debug_file or image.segment(PT_INTERP) is not None


class Unreadable(NamedTuple):
    """Why a file could not be read as a library for the target."""

    rule: RuleId
    message: str


@dataclass(frozen=True)
class Bundle:
    target: Target
    libraries: dict[str, Library]
    dsp_files: dict[str, Image]  # loaded by a Hexagon DSP, not by Bionic
    unreadable: dict[str, Unreadable]
    extracted: bool = True  # False where Android leaves the files inside the APK


def read_bundle(
    folder: Path, target: Target, *, every_file: bool = False, without: Collection[Path] = ()
) -> Bundle:
    """Read the libraries in `folder`. With `every_file`, each file is expected to be one."""
    bundle = Bundle(target, libraries={}, dsp_files={}, unreadable={})
    for path in sorted(folder.iterdir()):
        if path in without or path.is_dir() or not (every_file or is_library(path)):
            continue
        try:
            _add_file(bundle, path)
        except NotElfError as error:
            bundle.unreadable[path.name] = Unreadable(RuleId.NOT_ELF, sentence(str(error)))
        except MalformedError as error:
            bundle.unreadable[path.name] = Unreadable(RuleId.MALFORMED_ELF, sentence(str(error)))
    return bundle


def _add_file(bundle: Bundle, path: Path) -> None:
    if not path.is_file():
        raise NotElfError("it is a link that leads nowhere, or not a regular file")
    image = read_image(path)
    target = bundle.target
    if target.android and image.machine == EM_HEXAGON:
        bundle.dsp_files[path.name] = image
    elif image.machine == target.machine and image.bits == 64 and image.little_endian:
        bundle.libraries[path.name] = library_from(image)
    else:
        message = f"It is {image.machine_text}; {target.name} is 64-bit {target.cpu}."
        bundle.unreadable[path.name] = Unreadable(RuleId.WRONG_MACHINE, message)


def sentence(clause: str) -> str:
    """A clause with a capital and a full stop. The program name readelf stays in lower case."""
    if clause.startswith("readelf"):
        return f"{clause}."
    return f"{clause[0].upper()}{clause[1:]}."
