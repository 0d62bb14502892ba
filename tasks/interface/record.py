"""The record of a bundle's interface, and its file: interface/<target>.json beside pins.yaml.

It has no digest, size or path of this machine. Names are sorted, so that its diff is the API's.
"""

import json
import os
from pathlib import Path

import msgspec
from msgspec import Struct

from ..engine.c_api import SHAPES, Shape
from ..errors import BundlerError, os_errors
from ..host import files
from ..targets import RUNTIME

_SCHEMA = 1


class Declarations(Struct, kw_only=True, omit_defaults=True):
    """Prototypes from one kind of source. Every type is written as in C, with no name in it."""

    prototypes: dict[str, dict[str, str]] = {}  # by the file that declares them, and by function
    typedefs: dict[str, str] = {}
    # The members of each struct, union and enum that is defined, in order: "name: type or value".
    # A first member in parentheses gives its size or attributes.
    tags: dict[str, list[str]] = {}
    unread: dict[str, str] = {}  # by header, type or function: a predicate that says why

    @property
    def functions(self) -> dict[str, str]:
        return {name: text for each in self.prototypes.values() for name, text in each.items()}


class Interface(Struct, kw_only=True):
    schema: int = _SCHEMA
    target: str
    runtime: str | None  # which of the files it is
    c_abi: str | None  # the first release with the runtime's shape of the C API
    c_abi_is_certain: bool  # or only the family of that shape
    files: dict[str, list[str]]  # each with the functions of its C API
    headers: Declarations
    wheel: Declarations  # from the Python bindings that came with the runtime

    @property
    def shape(self) -> Shape | None:
        return next((shape for shape in SHAPES if shape.since == self.c_abi), None)

    def key_of(self, name: str) -> str:
        """What a file is compared by. The runtime is the same file under any name."""
        return RUNTIME if name == self.runtime and RUNTIME not in self.files else name

    def encode(self) -> bytes:
        return files.json_bytes(msgspec.to_builtins(self))


def read_record(path: Path) -> Interface | None:
    """None if there is no such file. Its name is its target's."""
    if not os.path.lexists(path):
        return None
    remedy = "Restore it from version control, or remove it and run `litert-bundler accept`."
    try:
        with os_errors(path):
            record = msgspec.convert(json.loads(path.read_bytes()), Interface)
    except (ValueError, RecursionError) as error:
        raise BundlerError(f"{path} is no record of an interface: {error}.", remedy) from None
    if record.schema != _SCHEMA:
        raise BundlerError(
            f"{path} has schema {record.schema}, and this release reads schema {_SCHEMA}.",
            "Install the release of litert-bundler that wrote it.",
        )
    if record.target != path.stem:
        raise BundlerError(f"{path} is the record of {record.target}.", remedy)
    return record
