"""`accept`: writes the API baselines."""

import sys
import textwrap
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from ...bump.accept import accept
from ...examine import diff
from ...findings import render
from ...host import files, log
from ...pipeline.project import Project

_REPORT = "cache/reports/accept.md"
_LONGEST_REASON = 200  # a reason can end with the name of every function of a library


def add_arguments(parser: ArgumentParser) -> None:
    """It has none."""


def run(options: Namespace) -> int:
    project = Project(Path.cwd())
    outcome = accept(project)
    lines = list(outcome.files)
    if outcome.report.ok:
        lines.append("Commit interface/. `verify`, `package` and `bump` compare bundles with it.")
    sections = diff.sections_of(outcome.changes, outcome.report)
    files.write(project.root / _REPORT, diff.as_markdown("API baselines", sections).encode())
    brief = [_with_short_reasons(section) for section in sections]

    def closing(is_cut: bool) -> str:
        pointer = [f"The whole report is {_REPORT}."] if is_cut or brief != sections else []
        return "\n".join([*pointer, *lines])

    log.result(diff.as_text(brief, closing))
    render.annotate_findings(outcome.report, sys.stdout)
    return 0 if outcome.report.ok else 1


def _with_short_reasons(section: diff.Section) -> diff.Section:
    if section.heading != diff.Topic.NOT_COMPARED.value:
        return section
    items = [textwrap.shorten(item, _LONGEST_REASON, placeholder=" ...") for item in section.items]
    return replace(section, items=items)
