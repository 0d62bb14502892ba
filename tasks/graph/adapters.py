"""Our functions in the forms that doit calls: actions, `uptodate` checks and cleaners."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from doit.dependency import UptodateCalculator
from doit.exceptions import TaskFailed

from ..errors import BundlerError, os_errors
from ..findings import Report, render
from ..host import files, log
from ..pipeline import RejectedError

Task = dict[str, Any]

META_KEY = "litert-bundler"
REPORTS = "cache/reports/"
_NOT_CHECKED = "it has not been checked"


@dataclass
class TaskInfo:
    """Describes a task of litert-bundler to the reporter, under META_KEY in its `meta`."""

    stage: str = ""
    target: str = ""
    report: Path | None = None  # where the task's verdict is written, if it gives one
    archive: Path | None = None
    strict: bool = False
    prints_findings: bool = True  # our reporter turns this off, and prints them at the end


def info_of(task: Any) -> TaskInfo | None:
    """None for a task of the user's."""
    info: TaskInfo | None = (task.meta or {}).get(META_KEY)
    return info


def new_task(
    basename: str, work: Callable[[], object], info: TaskInfo | None = None, **fields: object
) -> Task:
    """A task that fails with the message of a BundlerError, and no traceback."""
    info = info or TaskInfo()

    def action() -> TaskFailed | None:
        failure = None
        try:
            with os_errors(Path.cwd()):
                work()
        except BundlerError as error:
            failure = TaskFailed(str(error))
            if not isinstance(error, RejectedError):  # findings have annotations of their own
                render.annotate("error", "litert-bundler", str(error))
        if info.prints_findings and info.report and (report := read_report(info.report)):
            render.print_report(report, reasons_in=REPORTS)
        return failure

    return {
        "basename": basename,
        "actions": [action],
        "io": {"capture": False},  # with threads, doit's capture would leave sys.stdout broken
        "meta": {META_KEY: info},
        **fields,
    }


def read_report(path: Path) -> Report | None:
    """None if there is no report, or it is damaged."""
    try:
        return Report.from_json(files.read_record(path))
    except (KeyError, TypeError):
        return None


class UpToDate:
    """An `uptodate` check. `doit info` prints the repr of one that fails, so that is the reason.

    A task shares its check with its group, and with the tasks that stand for its files. Once it
    has passed, it is not made again in this run, unless it is told to forget that.
    """

    def __init__(self, why_stale: Callable[[], str | None]) -> None:
        self._why_stale = why_stale
        self._reason: str | None = _NOT_CHECKED

    def __call__(self) -> bool:
        if self._reason is None:
            return True
        try:
            self._reason = self._why_stale()
        except (BundlerError, OSError) as error:  # running the task will report it properly
            self._reason = str(error)
        return self._reason is None

    def forget(self) -> None:
        self._reason = _NOT_CHECKED

    def __repr__(self) -> str:
        return self._reason or "up to date"


class MakersOf(UptodateCalculator):  # type: ignore[misc]
    """The tasks that have one of these files as a target, however they spell its path.

    doit shows all its tasks only to an `uptodate` check, so this is one, which never passes.
    """

    def __init__(self, paths: Iterable[Path]) -> None:
        super().__init__()
        self._paths = set(map(os.path.realpath, paths))
        self._names: list[str] = []

    def __call__(self) -> bool:
        self._names = [
            name
            for name, task in self.tasks_dict.items()
            if not info_of(task) and self._paths.intersection(map(os.path.realpath, task.targets))
        ]
        return False

    def as_dependencies(self) -> dict[str, list[str]]:
        """The action of a task that another has under `calc_dep`."""
        return {"task_dep": self._names}


class Cleaner:
    """An action for `clean`, which prints its repr, and would exit with 0 after an error."""

    def __init__(self, what: str, remove: Callable[[], None]) -> None:
        self._what, self._remove = what, remove

    def __call__(self) -> None:
        try:
            with os_errors(self._what):
                self._remove()
        except BundlerError as error:
            log.error(str(error))
            raise SystemExit(1) from None

    def __repr__(self) -> str:
        return f"<remove {self._what}"  # doit cuts off the first character
