"""`bump`: moves the pins to another release."""

import re
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...bump import bump
from ...bump.trial import REPORT, Bump
from ...errors import BundlerError, os_errors
from ...examine import diff
from ...findings import render
from ...findings.verdicts import require_checked
from ...host import log
from ...pins.values import COMMIT, VERSION
from ...pipeline.project import Project
from . import accept


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "version",
        nargs="?",
        metavar="VERSION",
        help="by default, the newest release that has every pinned file",
    )
    parser.add_argument("--commit", metavar="SHA", help="pin this commit instead of VERSION's tag")
    parser.add_argument("--pre", action="store_true", help="also consider pre-releases")
    parser.add_argument(
        "--dry-run", action="store_true", help="change nothing; only the --markdown file is written"
    )
    parser.add_argument(
        "--accept",
        action="store_true",
        help="accept dropped-file and abi-break findings, and list them",
    )
    parser.add_argument(
        "--strict", action="store_true", help="refuse the new pins if a check could not be made"
    )
    parser.add_argument(
        "--markdown", type=Path, metavar="FILE", help="also write the report, for a pull request"
    )


def run(options: Namespace) -> int:
    version = None if options.version is None else _bare_version(options.version)
    commit = _commit(options.commit, version)
    project = Project(Path.cwd())
    outcome = bump(
        project,
        version,
        dry_run=options.dry_run,
        pre=options.pre,
        accept=options.accept,
        commit=commit,
        strict=options.strict,
    )
    sections = outcome.sections()
    closing = _closing(outcome, options)
    log.result(diff.as_text(sections, lambda _is_cut: closing))
    render.annotate_findings(outcome.report, sys.stdout)
    if options.markdown:
        with os_errors(options.markdown):
            text = diff.as_markdown(outcome.title, sections, whole=False)
            options.markdown.write_text(text, encoding="utf-8")
    if outcome.error:
        raise outcome.error
    if not outcome.changed and options.accept and outcome.has_baselines and not options.dry_run:
        return accept.run(options)  # after a hand edit
    if options.strict and outcome.report.ok:
        require_checked(outcome.report)
    return 1 if outcome.is_refused else 0


def _closing(outcome: Bump, options: Namespace) -> str:
    if not outcome.changed:
        return (
            f"The pins are at {outcome.old_version} and match their sources. Nothing was changed."
        )
    verdict = render.verdict(outcome.report, strict=options.strict)
    if outcome.error:
        verdict = "FAILED, since a bundle could not be made"
    written = "pins.yaml, interface/ and dist/" if outcome.has_baselines else "pins.yaml and dist/"
    fate = "are untouched" if outcome.is_refused or options.dry_run else "were updated"
    return f"The whole report is {REPORT}.\n{outcome.title}: {verdict}. {written} {fate}."


def _bare_version(text: str) -> str:
    """Without a leading v."""
    if re.fullmatch(COMMIT, text):
        raise BundlerError(f"{text} is a commit.", f"Write `bump --commit {text} VERSION`.")
    match = re.fullmatch(VERSION, text)
    if not match:
        raise BundlerError(
            f"'{text}' is not a version.",
            "Give a version such as 0.18.1, or omit it for the newest release.",
        )
    return match[1]


def _commit(text: str | None, version: str | None) -> str | None:
    if text is None:
        return None
    if not re.fullmatch(COMMIT, text):
        raise BundlerError(f"--commit '{text}' is not a full commit hash.", "Give all 40 digits.")
    if not version:
        raise BundlerError(
            "--commit needs a VERSION to name the archives.",
            "Add a version, such as 0.19.0.dev20261026.",
        )
    return text.lower()
