"""Runs one of our commands, with the arguments that follow its name."""

import argparse
import re
from contextlib import chdir
from pathlib import Path
from typing import NoReturn

from ..graph.command_line import CommandLine
from ..graph.usage import COMMANDS
from ..host import log
from ..text import nearest
from .commands import (
    accept,
    audit,
    bump,
    diff,
    explain,
    fetch_bionic,
    gpu,
    init,
    merge,
    show,
    smoke,
)

_MODULES = {
    "init": init,
    "audit": audit,
    "smoke": smoke,
    "fetch-bionic": fetch_bionic,
    "show": show,
    "explain": explain,
    "diff": diff,
    "accept": accept,
    "bump": bump,
    "merge": merge,
    "gpu": gpu,
}


def run_command(line: CommandLine, typed_in: Path) -> int:
    """Paths among the arguments are relative to `typed_in`, or to the folder of -C."""
    name = line.command
    parser = _Parser(f"litert-bundler {name}", description=COMMANDS[name], allow_abbrev=False)
    _MODULES[name].add_arguments(parser)
    parser.add_argument("-q", "--quiet", action="store_true", help="log no steps")
    parser.add_argument("-C", "--directory", metavar="DIR", help="run in that folder")
    words = list(line.words)
    if line.as_json:
        words.insert(0, "--json")
    if line.strict:
        words.insert(0, "--strict")
    if line.wants_help:
        words.insert(0, "--help")
    options, unknown = parser.parse_known_intermixed_args(words)
    if unknown:
        parser.refuse(unknown)
    folder = Path()
    if directory := options.directory or line.directory:
        folder = typed_in / directory
    else:
        for option, value in vars(options).items():
            setattr(options, option, _below(typed_in, value))
    with chdir(folder), log.quiet(options.quiet or line.quiet):
        return int(_MODULES[name].run(options))


def _below(folder: Path, value: object) -> object:
    """An option's value, with any path in it taken as relative to `folder`."""
    if isinstance(value, list):
        return [_below(folder, item) for item in value]
    return folder / value if isinstance(value, Path) else value


class _Parser(argparse.ArgumentParser):
    """Answers a mistake with one line and a hint, in place of the whole usage."""

    def refuse(self, unknown: list[str]) -> NoReturn:
        option = unknown[0].partition("=")[0]
        close = None
        if option.startswith("--"):
            close = nearest(option, re.findall(r"--[\w-]+", self.format_help()))
        hint = f"Did you mean '{close}'?" if close else ""
        self.error(f"unrecognized arguments: {' '.join(unknown)}", hint)

    def error(self, message: str, hint: str = "") -> NoReturn:
        hint = hint or f"`{self.prog} --help` lists its options."
        log.error(f"{message}.\n{hint}")
        raise SystemExit(2)  # as argparse does
