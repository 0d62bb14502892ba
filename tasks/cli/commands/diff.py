"""`diff`: says what changed between two inputs."""

import json
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...examine import diff
from ...findings import Report, render
from ...host import files, log


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD")
    parser.add_argument("new", type=Path, metavar="NEW")
    parser.add_argument("--json", action="store_true", help="print the comparison as JSON")
    parser.add_argument(
        "--check",
        action="store_true",
        help="exit with 1 if there is a change that `bump` would refuse",
    )


def run(options: Namespace) -> int:
    pairs = diff.pair_inputs(options.old, options.new)
    lost = diff.lost_files(options.old, options.new, pairs)
    report = diff.check_pairs(pairs, lost)
    comparison = {
        pair.title: [*diff.compare_pair(pair), *diff.compare_findings(pair)] for pair in pairs
    }
    comparison[""] = [diff.Change(diff.Topic.FILES, f"{name} was dropped") for name in lost]
    if options.json:
        verdict = report.as_json()
        record = {"schema": 1, "ok": report.ok, "pairs": diff.pairs_as_json(pairs, comparison)}
        record |= {key: verdict[key] for key in ("findings", "skipped", "waived")}
        print(json.dumps(record, indent=2))
    else:
        _print(comparison, report, options)
    return 1 if options.check and not report.ok else 0


def _print(comparison: diff.Comparison, report: Report, options: Namespace) -> None:
    sections = diff.sections_of(
        comparison, report if options.check else Report(skipped=report.skipped)
    )

    def closing(is_cut: bool) -> str:
        lines = [f"Check: {render.verdict(report)}."] if options.check else []
        if is_cut:
            path = Path(tempfile.mkdtemp(prefix="litert-bundler-diff-"), "diff.md")
            title = f"{options.old.name} to {options.new.name}"
            files.write(path, diff.as_markdown(title, sections).encode())
            lines.insert(0, f"The whole report is {path}.")
        return "\n".join(lines)

    log.result(diff.as_text(sections, closing))
    if options.check:
        render.annotate_findings(report, sys.stdout)
