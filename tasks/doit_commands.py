"""doit's commands as plug-ins that leave an unknown option to dodo.py. doit.cfg lists them.

doit reads the options before it loads dodo.py. It answers `doit -q verify`, or a mistyped option,
with a dump of its parser. These load dodo.py first, whose `take_over_from_doit` then runs the
command or names the mistake.

This module imports none of our others: the clone's dodo.py loads those as the package `tasks`.
"""

from doit import (
    cmd_clean,
    cmd_completion,
    cmd_dumpdb,
    cmd_forget,
    cmd_help,
    cmd_ignore,
    cmd_info,
    cmd_list,
    cmd_resetdep,
    cmd_run,
    cmd_strace,
)
from doit.cmd_base import DoitCmdBase
from doit.cmdparse import CmdParseError


class _AsksTheDodo(DoitCmdBase):  # type: ignore[misc]
    def parse_execute(self, words: list[str]) -> object:
        try:
            self.cmdparser.parse(words)
        except CmdParseError:
            defaults, _ = self.cmdparser.parse([])
            self.loader.setup(defaults | self.opt_vals)
        return super().parse_execute(words)


class Run(_AsksTheDodo, cmd_run.Run):  # type: ignore[misc]
    pass


class List(_AsksTheDodo, cmd_list.List):  # type: ignore[misc]
    pass


class Info(_AsksTheDodo, cmd_info.Info):  # type: ignore[misc]
    pass


class Clean(_AsksTheDodo, cmd_clean.Clean):  # type: ignore[misc]
    pass


class Forget(_AsksTheDodo, cmd_forget.Forget):  # type: ignore[misc]
    pass


class Ignore(_AsksTheDodo, cmd_ignore.Ignore):  # type: ignore[misc]
    pass


class ResetDep(_AsksTheDodo, cmd_resetdep.ResetDep):  # type: ignore[misc]
    pass


class Help(_AsksTheDodo, cmd_help.Help):  # type: ignore[misc]
    pass


class Strace(_AsksTheDodo, cmd_strace.Strace):  # type: ignore[misc]
    pass


class TabCompletion(_AsksTheDodo, cmd_completion.TabCompletion):  # type: ignore[misc]
    pass


class DumpDB(cmd_dumpdb.DumpDB, _AsksTheDodo):  # type: ignore[misc]
    """doit's own comes first here, since it runs without loading any task."""
