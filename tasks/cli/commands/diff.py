"""`diff`: says what changed between two inputs."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...examine import diff
from ...findings import render
from ...host import log
from ...text import listing


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD")
    parser.add_argument("new", type=Path, metavar="NEW")
    parser.add_argument("--json", action="store_true", help="print the comparison as JSON")
    parser.add_argument(
        "--check", action="store_true", help="exit with 1 on what a bump would refuse"
    )


def run(options: Namespace) -> int:
    pairs = diff.pair_inputs(options.old, options.new)
    lost = diff.lost_files(options.old, options.new, pairs)
    report = diff.check_pairs(pairs, lost)
    if options.json:
        print(json.dumps(diff.as_json(pairs, report), indent=2))
    else:
        comparison = diff.compare_pairs(pairs)
        if lost:
            comparison["release"] = [diff.Change("files dropped", listing(lost))]
        log.result(diff.as_text(comparison))
        if options.check:
            render.print_report(report)
            log.result(f"Check: {render.verdict(report)}.")
    return 1 if options.check and not report.ok else 0
