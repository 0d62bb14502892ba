"""A wrapper's own conditions on a bundle: the keys `require`, `forbid` and `checks`."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from ..errors import BundlerError, os_errors
from .document import MAX_BYTES, Document, Fields, Value

KEYS = ("require", "forbid", "checks")


@dataclass(frozen=True)
class RequiredExports:
    library: str
    names: tuple[str, ...] = ()
    list_file: str | None = None  # in place of `names`: a file with one name per line

    def read_names(self, root: Path) -> tuple[str, ...]:
        if not self.list_file:
            return self.names
        path = root / self.list_file
        if not path.is_file():
            raise BundlerError(
                f"pins.yaml: the required exports of {self.library} are to be read from {path}, "
                "which is not a file.",
                f"Paths are relative to pins.yaml. For one name, write [{self.list_file}].",
            )
        with os_errors(path), path.open("rb") as stream:
            text = Document.decode(self.list_file, stream.read(MAX_BYTES + 1)).text
        names: list[str] = []
        for line in text.splitlines():
            without_comment, _, _ = line.partition("#")
            names += without_comment.split()
        if not names:
            raise BundlerError(f"{path} lists no name.", "Write one exported name per line.")
        return tuple(names)


@dataclass(frozen=True)
class Gates:
    required_files: tuple[str, ...] = ()  # these and the next two may be globs
    required_exports: tuple[RequiredExports, ...] = ()
    forbidden_files: tuple[str, ...] = ()
    checks: tuple[tuple[str, ...], ...] = ()  # each is a program and its arguments

    @property
    def possible_paths(self) -> list[str]:
        """The lists of names, and each argument of a check, since any may be a file or a folder."""
        arguments = [each.list_file for each in self.required_exports if each.list_file]
        for command in self.checks:
            arguments += command
        return arguments


def read_gates(target: Fields) -> Gates:
    require = target["require"].fields(optional=["files", "exports"])
    exports = [_exports(library, names) for library, names in require["exports"].pairs()]
    return Gates(
        required_files=require["files"].texts(),
        required_exports=tuple(exports),
        forbidden_files=target["forbid"].texts(),
        checks=tuple(_command(check) for check in target["checks"].items()),
    )


def _exports(library: Value, names: Value) -> RequiredExports:
    if isinstance(names.node, yaml.SequenceNode):
        return RequiredExports(library.text(), names=names.texts())
    return RequiredExports(library.text(), list_file=names.text())


def _command(check: Value) -> tuple[str, ...]:
    if not isinstance(check.node, yaml.SequenceNode) or not check.texts():
        raise check.error(
            "each check is a list of a program and its arguments, since no shell is involved.",
            "Write, for example, `checks: [[python3, tools/check.py]]`.",
        )
    return check.texts()
