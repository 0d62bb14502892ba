"""Follows docs/getting-started.md with Google's real wheels, and then the guides' commands."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from elfkit import HOST, program, run
from litert_bundler.host.android_sysroots import BUILT_IN
from workspace import CHECKOUT, REAL_DOWNLOADS

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(HOST != "linux-x86_64", reason="the page shows an x86-64 Linux host"),
]


def blocks(name):
    return re.findall(r"```(\w+)\n(.*?)```", (CHECKOUT / "docs" / name).read_text(), re.DOTALL)


def check_session(session, folder, env):
    """Run each command, and compare what it prints. `...` stands for any text."""
    for command, shown in re.findall(r"^\$ (.*)\n((?:[^$\n].*\n|\n)*)", session, re.MULTILINE):
        done = subprocess.run(
            ["bash", "-c", command], cwd=folder, env=env, capture_output=True, text=True
        )
        assert (done.returncode != 0) == ("FAILED" in shown), done.stdout + done.stderr
        said = re.sub(r"glibc 2\.\d+\)", "glibc 2.36)", done.stdout)
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        matches = doctest.OutputChecker().check_output(shown.replace("...\n", "..."), said, flags)
        assert matches, f"$ {command}\n{said}"


def test_every_command_gives_the_output_that_is_shown(tmp_path):
    program("qemu-aarch64")
    git, folder, downloads = program("git"), tmp_path / "wrapper", tmp_path / "downloads"
    run(git, "init", "--bare", tmp_path / "origin")
    run(git, "clone", tmp_path / "origin", folder)
    run(git, "config", "user.name", "Test", cwd=folder)
    run(git, "config", "user.email", "test@example.org", cwd=folder)
    downloads.mkdir()  # The page's reader has no Android sysroot yet.
    sysroot = {pin.sha256 for files in BUILT_IN.values() for pin in files.values()}
    for path in REAL_DOWNLOADS.glob("*"):
        if path.name not in sysroot and len(path.name) == 64:
            (downloads / path.name).symlink_to(path)
    env = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "COLUMNS": "120",
        "LITERT_BUNDLER_DOWNLOADS": str(downloads),
    }

    for language, text in blocks("getting-started.md"):
        if language == "console":
            check_session(text, folder, env)
        else:
            with (folder / {"c": "chat.c", "yaml": "pins.yaml"}[language]).open("a") as file:
                file.write(text)
    assert "v0.20.1" in run(git, "tag", cwd=tmp_path / "origin")

    for guide in ("audit.md", "smoke.md", "troubleshooting.md", "using.md"):
        [session] = [text for language, text in blocks(guide) if language == "console"]
        check_session(session, folder, env)
