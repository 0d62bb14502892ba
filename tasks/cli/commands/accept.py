"""`accept`: records the bundles' interfaces."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...bump.accept import accept
from ...examine import diff
from ...findings import render
from ...host import log
from ...pipeline.project import Project


def add_arguments(parser: ArgumentParser) -> None:
    """It has none."""


def run(options: Namespace) -> int:
    outcome = accept(Project(Path.cwd()))
    render.print_report(outcome.report)
    log.result(diff.as_text(outcome.changes))
    if outcome.report.ok:
        log.result("Commit interface/. `verify`, `package` and `bump` hold the bundles to it.")
    return 0 if outcome.report.ok else 1
