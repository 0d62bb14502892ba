"""The two ways in: the `litert-bundler` command, and the project's dodo.py."""

import atexit
import io
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path

import doit
from doit.cmd_base import ModuleTaskLoader
from doit.doit_cmd import DoitMain

from .. import __version__, doit_commands
from ..errors import BundlerError, os_errors
from ..findings import render
from ..graph import DOIT_CONFIG, task_commands
from ..graph.command_line import WORTH_SUGGESTING, CommandLine, read_command_line
from ..graph.creators import pipeline_tasks
from ..graph.reporter import JsonReporter
from ..graph.usage import COMMANDS, STAGES, suggestion, usage
from ..host import cleanup, log, signals

# Our tasks have receipts, and under `litert-bundler` there are no others that need a database.
_NO_DATABASE = {"backend": "sqlite3", "dep_file": ":memory:"}
_TASKS_NOT_LISTED = ("_", "dist/")  # private tasks, and targets by their file


class _Doit(DoitMain):  # type: ignore[misc]
    """With plug-ins that doit.cfg gives to `doit`. A later command replaces an earlier one."""

    DOIT_CMDS = (
        *DoitMain.DOIT_CMDS,
        doit_commands.Run,
        doit_commands.List,
        doit_commands.Info,
        doit_commands.Clean,
    )


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command line, and leave this process as it was."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if words[:1] == ["--version"]:
        log.result(f"litert-bundler {__version__}")
        return 0
    return _run_and_restore(read_command_line(words, under_doit=False), typed_in=Path())


def take_over_from_doit(arguments: Sequence[str]) -> None:
    """If the command line has a command or an option of ours, run it and exit. Handles signals too.

    Commands cannot be tasks: doit would pass `--dry-run` after a version as a plain word, and would
    turn a path with `=` in it into a variable.
    """
    line = read_command_line(arguments, under_doit=True)
    if line.is_ours:
        # doit has moved to the folder of the dodo.py, but the user typed paths where they stood.
        typed_in = Path(os.path.relpath(doit.get_initial_workdir() or "."))
        raise SystemExit(_run_and_restore(line, typed_in))
    until_exit = ExitStack()
    atexit.register(until_exit.close)
    try:
        with os_errors("litert-bundler"):
            until_exit.enter_context(_settings_for(line))
    except BundlerError as error:
        _report(error)
        raise SystemExit(1) from None


@contextmanager
def _settings_for(line: CommandLine) -> Iterator[None]:
    """Refuse a command line that cannot be run, and set the process up for any other."""
    if line.mistake:
        raise line.mistake
    if line.doit_values.get("par_type") == "process":  # a signal would leave the workers waiting
        raise BundlerError(
            "`-P process` is not supported.", "Leave it out: targets already run on threads."
        )
    with ExitStack() as undo:
        if isinstance(sys.stdout, io.TextIOWrapper):
            undo.callback(sys.stdout.reconfigure, errors=sys.stdout.errors)
            sys.stdout.reconfigure(errors="backslashreplace")
        if line.command in ("list", "info", "help"):  # under `| head`, doit prints a traceback
            former = signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            undo.callback(signal.signal, signal.SIGPIPE, former)
        with signals.exit_on_signals(), cleanup.leaving_nothing():
            yield


def _run_and_restore(line: CommandLine, typed_in: Path) -> int:
    try:
        with os_errors("litert-bundler"), _settings_for(line):
            return _run(line, typed_in)
    except BundlerError as error:
        _report(error)
    except SystemExit as ending:  # how argparse, and our code that doit calls, end a run early
        return int(ending.code or 0)
    except BrokenPipeError:  # as under `| head`
        log.discard_results()
    return 1


def _report(error: BundlerError) -> None:
    log.error(str(error))
    render.annotate("error", "litert-bundler", str(error), sys.stderr)


def _run(line: CommandLine, typed_in: Path) -> int:
    wants_help = line.wants_help or line.command == "help"
    if line.command not in COMMANDS and wants_help:
        if line.words[:1] and line.words[0] in COMMANDS:
            line = replace(line, command=line.words[0], words=[], wants_help=True)
        elif line.command in ("run", "help"):
            log.result(usage(line.words))
            return 0
        else:
            line = CommandLine(is_ours=True, command="help", words=[line.command])
    if line.command in COMMANDS:
        from .run_command import run_command  # it imports every stage, which a step may not need

        return run_command(line, typed_in)
    with (
        _standing_in(typed_in / line.directory if line.directory else Path()),
        log.quiet(line.quiet),
    ):
        return _run_doit(line)


@contextmanager
def _standing_in(folder: Path) -> Iterator[None]:
    """Unlike `contextlib.chdir`, this also works from a folder that is deleted or closed to us."""
    former = folder
    with suppress(OSError):
        former = Path.cwd()
    os.chdir(folder)
    try:
        yield
    finally:
        with suppress(OSError):
            os.chdir(former)


def _run_doit(line: CommandLine) -> int:
    _check_for_doit(line)
    config = DOIT_CONFIG | _NO_DATABASE | {"outfile": sys.stdout}
    other_output = sys.stdout
    if line.as_json:
        config["reporter"] = JsonReporter
        other_output = sys.stderr
    namespace = {
        "DOIT_CONFIG": config,
        "task_commands": task_commands,
        "task_pipeline": lambda: pipeline_tasks(Path.cwd(), line),
    }
    # With no configuration files: the [tool.doit] of the user's pyproject.toml is not meant for us.
    program = _Doit(ModuleTaskLoader(namespace), config_filenames=())
    with redirect_stdout(other_output):
        return int(program.run([line.command, *line.doit_options, *line.words]) or 0)


def _check_for_doit(line: CommandLine) -> None:
    if "" in line.words:
        raise BundlerError("An argument is empty.", "Check for a variable that is not set.")
    if line.variables:  # none of our tasks reads one, and doit would run the default task
        raise BundlerError(
            f"'{line.variables[0]}' is not a step or a command.",
            "Write a step as STEP:TARGET. With a variable for doit, put its options first.",
        )
    for word in line.task_names:  # the target is checked once the pins are read
        stage = word.partition(":")[0]
        if not (stage in STAGES or word in COMMANDS or word.startswith(_TASKS_NOT_LISTED)):
            advice = suggestion(stage, [*STAGES, *COMMANDS, *WORTH_SUGGESTING])
            raise BundlerError(f"'{word}' is not a step or a command.", advice)
    if line.command == "dumpdb":
        raise BundlerError(
            "doit keeps no database here.", "The receipts are the JSON files in cache/work."
        )
    if line.command in ("ignore", "forget", "reset-dep"):
        log.warning(
            f"`{line.command}` has no lasting effect here. "
            "Use a waiver to accept a finding, or -a to run again."
        )
    _check_report_options(line)


def _check_report_options(line: CommandLine) -> None:
    stages = {word.partition(":")[0] for word in line.words}
    gives_report = line.command == "run" and stages <= {"verify", "package"}
    for option, is_given in (("--json", line.as_json), ("--strict", line.strict)):
        if is_given and not gives_report:
            raise BundlerError(
                f"{option} needs a step that gives a report.", f"Use `verify {option}`."
            )
    if line.as_json and "reporter" in line.doit_values:
        raise BundlerError("--json and -r both choose the output.", "Leave one of them out.")
