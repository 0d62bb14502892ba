"""`show`: prints bundles as trees."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...examine.inputs.bundles import AuditedBundle, open_inputs
from ...examine.inputs.metadata import DeclaredMetadata
from ...examine.show import show
from ...host import log
from ...loader.bundle import read_bundle
from ...pins import load_pins
from ...pipeline import Pipeline
from ...pipeline.project import Project
from ...verify import Tools


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="*", type=Path, metavar="PATH", help="by default, the bundles of pins.yaml"
    )


def run(options: Namespace) -> int:
    if options.paths:
        with open_inputs(options.paths) as bundles:
            log.result("\n\n".join(show(audited, Tools.find()) for audited in bundles))
    else:
        _show_project(Project(Path.cwd()))
    return 0


def _show_project(project: Project) -> None:
    pipeline = Pipeline(project, load_pins(project.pins))
    with project.exclusive():
        for each in pipeline.targets.values():
            each.check_ready("verify")
            folder = each.bring_up_to_date()
            bundle = read_bundle(folder, each.target)
            audited = AuditedBundle(
                each.entry.archive, folder, bundle, DeclaredMetadata(waivers=each.entry.waivers)
            )
            log.result(show(audited, Tools.find(pipeline.pins.ndk)) + "\n")
