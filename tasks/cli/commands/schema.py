"""`schema`: prints the JSON Schema of pins.yaml."""

from argparse import ArgumentParser, Namespace

from ...host import log
from ...pins.schema import schema_text


def add_arguments(parser: ArgumentParser) -> None:
    """It has none."""


def run(options: Namespace) -> int:
    log.verbatim(schema_text())
    return 0
