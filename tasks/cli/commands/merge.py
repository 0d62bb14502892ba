"""`merge`: joins the dist/ folders of separate jobs."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...host import log
from ...pins import load_pins
from ...pipeline import Pipeline
from ...pipeline.merge import merge
from ...pipeline.project import Project


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")


def run(options: Namespace) -> int:
    project = Project(Path.cwd())
    pins = load_pins(project.pins)
    with project.exclusive():
        merge(Pipeline(project, pins), options.folders)
    log.verbatim((project.dist / pins.package.checksums).read_text(encoding="utf-8"))
    return 0
