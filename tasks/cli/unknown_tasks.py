"""Answers a name that is no task with one line and a suggestion."""

import functools
from collections.abc import Callable
from typing import Any

from doit.cmd_base import DoitCmdBase
from doit.exceptions import InvalidCommand

from ..errors import BundlerError
from ..graph.usage import COMMANDS, STAGES
from .invocation import DOIT_COMMANDS, Invocation, suggestion

_TAKE_TASKS = ("run", "clean", "info", "list", "ignore", "forget", "reset-dep")
_TAKE_PATTERNS = ("run", "clean")
_WORTH_SUGGESTING = ("list", "info", "clean")  # of doit's own commands
_TASKS_NOT_LISTED = ("_", "dist/")  # private tasks, and targets by their file


def check_tasks(invocation: Invocation) -> None:
    """Where there are no tasks but ours, each word must name one. Targets are checked later."""
    if invocation.command not in _TAKE_TASKS:
        return
    names = [*STAGES, *COMMANDS, *_WORTH_SUGGESTING]
    for word in invocation.words:
        stage, _, _ = word.partition(":")
        is_known = stage in STAGES or word in COMMANDS or word.startswith(_TASKS_NOT_LISTED)
        if not is_known and not _is_pattern(word, invocation.command):
            raise BundlerError(f"'{word}' is not a step or a command.", suggestion(stage, names))


@functools.cache  # so that each command is wrapped only once
def check_tasks_inside_doit() -> None:
    """Have doit's commands make the check, since a dodo.py's own tasks are not known before then.

    By itself, doit suggests nothing, and its `info` raises a KeyError.
    """
    for name in _TAKE_TASKS:
        command = DOIT_COMMANDS[name]
        command._execute = _checked(command._execute)


def _checked(execute: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(execute)  # doit chooses the arguments by the signature
    def check_and_execute(command: DoitCmdBase, *arguments: Any, **options: Any) -> object:
        names = [task.name for task in command.task_list]
        # Only `run` itself can tell the names of tasks from their files and their own arguments.
        if command.name != "run" and not command.sel_default_tasks:
            for word in command.sel_tasks:
                if word not in names and not _is_pattern(word, command.name):
                    raise _not_a_task(word, names)
        try:
            return execute(command, *arguments, **options)
        except InvalidCommand as error:
            if error.not_found:
                raise _not_a_task(error.not_found, [*names, *_WORTH_SUGGESTING]) from None
            raise

    return check_and_execute


def _is_pattern(word: str, command: str) -> bool:
    return "*" in word and command in _TAKE_PATTERNS


def _not_a_task(word: str, names: list[str]) -> InvalidCommand:
    public = [name for name in names if not name.startswith("_")]
    return InvalidCommand(f"{word!r} is not a task. {suggestion(word, public)}")
