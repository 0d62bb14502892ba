"""`init`: starts a project."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...ci.init import start_project
from ...pipeline.project import Project


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "version", nargs="?", metavar="VERSION", help="the LiteRT-LM release to start on"
    )
    parser.add_argument(
        "--ci", action="store_true", help="also write GitHub workflows: verify, bump and release"
    )


def run(options: Namespace) -> int:
    start_project(Project(Path.cwd()), options.version, ci=options.ci)
    return 0
