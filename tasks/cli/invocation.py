"""Reads the command line. doit itself meets a mistake with a KeyError or a dump."""

import getopt
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import msgspec
from doit.cmdparse import CmdOption
from doit.doit_cmd import DoitMain

from ..errors import BundlerError
from ..graph.usage import COMMANDS, STAGES
from ..text import nearest

DOIT_COMMANDS = {command.get_name(): command for command in DoitMain.DOIT_CMDS}

_OWN_SHORT, _OWN_LONG = "hqC:", ["help", "quiet", "json", "directory="]
_DODO_SHORT, _DODO_LONG = "f:d:k", ["file=", "dir=", "seek-file"]
_DODO_OPTIONS = ("-f", "--file", "-d", "--dir", "-k", "--seek-file")


class Invocation(msgspec.Struct):
    command: str = "run"  # one of ours or of doit's
    # After a command of ours, all that follows it. After one of doit's, its tasks.
    words: list[str] = msgspec.field(default_factory=list)
    doit_options: list[str] = msgspec.field(default_factory=list)
    directory: Path | None = None
    quiet: bool = False
    as_json: bool = False
    wants_help: bool = False

    def for_doit(self) -> list[str]:
        """doit wants its options before the tasks."""
        command = [] if self.command == "run" else [self.command]
        return [*command, *self.doit_options, *self.words]


def read_invocation(arguments: Sequence[str]) -> Invocation:
    """Raises BundlerError, with a suggestion, for an option that does not exist."""
    invocation = Invocation()
    rest = _take_leading_options(invocation, list(arguments))
    if rest and (rest[0] in COMMANDS or rest[0] in DOIT_COMMANDS):
        invocation.command = rest.pop(0)
    if invocation.command in COMMANDS:
        invocation.words = rest
    else:
        _take_options(invocation, rest)
    return invocation


def _take_leading_options(invocation: Invocation, words: list[str]) -> list[str]:
    """Our options may stand before a command's name. If doit's do too, the command is `run`."""
    try:
        options, rest = getopt.getopt(words, _OWN_SHORT, _OWN_LONG)
    except getopt.GetoptError:
        return words
    for name, value in options:
        _set_option(invocation, name, value)
    return rest


def without_dodo_options(arguments: Sequence[str]) -> list[str]:
    """A command line of `doit`, less the leading options that told it where the dodo.py is."""
    short, long = _doit_options("run")
    try:
        options, rest = getopt.getopt(list(arguments), short + _DODO_SHORT, long + _DODO_LONG)
    except getopt.GetoptError:
        return list(arguments)
    return [_as_word(name, value) for name, value in options if name not in _DODO_OPTIONS] + rest


def _as_word(name: str, value: str) -> str:
    if name.startswith("--") and value:
        return f"{name}={value}"
    return name + value


def is_step_with_an_option(words: list[str]) -> bool:
    """Whether an option follows one or more steps. doit takes options only before its tasks."""
    short, long = _doit_options("run")
    try:
        _, rest = getopt.getopt(words[1:] if words[:1] == ["run"] else words, short, long)
    except getopt.GetoptError:
        return False
    steps = list(takewhile(lambda word: word.partition(":")[0] in STAGES, rest))
    following = rest[len(steps) :]
    return bool(steps and following) and following[0].startswith("-")


def has_option_unknown_to_doit(words: list[str]) -> bool:
    """Whether doit would refuse an option. It reads only those that come before the tasks."""
    words = [word for word in words if word.startswith("-") or "=" not in word]  # no variables
    command = words.pop(0) if words and words[0] in DOIT_COMMANDS else "run"
    short, long = _doit_options(command)
    try:
        getopt.getopt(words, short + _DODO_SHORT, long + _DODO_LONG)
    except getopt.GetoptError:
        return True
    return False


def _doit_options(command_name: str) -> tuple[str, list[str]]:
    """The short and the long options of one of doit's commands, as getopt takes them."""
    command = DOIT_COMMANDS[command_name]
    definitions = (*getattr(command, "base_options", ()), *command.cmd_options)
    short, long = "", []
    for option in map(CmdOption, definitions):
        takes_value = option.type is not bool
        if option.short:
            short += f"{option.short}:" if takes_value else option.short
        if option.long:
            long.append(f"{option.long}=" if takes_value else option.long)
        if option.inverse:
            long.append(option.inverse)
    return short, long


def _take_options(invocation: Invocation, words: list[str]) -> None:
    short, long = _doit_options(invocation.command)
    doits = {f"-{letter}" for letter in short} | {f"--{name.rstrip('=')}" for name in long}
    long = list(dict.fromkeys(long + _OWN_LONG))
    try:
        options, invocation.words = getopt.gnu_getopt(words, short + _OWN_SHORT, long)
    except getopt.GetoptError as error:
        raise _bad_option(error, long) from None
    for name, value in options:
        if name not in doits:
            _set_option(invocation, name, value)
        else:
            invocation.doit_options.append(_as_word(name, value))


def _bad_option(error: getopt.GetoptError, long: list[str]) -> BundlerError:
    is_long = len(error.opt) > 1
    option = f"--{error.opt}" if is_long else f"-{error.opt}"
    if option in _DODO_OPTIONS:
        return BundlerError(
            f"{option} cannot be used here.",
            "Under doit, put it first and the other options last: `doit -f FILE verify -q`.",
        )
    # A single letter resembles too many names to be worth a guess.
    names = [f"--{name.rstrip('=')}" for name in long if is_long]
    return BundlerError(f"{error.msg}.", suggestion(option, names))


def _set_option(invocation: Invocation, name: str, value: str) -> None:
    if name in ("-C", "--directory"):
        invocation.directory = Path(value)
    elif name in ("-q", "--quiet"):
        invocation.quiet = True
    elif name == "--json":
        invocation.as_json = True
    else:
        invocation.wants_help = True


def suggestion(word: str, names: Sequence[str]) -> str:
    close = nearest(word, names)
    if close and close != word:
        return f"Did you mean '{close}'?"
    return "`litert-bundler --help` lists what there is."
