"""Reads the entries that say where a file comes from."""

import re
from dataclasses import dataclass, replace

from ..targets import Target
from . import values
from .document import Fields, Value
from .model import GitSource, Model, Source
from .source_kinds import KINDS, names_version

_PIN_KEYS = ("sha256", "size", "version")
_GIT_KEYS = ("git", "commit", "files")
_TREE_KINDS = ("url", "path", "git")


@dataclass(frozen=True)
class SourceReader:
    placeholders: values.Placeholders
    allow_unpinned: bool

    def source(self, entry: Value) -> Source | GitSource:
        """An entry of a target's `sources`."""
        keys = [*_GIT_KEYS, *_PIN_KEYS]
        for name, each in KINDS.items():
            keys += [name, *each.required, *each.optional]
        kind = entry.fields(optional=dict.fromkeys(keys)).one_of(*KINDS, "git")
        if kind == "git":
            return self._git_files(entry.fields(_GIT_KEYS, ["version"]))
        fields = entry.fields([kind, *KINDS[kind].required], [*_PIN_KEYS, *KINDS[kind].optional])
        if "files" in fields and "name" in fields:
            raise fields["name"].error(
                "`name` is for a download that is itself the file.",
                "Remove either `name` or `files`.",
            )
        return self.download(kind, fields, goes_in_bundle=True)

    def file(self, entry: Value) -> Source:
        """A download that a build uses as it is."""
        kind = entry.fields(optional=["url", "path", *_PIN_KEYS]).one_of("url", "path")
        return self.download(kind, entry.fields([kind], _PIN_KEYS), goes_in_bundle=False)

    def tree(self, entry: Value, target: Target, overlaid: tuple[str, ...]) -> Source | GitSource:
        """The `source` of a build: an archive or a commit, of which every file is used."""
        kind = entry.fields(optional=[*_TREE_KINDS, "commit", *_PIN_KEYS]).one_of(*_TREE_KINDS)
        if kind in KINDS:
            return self.download(kind, entry.fields([kind], _PIN_KEYS), goes_in_bundle=False)
        source = self._git(entry.fields(["git", "commit"]), self.placeholders)
        return replace(source, target=target, overlaid=overlaid)

    def _git_files(self, fields: Fields) -> GitSource:
        placeholders = dict(self.placeholders)
        version = None
        if "version" in fields:
            version = placeholders["version"] = values.version(fields["version"])
        elif names_version(fields["commit"]) or names_version(fields["git"]):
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
        address = KINDS[kind].read(fields, placeholders)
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
