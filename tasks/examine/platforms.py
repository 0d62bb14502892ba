"""Recognises libraries for the platforms that are no target, so that they can be skipped."""

import re
from collections.abc import Sequence
from pathlib import Path

from ..elf.image import EM_HEXAGON, MalformedError, read_image
from ..elf.library import library_from
from ..host.content import head_of, system_without_elf
from ..loader.platform_names import other_platform_named
from ..targets import EM_AARCH64, EM_X86_64

_MUSL_LIBRARY = re.compile(r"(libc\.musl|ld-musl)-.*")


def foreign_libraries(
    libraries: Sequence[Path], folder_names: Sequence[str], *, has_target: bool
) -> dict[Path, str]:
    """Those of one folder's libraries that are not meant for a target, each with its platform.

    `has_target` says that the folder's path or a wheel's tag names a target. A wrong file there
    is a fault, and so is one that lies among files for a target.
    """
    foreign = {}
    for library in libraries:
        if platform := other_platform_named(library.name, folder_names, _platform_of(library)):
            foreign[library] = platform
    if has_target:
        return foreign
    whole_folder = dict(foreign)
    for library in libraries:
        platform = foreign.get(library) or _platform_of(library)
        if not platform:
            return foreign
        whole_folder[library] = platform
    return whole_folder


def _platform_of(library: Path) -> str | None:
    """What a file's content shows it to be for. None for a target's, or a damaged one."""
    if not library.is_file():
        return None
    if system := system_without_elf(head_of(library)):
        return system
    try:
        image = read_image(library)
        if image.machine == EM_HEXAGON:  # these belong to an Android bundle
            return None
        if image.machine not in (EM_AARCH64, EM_X86_64) or image.bits != 64:
            return image.machine_text
        needed = library_from(image).linkage.needed
    except MalformedError:
        return None
    if any(_MUSL_LIBRARY.fullmatch(name) for name in needed):
        return "musl"
    return None
