"""The two files that list all the others in dist/: the checksum file and manifest.json."""

from collections.abc import Sequence
from pathlib import Path

from ..manifests.index import ArtifactFile, encode_index
from ..pins import Pins


def write_checksums(path: Path, pins: Pins, sources: Sequence[ArtifactFile]) -> None:
    """In the format of `sha256sum`."""
    lines = [f"{each.artifact.sha256}  {each.artifact.name}\n" for each in sources]
    path.write_text("".join(lines), encoding="utf-8")


def write_manifest(path: Path, pins: Pins, sources: Sequence[ArtifactFile]) -> None:
    artifacts = [each.artifact for each in sources]
    path.write_bytes(encode_index(artifacts, pins.version, pins.revision, pins.package.url_of))
