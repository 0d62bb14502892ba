"""Tells a failure of this machine from a failure of the file that a program was given.

The first is a ToolError. Only the second may become a finding, which costs a bundle its archive.
"""

import re
import signal
from collections.abc import Mapping
from pathlib import Path

from ...errors import ToolError
from ...text import last_lines
from .. import process

_CANNOT_START = (126, 127)  # as a shell or the dynamic loader reports it
# The kernel or a person sends these. Faulty code does not bring them on itself.
_SIGNALS_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGXCPU, signal.SIGXFSZ)
# glibc's "cannot allocate memory in static TLS block" is the file's fault, and does not match.
_SHORTAGE = re.compile(
    r"[Oo]ut of memory|memory exhausted|Cannot allocate memory|Resource temporarily unavailable"
    r"|No space left|Disk quota exceeded|Too many open files"
)
_SHORTAGE_REMEDY = "Check this machine's memory, disk space and limits, and run again."


def run_tool(
    command: process.Command,
    file: Path,
    *,
    timeout: float,
    env: Mapping[str, str | None] | None = None,
) -> process.Completed:
    """Run a tool that reads `file`, its last argument. A failure that is returned is the file's."""
    tool, path = command[0], file.absolute()
    remedy = f"Check that {tool} runs on this machine, or put a working copy first on PATH."
    environment = {"LC_ALL": "C", **(env or {})}
    outcome = process.run([*command, path], remedy=remedy, env=environment, timeout=timeout)
    check_host(str(tool), outcome)
    ran_to_its_end = outcome.status is not None and outcome.status >= 0
    read_the_file = outcome.status == 0 or bool(outcome.stdout) or str(path) in outcome.stderr
    if not ran_to_its_end or outcome.status in _CANNOT_START or not read_the_file:
        raise tool_failure(str(tool), outcome, remedy)
    return outcome


def check_host(program: str, outcome: process.Completed) -> None:
    """Raise if a program was stopped from outside, or failed for lack of a resource.

    This is all that can be said of a program that runs a file's code, where a crash is the file's.
    """
    if outcome.status == 0:
        return
    was_stopped = outcome.status is not None and -outcome.status in _SIGNALS_FROM_OUTSIDE
    if was_stopped or _SHORTAGE.search(outcome.stderr):
        raise tool_failure(program, outcome, _SHORTAGE_REMEDY)


def tool_failure(program: str, outcome: process.Completed, remedy: str) -> ToolError:
    problem = f"{program} {outcome.ending}, so a check could not be made."
    return ToolError(f"{problem}\n{last_lines(outcome.stderr)}".strip(), remedy)
