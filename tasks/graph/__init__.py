"""The doit tasks. doit gives the order and the selection; receipts say what is up to date."""

from .adapters import Task
from .creators import DOIT_CONFIG, task_commands, task_pipeline

__all__ = ["DOIT_CONFIG", "Task", "task_commands", "task_pipeline"]
