"""The kinds of download. Each class has all that is particular to its kind.

To add one, derive a class from `Kind` and put it in KINDS. A source that is a git commit is no
download: see `GitSource`.
"""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from posixpath import basename
from typing import IO, TYPE_CHECKING, Protocol
from urllib.parse import unquote

from ..addresses import public_address, public_path
from ..manifests.archive import Origin
from . import values
from .document import Fields, Value

if TYPE_CHECKING:
    from .model import Source

_DEFAULT_PYTHON = "3.11"


@dataclass(frozen=True)
class Address:
    """What the keys of one kind say about where its file is."""

    locations: tuple[str, ...]  # tried in order
    file_name: str | None = None  # the name that the file has there
    follows_version: bool = False  # whether a new version means another file
    platform: str | None = None
    python: str | None = None


class Transport(Protocol):
    """The ways to get a file. The download cache provides them, and checks what they give."""

    def download(self, source: "Source", url: str, stream: IO[bytes]) -> None: ...
    def download_wheel(self, source: "Source", package: str, stream: IO[bytes]) -> None: ...
    def copy(self, source: "Source", path: str, stream: IO[bytes]) -> None: ...
    def wheel_versions(self, source: "Source", *, pre: bool) -> list[str]: ...


class Kind(ABC):
    """The defaults are those of a file at an http address."""

    required: tuple[str, ...] = ()  # the keys beside the kind's own, and those of every source
    optional: tuple[str, ...] = ("files", "name")
    is_local = False  # whether its location is a path, relative to pins.yaml
    is_package = False  # whether its location is the name of a Python package

    @abstractmethod
    def read(self, fields: Fields, placeholders: values.Placeholders) -> Address: ...

    def fetch(self, source: "Source", location: str, via: Transport, stream: IO[bytes]) -> None:
        via.download(source, location, stream)

    def label(self, source: "Source", location: str) -> str:
        """The source as messages name it."""
        return public_address(location)

    def origin(self, source: "Source") -> Origin:
        """The source as a manifest records it."""
        address = public_address(source.locations[0])
        return Origin(url=address, version=source.version, sha256=source.sha256)

    def identity(self, source: "Source") -> tuple[object, ...]:
        """All that decides which file it is. If a bump changes that, it pins a new digest."""
        return source.kind, source.locations

    def releases(self, source: "Source", via: Transport, *, pre: bool) -> list[str] | None:
        """The versions that a bump can move it to. None if nothing lists them."""
        return None


class _Url(Kind):
    def read(self, fields: Fields, placeholders: values.Placeholders) -> Address:
        mirrors = fields["url"].items() or [fields["url"]]  # An empty list is a bad value.
        urls = []
        for mirror in mirrors:
            if not re.fullmatch(r"(?i:https?)://\S+", mirror.text()):  # It may hold a token.
                raise mirror.error(
                    "`url` is not an http or https address.",
                    "Write a space as %20. A local file goes under `path`.",
                )
            urls.append(values.expand(mirror, placeholders))
        without_query = re.split("[?#]", urls[0])[0]
        return Address(tuple(urls), basename(unquote(without_query)), names_version(mirrors[0]))


class _Path(Kind):
    is_local = True

    def read(self, fields: Fields, placeholders: values.Placeholders) -> Address:
        path = values.expand(fields["path"], placeholders)
        return Address((path,), basename(path), names_version(fields["path"]))

    def fetch(self, source: "Source", location: str, via: Transport, stream: IO[bytes]) -> None:
        via.copy(source, location, stream)

    def label(self, source: "Source", location: str) -> str:
        return location

    def origin(self, source: "Source") -> Origin:
        path = public_path(source.locations[0])
        return Origin(path=path, version=source.version, sha256=source.sha256)


class _Wheel(Kind):
    required = ("platform", "files")
    optional = ("python",)
    is_package = True

    def read(self, fields: Fields, placeholders: values.Placeholders) -> Address:
        name = fields["wheel"].matching(
            r"[A-Za-z0-9][\w.-]*", "the name of a package, with no version"
        )
        python = _DEFAULT_PYTHON
        if "python" in fields:
            python = fields["python"].matching(r"3\.\d+", '"3.11" or so')
        platform = fields["platform"].matching(r"\w+", "a wheel's platform tag")
        return Address((name,), follows_version=True, platform=platform, python=python)

    def fetch(self, source: "Source", location: str, via: Transport, stream: IO[bytes]) -> None:
        via.download_wheel(source, location, stream)

    def label(self, source: "Source", location: str) -> str:
        return f"{location}=={source.version} ({source.platform})"

    def origin(self, source: "Source") -> Origin:
        return Origin(
            wheel=source.locations[0],
            platform=source.platform,
            version=source.version,
            sha256=source.sha256,
        )

    def identity(self, source: "Source") -> tuple[object, ...]:
        return source.kind, source.locations, source.platform, source.python, source.version

    def releases(self, source: "Source", via: Transport, *, pre: bool) -> list[str]:
        return via.wheel_versions(source, pre=pre)


KINDS: dict[str, Kind] = {"wheel": _Wheel(), "url": _Url(), "path": _Path()}
"""By the key that a source of that kind has in pins.yaml."""


def names_version(location: Value) -> bool:
    """Every placeholder but {revision} moves with upstream's version."""
    return bool(re.search(r"\{(?!revision\})\w+\}", location.text()))
