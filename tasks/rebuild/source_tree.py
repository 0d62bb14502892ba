"""Lays out a private copy of a Bazel build's source: unpacked, patched and overlaid."""

import re
import shutil
from pathlib import Path

from ..errors import BundlerError
from ..fetch import unpack_source
from ..fetch.store import Store
from ..host import files, process
from ..host.git import git
from ..pins import BazelBuild
from ..text import last_lines


def prepare_tree(build: BazelBuild, store: Store, tree: Path) -> None:
    files.remove(tree)
    tree.mkdir(parents=True)
    unpack_source(build.source, store, tree)
    for patch in build.patches:
        _apply_patch(store.root / patch, tree)
    for place, local in build.overlay:
        _overlay(store.root / local, tree, place)
    for place, source in build.overlay_downloads:
        shutil.copyfile(store.get(source), _vacate(tree / place, tree))


def _overlay(local: Path, tree: Path, place: str) -> None:
    """Copy the file or folder `local` to `place` in the tree."""
    for path in files.files_under(local):
        destination = tree / place / path.relative_to(local)
        if destination == tree:  # A single file with no place keeps its name, at the top.
            destination /= path.name
        shutil.copy(path, _vacate(destination, tree))


def _vacate(destination: Path, tree: Path) -> Path:
    """Make room for a file of the overlay, and return its path."""
    place = destination.relative_to(tree)
    if not destination.parent.resolve().is_relative_to(tree.resolve()):
        raise BundlerError(
            f"The overlay {place} lies behind a link that leaves the source.",
            "Choose another place.",
        )
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        destination.unlink(missing_ok=True)
    except OSError as error:
        raise BundlerError(
            f"The overlay cannot write the file {place} in the source: {error.strerror}.",
            "A file cannot take the place of a folder, nor a folder that of a file.",
        ) from None
    return destination


def _apply_patch(patch: Path, tree: Path) -> None:
    content = patch.read_bytes()
    outcome = _git_apply(patch.name, content, tree)
    if outcome.status == 0:
        return
    if b"\r\n" in content:  # A checkout on Windows may have changed the patch's line ends.
        retried = _git_apply(patch.name, content.replace(b"\r\n", b"\n"), tree)
        if retried.status == 0:
            return
    where = _failed_hunk(content.decode(errors="replace"), outcome.stderr)
    raise BundlerError(
        f"{patch} does not apply{where}:\n{last_lines(outcome.stderr)}",
        "Make the patch again against the pinned source, with `git diff`.",
    )


def _git_apply(name: str, content: bytes, tree: Path) -> process.Completed:
    # If git found the user's repository above the tree, it would take the patch's paths as
    # relative to that repository, and skip them all without an error.
    env = {"GIT_CEILING_DIRECTORIES": str(tree.resolve().parent)}
    with files.scratch(tree.parent) as private:
        (private / name).write_bytes(content)
        return git("apply", "--whitespace=nowarn", str(private / name), cwd=tree, env=env)


def _failed_hunk(patch_text: str, stderr: str) -> str:
    """Words that say which hunk git refused. They are empty if git does not tell."""
    failed = re.search(r"patch failed: (.+):(\d+)", stderr)
    if not failed:
        return ""
    file, line = failed.groups()
    _, _, hunks = patch_text.partition(f"/{file}")
    header = re.search(rf"^@@ -{line}\b.*?@@", hunks, re.MULTILINE)
    if header:
        return f" at the hunk {header[0]} of {file}"
    return f" at the hunk of line {line} of {file}"
