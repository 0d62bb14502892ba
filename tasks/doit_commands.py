"""The doit plug-in that doit.cfg names.

Copies of doit.cfg in users' projects also name the seven commands that are imported here.
"""

from doit import cmd_run
from doit.cmd_clean import Clean
from doit.cmd_forget import Forget
from doit.cmd_help import Help
from doit.cmd_ignore import Ignore
from doit.cmd_info import Info
from doit.cmd_list import List
from doit.cmd_resetdep import ResetDep
from doit.cmdparse import CmdParseError

from .graph.command_line import split_dodo_options

__all__ = ["Clean", "Forget", "Help", "Ignore", "Info", "List", "ResetDep", "Run"]


class Run(cmd_run.Run):  # type: ignore[misc]
    def parse_execute(self, arguments: list[str]) -> object:
        """doit refuses `doit -q verify` before it loads dodo.py. This lets dodo.py take it over."""
        try:
            self.cmdparser.parse(arguments)
        except CmdParseError:
            options, _ = self.cmdparser.parse(split_dodo_options(arguments)[0])
            self.loader.setup(options | self.opt_vals)
        return super().parse_execute(arguments)
