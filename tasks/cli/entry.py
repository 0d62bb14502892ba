"""The two ways in: the `litert-bundler` command, and the project's dodo.py."""

import atexit
import io
import os
import signal
import sys
from argparse import HelpFormatter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from functools import partial
from importlib import import_module
from pathlib import Path

import doit
from doit.cmd_base import ModuleTaskLoader
from doit.doit_cmd import DoitMain

from .. import __version__
from ..errors import BundlerError, os_errors
from ..findings import render
from ..graph import DOIT_CONFIG, task_commands
from ..graph.command_line import CommandLine, Parser, add_common_options, read_doits, read_own
from ..graph.creators import pipeline_tasks
from ..graph.reporter import JsonReporter
from ..graph.usage import COMMANDS, DOITS_COMMANDS, STAGES, suggestion, usage
from ..host import cleanup, log, signals, terminal

# The steps have receipts, and under `litert-bundler` there are no tasks that need a database.
_NO_DATABASE = {"backend": "sqlite3", "dep_file": ":memory:"}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command line, and leave this process as it was."""
    try:
        return _run_and_report(read_own(sys.argv[1:] if arguments is None else arguments), Path())
    except SystemExit as ending:  # how argparse, and our code that doit calls, end a run early
        return int(ending.code or 0)


def take_over_from_doit(arguments: Sequence[str]) -> None:
    """If doit cannot run the command line by itself, run it and exit. Handles signals too.

    Commands cannot be tasks: doit would take `--dry-run` after a version for a task, and would turn
    a path with `=` in it into a variable.
    """
    line = read_doits(arguments)
    if line.needs_bundler:
        # doit has moved to the folder of the dodo.py, but the user typed paths where they stood.
        typed_in = Path(os.path.relpath(doit.get_initial_workdir() or "."))
        raise SystemExit(_run_and_report(line, typed_in))
    until_exit = ExitStack()
    atexit.register(until_exit.close)
    until_exit.enter_context(_process_settings(line))


@contextmanager
def _process_settings(line: CommandLine) -> Iterator[None]:
    with ExitStack() as undo:
        if isinstance(sys.stdout, io.TextIOWrapper):
            undo.callback(sys.stdout.reconfigure, errors=sys.stdout.errors)
            sys.stdout.reconfigure(errors="backslashreplace")
        if line.command in ("list", "info"):  # under `| head`, doit prints a traceback
            former = signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            undo.callback(signal.signal, signal.SIGPIPE, former)
        with signals.exit_on_signals(), cleanup.leaving_nothing():
            yield


def _run_and_report(line: CommandLine, typed_in: Path) -> int:
    """Paths among the arguments are relative to `typed_in`, or to the folder of -C."""
    try:
        with os_errors("litert-bundler"), _process_settings(line):
            if line.command in COMMANDS:
                return _run_command(line, typed_in)
            if line.command in DOITS_COMMANDS:
                return _run_doits_command(line, typed_in)
            return _run_steps(line, typed_in)
    except BundlerError as error:
        log.error(str(error))
        render.annotate("error", "litert-bundler", str(error), sys.stderr)
    except BrokenPipeError:  # as under `| head`
        log.discard_results()
    return 1


def _run_command(line: CommandLine, typed_in: Path) -> int:
    name = line.command
    module = import_module(f".commands.{name.replace('-', '_')}", __package__)
    parser = Parser(
        f"litert-bundler {name}",
        description=COMMANDS[name],
        allow_abbrev=False,
        formatter_class=partial(HelpFormatter, width=terminal.width()),
    )
    module.add_arguments(parser)
    add_common_options(parser)
    options = parser.read(line.arguments)
    if not options.directory:
        for option, value in vars(options).items():
            setattr(options, option, _below(typed_in, value))
    with _running_in(typed_in, options.directory), log.quiet(options.quiet):
        return int(module.run(options))


def _below(folder: Path, value: object) -> object:
    """An option's value, with any path in it taken as relative to `folder`."""
    if isinstance(value, list):
        return [_below(folder, item) for item in value]
    return folder / value if isinstance(value, Path) else value


def _run_doits_command(line: CommandLine, typed_in: Path) -> int:
    parser = Parser(f"litert-bundler {line.command}", add_help=False, allow_abbrev=False)
    add_common_options(parser)
    parser.add_argument("-h", "--help", action="store_true")
    options, others = parser.parse_known_args(line.arguments)
    line = CommandLine(True, line.command, others)
    _check_task_names(line.tasks)
    with _running_in(typed_in, options.directory), log.quiet(options.quiet):
        arguments = ["help", line.command] if options.help else [line.command, *others]
        said = io.StringIO()
        try:
            with redirect_stdout(said):
                return _run_doit(line, arguments)
        finally:
            log.result(said.getvalue().strip("\n").expandtabs())  # which fits it to the terminal


def _run_steps(line: CommandLine, typed_in: Path) -> int:
    options = line.options
    if options.version or options.help:
        log.result(f"litert-bundler {__version__}" if options.version else usage(line.tasks))
        return 0
    _check_task_names(line.arguments)
    gives_report = {each.partition(":")[0] for each in line.tasks} <= {"verify", "package"}
    for option, is_given in (("--json", options.json), ("--strict", options.strict)):
        if is_given and not gives_report:
            raise BundlerError(
                f"{option} works only with the steps verify and package.", f"Use `verify {option}`."
            )
    for_doit = ["-a"] if options.always else []
    if options.jobs is not None:
        for_doit.append(f"-n{options.jobs}")
    with _running_in(typed_in, options.directory), log.quiet(options.quiet):
        return _run_doit(line, ["run", *for_doit, *line.tasks])


def _check_task_names(names: Sequence[str]) -> None:
    """The part after the colon is checked once the pins are read."""
    for name in names:
        stage = name.partition(":")[0]
        if stage not in STAGES and "*" not in stage:
            advice = suggestion(stage, [*STAGES, *COMMANDS, *DOITS_COMMANDS])
            if name in (*COMMANDS, *DOITS_COMMANDS):
                advice = f"Put the command first and alone, as in `litert-bundler {name}`."
            raise BundlerError(f"'{name}' is not a step.", advice)


@contextmanager
def _running_in(typed_in: Path, directory: Path | None) -> Iterator[None]:
    """Unlike `contextlib.chdir`, this also works from a folder that is deleted or closed to us."""
    former = Path()
    with suppress(OSError):
        former = Path.cwd()
    if directory:
        os.chdir(typed_in / directory)
    try:
        yield
    finally:
        with suppress(OSError):
            os.chdir(former)


def _run_doit(line: CommandLine, arguments: Sequence[str]) -> int:
    config = DOIT_CONFIG | _NO_DATABASE | {"outfile": sys.stdout}
    other_output = sys.stdout
    if line.options.json:
        config["reporter"] = JsonReporter
        other_output = sys.stderr
    namespace = {
        "DOIT_CONFIG": config,
        "task_commands": task_commands,
        "task_pipeline": lambda: pipeline_tasks(Path.cwd(), line),
    }
    # With no configuration files: the [tool.doit] of the user's pyproject.toml is not meant for us.
    program = DoitMain(ModuleTaskLoader(namespace), config_filenames=())
    with redirect_stdout(other_output):
        return int(program.run(arguments) or 0)
