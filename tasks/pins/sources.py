"""Reads the entries that say where a file comes from."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from posixpath import basename
from urllib.parse import unquote

from ..targets import Target
from . import values
from .document import Fields, Value
from .model import GitSource, Model, Source

_PIN_KEYS = ("sha256", "size", "version")
_GIT_KEYS = ("git", "commit", "files")
_DEFAULT_PYTHON = "3.11"


@dataclass(frozen=True)
class _Address:
    """What the keys of one kind say about where its file is."""

    locations: tuple[str, ...]
    file_name: str | None = None  # the name that the file has there
    follows_version: bool = False  # whether a new version means another file
    platform: str | None = None
    python: str | None = None


def _wheel(fields: Fields, _placeholders: values.Placeholders) -> _Address:
    name = fields["wheel"].matching(r"[A-Za-z0-9][\w.-]*", "the name of a package, with no version")
    python = _DEFAULT_PYTHON
    if "python" in fields:
        python = fields["python"].matching(r"3\.\d+", '"3.11" or so')
    platform = fields["platform"].matching(r"\w+", "a wheel's platform tag")
    return _Address((name,), follows_version=True, platform=platform, python=python)


def _url(fields: Fields, placeholders: values.Placeholders) -> _Address:
    mirrors = fields["url"].items() or [fields["url"]]  # An empty list is reported as a bad value.
    urls = []
    for mirror in mirrors:
        if not re.fullmatch(r"(?i:https?)://\S+", mirror.text()):  # It may hold a token.
            raise mirror.error(
                "`url` is not an http or https address.",
                "Write a space as %20. A local file goes under `path`.",
            )
        urls.append(values.expand(mirror, placeholders))
    without_query = re.split("[?#]", urls[0])[0]
    return _Address(tuple(urls), basename(unquote(without_query)), _names_version(mirrors[0]))


def _path(fields: Fields, placeholders: values.Placeholders) -> _Address:
    path = values.expand(fields["path"], placeholders)
    return _Address((path,), basename(path), _names_version(fields["path"]))


def _names_version(location: Value) -> bool:
    """Every placeholder but {revision} moves with upstream's version."""
    return bool(re.search(r"\{(?!revision\})\w+\}", location.text()))


@dataclass(frozen=True)
class _Syntax:
    required: tuple[str, ...]
    optional: tuple[str, ...]
    read: Callable[[Fields, values.Placeholders], _Address]


_DOWNLOAD_SYNTAX = {
    "wheel": _Syntax(("wheel", "platform", "files"), (*_PIN_KEYS, "python"), _wheel),
    "url": _Syntax(("url",), (*_PIN_KEYS, "files", "name"), _url),
    "path": _Syntax(("path",), (*_PIN_KEYS, "files", "name"), _path),
}
_TREE_KINDS = ("url", "path", "git")


@dataclass(frozen=True)
class SourceReader:
    placeholders: values.Placeholders
    allow_unpinned: bool

    def source(self, entry: Value) -> Source | GitSource:
        """An entry of a target's `sources`."""
        keys = list(_GIT_KEYS)
        for syntax in _DOWNLOAD_SYNTAX.values():
            keys += syntax.required + syntax.optional
        kind = entry.fields(optional=dict.fromkeys(keys)).one_of(*_DOWNLOAD_SYNTAX, "git")
        if kind == "git":
            return self._git_files(entry.fields(_GIT_KEYS, ["version"]))
        syntax = _DOWNLOAD_SYNTAX[kind]
        fields = entry.fields(syntax.required, syntax.optional)
        if "files" in fields and "name" in fields:
            raise fields["name"].error(
                "`name` is for a download that is itself the file.", "Drop it, or `files`."
            )
        return self.download(kind, fields, goes_in_bundle=True)

    def file(self, entry: Value) -> Source:
        """A download that a build uses as it is."""
        kind = entry.fields(optional=["url", "path", *_PIN_KEYS]).one_of("url", "path")
        return self.download(kind, entry.fields([kind], _PIN_KEYS), goes_in_bundle=False)

    def tree(self, entry: Value, target: Target, overlaid: tuple[str, ...]) -> Source | GitSource:
        """The `source` of a build: an archive or a commit, of which every file is used."""
        kind = entry.fields(optional=[*_TREE_KINDS, "commit", *_PIN_KEYS]).one_of(*_TREE_KINDS)
        if kind in _DOWNLOAD_SYNTAX:
            return self.download(kind, entry.fields([kind], _PIN_KEYS), goes_in_bundle=False)
        source = self._git(entry.fields(["git", "commit"]), self.placeholders)
        return replace(source, target=target, overlaid=overlaid)

    def _git_files(self, fields: Fields) -> GitSource:
        placeholders = dict(self.placeholders)
        version = None
        if "version" in fields:
            version = placeholders["version"] = values.version(fields["version"])
        elif _names_version(fields["commit"]) or _names_version(fields["git"]):
            version = placeholders["version"]
        members = values.members(fields["files"], placeholders)
        if not members:
            raise fields.parent.error(
                "this source takes no file from the repository.", "Name one under `files:`."
            )
        return replace(self._git(fields, placeholders), files=members, version=version)

    def _git(self, fields: Fields, placeholders: values.Placeholders) -> GitSource:
        text = values.expand(fields["commit"], placeholders)
        is_filled = text != fields["commit"].text() and re.fullmatch(values.COMMIT, text)
        commit = text if is_filled else values.commit(fields["commit"])
        return GitSource(values.expand(fields["git"], placeholders), commit, fields.parent)

    def download(self, kind: str, fields: Fields, *, goes_in_bundle: bool) -> Source:
        placeholders = dict(self.placeholders)
        version = None
        if "version" in fields:
            version = placeholders["version"] = values.version(fields["version"])
        address = _DOWNLOAD_SYNTAX[kind].read(fields, placeholders)
        if address.follows_version:
            version = placeholders["version"]
        members = values.members(fields["files"], placeholders)
        name = None
        if "name" in fields:
            name = values.bundle_path(fields["name"], values.expand(fields["name"], placeholders))
        elif goes_in_bundle and not members:
            name = values.bundle_path(fields[kind].items()[0], address.file_name or "")
        return Source(
            kind=kind,
            locations=address.locations,
            sha256=self._digest(fields),
            size=values.number(fields["size"]) if "size" in fields else None,
            version=version,
            platform=address.platform,
            python=address.python,
            files=members,
            name=name,
            entry=fields.parent,
        )

    def _digest(self, fields: Fields) -> str | None:
        if "sha256" in fields:
            pattern = r"(?i:sha256: ?)?([0-9a-fA-F]{64})"
            return fields["sha256"].matching(pattern, "64 hexadecimal digits").lower()
        if self.allow_unpinned:
            return None
        version = self.placeholders["version"]
        raise fields.parent.error(
            "this source has no 'sha256', so it will not be fetched.",
            f"Add `sha256:`, or run `litert-bundler bump {version}` to fill it in.",
        )


def read_model(entry: Value, version: str, *, allow_unpinned: bool) -> Model:
    """A model does not move with a bump, so it has no placeholders."""
    fields = entry.fields(["prompt"], ["url", "path", "sha256", "size", "expect"])
    kind = fields.one_of("url", "path")
    for location in fields[kind].items():
        if re.search(r"\{\w+\}", location.text()):
            raise location.error("a model's address takes no placeholder.", "Write it in full.")
    source = SourceReader({"version": version}, allow_unpinned).download(
        kind, fields, goes_in_bundle=False
    )
    expect = values.pattern(fields["expect"]) if "expect" in fields else None
    return Model(source, fields["prompt"].text(), expect)
