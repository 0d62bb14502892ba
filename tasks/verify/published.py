"""Holds the files in dist/ against its checksum file and its manifest."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..findings import Finding
from ..findings.rules import RuleId
from ..host import files
from ..manifests.archive import MANIFEST
from ..manifests.index import read_index
from ..pins import Pins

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


def _read_checksums(path: Path) -> dict[str, str]:
    """Digests by file name. Empty if there is no such file."""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except FileNotFoundError:
        return {}
    return {name: digest.lower() for digest, name in _CHECKSUM_LINE.findall(text)}
