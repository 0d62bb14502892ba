"""Moves a built library's debug information to a file that debuggers find by its build id."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from ..elf.image import Image, MalformedError, read_image, read_range
from ..errors import BundlerError
from ..host import log, process
from ..manifests.archive import DEBUG_FOLDER

_BUILD_ID_SECTION = ".note.gnu.build-id"
_NOTE_HEADER_SIZE = 16  # two sizes, a type, and the name "GNU\0"
_DWARF_SECTIONS = (".debug_info", ".zdebug_info")


def split_debug_info(folder: Path, outputs: Sequence[str], strip: Path) -> None:
    """A glob may match a vendor's file, which is left alone unless it has debug information."""
    for path in sorted({path for pattern in outputs for path in folder.glob(pattern)}):
        if path.parent == folder and path.is_file():
            _split(path, strip, is_named=path.name in outputs)


def _split(library: Path, strip: Path, *, is_named: bool) -> None:
    """Strip `library`, and keep the unstripped file as .build-id/ab/cdef.debug beside it."""
    try:
        image = read_image(library)
        build_id = _build_id(image)
    except MalformedError:
        return  # The verifier reports it.
    has_dwarf = any(section.name in _DWARF_SECTIONS for section in image.sections)
    if not is_named and not (build_id and has_dwarf):
        log.warning(f"{library.name} has no debug information to keep, so it is shipped as it is.")
        return
    if not build_id:
        raise BundlerError(
            f"{library.name} has no build id, which `symbols` needs to match it to its debug file.",
            "Link it with `-Wl,--build-id=sha1`. A `command` build has that in $LDFLAGS.",
        )
    if not has_dwarf and not any(section.name == ".symtab" for section in image.sections):
        raise BundlerError(
            f"{library.name} was stripped by its build, so its debug file would have no symbols.",
            "For upstream's runtime, add `--define=keep_litertlm_symbols=true` to `flags`. "
            "Otherwise link without -s or --strip-all, or remove `symbols` from pins.yaml.",
        )
    if not has_dwarf:
        log.warning(
            f"{library.name} has no debug information, so its symbols give no line numbers. "
            "Compile it with -g, and do not strip it."
        )
    debug_file = library.parent / DEBUG_FOLDER / build_id[:2] / f"{build_id[2:]}.debug"
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(library, debug_file)
    process.run([strip, "--strip-unneeded", library]).check(
        f"Stripping {library.name}", f"Check that {strip} is LLVM's llvm-strip."
    )


def _build_id(image: Image) -> str | None:
    for section in image.sections:
        if section.name == _BUILD_ID_SECTION:
            note = read_range(image.path, section.offset, section.size, "the build id")
            return note[_NOTE_HEADER_SIZE:].hex()
    return None
