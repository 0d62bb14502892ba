"""doit's commands, as the plug-ins that doit.cfg lists. They answer a mistake in one line."""

from typing import Any

from doit import (
    cmd_clean,
    cmd_forget,
    cmd_help,
    cmd_ignore,
    cmd_info,
    cmd_list,
    cmd_resetdep,
    cmd_run,
)
from doit.cmd_base import DoitCmdBase
from doit.cmd_completion import TabCompletion
from doit.cmd_dumpdb import DumpDB
from doit.cmd_strace import Strace
from doit.cmdparse import CmdParseError
from doit.exceptions import InvalidCommand

from .graph.command_line import WORTH_SUGGESTING, CommandLine, read_command_line
from .graph.usage import suggestion

# A doit.cfg that was copied from an earlier release names these too.
__all__ = ["DumpDB", "Strace", "TabCompletion"]


class _PlugIn(DoitCmdBase):  # type: ignore[misc]
    task_list: Any = ()  # doit sets it once the tasks are loaded

    def parse_execute(self, words: list[str]) -> object:
        """doit refuses `doit -q verify` before it loads dodo.py. This lets dodo.py take it over."""
        try:
            self.cmdparser.parse(words)
        except CmdParseError:
            line = read_command_line([self.name, *words], under_doit=True)
            options, _ = self.cmdparser.parse(line.dodo_options)
            self.loader.setup(options | self.opt_vals)
        return super().parse_execute(words)

    def execute(self, options: object, words: list[str]) -> object:
        """For a name that is no task, doit suggests nothing, and its `info` raises a KeyError."""
        try:
            return super().execute(options, words)
        except (InvalidCommand, KeyError) as error:
            names = [task.name for task in self.task_list]
            word = self._unknown_word(error, words, names)
            if not word:
                raise
            known = [*names, *WORTH_SUGGESTING]
            advice = suggestion(word, [name for name in known if not name.startswith("_")])
            raise InvalidCommand(f"{word!r} is not a task. {advice}") from None

    def _unknown_word(self, _error: Exception, words: list[str], names: list[str]) -> str | None:
        line = CommandLine(is_ours=False, command=self.name, words=words)
        return next((word for word in line.task_names if names and word not in names), None)


class Run(_PlugIn, cmd_run.Run):  # type: ignore[misc]
    def _unknown_word(self, error: Exception, _words: list[str], _names: list[str]) -> str | None:
        """Only doit can tell the names of tasks from their files and their own arguments."""
        return error.not_found if isinstance(error, InvalidCommand) else None


class List(_PlugIn, cmd_list.List):  # type: ignore[misc]
    pass


class Info(_PlugIn, cmd_info.Info):  # type: ignore[misc]
    pass


class Clean(_PlugIn, cmd_clean.Clean):  # type: ignore[misc]
    pass


class Forget(_PlugIn, cmd_forget.Forget):  # type: ignore[misc]
    pass


class Ignore(_PlugIn, cmd_ignore.Ignore):  # type: ignore[misc]
    pass


class ResetDep(_PlugIn, cmd_resetdep.ResetDep):  # type: ignore[misc]
    pass


class Help(_PlugIn, cmd_help.Help):  # type: ignore[misc]
    pass
