"""A YAML file as values that know their line.

Scalars are never resolved to numbers, so `0.20` and a digest of digits stay as they were typed.
"""

import codecs
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ..errors import BundlerError, os_errors
from ..text import suggest
from .compose import compose

MAX_BYTES = 1024 * 1024

_NULL_TAG = "tag:yaml.org,2002:null"
# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)


@dataclass(frozen=True)
class Value:
    """One node of the document, under the name that an error about it should use."""

    node: yaml.Node
    file: str
    name: str

    @property
    def where(self) -> str:
        return f"{self.file}:{self.node.start_mark.line + 1}"

    def error(self, problem: str, remedy: str) -> BundlerError:
        return BundlerError(f"{self.where}: {problem}", remedy)

    @property
    def empty(self) -> bool:
        return self.node.tag == _NULL_TAG or self.node.value == ""

    @property
    def is_scalar(self) -> bool:
        return isinstance(self.node, yaml.ScalarNode)

    def text(self) -> str:
        if not self.is_scalar or self.empty:
            raise self.error(
                f"{self.name} needs a single value.",
                "Write one, in quotes if it starts with { or [.",
            )
        text = str(self.node.value).strip()
        if not text or re.search("[\0\ud800-\udfff]", text):
            raise self.error(
                f"{self.name} is blank or holds a character that is not text.", "Type it again."
            )
        return text

    def matching(self, pattern: str, wanted: str) -> str:
        """The text, which must match `pattern`; only its first group, if the pattern has one."""
        match = re.fullmatch(pattern, self.text(), re.ASCII)
        if not match:
            raise self.error(f"{self.name} is {self.text()!r}.", f"Write {wanted}.")
        return match[match.lastindex or 0]

    def choice(self, valid: Iterable[str]) -> str:
        names = list(valid)
        if self.text() not in names:
            raise self.error(f"unknown {self.name} {self.text()!r}.", suggest(self.text(), names))
        return self.text()

    def items(self) -> list["Value"]:
        """A list. One value stands for a list of one."""
        if isinstance(self.node, yaml.SequenceNode):
            return [Value(node, self.file, self.name) for node in self.node.value]
        return [] if self.empty else [self]

    def texts(self) -> tuple[str, ...]:
        return tuple(item.text() for item in self.items())

    def pairs(self) -> list[tuple["Value", "Value"]]:
        """A mapping, with merge keys applied."""
        return list(self._pairs_by_name().values())

    def _pairs_by_name(self) -> dict[str, tuple["Value", "Value"]]:
        if self.empty:
            return {}
        if not isinstance(self.node, yaml.MappingNode):
            raise self.error(
                f"{self.name} needs `key: value` lines.",
                "Check the indentation, and the space after each colon.",
            )
        own: dict[str, tuple[Value, Value]] = {}
        merged: dict[str, tuple[Value, Value]] = {}
        for key_node, node in self.node.value:
            key = Value(key_node, self.file, "key")
            name = key.text()
            if name == "<<":
                for base in Value(node, self.file, name).items():
                    merged = base._pairs_by_name() | merged  # An earlier base wins.
            elif name in own:
                first_key, _ = own[name]
                raise key.error(
                    f"duplicate key {name!r}, first given at {first_key.where}.",
                    "Keep one of the two.",
                )
            else:
                own[name] = (key, Value(node, self.file, name))
        return merged | own

    def fields(self, required: Iterable[str] = (), optional: Iterable[str] = ()) -> "Fields":
        valid = [*required, *optional]
        fields = Fields(self, {key.choice(valid): value for key, value in self.pairs()})
        for name in required:
            if name not in fields:
                raise self.error(f"{self.name} has no '{name}'.", f"Add `{name}:` there.")
        return fields


@dataclass(frozen=True)
class Fields:
    """A mapping with known keys. An absent key reads as an empty value at the mapping's line."""

    parent: Value
    given: dict[str, Value]

    def __contains__(self, name: str) -> bool:
        return not self[name].empty

    def __getitem__(self, name: str) -> Value:
        mark: Any = self.parent.node.start_mark
        absent = yaml.ScalarNode(_NULL_TAG, "", mark, mark)
        return self.given.get(name) or Value(absent, self.parent.file, name)

    def one_of(self, *names: str) -> str:
        present = [name for name in names if name in self]
        if len(present) != 1:
            raise self.parent.error(
                f"{self.parent.name} needs exactly one of {', '.join(names)}.",
                "Give one, and only one.",
            )
        return present[0]


@dataclass(frozen=True)
class Document:
    """The text of a file, with what is needed to write it back as it was saved."""

    file: str
    text: str
    mark: bytes = b""  # the byte order mark
    encoding: str = "utf-8"

    @classmethod
    def read(cls, path: Path) -> "Document":
        if not path.exists():
            raise BundlerError(
                f"There is no {path.name} in {path.parent}.",
                "Run `litert-bundler init` to write one.",
            )
        with os_errors(path), path.open("rb") as stream:
            return cls.decode(path.name, stream.read(MAX_BYTES + 1))

    @classmethod
    def decode(cls, file: str, data: bytes) -> "Document":
        if len(data) > MAX_BYTES:
            raise BundlerError(
                f"{file}:1: larger than {MAX_BYTES} bytes.", "Check that it is the right file."
            )
        mark, encoding = _detect_encoding(data)
        try:
            return cls(file, data[len(mark) :].decode(encoding), mark, encoding)
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise BundlerError(
                f"{file}:{line}: not valid {encoding}.", "Save the file as UTF-8."
            ) from None

    def encode(self) -> bytes:
        return self.mark + self.text.encode(self.encoding)

    def root(self) -> Value:
        return Value(compose(self.file, self.text), self.file, "the file")


def _detect_encoding(data: bytes) -> tuple[bytes, str]:
    """The byte order mark, which may be empty, and the encoding."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return mark, encoding
    # Without a mark, UTF-16 shows in the zero byte of its first character, which is ASCII.
    if data[:1] == b"\0":
        return b"", "utf-16-be"
    if data[1:2] == b"\0":
        return b"", "utf-16-le"
    return b"", "utf-8"
