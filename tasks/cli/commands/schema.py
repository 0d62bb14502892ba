"""`schema`: prints the JSON Schema of pins.yaml."""

from argparse import ArgumentParser, Namespace

from ...pins.schema import schema_text


def add_arguments(parser: ArgumentParser) -> None:
    """It has none."""


def run(options: Namespace) -> int:
    print(schema_text(), end="")
    return 0
