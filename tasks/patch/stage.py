"""Plans the edits for a folder of libraries, and then replaces each library that needs one."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ..elf.dynamic import Linkage
from ..errors import os_errors
from ..host import files, log
from ..loader.bundle import Bundle, read_bundle
from ..pins import Edits
from ..targets import Target
from . import lief_process
from .exports import describe_trimming, plan_exports
from .plan import describe, plan_bundle
from .write import can_raise_alignment, write_aligned, write_library


def patch_folder(
    folder: str | Path,
    target: Target,
    edits: Sequence[Edits] = (),
    former_names: Mapping[str, str] | None = None,
    scratch: Path | None = None,
    required_exports: Mapping[str, Sequence[str]] | None = None,
) -> dict[str, list[str]]:
    """Patch the libraries in `folder`, and return the edits made to each.

    `former_names` maps the name that a file had upstream to the one that it has now.
    `required_exports` has, by file, names or globs that survive a `keep_exports`. A file that
    cannot be read as a library stays as it is, for the verifier to report.
    """
    with os_errors(folder):
        bundle = read_bundle(Path(folder), target)
        aliases = _find_aliases(bundle)
        for alias in aliases:
            del bundle.libraries[alias]
        edits = [replace(entry, file=aliases.get(entry.file, entry.file)) for entry in edits]
        plan = plan_bundle(bundle, edits, {**(former_names or {}), **aliases})
        kept = plan_exports(bundle, edits, plan, required_exports or {})
        return _apply(bundle, plan, kept, scratch) | _align_dsp_files(bundle, scratch)


@contextmanager
def _replacement(path: Path, scratch: Path | None) -> Iterator[Path]:
    """A path to write to. What is written there replaces `path` if the block ends well."""
    file = _file_to_replace(path)
    with files.scratch(scratch or file.parent) as private:
        yield private / path.name
        shutil.copymode(path, private / path.name)
        shutil.move(private / path.name, file)


def _align_dsp_files(bundle: Bundle, scratch: Path | None) -> dict[str, list[str]]:
    made = {}
    for name, image in bundle.dsp_files.items():
        if can_raise_alignment(image, bundle.target):
            with _replacement(image.path, scratch) as destination:
                made[name] = [write_aligned(image, bundle.target, destination)]
            text = f"{bundle.target.name}: raised the alignment of {name}, as Google Play requires."
            log.info("patched", says=text, target=bundle.target.name, file=name, edits=made[name])
    return made


def _apply(
    bundle: Bundle, plan: Mapping[str, Linkage], kept: Mapping[str, set[int]], scratch: Path | None
) -> dict[str, list[str]]:
    target = bundle.target
    made = {}
    for name, library in bundle.libraries.items():
        if name not in plan and name not in kept:
            continue
        lief_process.start()
        wanted = plan.get(name, library.linkage)
        with _replacement(library.path, scratch) as destination:
            write_library(library, wanted, kept.get(name), target, destination)
        made[name] = describe(library.linkage, wanted)
        if name in kept:
            made[name].append(describe_trimming(library, kept[name]))
        log.info("patched", says="", target=target.name, file=name, edits=made[name])
    return made


def _file_to_replace(path: Path) -> Path:
    """The file that a link leads to, or the link itself if that file is outside its folder."""
    folder, real_path = path.parent.resolve(), path.resolve()
    if real_path.is_relative_to(folder):
        return real_path
    return folder / path.name


def _find_aliases(bundle: Bundle) -> dict[str, str]:
    """The main name of each library that has several, by each of its other names."""
    names_by_file: dict[Path, list[str]] = {}
    for name, library in bundle.libraries.items():
        names_by_file.setdefault(_file_to_replace(library.path), []).append(name)
    aliases = {}
    for file, names in names_by_file.items():
        soname = bundle.libraries[names[0]].linkage.soname
        main_name = next(name for name in (soname, file.name, *names) if name and name in names)
        for name in names:
            if name != main_name:
                aliases[name] = main_name
    return aliases
