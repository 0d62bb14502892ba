"""Ends a run with each target's findings and a table. The user's tasks are reported as usual."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from doit.exceptions import InvalidCommand, TaskFailed, UnmetDependency
from doit.reporter import ConsoleReporter

from ..errors import as_shortage
from ..findings import Report, render
from ..host import log
from ..text import size_text
from .adapters import REPORTS, TaskInfo, info_of, read_report

_HEADINGS = ("target", "archive", "size", "result")


@dataclass
class _Progress:
    """How the tasks of one target ended."""

    failed_stage: str | None = None
    all_up_to_date: bool = True
    report: Path | None = None
    archive: Path | None = None
    strict: bool = False


class Reporter(ConsoleReporter):  # type: ignore[misc]
    desc = "findings and a table"

    def __init__(self, outstream: TextIO, options: dict[str, Any]) -> None:
        super().__init__(outstream, options)
        self._targets: dict[str, _Progress] = {}
        self._has_failed = False

    def initialize(self, tasks: dict[str, Any], selected: list[str]) -> None:
        if not selected:  # doit would exit with 0
            raise InvalidCommand(
                "The pattern selects no task. `litert-bundler list --all` lists the tasks."
            )
        for task in tasks.values():
            if info := info_of(task):
                info.prints_findings = False

    def execute_task(self, task: Any) -> None:
        if not info_of(task):  # litert-bundler's tasks log their own steps
            super().execute_task(task)

    def skip_uptodate(self, task: Any) -> None:
        if info := info_of(task):
            self._progress(info)
        else:
            super().skip_uptodate(task)

    def add_success(self, task: Any) -> None:
        if info := info_of(task):
            self._progress(info).all_up_to_date = False

    def add_failure(self, task: Any, fail: Any) -> None:
        self._has_failed = True
        info = info_of(task)
        if not info:
            if task.actions:  # a group fails only because one of its members has
                super().add_failure(task, fail)
        elif not isinstance(fail, UnmetDependency):
            self._progress(info).failed_stage = info.stage
            if isinstance(fail, TaskFailed):
                log.error(fail.message)
            else:  # a bug in litert-bundler, with its traceback
                log.error(f"{task.name}: {fail.get_msg()}")

    def _progress(self, info: TaskInfo) -> _Progress:
        if not info.target:
            return _Progress()  # it has no row in the table
        progress = self._targets.setdefault(info.target, _Progress())
        progress.report = info.report or progress.report
        progress.archive = info.archive or progress.archive
        progress.strict = info.strict
        return progress

    def complete_run(self) -> None:
        if shortage := as_shortage(sys.exception()):  # as when doit cannot start its workers
            log.error(str(shortage))
            raise SystemExit(1)
        with redirect_stdout(self.outstream):
            self._print_results()
        super().complete_run()

    def _print_results(self) -> None:
        rows: list[tuple[str, ...]] = [_HEADINGS]
        whole = Report()
        for target, progress in sorted(self._targets.items()):
            report = read_report(progress.report) if progress.report else None
            whole.extend(report or Report())
            rows.append(_row(target, progress, report))
        self._print(whole, rows)

    def _print(self, report: Report, rows: Sequence[Sequence[str]]) -> None:
        render.print_report(report, rows, reasons_in=REPORTS)


class JsonReporter(Reporter):
    """Prints one report for all the targets. `ok` is also false if a step failed."""

    def _print(self, report: Report, rows: Sequence[Sequence[str]]) -> None:
        render.print_json_report(report, rows, done=not self._has_failed)


def _row(target: str, progress: _Progress, report: Report | None) -> tuple[str, ...]:
    archive = size = "-"
    if progress.archive and progress.archive.exists() and not progress.failed_stage:
        archive = f"dist/{progress.archive.name}"
        size = size_text(progress.archive.stat().st_size)
    return target, archive, size, _result(progress, report)


def _result(progress: _Progress, report: Report | None) -> str:
    if report and (not report.ok or (progress.strict and report.fails_strict)):
        return render.verdict(report, strict=progress.strict)
    if progress.failed_stage:
        return f"FAILED in {progress.failed_stage}"
    result = render.verdict(report) if report else "done"
    return f"{result}, up to date" if progress.all_up_to_date else result
