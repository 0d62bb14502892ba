"""Runs a Bazel build's `prepare` command in the private source tree."""

import filecmp
import os
from pathlib import Path

from ..errors import BundlerError
from ..host import files, process
from ..pins import BazelBuild
from ..targets import Target


def run_prepare(build: BazelBuild, target: Target, root: Path, tree: Path) -> None:
    paths = {}
    for word in files.words_naming_files(build.prepare, root):
        paths[word] = _path_to_use(word, build, root, tree)
    command = [paths.get(word, word) for word in build.prepare]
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
    outcome = process.run(command, remedy=remedy, cwd=tree, env=env)
    outcome.check(f"{what}, for {target.name},", f"It ran in {tree}, which is left as it is.")


def _path_to_use(word: str, build: BazelBuild, root: Path, tree: Path) -> str:
    """A word that names a file of the project becomes its absolute path."""
    in_project, in_tree = root / word, tree / word
    if not os.path.lexists(in_tree):
        return str(in_project.absolute())
    if in_tree.is_file() and filecmp.cmp(in_project, in_tree, shallow=False):
        return word
    raise BundlerError(
        f"pins.yaml: `prepare` of build {build.name} names {word}, "
        "which both the project and the source have.",
        "If you mean yours, rename it. If you mean the source's, name it inside a script.",
    )
