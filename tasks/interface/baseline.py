"""A bundle's interface, and the file that saves it as the API baseline: interface/<target>.json.

It has no path of this machine. Names are sorted, so that its diff shows the change to the API.
"""

import json
import os
from collections import Counter
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, structs

from ..engine.c_api import API_REVISIONS, ApiRevision
from ..errors import BundlerError, os_errors
from ..host import files
from ..targets import RUNTIME

_SCHEMA = 1
_Value = TypeVar("_Value")


class Declarations(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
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

    def with_added(self, other: "Declarations") -> "Declarations":
        """These, and whatever only `other` declares."""
        known = self.functions
        prototypes = {file: dict(each) for file, each in self.prototypes.items()}
        for file, each in other.prototypes.items():
            for name in each.keys() - known.keys():
                prototypes.setdefault(file, {})[name] = each[name]
        return Declarations(
            prototypes=_in_order({file: _in_order(each) for file, each in prototypes.items()}),
            typedefs=_in_order(other.typedefs | self.typedefs),
            tags=_in_order(other.tags | self.tags),
            unread=self.unread,
        )


def _in_order(values: dict[str, _Value]) -> dict[str, _Value]:
    return dict(sorted(values.items()))


class FileFacts(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    size: int
    sha256: str
    needed: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()  # its imports that the bundle's own libraries offer
    other_exports: int = 0  # beside its C API


class Facts(Struct, frozen=True, forbid_unknown_fields=True):
    """What a comparison shows beside the API. No rule depends on these."""

    floor: dict[str, int | str]  # the minimum OS version
    cpu_features: list[str]
    samplers: dict[str, str]
    gpu_backends: list[str]
    files: dict[str, FileFacts]


class Interface(Struct, kw_only=True, forbid_unknown_fields=True):
    schema: int = _SCHEMA
    target: str
    runtime: str | None  # which of the files it is
    c_abi: str | None  # the first release with the runtime's API revision
    c_abi_is_certain: bool  # if not, only the family of that revision is known
    files: dict[str, list[str]]  # each with the functions of its C API
    headers: Declarations
    wheel: Declarations  # from the Python bindings that came with the runtime
    # The last two are absent from baselines of the first release that wrote any.
    symbol_versions: dict[str, dict[str, list[str]]] = {}  # functions, by file and by version
    facts: Facts | None = None

    @property
    def revision(self) -> ApiRevision | None:
        return next((revision for revision in API_REVISIONS if revision.since == self.c_abi), None)

    def key_of(self, name: str) -> str:
        """What a file is compared by. The runtime is the same file under any name."""
        return RUNTIME if name == self.runtime and RUNTIME not in self.files else name

    def with_added(self, other: "Interface") -> "Interface":
        """This, and whatever only `other` offers. The facts are `other`'s."""
        files = {
            name: sorted({*self.files.get(name, ()), *other.files.get(name, ())})
            for name in sorted({*self.files, *other.files})
        }
        return structs.replace(
            self,
            files=files,
            headers=self.headers.with_added(other.headers),
            wheel=self.wheel.with_added(other.wheel),
            symbol_versions=other.symbol_versions | self.symbol_versions,
            facts=other.facts,
        )

    def encode(self) -> bytes:
        return files.json_bytes(msgspec.to_builtins(self))


def read_baseline(path: Path) -> Interface | None:
    """None if there is no such file. Its name is its target's."""
    if not os.path.lexists(path):
        return None
    remedy = "Restore it from version control, or remove it and run `litert-bundler accept`."
    try:
        with os_errors(path):
            content = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
        _check_schema(path, content)  # first, since a later schema may have other keys
        baseline = _with_c_names(msgspec.convert(content, Interface))
    except (ValueError, RecursionError) as error:
        raise BundlerError(f"{path} is not an API baseline: {error}.", remedy) from None
    if baseline.target != path.stem:
        raise BundlerError(f"{path} is the API baseline of {baseline.target}.", remedy)
    return baseline


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A bad merge can leave a key twice, and the second would hide the first."""
    for key, count in Counter(key for key, _value in pairs).items():
        if count > 1:
            raise ValueError(f"it has the key {key!r} twice")
    return dict(pairs)


def _check_schema(path: Path, content: object) -> None:
    if isinstance(content, dict) and content.get("schema", _SCHEMA) != _SCHEMA:
        raise BundlerError(
            f"{path} has schema {content['schema']}, and this release reads schema {_SCHEMA}.",
            "Install the release of litert-bundler that wrote it.",
        )


def _with_c_names(baseline: Interface) -> Interface:
    """The first baselines kept the two names that Google's bindings give to types in Python."""
    baseline.wheel.typedefs.pop("c_string_p", None)
    text = msgspec.json.encode(baseline.wheel).replace(b"c_string_p", b"const char *")
    text = text.replace(b"STREAM_CALLBACK_TYPE", b"LiteRtLmStreamCallback")
    return structs.replace(baseline, wheel=msgspec.json.decode(text, type=Declarations))
