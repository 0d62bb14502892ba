"""Reads the command line with argparse, and decides whether doit can run it by itself.

The task creators need it too, since doit does not tell them which tasks were asked for.
"""

import re
from argparse import REMAINDER, SUPPRESS, ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from doit.cmd_base import DodoTaskLoader
from doit.cmd_run import Run
from doit.doit_cmd import DoitMain

from ..host import log
from .usage import COMMANDS, DOITS_COMMANDS, STAGES, suggestion

_OWN_OPTION = re.compile(r"-q|-h|-C.*|--(quiet|help|json|strict|directory(=.*)?)")


@dataclass(frozen=True)
class CommandLine:
    needs_bundler: bool  # whether doit could not run it by itself
    command: str = "run"  # a command of litert-bundler or of doit
    # For `run`, the tasks. For any other command, all the other arguments.
    arguments: list[str] = field(default_factory=list)
    options: Namespace = field(default_factory=lambda: _parser().parse_args([]))

    @property
    def tasks(self) -> list[str]:
        """Without options, and without variables such as mode=strict."""
        return [each for each in self.arguments if not each.startswith("-") and "=" not in each]


class Parser(ArgumentParser):
    """Answers a mistake with one line and a hint, in place of the whole usage."""

    def read(self, arguments: Sequence[str]) -> Namespace:
        options, unknown = self.parse_known_intermixed_args(arguments)
        if unknown:
            flag = unknown[0].partition("=")[0]
            known = re.findall(r"--[\w-]+", self.format_help()) if flag.startswith("--") else []
            self.error(
                f"unrecognized arguments: {' '.join(unknown)}", suggestion(flag, known, self.prog)
            )
        return options

    def error(self, message: str, hint: str = "") -> NoReturn:
        log.error(f"{message}.\n{hint or f'`{self.prog} --help` lists what there is.'}")
        raise SystemExit(2)  # as argparse does


def add_common_options(parser: ArgumentParser) -> None:
    parser.add_argument("-q", "--quiet", action="store_true", help="print only the results")
    parser.add_argument("-C", "--directory", type=Path, metavar="DIR", help="run in the folder DIR")


def _parser(*, with_doits_options: bool = False) -> Parser:
    parser = Parser("litert-bundler", add_help=False, allow_abbrev=with_doits_options)
    add_common_options(parser)
    for flags in (["-h", "--help"], ["--version"], ["--json"], ["--strict"]):
        parser.add_argument(*flags, action="store_true")
    parser.add_argument("-a", "--always-execute", dest="always", action="store_true")
    parser.add_argument("-n", "--process", dest="jobs", type=int)
    if with_doits_options:  # so that their values are not taken for tasks
        for option in (*Run.base_options, *Run.cmd_options, *DodoTaskLoader.cmd_options):
            flags = [f"-{option['short']}"] if option.get("short") else []
            flags += [f"--{option[key]}" for key in ("long", "inverse") if option.get(key)]
            if flags and option["name"] not in ("always", "num_process"):
                action = "store_true" if option.get("type") is bool else "store"
                parser.add_argument(*flags, dest=option["name"], action=action, default=SUPPRESS)
    return parser


def _leading_options(arguments: Sequence[str], *, under_doit: bool) -> Namespace:
    """The options before the first task or command. `rest` is that, and all that follows it."""
    parser = _parser(with_doits_options=under_doit)
    parser.add_argument("rest", nargs=REMAINDER)
    return parser.parse_known_args(arguments)[0]


def read_own(arguments: Sequence[str]) -> CommandLine:
    """The command line of `litert-bundler`."""
    leading = _leading_options(arguments, under_doit=False)
    if leading.rest and leading.rest[0] in (*COMMANDS, *DOITS_COMMANDS):
        command, *after = leading.rest
        return CommandLine(True, command, [*arguments[: -len(leading.rest)], *after], leading)
    parser = _parser()
    parser.add_argument("steps", nargs="*")
    options = parser.read(arguments)
    return CommandLine(True, "run", options.steps, options)


def read_doits(arguments: Sequence[str]) -> CommandLine:
    """The command line of `doit`, which may have a command or an option that doit lacks."""
    leading = _leading_options(arguments, under_doit=True)
    before = list(arguments[: len(arguments) - len(leading.rest)])
    first, *after = leading.rest or ["package"]
    if first == "run":
        return read_doits([*before, *after])
    if first in COMMANDS:
        needs_bundler = True
    elif first.partition(":")[0] in STAGES:
        needs_bundler = any(map(_OWN_OPTION.fullmatch, arguments))
    else:  # What follows a command of doit's, or a task of the user's, is for that.
        needs_bundler = first in DOITS_COMMANDS and any(map(_OWN_OPTION.fullmatch, before))
    if needs_bundler:
        return read_own([*split_dodo_options(before)[1], *leading.rest])
    if any(first == command.get_name() for command in DoitMain.DOIT_CMDS):
        return CommandLine(False, first, after)
    return CommandLine(False, "run", leading.rest, leading)


def split_dodo_options(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """doit's options that say where the dodo.py is, and the other arguments."""
    parser = Parser("doit", add_help=False, allow_abbrev=False)
    parser.add_argument("-f", "--file")
    parser.add_argument("-d", "--dir")
    parser.add_argument("-k", "--seek-file", action="store_true")
    found, others = parser.parse_known_args(arguments)
    options = [f"--{name}={value}" for name in ("file", "dir") if (value := getattr(found, name))]
    return [*options, "-k"] if found.seek_file else options, others
