"""`audit`: applies the rules to anyone's files."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...errors import BundlerError
from ...examine import audit
from ...findings import render
from ...targets import advice_for_unknown_target, find_target


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="what to check; library files given together are checked as one bundle",
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument(
        "--target", help="check for this target, instead of detecting the target from the files"
    )
    parser.add_argument(
        "--load", action="store_true", help="also dlopen each library, which runs its code"
    )
    parser.add_argument(
        "--system-library",
        action="append",
        default=[],
        dest="system_libraries",
        metavar="NAME",
        help="treat this library as present on every device; may be repeated",
    )


def run(options: Namespace) -> int:
    target = None
    if options.target is not None:
        target = find_target(options.target)
        if not target:
            raise BundlerError(
                f"'{options.target}' is not a target.", advice_for_unknown_target(options.target)
            )
    report = audit.audit(
        options.paths, target, load=options.load, system_libraries=options.system_libraries
    )
    if options.json:
        render.print_json_report(report, audit.rows(report))
    else:
        render.print_report(report, audit.rows(report))
    return 0 if report.ok else 1
