"""Writes one library with a new linkage: in place if it has room, with LIEF if not."""

import json
import shutil
import sys
from dataclasses import asdict
from pathlib import Path

from .. import process
from ..elf import in_place
from ..elf.dynamic import Linkage
from ..elf.image import MalformedError
from ..elf.library import Library, read_library
from ..errors import BundlerError
from ..targets import Target
from .guarantee import broken_guarantee

_LIEF_CHILD = Path(in_place.__file__).with_name("lief_child.py")
_REMEDY = "The file was not changed. Link it with the SONAME, DT_NEEDED and RUNPATH that it needs (docs/builds.md)."


def write_linkage(library: Library, wanted: Linkage, target: Target, destination: Path) -> None:
    """Write the edited copy to `destination`, and raise unless it keeps the patcher's guarantees."""
    try:
        if writes := in_place.plan_writes(library, wanted):
            shutil.copyfile(library.path, destination)
            with destination.open("r+b") as stream:
                for address, data in writes.items():
                    stream.seek(library.image.offset_of(address, len(data), "an edit"))
                    stream.write(data)
        elif library.image.sections:
            arguments = [library.path, destination, str(target.page_size), json.dumps(asdict(wanted))]
            outcome = process.run([sys.executable, "-P", _LIEF_CHILD, *map(str, arguments)], timeout=600)
            outcome.check(f"LIEF, while editing {library.name} for {target.name},", _REMEDY)
        else:
            raise MalformedError("it has no room, and no section headers to go by")
        problem = broken_guarantee(library, read_library(destination), wanted, target)
    except MalformedError as error:
        problem = str(error)
    if problem:
        raise BundlerError(f"{library.name} for {target.name} cannot be edited safely: {problem}.", _REMEDY)
