"""The commands that are not steps of the pipeline. Each loads its code only when it runs."""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import files, log
from .errors import BundlerError
from .project import Project


@dataclass(frozen=True)
class Command:
    summary: str
    run: Callable[[argparse.ArgumentParser, Sequence[str]], int]


COMMANDS: dict[str, Command] = {}


def _command(run: Callable[[argparse.ArgumentParser, Sequence[str]], int]) -> None:
    COMMANDS[run.__name__.lstrip("_")] = Command(run.__doc__ or "", run)


def run_command(name: str, words: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(f"litert-bundler {name}", description=COMMANDS[name].summary, allow_abbrev=False)
    return COMMANDS[name].run(parser, words)


@_command
def _init(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    """write a starter pins.yaml"""
    parser.parse_args(words)
    path = Project(Path.cwd()).pins
    if path.exists():
        raise BundlerError(f"{path} exists already.", "Edit it, or move it away first.")
    files.write(path, (files.DATA / "pins.yaml").read_bytes())
    log.result(f"Wrote {path.name}. Run `litert-bundler` to build the archives.")
    return 0
