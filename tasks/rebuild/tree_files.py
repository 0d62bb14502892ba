"""Copies the `files` of a Bazel build from its source tree."""

import shutil
from pathlib import Path

from ..fetch.selection import Destinations, select
from ..host import files
from ..host.content import is_lfs_pointer
from ..pins import BazelBuild


def copy_tree_files(build: BazelBuild, tree: Path, folder: Path) -> None:
    """Copy the build's `files`. A link counts only if it leads to a file of the tree."""
    if not build.files:
        return
    real_tree = tree.resolve()
    members = set()
    for path in files.files_under(tree, through_links=False):
        if path.is_file() and path.resolve().is_relative_to(real_tree):
            members.add(path.relative_to(tree).as_posix())
    destinations = Destinations(folder)
    destinations.claim(build.output, f"the output of build {build.name}")
    for file in select(build, members, f"the source of build {build.name} ({tree})"):
        if is_lfs_pointer(tree / file.member):
            raise build.entry.error(
                f"in the source of build {build.name}, {file.member} is only a Git LFS pointer.",
                "Take it with a `git` entry under the target's `sources`.",
            )
        shutil.copyfile(tree / file.member, destinations.claim(file.name, file.member))
