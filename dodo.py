"""Hands doit the tasks and the config. The code is in tasks/."""

import sys
from collections.abc import Iterator
from pathlib import Path

from tasks import cli, graph

cli.take_over_from_doit(sys.argv[1:])

DOIT_CONFIG = graph.DOIT_CONFIG


def task_pipeline() -> Iterator[graph.Task]:
    return graph.create_tasks(Path.cwd(), sys.argv[1:])
