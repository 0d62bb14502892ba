"""Reports as text for a terminal, and as annotations and a summary for GitHub Actions."""

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TextIO

from .. import targets
from ..errors import BundlerError, os_errors
from ..host import log, terminal
from ..targets import TARGETS
from ..text import listing, one_line
from . import verdicts
from .report import Finding, Outcome, Report, Skipped, Summary
from .rules import RUNNING_RULES, RuleId

_EFFECTS_OF_ALIGNMENT = (RuleId.PAGE_OFFSET, RuleId.PAGE_OVERLAP, RuleId.RELRO_OVERRUN)

_NARROWEST_LAST_COLUMN = 16

_MARKDOWN_SPECIAL = re.compile(
    r"[\\`*\[\]<>|&~@$#]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # an underscore, unless it is between letters or digits
)
# What a GitHub Actions workflow command has to percent-encode.
_RESERVED_IN_MESSAGE = "%\r\n"
_RESERVED_IN_TITLE = "%\r\n:,"


def print_report(
    report: Report, rows: Sequence[Sequence[str]] = (), *, reasons_in: str = ""
) -> None:
    """Print the findings and what was skipped, and then the table of `rows` under their heading.

    Where `reasons_in` names a file that has all that was skipped, only the gaps are printed. They
    follow the table, each with the command that closes it.
    """
    log.result(findings_text(report))
    annotate_findings(report, sys.stdout)
    if not reasons_in:
        log.result(skipped_text(report.skipped))
    if rows[1:]:
        log.result("\n" + _results_text(rows))
    if reasons_in and not log.is_quiet() and (steps := _next_steps_text(report, reasons_in)):
        log.result("\n" + steps)
    _summarise_step(rows)


def _next_steps_text(report: Report, reasons_in: str) -> str:
    lines = what_was_run_text(report).splitlines()
    partial = [each for each in report.skipped if not each.gap and each.rule not in RUNNING_RULES]
    if rules := dict.fromkeys(each.rule for each in partial):
        lines.append(
            f"These rules could not check everything: {listing(rules)}. "
            f"The reasons are in {reasons_in}."
        )
    return "\n".join(lines)


def print_json_report(report: Report, rows: Sequence[Sequence[str]], *, done: bool = True) -> None:
    """The same for --json. Unless all that was asked for was `done`, the report is not `ok`."""
    record = report.as_json()
    if not done:
        record["ok"] = False
        if report.outcome is Outcome.PASSED:
            record["outcome"] = Outcome.NOT_CHECKED
    print(json.dumps(record, indent=2))
    annotate_findings(report, sys.stderr)
    _summarise_step(rows)


def _finding_text(
    finding: Finding, targets: Sequence[str], name_bundle: bool, waiver_reason: str
) -> str:
    location = one_line(finding.file)
    if name_bundle and finding.bundle:
        location += f"  (in {one_line(finding.bundle)})"
    if targets[1:]:
        location += f"  (also on {', '.join(targets[1:])})"
    label: str = finding.severity
    ending = finding.remedy.split("\n")
    if waiver_reason:
        label = "waived"
        ending = [f"Reason: {waiver_reason}"]
    heading = f"{label} {finding.rule}  {targets[0]}  {location}"
    return "\n  ".join([heading, *finding.message.split("\n"), *ending])


def findings_text(report: Report) -> str:
    return "\n".join(finding_blocks(report))


def finding_blocks(report: Report) -> list[str]:
    """The findings, waived ones too. One that several targets share is written once."""
    bundles = {each.bundle for each in report.bundles} | {run.bundle for run in report.runs}
    name_bundle = len(bundles) > 1
    targets: dict[tuple[Finding, str], list[str]] = {}
    not_waived = [(finding, "") for finding in _one_for_each_fault(report.findings)]
    for finding, reason in not_waived + report.waived:
        targets.setdefault((replace(finding, target=""), reason), []).append(finding.target)
    blocks = []
    for (finding, reason), names in targets.items():
        blocks.append(_finding_text(finding, names, name_bundle, reason))
    return blocks


def skipped_text(skipped: Sequence[Skipped]) -> str:
    """A line for each reason, with all the targets that it holds for."""
    targets: dict[Skipped, list[str]] = {}
    for each in skipped:
        targets.setdefault(replace(each, target=""), []).append(each.target)
    lines = []
    for each, names in targets.items():
        lines.append(f"skipped {each.rule}  {', '.join(names)}  {each.reason}")
    return "\n".join(lines)


def what_was_run_text(report: Report) -> str:
    """The gaps, and where text was generated. A target that failed has its findings instead."""
    failed = {finding.target for finding in report.findings if finding.severity == "error"}
    gaps = [gap for gap in report.gaps if gap.target not in failed]
    targets: dict[str, list[str]] = {}
    for target in dict.fromkeys(run.target for run in report.runs if run.target not in failed):
        runs = [run for run in report.runs if run.target == target and run.ok]
        if backends := list(dict.fromkeys(run.backend.upper() for run in runs)):
            text = f"generated text on the {' and the '.join(backends)}"
            if "GPU" not in backends:
                text += " (run `litert-bundler smoke` to try the GPU)"
            targets.setdefault(text, []).append(target)
    generated = [f"{', '.join(names)}: {text}." for text, names in targets.items()]
    return "\n".join([*generated, *verdicts.gap_lines(gaps)])


def _one_for_each_fault(findings: Sequence[Finding]) -> list[Finding]:
    """A library that was linked for smaller pages fails all the page rules, for that one cause."""
    causes = {}
    for finding in findings:
        if finding.rule == RuleId.PAGE_ALIGNMENT and not finding.is_about_packing:
            causes[_location(finding)] = finding
    effects: dict[Finding, list[str]] = {}
    shown = []
    for finding in findings:
        if finding.rule in _EFFECTS_OF_ALIGNMENT and _location(finding) in causes:
            effects.setdefault(causes[_location(finding)], []).append(finding.rule)
        else:
            shown.append(finding)
    for index, finding in enumerate(shown):
        if finding in effects:
            also = f"It also fails {', '.join(effects[finding])}."
            shown[index] = replace(finding, message=f"{finding.message}\n{also}")
    return _one_for_all_files(shown)


def _one_for_all_files(findings: Sequence[Finding]) -> list[Finding]:
    """Findings that say the same of several files of one bundle become one."""
    files: dict[Finding, list[str]] = {}
    for finding in findings:
        files.setdefault(replace(finding, file=""), []).append(finding.file)
    merged = []
    for finding, (first, *others) in files.items():
        also = f"\nThe same holds for {one_line(', '.join(others))}." if others else ""
        merged.append(replace(finding, file=first, message=finding.message + also))
    return merged


def _location(finding: Finding) -> tuple[str, str, str]:
    return finding.bundle, finding.target, finding.file


def verdict(report: Report, *, strict: bool = False) -> str:
    """For example, "passed", "checked, not run" or "FAILED (2 errors)"."""
    severities = [finding.severity for finding in _one_for_each_fault(report.findings)]
    details = []
    for severity in ("error", "warning"):
        count = severities.count(severity)
        if count == 1:
            details.append(f"1 {severity}")
        elif count:
            details.append(f"{count} {severity}s")
    if report.waived:
        details.append(f"{len(report.waived)} waived")
    if generated := [run.backend for run in report.runs if run.ok]:
        details.insert(0, f"generated on {' and '.join(dict.fromkeys(generated))}")
    return verdicts.verdict(report, details, strict=strict)


def samplers_text(samplers: Mapping[str, str]) -> str:
    return ", ".join(f"{kind} {source}" for kind, source in samplers.items()) or "none"


def backends_text(backends: Sequence[str]) -> str:
    return ", ".join(backends) or "none"


def os_version_text(version: Mapping[str, int | str]) -> str:
    if "min_api" in version:
        return f"API {version['min_api']}"
    return f"glibc {version['glibc']}"


def cpu_text(summary: Summary) -> str:
    """The short form of what a bundle needs beyond its ABI, as `cpu_features` would list it."""
    if not summary.cpu_features:
        return "not stated"
    names = targets.short_form(summary.cpu_features, TARGETS[summary.target])
    return ", ".join(names) or "baseline"


def _results_text(rows: Sequence[Sequence[str]]) -> str:
    """A table, or a block for each row if the terminal is too narrow for that."""
    *first_widths, last_width = _column_widths(rows)
    if sum(first_widths) + min(last_width, _NARROWEST_LAST_COLUMN) <= terminal.width():
        return table_text(rows)
    headings, *body = rows
    lines = []
    for name, *cells in body:
        lines.append(name)
        lines += [f"  {heading}: {cell}" for heading, cell in zip(headings[1:], cells, strict=True)]
    return "\n".join(map(one_line, lines))


def table_text(rows: Sequence[Sequence[str]]) -> str:
    """The last column is wrapped to the terminal's width."""
    widths = _column_widths(rows)
    indent = " " * sum(widths[:-1])
    room = max(terminal.width() - len(indent), _NARROWEST_LAST_COLUMN)
    lines = []
    for row in rows:
        *first_cells, last_cell = map(one_line, row)
        start = "".join(map(str.ljust, first_cells, widths))
        lines.append(start + f"\n{indent}".join(terminal.wrapped(last_cell, room, "")))
    return "\n".join(line.rstrip() for line in lines)


def _column_widths(rows: Sequence[Sequence[str]]) -> list[int]:
    """Each includes the two spaces that follow the column."""
    return [max(len(one_line(cell)) for cell in column) + 2 for column in zip(*rows, strict=True)]


def markdown_escape(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", one_line(text))


def _on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def _percent_encode(text: str, reserved: str) -> str:
    encoded = ""
    for character in text:
        if character in reserved:
            encoded += f"%{ord(character):02X}"
        else:
            encoded += one_line(character)
    return encoded


def annotate(level: str, title: str, message: str, stream: TextIO | None = None) -> None:
    """Write an annotation, if this is a GitHub Actions run."""
    if not _on_github():
        return
    title = _percent_encode(title, _RESERVED_IN_TITLE)
    message = _percent_encode(message, _RESERVED_IN_MESSAGE)
    stream = stream or sys.stdout
    stream.write(f"::{level} title={title}::{message}\n")
    stream.flush()


def annotate_findings(report: Report, stream: TextIO) -> None:
    for finding in _one_for_each_fault(report.findings):
        title = f"{finding.rule} in {finding.file} ({finding.target})"
        annotate(finding.severity, title, f"{finding.message}\n{finding.remedy}", stream)


def _summarise_step(rows: Sequence[Sequence[str]]) -> None:
    """Add a table to the summary of a GitHub Actions step. The first row is its heading."""
    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if not _on_github() or not path or not rows[1:]:
        return
    heading, *body = rows
    lines = [_markdown_row(heading), "|---" * len(heading) + "|"]
    lines += [_markdown_row(row) for row in body]
    try:
        with os_errors(path), open(path, "a", encoding="utf-8") as summary:
            summary.write("\n".join(lines) + "\n\n")
    except BundlerError as error:  # the verdict does not depend on it
        log.warning(str(error))


def _markdown_row(row: Sequence[str]) -> str:
    cells = " | ".join(markdown_escape(cell) for cell in row)
    return f"| {cells} |"
