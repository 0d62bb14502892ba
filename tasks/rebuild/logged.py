"""Runs a long build: a progress line while it lasts, a log file, and the error if it fails."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from tqdm import tqdm

from ..errors import BundlerError
from ..host import process
from ..text import last_lines, one_line, redact

_START_REMEDY = "A script needs a first line that names an installed interpreter, as in #!/bin/sh."


def run_logged(
    command: process.Command,
    *,
    title: str,
    cwd: Path,
    env: Mapping[str, str | None],
    log_path: Path,
) -> int:
    """Run `command`, write all that it prints to `log_path`, and return its exit status."""
    with (
        log_path.open("w", encoding="utf-8", buffering=1) as log_file,
        tqdm(desc=title, bar_format="{desc} {elapsed}{postfix}", leave=False, disable=None) as bar,
        process.started(
            command, remedy=_START_REMEDY, cwd=cwd, env=env, stderr=subprocess.STDOUT
        ) as child,
    ):
        for line in child.stdout or ():
            safe_line = redact(line)
            log_file.write(safe_line)
            bar.set_postfix_str(one_line(safe_line.strip()))
        return child.wait()


def failure(subject: str, status: int, log_path: Path, advice: str = "") -> BundlerError:
    """The error that says how `subject` ended, with the last lines of its log."""
    ending = process.Completed(status, "", "").ending
    output = log_path.read_text(encoding="utf-8")
    return BundlerError(
        f"{subject} {ending}:\n{last_lines(output)}",
        f"{advice} The whole log is {log_path}.".lstrip(),
    )
