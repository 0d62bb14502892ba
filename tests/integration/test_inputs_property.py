"""After a change to any file that the pins name, the result is that of a clean build."""

import random
import shutil

import pytest
from elfkit import ANDROID, BUILT_IN_CODE, runtime
from workspace import Workspace

RUNTIME = "libLiteRtLm.so"
SCRIPT = """#!/bin/sh -e
cat "$1" "$2" data/* >"$LITERT_BUNDLER_OUT/made.txt"
echo {} >>"$LITERT_BUNDLER_OUT/made.txt"
"""
# Each file's text, for a number.
FILES = {
    "used.txt": "extra_{}",
    "build.sh": SCRIPT,
    "first.txt": "first {}",
    "second.txt": "second {}",
    "data/a.txt": "a {}",
    "shim.c": '#include "shim.h"\nint shim(void) {{ return VALUE * 10 + {}; }}',
    "include/shim.h": "#define VALUE {}",
    "check.sh": "exit 0 # {}",
    "ios.tar": "ios {}",
}
ADDED = "data/b.txt"


def set_file(root, name, number):
    (root / name).parent.mkdir(exist_ok=True)
    (root / name).write_text(FILES.get(name, "{}").format(number))
    if name.endswith(".sh"):
        (root / name).chmod(0o755)


def write(project):
    library = runtime(project.root, code=BUILT_IN_CODE + "char extra_0, extra_1;")
    for name in FILES:
        set_file(project.root, name, 0)
    entry = {
        "sources": [project.source(library)],
        "build": ["text", "shim"],
        "patch": {RUNTIME: {"keep_exports": ["litert_lm_*"]}},
        "require": {"exports": {RUNTIME: "used.txt"}},
        "checks": [["sh", "check.sh"]],
    }
    command = {"run": ["./build.sh", "first.txt", "second.txt"], "inputs": ["data"]}
    builds = {
        "text": {"command": command, "output": "made.txt"},
        "shim": {"cc": {"sources": ["shim.c"], "include": ["include"]}, "output": "libShim.so"},
    }
    project.write({ANDROID: entry}, builds=builds, package={"extra": ["ios.tar"]})


def checkout(project, folder):
    shutil.rmtree(folder, ignore_errors=True)
    leave_out = shutil.ignore_patterns("cache", "dist")
    return Workspace(shutil.copytree(project.root, folder, ignore=leave_out))


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_change_gives_a_clean_builds_bytes_directly_and_through_merge(project, tmp_path, seed):
    write(project)
    project.run()
    for name in random.Random(seed).sample([*FILES, ADDED], len(FILES) + 1):
        stale = shutil.copytree(project.dist, tmp_path / "stale", dirs_exist_ok=True)
        set_file(project.root, name, 1)
        clean = checkout(project, tmp_path / "clean")
        clean.run()
        project.run()
        assert project.published() == clean.published(), name

        release = checkout(project, tmp_path / "release")
        is_merged = release.run("merge", stale, ok=None).returncode == 0
        assert release.published() == (clean.published() if is_merged else {}), name
        release.run("merge", project.dist)
        assert release.published() == clean.published(), name
