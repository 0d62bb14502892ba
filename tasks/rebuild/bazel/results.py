"""Takes a Bazel build's files: its outputs, and what `files` names in the trees that it has."""

import fnmatch
import stat
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ...elf.image import MAGIC
from ...errors import BundlerError
from ...fetch.selection import Destinations, select
from ...host import files
from ...host.content import head_of, is_lfs_pointer
from ...pins import BazelBuild
from ...pins.values import bundle_path
from ...targets import is_named_as_library
from ...text import listing
from .events import BuildEvents

BAZEL_BIN = "bazel-bin"

Results = list[tuple[Path, str]]
"""Files, each with its name in the bundle."""


def tree_of(pattern: str) -> str:
    """`bazel-bin` or `@repository` for a key of `files` that begins so. Empty for the source."""
    top = pattern.removeprefix("./").partition("/")[0]
    return top if top == BAZEL_BIN or top.startswith("@") else ""


def source_files(build: BazelBuild, tree: Path) -> Results:
    """A link counts only if it leads to a file of the tree."""
    found = _selected(build, "", tree, f"the source of build {build.name} ({tree})")
    for path, _name in found:
        if is_lfs_pointer(path):
            raise build.entry.error(
                f"in the source of build {build.name}, {path.relative_to(tree)} is only a "
                "Git LFS pointer.",
                "Take it with a `git` entry under the target's `sources`.",
            )
    return found


def built_files(build: BazelBuild, events: BuildEvents) -> Results:
    found: Results = []
    for top in dict.fromkeys(filter(None, (tree_of(pattern) for pattern, _ in build.files))):
        folder = events.bazel_bin if top == BAZEL_BIN else events.repository_in_use(top.lstrip("@"))
        if not folder:
            raise build.entry.error(
                f"`files` names {top}, which building {build.label} does not use.",
                "Add a target to `label` that needs those files.",
            )
        found += _selected(build, top, folder, f"{top} of build {build.name} ({folder})")
    return found


def _selected(build: BazelBuild, top: str, folder: Path, label: str) -> Results:
    wanted = tuple(entry for entry in build.files if tree_of(entry[0]) == top)
    if not wanted:
        return []
    members, real_folder = {}, folder.resolve()
    # Bazel makes its own trees of links, to wherever it keeps the files.
    for path in files.files_under(folder, through_links=top.startswith("@")):
        if path.is_file() and (top or path.resolve().is_relative_to(real_folder)):
            members[Path(top, path.relative_to(folder)).as_posix()] = path
    selected = select(replace(build, files=wanted), members, label)
    return [(members[file.member], file.name) for file in selected]


def remove_unproven(found: Results, events: BuildEvents, started_ns: int) -> bool:
    """Remove the files of bazel-bin that this run neither wrote nor reported, and say if any.

    They may be left from another commit. If the build needs one, another run makes it again.
    """
    unproven = set()
    for path, _name in found:
        is_generated = events.bazel_bin and path.is_relative_to(events.bazel_bin)
        if is_generated and path not in events.outputs and path.lstat().st_ctime_ns < started_ns:
            unproven.add(path)
    for path in unproven:
        path.parent.chmod(path.parent.stat().st_mode | stat.S_IWUSR)
        path.unlink()
    return bool(unproven)


def outputs(build: BazelBuild, given: list[Path]) -> Iterator[tuple[Path, str]]:
    """Those of the labels' files whose names `output` has."""
    for pattern in build.outputs:
        folder, slash, name = pattern.rpartition("/")
        matching = [path for path in given if fnmatch.fnmatchcase(path.name, name)]
        if len(build.outputs) == 1 and files.is_plain_name(pattern):
            yield _only_output(build, given), pattern
        elif not matching:
            raise BundlerError(
                f"{build.label} gives {listing(path.name for path in given) or 'no file'}, "
                f"and nothing named {name}.",
                "Correct `output`, or take the file under another name with `files`.",
            )
        else:
            for path in matching:
                yield path, bundle_path(build.entry, f"{folder}{slash}{path.name}")


def _only_output(build: BazelBuild, given: list[Path]) -> Path:
    """The one output that is named as `output` is, or as a library, or else the one ELF file."""
    same_name = [path for path in given if path.name == build.output]
    libraries = [path for path in given if is_named_as_library(path.name)]
    elf_files = [path for path in given if path.is_file() and head_of(path).startswith(MAGIC)]
    for candidates in (same_name, libraries, elf_files):
        if len(candidates) == 1:
            return candidates[0]
    names = listing(path.name for path in given) or "no file"
    raise BundlerError(
        f"{build.label} gives {names}; "
        f"it must give one ELF file, or one file named {build.output}.",
        "Name a `cc_binary` with `linkshared = True`, or a `cc_shared_library`.",
    )


def copy_all(found: Results, folder: Path, build: BazelBuild) -> None:
    destinations = Destinations(folder)
    for path, name in dict.fromkeys(found):
        files.copy_with_execute_bit(
            path, destinations.reserve(name, f"{path} of build {build.name}")
        )


def check_names(found: Results, scratch: Path, build: BazelBuild) -> None:
    """Find now, and not after an hour's build, two files that would have one name."""
    destinations = Destinations(scratch)
    for name in filter(files.is_plain_name, dict.fromkeys(build.outputs)):
        destinations.reserve(name, f"the output of build {build.name}")
    for path, name in dict.fromkeys(found):
        destinations.reserve(name, str(path))
