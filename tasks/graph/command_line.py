"""Reads the command line, for `litert-bundler`, for dodo.py and for the task creators alike.

doit tells a task creator nothing of it, takes options only before its tasks, and meets a mistake
with a dump of its parser.
"""

import getopt
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from doit.cmd_base import DodoTaskLoader
from doit.cmdparse import CmdOption, CmdParse
from doit.doit_cmd import DoitMain

from ..errors import BundlerError
from .usage import COMMANDS, STAGES, suggestion

WORTH_SUGGESTING = ("list", "info", "clean")  # of doit's own commands

_TAKE_TASKS = ("run", "clean", "info", "list", "ignore", "forget", "reset-dep")
_TAKE_PATTERNS = ("run", "clean")
_DOIT_COMMANDS = {command.get_name(): command for command in DoitMain.DOIT_CMDS}
_OWN_OPTIONS = (
    {"name": "help", "short": "h", "long": "help", "type": bool, "default": False},
    {"name": "quiet", "short": "q", "long": "quiet", "type": bool, "default": False},
    {"name": "json", "long": "json", "type": bool, "default": False},
    {"name": "strict", "long": "strict", "type": bool, "default": False},
    {"name": "directory", "short": "C", "long": "directory", "default": None},
)
_DODO_OPTIONS = CmdParse(map(CmdOption, DodoTaskLoader.cmd_options))  # -f, -d and -k


@dataclass
class CommandLine:
    is_ours: bool  # whether doit could not run it by itself
    command: str = "run"  # one of ours or of doit's
    # After a command of ours, all that follows it. After one of doit's, its tasks.
    words: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)  # as in mode=strict
    doit_options: list[str] = field(default_factory=list)
    doit_values: dict[str, str] = field(default_factory=dict)  # the same, by doit's own names
    dodo_options: list[str] = field(default_factory=list)  # they say where the dodo.py is
    directory: Path | None = None
    quiet: bool = False
    as_json: bool = False
    strict: bool = False
    wants_help: bool = False
    mistake: BundlerError | None = None  # at which the reading stopped

    @property
    def always(self) -> bool:
        return "always" in self.doit_values

    @property
    def task_names(self) -> list[str]:
        """The words that doit will look up as they stand."""
        if self.command in _TAKE_PATTERNS:
            return [word for word in self.words if "*" not in word]
        return self.words if self.command in _TAKE_TASKS else []


def read_command_line(arguments: Sequence[str], *, under_doit: bool) -> CommandLine:
    """Under doit, the options that follow a task of the user's are that task's own."""
    line = CommandLine(is_ours=not under_doit or list(arguments) == ["help"])
    rest = list(arguments)
    has_command = False
    while rest := _take_options(line, rest, under_doit):
        word = rest.pop(0)
        is_first = not (has_command or line.words or line.doit_options)
        if is_first and word in COMMANDS:
            line.is_ours, line.command, line.words = True, word, rest
            break
        if is_first and word in _DOIT_COMMANDS:
            has_command, line.command = True, word
        elif "=" in word:
            line.variables.append(word)
        elif line.is_ours or word.partition(":")[0] in STAGES:
            line.words.append(word)
        else:
            line.words += [word, *rest]
            break
    return line


def _take_options(line: CommandLine, words: list[str], under_doit: bool) -> list[str]:
    """Note the options at the start of `words`, and return what follows them."""
    command = _DOIT_COMMANDS[line.command]
    definitions = [*getattr(command, "base_options", ()), *command.cmd_options]
    if under_doit and not line.words:
        definitions += DodoTaskLoader.cmd_options
    doits = CmdParse(map(CmdOption, definitions))
    ours = CmdParse(map(CmdOption, _OWN_OPTIONS))
    long_names = list(dict.fromkeys(doits.get_long() + ours.get_long()))
    try:
        options, rest = getopt.getopt(words, doits.get_short() + ours.get_short(), long_names)
    except getopt.GetoptError as error:
        line.is_ours, line.mistake = True, _bad_option(error, long_names)
        return []
    for flag, value in options:
        as_typed = f"{flag}={value}" if flag.startswith("--") and value else flag + value
        option, _is_inverse = doits.get_option(flag)
        if not option or line.words:
            line.is_ours = True
        if not option:
            _set_own_option(line, ours.get_option(flag)[0].name, value)
        elif option.name in _DODO_OPTIONS:
            line.dodo_options.append(as_typed)
        else:
            line.doit_options.append(as_typed)
            line.doit_values[option.name] = value
    return rest


def _set_own_option(line: CommandLine, name: str, value: str) -> None:
    if name == "directory":
        line.directory = Path(value)
    elif name == "quiet":
        line.quiet = True
    elif name == "json":
        line.as_json = True
    elif name == "strict":
        line.strict = True
    else:
        line.wants_help = True


def _bad_option(error: getopt.GetoptError, long_names: list[str]) -> BundlerError:
    is_long = len(error.opt) > 1
    flag = f"--{error.opt}" if is_long else f"-{error.opt}"
    dodo_option, _is_inverse = _DODO_OPTIONS.get_option(flag)
    if dodo_option:
        return BundlerError(
            f"{error.msg}.", "Under doit, put it first, as in `doit -f FILE verify`."
        )
    # A single letter resembles too many names to be worth a guess.
    names = [f"--{name.rstrip('=')}" for name in long_names if is_long]
    return BundlerError(f"{error.msg}.", suggestion(flag, names))
