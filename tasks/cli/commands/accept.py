"""`accept`: writes the API baselines."""

import sys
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
    closing = list(outcome.files)
    if outcome.report.ok:
        closing.append("Commit interface/. `verify`, `package` and `bump` compare bundles with it.")
    sections = diff.sections_of(outcome.changes, outcome.report)
    log.result(diff.as_text(sections, lambda _is_cut: "\n".join(closing)))
    render.annotate_findings(outcome.report, sys.stdout)
    return 0 if outcome.report.ok else 1
