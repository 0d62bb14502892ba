"""Reports as text for a terminal, and as annotations and a summary for GitHub Actions."""

import json
import os
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TextIO

from .. import targets
from ..errors import BundlerError, os_errors
from ..host import log
from ..targets import TARGETS
from ..text import one_line
from .report import Finding, Report, Skipped, Summary
from .rules import RuleId

_RUNNING = (RuleId.LOAD_FAILED, RuleId.GENERATE_FAILED, RuleId.SAMPLER_FALLBACK)
_EFFECTS_OF_ALIGNMENT = (RuleId.PAGE_OFFSET, RuleId.PAGE_OVERLAP, RuleId.RELRO_OVERRUN)

_MARKDOWN_SPECIAL = re.compile(
    r"[\\`*\[\]<>|&~@$#]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # an underscore, unless it is between letters or digits
)
# What a GitHub Actions workflow command has to percent-encode.
_RESERVED_IN_MESSAGE = "%\r\n"
_RESERVED_IN_TITLE = "%\r\n:,"


def print_report(
    report: Report,
    rows: Sequence[Sequence[str]] = (),
    *,
    reasons_in: str = "",
    spelled_out: Collection[str] = (),
) -> None:
    """Print the findings and what was skipped, and then the table of `rows` under their heading.

    Where `reasons_in` names a file that has the reasons, a line says what was run of each target.
    Of the skipped checks, only those of the rules in `spelled_out` are then printed.
    """
    log.result(_findings_text(report))
    _annotate_findings(report, sys.stdout)
    in_full = [each for each in report.skipped if not reasons_in or each.rule in spelled_out]
    log.result(_skipped_text(in_full))
    if reasons_in and not log.is_quiet():
        log.result(_what_was_run_text(report))
        if any(each.rule not in (*_RUNNING, *spelled_out) for each in report.skipped):
            log.result(f"Some other checks were made only in part. See {reasons_in}.")
    if rows[1:]:
        log.result("\n" + table_text(rows))
    _summarise_step(rows)


def print_json_report(report: Report, rows: Sequence[Sequence[str]], *, done: bool = True) -> None:
    """The same for --json. Unless all that was asked for was `done`, the report is not `ok`."""
    print(json.dumps(report.as_json() | {"ok": report.ok and done}, indent=2))
    _annotate_findings(report, sys.stderr)
    _summarise_step(rows)


def _finding_text(
    finding: Finding, targets: Sequence[str], name_bundle: bool, waiver_reason: str
) -> str:
    place = one_line(finding.file)
    if name_bundle and finding.bundle:
        place += f"  (in {one_line(finding.bundle)})"
    if targets[1:]:
        place += f"  (also on {', '.join(targets[1:])})"
    label: str = finding.severity
    ending = finding.remedy.split("\n")
    if waiver_reason:
        label = "waived"
        ending = [f"Reason: {waiver_reason}"]
    heading = f"{label} {finding.rule}  {targets[0]}  {place}"
    return "\n  ".join([heading, *finding.message.split("\n"), *ending])


def _findings_text(report: Report) -> str:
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
    return "\n".join(blocks)


def _skipped_text(skipped: Sequence[Skipped]) -> str:
    """A line for each reason, with all the targets that it holds for."""
    targets: dict[Skipped, list[str]] = {}
    for each in skipped:
        targets.setdefault(replace(each, target=""), []).append(each.target)
    lines = []
    for each, names in targets.items():
        lines.append(f"skipped {each.rule}  {', '.join(names)}  {each.reason}")
    return "\n".join(lines)


def _what_was_run_text(report: Report) -> str:
    """Targets of which the same is to be said share a line. One that failed has its findings."""
    failed = {finding.target for finding in report.findings if finding.severity == "error"}
    failed |= {finding.target for finding, _reason in report.waived if finding.rule in _RUNNING}
    targets: dict[str, list[str]] = {}
    for target in dict.fromkeys(summary.target for summary in report.bundles):
        if target not in failed:
            targets.setdefault(_what_was_run(report, target), []).append(target)
    return "\n".join(one_line(f"{', '.join(names)}: {text}.") for text, names in targets.items())


def _what_was_run(report: Report, target: str) -> str:
    reasons = {each.rule: each.reason for each in reversed(report.skipped) if each.target == target}
    backends = dict.fromkeys(run.backend for run in report.runs if run.target == target and run.ok)
    if backends:
        text = f"loaded, and generated text on the {' and the '.join(map(str.upper, backends))}"
        return text if "gpu" in backends else f"{text} (run `litert-bundler smoke` to try the GPU)"
    if RuleId.LOAD_FAILED in reasons:
        return f"not run here: {reasons[RuleId.LOAD_FAILED]}"
    return f"loaded, with {reasons.get(RuleId.GENERATE_FAILED, 'no text generated')}"


def _one_for_each_fault(findings: Sequence[Finding]) -> list[Finding]:
    """A library that was linked for smaller pages fails all the page rules, for that one cause."""
    causes = {}
    for finding in findings:
        if finding.rule == RuleId.PAGE_ALIGNMENT and not finding.is_about_packing:
            causes[_place(finding)] = finding
    effects: dict[Finding, list[str]] = {}
    shown = []
    for finding in findings:
        if finding.rule in _EFFECTS_OF_ALIGNMENT and _place(finding) in causes:
            effects.setdefault(causes[_place(finding)], []).append(finding.rule)
        else:
            shown.append(finding)
    for index, finding in enumerate(shown):
        if finding in effects:
            also = f"It also fails {', '.join(effects[finding])}."
            shown[index] = replace(finding, message=f"{finding.message}\n{also}")
    return shown


def _place(finding: Finding) -> tuple[str, str, str]:
    return finding.bundle, finding.target, finding.file


def verdict(report: Report) -> str:
    """For example, "passed" or "FAILED (2 errors, 1 skipped)"."""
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
    if report.skipped:
        details.append(f"{len(report.skipped)} skipped")
    if generated := [run.backend for run in report.runs if run.ok]:
        details.insert(0, f"generated on {' and '.join(dict.fromkeys(generated))}")
    text = "passed" if report.ok else "FAILED"
    if details:
        text += f" ({', '.join(details)})"
    return text


def samplers_text(samplers: Mapping[str, str]) -> str:
    return ", ".join(f"{kind} {source}" for kind, source in samplers.items()) or "none"


def floor_text(floor: Mapping[str, int | str]) -> str:
    if "min_api" in floor:
        return f"API {floor['min_api']}"
    return f"glibc {floor['glibc']}"


def cpu_text(summary: Summary) -> str:
    """The short form of what a bundle needs beyond its ABI, as `cpu_features` would list it."""
    if not summary.cpu_features:
        return "not stated"
    names = targets.short_form(summary.cpu_features, TARGETS[summary.target])
    return ", ".join(names) or "baseline"


def table_text(rows: Sequence[Sequence[str]]) -> str:
    printable_rows = [list(map(one_line, row)) for row in rows]
    widths = []
    for column in zip(*printable_rows, strict=True):
        widths.append(max(len(cell) for cell in column))
    lines = []
    for row in printable_rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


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


def _annotate_findings(report: Report, stream: TextIO) -> None:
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
