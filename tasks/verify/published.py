"""Holds the files in dist/ against its checksum file, its manifest and the committed index."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..findings import Finding
from ..findings.rules import RuleId
from ..host import files
from ..manifests.archive import MANIFEST
from ..manifests.index import Artifact, read_index
from ..manifests.release_index import Entry, ReleaseIndex, read_release_index
from ..pins import Pins
from ..text import listing

_CHECKSUM_LINE = re.compile(r"^(\w{64}) [ *](.+)$", re.MULTILINE)
_REMEDY = "Run the whole pipeline, which writes dist/ again."


def check_published(dist: Path, pins: Pins, target: str) -> Iterator[Finding]:
    """The findings on this target's archive, and on the files that belong to no target."""
    checksums = pins.package.checksums
    in_manifest = {artifact.name: artifact.sha256 for artifact in read_index(dist / MANIFEST)}
    in_checksums = _read_checksums(dist / checksums)
    if not in_checksums and checksums not in in_manifest:  # the pins have renamed the file since
        in_checksums = in_manifest

    names = set(in_checksums)
    for name in (*pins.targets[target].dist_names, *in_manifest):
        if name != checksums and (dist / name).exists():
            names.add(name)
    for other in pins.targets.keys() - {target}:
        names -= set(pins.targets[other].dist_names)

    for name in sorted(names):
        path = dist / name
        digest = files.sha256(path) if files.is_plain_name(name) and path.is_file() else None
        if name not in in_checksums:
            message = f"It is in dist/, but not in {checksums}."
        elif digest is None:
            message = f"{checksums} gives {in_checksums[name]}, but it is not in dist/."
        elif digest != in_checksums[name]:
            message = f"{checksums} gives {in_checksums[name]}, but its digest is {digest}."
        elif digest != in_manifest.get(name, digest):
            message = f"{MANIFEST} gives {in_manifest[name]}, but its digest is {digest}."
        else:
            continue
        yield Finding.of(RuleId.CHECKSUM_MISMATCH, name, message, _REMEDY)


def check_index(
    path: Path, root: Path, dist: Path, pins: Pins, archive: Artifact
) -> Iterator[Finding]:
    """`archive` is what the pins give for one target."""
    index = read_release_index(path)
    remedy = "Run `litert-bundler package` with every target and extra file, and commit the index."
    problem: str | None = "It is missing."
    if index:
        problem = next(_index_problems(index, root, dist, pins, archive), None)
    elif path.exists():
        problem, remedy = "It is damaged, or is not an index.", f"Remove it. {remedy}"
    if problem:
        yield Finding.of(RuleId.CHECKSUM_MISMATCH, str(pins.package.index), problem, remedy)


def _index_problems(
    index: ReleaseIndex, root: Path, dist: Path, pins: Pins, archive: Artifact
) -> Iterator[str]:
    if index.version != pins.version:
        yield f"It is for {index.version}, and the pins are for {pins.version}."
    listed = {entry.name: entry for entry in index.artifacts}
    if lacking := [name for name in pins.dist_names if name not in listed]:
        yield f"It does not list {listing(lacking)}, which the pins publish."
    for name, entry in listed.items():
        if name not in pins.dist_names:
            yield f"It lists {name}, which the pins do not publish."
        if entry.url != pins.package.url_of(name):
            yield f"It gives {name} another address than `package.url` does."
    yield from _outdated_entries(listed, root, dist, pins, archive)


def _outdated_entries(
    listed: dict[str, Entry], root: Path, dist: Path, pins: Pins, archive: Artifact
) -> Iterator[str]:
    for extra in (root / path for path in pins.package.extra):
        entry = listed.get(extra.name)
        if entry and extra.is_file() and entry.sha256 != files.sha256(extra):
            yield f"Its entry for {extra.name} is not the file that the pins give."
    published = read_index(dist / MANIFEST)
    if set(pins.dist_names) - {artifact.name for artifact in published}:
        # The checksum file and the SBOM of a part of a release are not those of the whole.
        published = [artifact for artifact in published if artifact.target == archive.target]
    pinned = [archive, *filter(None, [archive.symbols])]
    for where, artifacts in (("the pins give", pinned), ("dist/ has", published)):
        for entry in ReleaseIndex.of(pins.version, artifacts, pins.package.url_of).artifacts:
            if listed.get(entry.name) != entry:
                yield f"Its entry for {entry.name} is not the file that {where}."


def _read_checksums(path: Path) -> dict[str, str]:
    """Digests by file name. Empty if there is no such file."""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except FileNotFoundError:
        return {}
    return {name: digest.lower() for digest, name in _CHECKSUM_LINE.findall(text)}
