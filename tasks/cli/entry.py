"""The two ways in: the `litert-bundler` command, and the project's dodo.py."""

import atexit
import gc
import io
import os
import re
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path

import doit
from doit.cmd_base import ModuleTaskLoader
from doit.doit_cmd import DoitMain

from .. import __version__
from ..errors import BundlerError, os_errors
from ..findings import render
from ..graph import DOIT_CONFIG, create_tasks
from ..graph.reporter import JsonReporter
from ..graph.usage import COMMANDS, usage
from ..host import log, signals
from .invocation import (
    Invocation,
    has_option_unknown_to_doit,
    is_step_with_an_option,
    read_invocation,
    without_dodo_options,
)
from .unknown_tasks import check_tasks, check_tasks_inside_doit

# Our tasks have receipts, and under `litert-bundler` there are no others that need a database.
_NO_DATABASE = {"backend": "sqlite3", "dep_file": ":memory:"}
_PROCESSES = re.compile(r"(^| )(-\w*P ?|--parallel-type[= ])process( |$)")


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words[:1] == ["--version"]:
        log.result(f"litert-bundler {__version__}")
        return 0
    return _with_clear_errors(lambda: _run(words, typed_in=Path()))


def take_over_from_doit(arguments: Sequence[str]) -> None:
    """If the command line has a command or an option of ours, run it and exit. Handles signals too.

    Commands cannot be tasks: doit would pass `--dry-run` after a version as a plain word, and would
    turn a path with `=` in it into a variable.
    """
    words = without_dodo_options(arguments)
    if _is_for_us(words):
        # doit has moved to the folder of the dodo.py, but the user typed paths where they stood.
        typed_in = Path(os.path.relpath(doit.get_initial_workdir() or "."))
        raise SystemExit(_with_clear_errors(lambda: _run(words, typed_in)))
    if status := _with_clear_errors(lambda: _prepare_for_doit(words)):
        raise SystemExit(status)


def _is_for_us(words: list[str]) -> bool:
    """A command of ours, or an option that doit would refuse."""
    if not words:
        return False
    if words[0] in COMMANDS or words == ["help"]:
        return True
    return is_step_with_an_option(words) or has_option_unknown_to_doit(words)


def _with_clear_errors(work: Callable[[], int]) -> int:
    atexit.register(gc.freeze)  # collecting at exit would be a tenth of a run with nothing to do
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with os_errors("litert-bundler"):
            signals.exit_on_signals()
            return work()
    except BundlerError as error:
        log.error(str(error))
        render.annotate("error", "litert-bundler", str(error), sys.stderr)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return 1


def _run(words: list[str], typed_in: Path) -> int:
    invocation = read_invocation(words)
    if invocation.command in COMMANDS:
        from .run_command import run_command

        return run_command(invocation, typed_in)
    if invocation.wants_help or invocation.command == "help":
        if invocation.words[:1] and invocation.words[0] in COMMANDS:
            return _run([invocation.words[0], "--help"], typed_in)
        if invocation.command in ("run", "help"):
            log.result(usage(invocation.words))
            return 0
        invocation = Invocation("help", [invocation.command])
    if invocation.directory:
        os.chdir(typed_in / invocation.directory)
    log.set_quiet(invocation.quiet)
    return _run_doit(invocation)


def _run_doit(invocation: Invocation) -> int:
    words = invocation.for_doit()
    _prepare_for_doit(words)
    check_tasks(invocation)
    if invocation.command == "dumpdb":
        raise BundlerError(
            "doit keeps no database here.", "The receipts are the JSON files in cache/work."
        )
    if invocation.command in ("ignore", "forget", "reset-dep"):
        log.warning(
            f"`{invocation.command}` has no lasting effect here. "
            "Use a waiver to accept a finding, or -a to run again."
        )
    config = DOIT_CONFIG | _NO_DATABASE
    other_output = sys.stdout
    if invocation.as_json:
        stages = {word.partition(":")[0] for word in invocation.words}
        if invocation.command != "run" or not stages <= {"verify", "package"}:
            raise BundlerError("--json needs a step that gives a report.", "Use `verify --json`.")
        if any(option.startswith(("-r", "--reporter")) for option in invocation.doit_options):
            raise BundlerError("--json and -r both choose the output.", "Leave one of them out.")
        config |= {"reporter": JsonReporter, "outfile": sys.stdout}
        other_output = sys.stderr
    namespace = {"DOIT_CONFIG": config, "task_pipeline": lambda: create_tasks(Path.cwd(), words)}
    # With no configuration files: the [tool.doit] of the user's pyproject.toml is not meant for us.
    with redirect_stdout(other_output):
        return int(DoitMain(ModuleTaskLoader(namespace), config_filenames=()).run(words) or 0)


def _prepare_for_doit(words: list[str]) -> int:
    if "" in words:
        raise BundlerError("An argument is empty.", "Check for a variable that is not set.")
    if _PROCESSES.search(" ".join(words)):  # a signal would end us, and leave the workers waiting
        raise BundlerError(
            "`-P process` is not supported.", "Leave it out: targets already run on threads."
        )
    check_tasks_inside_doit()
    if words and words[0] in ("list", "info", "help"):
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # under `| head`, doit prints a traceback
    return 0
