"""A folder of files, read into facts."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..elf.dynamic import DF_1_PIE, Tag
from ..elf.image import (
    EM_HEXAGON,
    ET_DYN,
    ET_EXEC,
    MAGIC,
    PT_INTERP,
    SHT_NOBITS,
    Image,
    MalformedError,
    NotElfError,
    read_image,
    read_range,
)
from ..elf.library import Library, library_from
from ..findings.rules import RuleId
from ..host.content import head_of, system_without_elf
from ..host.files import is_macos_metadata
from ..targets import EM_AARCH64, Target, is_named_as_library

_ANDROID = b"/system/"  # where its linker is
_E_TYPE = slice(16, 18)  # where the ELF header has the type of the file


def is_library(path: Path) -> bool:
    """A file that is named as a library, or is one under another name."""
    if is_macos_metadata(path.name):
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
    return not is_program(path) and not _is_debug_file(path)


def is_program(path: Path) -> bool:
    """A position-independent program is ET_DYN, as a library is."""
    if not path.is_file() or not head_of(path).startswith(MAGIC) or _is_debug_file(path):
        return False
    try:
        image = read_image(path)
        if image.type != ET_DYN:
            return image.type == ET_EXEC
        loader = image.segment(PT_INTERP)
        if loader and not is_named_as_library(path.name):
            return True
        if loader and read_range(path, loader.offset, len(_ANDROID), "PT_INTERP") == _ANDROID:
            return False  # An app ships its programs as lib*.so, and the same rules hold for them.
        return library_from(image).dynamic.has_flag(Tag.FLAGS_1, DF_1_PIE)
    except MalformedError:
        return False


def _is_debug_file(path: Path) -> bool:
    try:
        sections = read_image(path).sections
    except MalformedError:
        return False
    return any(section.name == ".dynamic" and section.type == SHT_NOBITS for section in sections)


class Unreadable(NamedTuple):
    """Why a file could not be read as a library for the target."""

    rule: RuleId
    message: str


@dataclass(frozen=True)
class Bundle:
    target: Target
    libraries: dict[str, Library]
    dsp_files: dict[str, Image]  # loaded by a Hexagon DSP, not by the CPU
    unreadable: dict[str, Unreadable]
    extracted: bool = True  # False where Android leaves the files inside the APK
    # For an AAR or an npm package, which is no finished app: the libraries of the other packages
    # that are at hand, by name. What it needs beyond those may still come from elsewhere.
    other_packages: Mapping[str, Library] | None = None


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
    if image.machine == EM_HEXAGON and (target.android or target.machine == EM_AARCH64):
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
