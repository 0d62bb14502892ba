"""`python -m litert_bundler.ci QUESTION ARGUMENT`. Only the workflows call it."""

import json
import sys
from argparse import ArgumentParser
from pathlib import Path

from ..errors import BundlerError
from ..examine.smoke import pinned_models
from ..host import log
from ..pins import load_pins
from ..pipeline import Pipeline
from ..pipeline.project import Project
from . import jobs
from .jobs import require_generation


def main() -> int:
    parser = ArgumentParser("python -m litert_bundler.ci")
    parser.add_argument("question", choices=["index", "jobs", "models", "needs", "smoke"])
    parser.add_argument(
        "selection",
        nargs="?",
        default="all",
        help="a step for `jobs`, and otherwise a target or `all`",
    )
    options = parser.parse_args()
    project = Project(Path.cwd())
    try:
        pins = load_pins(project.pins)
        if options.question == "index":
            print(pins.package.index or "")
        elif options.question == "jobs":
            print(f"jobs={json.dumps(jobs.jobs(pins, options.selection))}")
        elif options.question == "models":
            for model in pinned_models(Pipeline(project, pins)):
                model.locate()
        elif options.question == "needs":
            for name, value in jobs.needs(jobs.select(pins, options.selection)).items():
                print(f"{name}={value}")
        else:
            require_generation(project, jobs.select(pins, options.selection))
    except BundlerError as error:
        log.error(str(error))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
