"""Reads the top of pins.yaml, the targets and the packaging."""

import posixpath
import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

from .. import targets
from ..findings import Waiver
from ..findings.rules import RuleId
from ..host.files import is_plain_name
from ..manifests.archive import MANIFEST
from ..targets import Target, parse_version
from . import gates, values
from .builds import read_build
from .document import Document, Fields, Value
from .model import (
    BACKENDS,
    Build,
    Derived,
    Edits,
    GitSource,
    Packaging,
    Pins,
    PreflightBuild,
    TargetPins,
    release_name,
)
from .sources import SourceReader, read_model

UNKNOWN_COMMIT = "0" * 40
"""Stands in for a commit that a bump is about to fill in."""

_BUILT_IN_PLACEHOLDERS = (
    "version",
    "revision",
    "release",
    "commit",
    "target",
    "platform",
    "arch",
    "short_arch",
)
_GENERATED_FOLDERS = ("dist", "cache", "interface")
_UNWAIVABLE = (RuleId.STALE_WAIVER, RuleId.CHECKSUM_MISMATCH)
WAIVABLE_RULES = [rule.value for rule in RuleId if rule not in _UNWAIVABLE]


def load_pins(path: str | Path) -> Pins:
    return parse_pins(Document.read(Path(path)))


def parse_pins(document: Document, *, allow_unpinned: bool = False) -> Pins:
    root = document.root()
    _check_schema(root)
    top = root.fields(
        ["version", "targets"],
        ["schema", "revision", "track", "upstream", "ndk", "builds", "package", "models"],
    )
    revision = _revision(top["revision"]) if "revision" in top else 0
    version = values.version(top["version"])
    placeholders = {
        "version": version,
        "revision": str(revision),
        "release": release_name(version, revision),
    }
    repository = None
    derived: tuple[Derived, ...] = ()
    if "upstream" in top:
        upstream = top["upstream"].fields(["repository"], ["commit", "derived"])
        repository = upstream["repository"].text()
        if "commit" in upstream or allow_unpinned or upstream["derived"].pairs():
            placeholders["commit"] = _commit(upstream, allow_unpinned=allow_unpinned)
            pinned = GitSource(repository, placeholders["commit"], top["upstream"])
            derived = _derived(upstream["derived"], pinned, allow_unpinned=allow_unpinned)
            placeholders |= {each.name: each.value for each in derived}
    reader = SourceReader(placeholders, allow_unpinned)
    builds = {}
    for key, entry in top["builds"].pairs():
        builds[key.matching(r"\w[\w.-]*", "a plain name")] = entry
    package = top["package"].fields(
        optional=[
            "archive",
            "folder",
            "checksums",
            "aar",
            "sbom",
            "extra",
            "symbols",
            "url",
            "index",
        ]
    )
    targets = {}
    for target, entry in values.by_target(top["targets"]).items():
        targets[target.name] = replace(
            _target(target, entry, reader, builds, package), derived=derived
        )
    if not targets:
        raise top["targets"].error("there are no targets.", "Add one, such as `android-arm64:`.")
    ndk = None
    if "ndk" in top:
        ndk = top["ndk"].matching(r"\d+(?:\.\d+){0,2}", "a version such as 27.2.12479018")
    return Pins(
        version=placeholders["version"],
        repository=repository,
        commit=placeholders.get("commit"),
        ndk=ndk,
        targets=dict(sorted(targets.items())),
        package=_packaging(package, placeholders, list(targets.values())),
        revision=revision,
        track=_track(top["track"]) if "track" in top else "",
        models=tuple(
            read_model(each, version, allow_unpinned=allow_unpinned)
            for each in top["models"].items()
        ),
        derived=derived,
    )


def _revision(value: Value) -> int | str:
    word = value.matching(r"[0-9][0-9_]{0,18}|[0-9A-Za-z]{1,16}", "a number or a short word")
    return values.number(value) if word.replace("_", "").isdecimal() else word


def _track(value: Value) -> str:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet  # slow to import

    text = value.text().strip()
    try:
        return str(SpecifierSet(text if text[:1] in "<>=!~" else f"=={text}"))
    except InvalidSpecifier:
        raise value.error(
            f"{text!r} is not a version range.", 'Write one such as "0.20.*" or ">=0.19,<0.21".'
        ) from None


def _commit(fields: Fields, *, allow_unpinned: bool) -> str:
    if "commit" in fields:
        return values.commit(fields["commit"])
    if allow_unpinned:
        return UNKNOWN_COMMIT
    raise fields.parent.error(
        "this has no `commit` or `value`." if "file" in fields else "this has no `commit`.",
        "Run `litert-bundler bump` with the pinned version, to fill it in.",
    )


def _derived(entries: Value, upstream: GitSource, *, allow_unpinned: bool) -> tuple[Derived, ...]:
    found = []
    for key, entry in entries.pairs():
        name = key.matching(r"\w+", "a name for a placeholder, such as litert")
        if name in _BUILT_IN_PLACEHOLDERS:
            raise key.error(f"{{{name}}} is a placeholder already.", "Choose another name.")
        fields = entry.fields(["file", "pattern"], ["commit", "value"])
        pattern = values.pattern(fields["pattern"])
        if pattern.groups != 1:
            raise fields["pattern"].error(
                f"`pattern` has {pattern.groups} groups.",
                "Put one pair of parentheses around the value, as in 'REF = \"(\\w+)\"'.",
            )
        file = values.inner_path(fields["file"], fields["file"].text())
        source = replace(upstream, entry=entry, files=((file, None),))
        kind = fields.one_of("commit", "value") if "commit" in fields or "value" in fields else None
        if kind == "value":
            value = fields["value"].matching(values.DERIVED_VALUE, "a word such as 1.1.0")
        else:
            value = _commit(fields, allow_unpinned=allow_unpinned)
        found.append(Derived(name, source, file, pattern.pattern, kind, value, entry))
    return tuple(found)


def _check_schema(root: Value) -> None:
    """This is checked first, because a later schema may have keys that are unknown here."""
    for key, value in root.pairs():
        if key.text() == "schema" and value.text() != "1":
            raise value.error(
                f"schema {value.text()} is unknown.",
                "Write `schema: 1`, or upgrade litert-bundler.",
            )


def _target(
    target: Target, entry: Value, reader: SourceReader, builds: dict[str, Value], package: Fields
) -> TargetPins:
    os_key = "min_api" if target.android else "glibc"
    limits = [os_key, "page_size", "cpu_features", "system_libraries"]
    fields = entry.fields(
        optional=["sources", "build", "patch", "waive", "smoke", *limits, *gates.KEYS]
    )
    defined: dict[str, Build] = {"preflight": PreflightBuild()}
    for name, build in builds.items():
        defined[name] = read_build(name, build, target, reader)
    chosen = dict.fromkeys(name.choice(defined) for name in fields["build"].items())
    sources = tuple(reader.source(source) for source in fields["sources"].items())
    if not sources and not chosen:
        raise entry.error(
            f"{target.name} would be an empty bundle.", "Give it `sources` or a `build`."
        )
    placeholders = {**reader.placeholders, **_target_placeholders(target)}
    archive = _archive_name(package, placeholders)
    folder = _archive_folder(package, placeholders)
    symbols = None
    if values.flag(package["symbols"]) and chosen:
        symbols = f"{_stem(placeholders)}-{target.name}-symbols.tar.gz"
    return TargetPins(
        target=_with_limits(target, fields),
        sources=sources,
        builds=tuple(defined[name] for name in chosen),
        edits=tuple(_edits(name, edits) for name, edits in fields["patch"].pairs()),
        waivers=tuple(_waiver(waiver) for waiver in fields["waive"].items()),
        archive=archive,
        folder=folder,
        symbols=symbols,
        smoke=_backends(fields["smoke"]) if "smoke" in fields else None,
        gates=gates.read_gates(fields),
    )


def _backends(value: Value) -> tuple[str, ...]:
    return tuple(dict.fromkeys(item.choice(BACKENDS) for item in value.items()))


def _with_limits(target: Target, fields: Fields) -> Target:
    """The target, with the limits that its entry sets in place of the defaults."""
    if "min_api" in fields:
        level = fields["min_api"].matching(r"2[1-9]|[3-9]\d", "an API level from 21 up")
        target = replace(target, floor=(int(level),))
    if "glibc" in fields:
        glibc = fields["glibc"].matching(r"2\.\d\d", "a version such as 2.27")
        target = replace(target, floor=parse_version(glibc))
    if "page_size" in fields:
        page_size = fields["page_size"].choice(["4096", "16384", "65536"])
        target = replace(target, page_size=int(page_size))
    if "cpu_features" in fields:
        known = targets.feature_names(target)
        features = tuple(name.choice(known) for name in fields["cpu_features"].items())
        target = replace(target, cpu_features=features)
    return replace(target, system_libraries=values.file_names(fields["system_libraries"]))


def _edits(name: Value, entry: Value) -> Edits:
    fields = entry.fields(
        optional=["add_needed", "remove_needed", "replace_needed", "keep_exports"]
    )
    if "keep_exports" in fields and not fields["keep_exports"].texts():
        raise fields["keep_exports"].error(
            "`keep_exports` lists no name.",
            "List the names or globs to keep. Without the key, every export is kept.",
        )
    return Edits(
        file=values.file_name(name),
        add_needed=values.file_names(fields["add_needed"]),
        remove_needed=fields["remove_needed"].texts(),
        replace_needed=tuple(
            (old.text(), values.file_name(new)) for old, new in fields["replace_needed"].pairs()
        ),
        keep_exports=fields["keep_exports"].texts(),
    )


def _waiver(entry: Value) -> Waiver:
    fields = entry.fields(["rule", "reason"], ["file", "symbol"])
    rule = fields["rule"].choice(WAIVABLE_RULES)
    file = fields["file"].text() if "file" in fields else None
    symbol = fields["symbol"].text() if "symbol" in fields else None
    return Waiver(rule, file, fields["reason"].text(), symbol)


def _target_placeholders(target: Target) -> values.Placeholders:
    platform, arch = target.name.split("-")
    short_arch = arch.replace("x86_64", "x64")
    return {"target": target.name, "platform": platform, "arch": arch, "short_arch": short_arch}


def _stem(placeholders: values.Placeholders) -> str:
    return f"litert-lm-{placeholders['release']}"


def _archive_name(package: Fields, placeholders: values.Placeholders) -> str:
    if "archive" not in package:
        return f"{_stem(placeholders)}-{placeholders['target']}.tar.gz"
    archive = package["archive"]
    archive.matching(r".+\.(?:tar\.gz|tgz)", "a name that ends in .tar.gz")
    return values.file_name(archive, values.expand(archive, placeholders))


def _archive_folder(package: Fields, placeholders: values.Placeholders) -> str:
    if "folder" not in package:
        return ""
    return values.inner_path(package["folder"], values.expand(package["folder"], placeholders))


def _packaging(
    package: Fields, placeholders: values.Placeholders, targets: list[TargetPins]
) -> Packaging:
    stem = _stem(placeholders)
    checksums = "SHA256SUMS"
    if "checksums" in package:
        checksums = values.file_name(
            package["checksums"], values.expand(package["checksums"], placeholders)
        )
    aar = f"{stem}.aar" if values.flag(package["aar"]) else None
    sbom = f"{stem}.cdx.json" if values.flag(package["sbom"]) else None
    if aar and not any(pins.target.android for pins in targets):
        raise package["aar"].error("an AAR needs an Android target.", "Add one, or remove `aar`.")
    names = [name for name in (checksums, aar, sbom) if name]
    for pins in targets:
        names += pins.dist_names
    for name in names:
        if names.count(name) > 1:
            raise package["archive"].error(
                f"two artifacts would be named {name}.",
                "Put {target}, or {platform} and {arch}, in `archive`.",
            )
    extra = _extra_files(package["extra"], placeholders, [*names, MANIFEST])
    url = _release_url(package["url"], placeholders) if "url" in package else None
    index = _index_path(package["index"], url) if "index" in package else None
    return Packaging(checksums, aar, sbom, extra, url, index)


def _release_url(value: Value, placeholders: values.Placeholders) -> str:
    """It is published as it is, so it may have none of the parts that carry credentials."""
    url = values.expand(value, placeholders)
    if not re.fullmatch(r"(?i:https?)://[^\s/@?#]+(/[^\s?#]*)?", url):
        raise value.error(
            "`url` is not the public address of a folder.",
            "Write an http or https address with no user, query or fragment.",
        )
    return url.removesuffix("/") + "/"


def _index_path(value: Value, url: str | None) -> str:
    path = posixpath.normpath(value.text())
    if not url:
        raise value.error("an index needs `url`.", "Add the address where dist/ will be published.")
    is_plain = all(part == ".." or is_plain_name(part) for part in path.split("/"))
    if not is_plain or not path.endswith(".json") or path.split("/")[0] in _GENERATED_FOLDERS:
        raise value.error(
            f"{value.text()!r} cannot be the index.",
            "Write a relative path that ends in .json, with no placeholder, and outside "
            f"{', '.join(_GENERATED_FOLDERS)}.",
        )
    return path


def _extra_files(
    extra: Value, placeholders: values.Placeholders, our_names: list[str]
) -> tuple[str, ...]:
    taken = [name.casefold() for name in our_names]
    paths = []
    for item in extra.items():
        path = PurePosixPath(values.expand(item, placeholders))
        if values.plain_name(item, path.name).casefold() in taken:
            raise item.error(f"two artifacts would be named {path.name}.", "Rename that file.")
        taken.append(path.name.casefold())
        paths.append(str(path))
    return tuple(paths)
