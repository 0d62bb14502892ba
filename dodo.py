"""Hands doit the tasks and the config. The code is in tasks/."""

import sys

from litert_bundler.cli import take_over_from_doit
from litert_bundler.graph import DOIT_CONFIG, task_commands, task_pipeline

__all__ = ["DOIT_CONFIG", "task_commands", "task_pipeline"]

take_over_from_doit(sys.argv[1:])
