"""A Bazel build's private copy of its source: unpacked, patched, overlaid and prepared."""

import filecmp
import os
import re
import shutil
from pathlib import Path

from ...addresses import redact
from ...errors import BundlerError
from ...fetch import unpack_source
from ...fetch.store import Store
from ...host import files, log, process
from ...host.toolchain.git import git
from ...pins import BazelBuild
from ...targets import Target
from ...text import last_lines
from ..context import check_finished

_WARNING = re.compile(r"\bwarn(ing)?\b|\u26a0", re.IGNORECASE)  # the word, or the sign


def prepare_tree(build: BazelBuild, store: Store, tree: Path) -> None:
    files.remove(tree)
    tree.mkdir(parents=True)
    unpack_source(build.source, store, tree)
    for patch in build.patches:
        _apply_patch(store.root / patch, tree)
    for relative_path, local in build.overlay:
        _overlay(store.root / local, tree, relative_path)
    for relative_path, source in build.overlay_downloads:
        shutil.copyfile(store.get(source), _vacate(tree / relative_path, tree))


def _overlay(local: Path, tree: Path, relative_path: str) -> None:
    """Copy the file or folder `local` to `relative_path` in the tree."""
    for path in files.files_under(local):
        destination = tree / relative_path / path.relative_to(local)
        if destination == tree:  # A single file with no destination keeps its name, at the top.
            destination /= path.name
        shutil.copy(path, _vacate(destination, tree))


def _vacate(destination: Path, tree: Path) -> Path:
    """Make room for a file of the overlay, and return its path."""
    relative_path = destination.relative_to(tree)
    if not destination.parent.resolve().is_relative_to(tree.resolve()):
        raise BundlerError(
            f"The overlay {relative_path} lies behind a link that leaves the source.",
            "Choose another destination.",
        )
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        destination.unlink(missing_ok=True)
    except OSError as error:
        raise BundlerError(
            f"The overlay cannot write the file {relative_path} in the source: {error.strerror}.",
            "A file cannot replace a folder, and a folder cannot replace a file.",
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
    """A phrase that says which hunk git refused. It is empty if git does not tell."""
    failed = re.search(r"patch failed: (.+):(\d+)", stderr)
    if not failed:
        return ""
    file, line = failed.groups()
    _, _, hunks = patch_text.partition(f"/{file}")
    header = re.search(rf"^@@ -{line}\b.*?@@", hunks, re.MULTILINE)
    if header:
        return f" at the hunk {header[0]} of {file}"
    return f" at the hunk of line {line} of {file}"


def run_prepare(build: BazelBuild, target: Target, root: Path, tree: Path, log_path: Path) -> None:
    """A script that cannot make an edit often just says so, and exits with 0."""
    paths = {}
    for argument in files.arguments_naming_files(build.prepare, root):
        paths[argument] = _path_to_use(argument, build, root, tree)
    command = [paths.get(argument, argument) for argument in build.prepare]
    env = {
        "LITERT_BUNDLER_PROJECT": str(root.absolute()),
        "LITERT_BUNDLER_TARGET": target.name,
        # The tree lies inside the user's repository, which the script's git must not find.
        "GIT_CEILING_DIRECTORIES": str(tree.resolve().parent),
        "GIT_DIR": None,
        "GIT_WORK_TREE": None,
    }
    what = f"`prepare` of build {build.name}"
    remedy = f"Write {what} as a program and its arguments, as in [bash, tools/prepare.sh]."
    outcome = process.run(command, remedy=remedy, cwd=tree, env=env, name_leftovers=True)
    log_path.write_text(redact(outcome.stdout + outcome.stderr), encoding="utf-8")
    outcome.check(f"{what}, for {target.name},", f"It ran in {tree}, which is left as it is.")
    check_finished(f"{what}, for {target.name},", outcome)
    lines = (outcome.stdout + outcome.stderr).splitlines()
    warnings = [line for line in lines if _WARNING.search(line)]
    other_errors = [line for line in outcome.stderr.splitlines() if not _WARNING.search(line)]
    if said := last_lines("\n".join([*other_errors, *warnings])):
        log.warning(f"{what}, for {target.name}, says:\n{said}")


def _path_to_use(argument: str, build: BazelBuild, root: Path, tree: Path) -> str:
    """An argument that names a file of the project becomes its absolute path."""
    in_project, in_tree = root / argument, tree / argument
    if not os.path.lexists(in_tree):
        return str(in_project.absolute())
    if in_tree.is_file() and filecmp.cmp(in_project, in_tree, shallow=False):
        return argument
    raise BundlerError(
        f"pins.yaml: `prepare` of build {build.name} names {argument}, "
        "which both the project and the source have.",
        "To use the project's file, rename it. To use the source's file, refer to it from inside "
        "a script.",
    )
