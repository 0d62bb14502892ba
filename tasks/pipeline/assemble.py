"""The patch step's work: gathers the fetched and built files into one folder, and patches them."""

import posixpath
from collections.abc import Sequence
from pathlib import Path

from ..errors import BundlerError
from ..fetch.selection import Destinations
from ..host import files
from ..loader.bundle import is_library
from ..manifests.archive import Origins, Provenance
from ..patch import patch_folder
from ..pins import TargetPins
from ..targets import Target
from .digests import Digests
from .project import Project
from .receipts import Step


def assemble(
    folder: Path,
    entry: TargetPins,
    steps: Sequence[Step[Origins]],
    project: Project,
    digests: Digests,
) -> dict[str, Provenance]:
    origins = _link_files_into(folder, entry.target, steps)
    former_names = {}
    for name, origin in origins.items():
        if origin.member:
            former_names[posixpath.basename(origin.member)] = name
    required = {each.library: each.read_names(project.root) for each in entry.exports_to_spare}
    edits = patch_folder(folder, entry.target, entry.edits, former_names, project.scratch, required)
    provenance = {}
    for name, origin in origins.items():
        path = folder / name
        if path.is_symlink():
            source = path.readlink()
            path.unlink()
            files.copy_with_execute_bit(source, path)
            digests.note_copy(source, path)
        provenance[name] = Provenance(origin, edits.get(name, []))
    return provenance


def _link_files_into(folder: Path, target: Target, steps: Sequence[Step[Origins]]) -> Origins:
    """Links, because the patcher writes its own copy of each file that it edits."""
    origins: Origins = {}
    destinations = Destinations(folder)
    for step in steps:
        for name, origin in step.result().items():
            if "/" in name and is_library(step.folder / name):
                raise BundlerError(
                    f"pins.yaml: {target.name} has the library {name} in a folder.",
                    "Put libraries at the top of the bundle, where they are checked.",
                )
            origins[name] = origin
            owner = f"build {origin.build}" if origin.build else f"a source of {target.name}"
            destinations.claim(name, owner).symlink_to(step.folder / name)
    return origins
