"""The patch step's work: gathers the fetched and built files into one folder, and patches them."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..elf.image import MalformedError
from ..elf.library import Library, read_library
from ..engine import runtime_name
from ..engine.components import components_in
from ..errors import BundlerError
from ..fetch.selection import Destinations
from ..host import files
from ..interface import wheel_bindings
from ..interface.own_header import OWN_HEADER
from ..interface.reading import own_header
from ..loader.bundle import is_library
from ..manifests.archive import GENERATOR, Gathered, Origin, Origins, Provenance
from ..patch import patch_folder
from ..pins import TargetPins
from ..targets import Target
from .digests import Digests
from .project import Project
from .receipts import Step


def assemble(
    folder: Path,
    entry: TargetPins,
    steps: Sequence[Step[Gathered]],
    project: Project,
    digests: Digests,
) -> dict[str, Provenance]:
    origins = _link_files_into(folder, entry.target, steps)
    runtime = _runtime(folder, origins)
    components = {runtime.name: components_in(runtime)} if runtime else {}  # before any trimming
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
        provenance[name] = Provenance(origin, edits.get(name, []), components.get(name, []))
    for name, origin in write_header(folder, origins, entry.target, project.downloads).items():
        provenance[name] = Provenance(origin, [])
    return provenance


def runtime_bindings(origins: Origins, downloads: Path) -> bytes | None:
    name = runtime_name(list(origins))
    return wheel_bindings(origins[name], downloads) if name else None


def write_header(folder: Path, origins: Origins, target: Target, downloads: Path) -> Origins:
    """Add our header to the files in `folder`, where their runtime came with bindings."""
    bindings = runtime_bindings(origins, downloads)
    runtime = _runtime(folder, origins) if bindings else None
    text = own_header(folder, runtime, target, bindings) if runtime and bindings else None
    if not text:
        return {}
    files.write(folder / OWN_HEADER, text.encode())
    return {OWN_HEADER: Origin(generated=GENERATOR)}


def _runtime(folder: Path, origins: Origins) -> Library | None:
    """None if there is none that can be read, which the verifier reports."""
    name = runtime_name(list(origins))
    with suppress(MalformedError):
        return read_library(folder / name) if name else None
    return None


def _link_files_into(folder: Path, target: Target, steps: Sequence[Step[Gathered]]) -> Origins:
    """Links, because the patcher writes its own copy of each file that it edits."""
    origins: Origins = {}
    destinations = Destinations(folder)
    for step in steps:
        for name, origin in step.recorded_result().origins.items():
            if origin.generated:  # Builds and trimming may change it, so it is written again.
                continue
            if "/" in name and is_library(step.folder / name):
                raise BundlerError(
                    f"pins.yaml: {target.name} has the library {name} in a folder.",
                    "Put libraries at the top of the bundle, where they are checked.",
                )
            origins[name] = origin
            owner = f"build {origin.build}" if origin.build else f"a source of {target.name}"
            destinations.reserve(name, owner).symlink_to(step.folder / name)
    return origins
