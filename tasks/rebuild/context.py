"""What the build kinds share: `run(build, context) -> BuildResult`, and a long build's log."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..addresses import redact
from ..errors import BundlerError
from ..fetch.store import Store
from ..host import process, terminal
from ..host.toolchain.compiler import Compiler
from ..host.toolchain.programs import Ndk
from ..manifests.archive import BuildInputs, Origin
from ..targets import Target
from ..text import last_lines, listing

_LOG_LIMIT = 16 * 1024 * 1024  # of its start, and again of its end
_SHOWN = 200  # characters of the latest line
_START_REMEDY = "A script needs a first line that names an installed interpreter, as in #!/bin/sh."


@dataclass(frozen=True, kw_only=True)
class BuildContext:
    """All that a build may use besides its own entry in pins.yaml."""

    target: Target
    root: Path  # the directory of pins.yaml, to which the build's paths are relative
    folder: Path  # where the build leaves its files
    earlier: Sequence[Path]  # the folders of fetched files and earlier outputs that it may read
    inputs: Sequence[Path]  # the user's files that its entry names
    private: Path  # a scratch directory, removed after the build
    work: Path  # kept between builds; a tool's cache goes in a directory of its own here
    compiler_cache: Path
    store: Store
    ndk: Ndk | None  # set if the build uses the NDK
    symbols: bool = False  # leave debug information and a build id in the output

    @property
    def compiler(self) -> Compiler:
        return Compiler(
            self.target, self.root, self.private, self.compiler_cache, self.ndk, self.symbols
        )

    def manifest_name(self, path: Path) -> str:
        """A file outside the project goes by its name, to keep local paths out of manifests."""
        if path.is_relative_to(self.root):
            return path.relative_to(self.root).as_posix()
        return path.name


class BuildResult(NamedTuple):
    origin: Origin  # the record of each output in the manifest
    inputs: BuildInputs
    files_read: list[Path]  # where the build read a file of the user's, or looked for one


def run_logged(
    command: process.Command,
    *,
    cwd: Path,
    env: Mapping[str, str | None],
    log_path: Path,
    append: bool = False,
) -> process.Completed:
    """Run `command`, and write what it prints to `log_path`."""
    unfinished: list[str] = []  # An address is recognised only in a whole line.

    def write(text: str) -> None:
        finished, line_end, rest = text.rpartition("\n")
        if line_end:
            lines = redact("".join([*unfinished, finished]))
            unfinished.clear()
            log_file.write(f"{lines}\n")
            latest = lines.rpartition("\n")[2]
            terminal.show_progress(latest[:_SHOWN].strip(), at_once=True)
        unfinished.append(rest)

    with log_path.open("a" if append else "w", encoding="utf-8", buffering=1) as log_file:
        ended = process.run(
            command,
            remedy=_START_REMEDY,
            cwd=cwd,
            env=env,
            stderr=subprocess.STDOUT,
            limit=_LOG_LIMIT,
            write=write,
            name_leftovers=True,
        )
        log_file.write(redact("".join(unfinished)))
    return ended


def check_finished(description: str, ended: process.Completed) -> None:
    """A process that had to be stopped may have written only a part of its output."""
    if ended.left_running:
        raise BundlerError(
            f"{description} exited while {listing(ended.left_running)} was still running. "
            "That was stopped, so the output may be incomplete.",
            "End the script with `wait`. Stop any server that it starts, or start that with "
            "`setsid`.",
        )


def failure(
    description: str,
    ended: process.Completed,
    log_path: Path,
    advice: str = "",
    first_error: re.Pattern[str] | None = None,
) -> BundlerError:
    """The error that says how `description` ended, with the last lines of its log.

    Where the log has a `first_error` before those lines, that is shown too.
    """
    output = log_path.read_text(encoding="utf-8")
    shown = last_lines(output)
    if first_error and (first := first_error.search(output)):
        start = last_lines(first[0])
        if start.splitlines()[0] not in shown:
            shown = f"{start}\n  ...\n{shown}"
    return BundlerError(
        f"{description} {ended.ending}:\n{shown}",
        f"{advice} The whole log is {log_path}.".lstrip(),
    )
