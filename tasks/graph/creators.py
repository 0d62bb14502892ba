"""The task creators that a dodo.py imports. Nothing happens until doit calls them."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from doit.exceptions import InvalidCommand
from doit.globals import Globals

from ..errors import BundlerError
from ..manifests.archive import MANIFEST
from ..manifests.index import read_index
from ..pins import load_pins
from ..pipeline import Pipeline
from ..pipeline.project import Project
from ..targets import TARGETS
from .adapters import Cleaner, Task, new_task
from .command_line import CommandLine, read_doits
from .reporter import Reporter
from .tasks import Graph, aliases_among
from .usage import COMMANDS, STAGES

DOIT_CONFIG = {
    "default_tasks": ["package"],
    "continue": True,  # one run reports on every target
    "num_process": len(TARGETS),
    "par_type": "thread",  # doit waits for ever on a worker process that dies
    "reporter": Reporter,
}


def task_pipeline() -> Iterator[Task]:
    """The steps for the pins.yaml in the working directory."""
    return pipeline_tasks(Path.cwd(), read_doits(sys.argv[1:]))


def task_commands() -> Iterator[Task]:
    """Shows the commands in `doit list`. It is `cli.take_over_from_doit` that runs them."""
    for name, summary in COMMANDS.items():
        error = BundlerError(
            f"{name} is a command, and cannot be combined with steps.",
            f"Put it first and alone, as in `litert-bundler {name}`.",
        )
        yield new_task(name, partial(_raise, error), doc=summary)


def pipeline_tasks(root: Path, line: CommandLine) -> Iterator[Task]:
    if (line.options.jobs or 0) < 0:  # doit would run nothing, and exit with 0
        raise InvalidCommand(f"`-n {line.options.jobs}` is not supported: give 0 or more.")
    if getattr(line.options, "par_type", None) == "process":  # A signal would leave the workers.
        raise InvalidCommand("`-P process` is not supported: targets already run on threads.")
    project = Project(root)
    try:
        tasks = Graph(Pipeline(project, load_pins(project.pins)), line).tasks()
    except BundlerError as error:  # raised here, it would block `list` and the user's own tasks
        tasks = _failing_tasks(error, project, line)
    for task in tasks:
        _forget_ignore_mark(task)
        yield task


def _failing_tasks(error: BundlerError, project: Project, line: CommandLine) -> Iterator[Task]:
    """Stand-ins for the steps where the pins cannot be read. The first one to run says why."""
    fail = partial(_raise, error)
    published = [f"dist/{artifact.name}" for artifact in read_index(project.dist / MANIFEST)]
    targets = [*published, f"dist/{MANIFEST}"]
    yield new_task("_pins", fail, targets=targets, clean=[Cleaner("nothing", fail)])
    for stage, doc in STAGES.items():
        yield {"basename": stage, "name": None, "doc": doc}
        for target in TARGETS:
            yield new_task(stage, fail, name=target, task_dep=["_pins"])
    for argument in aliases_among(line.tasks):
        yield new_task(argument, fail, task_dep=["_pins"])


def _forget_ignore_mark(task: Task) -> None:
    """After `doit ignore verify`, doit would skip that task and exit with 0."""
    name = task["basename"]
    if task.get("name"):
        name += f":{task['name']}"
    database = Globals.dep_manager
    if database and database.backend.get(name, "ignore:"):
        database.remove(name)


def _raise(error: BundlerError) -> None:
    raise error
