"""The table of the files that dist/ holds beside the archives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..manifests.archive import MANIFEST
from ..manifests.index import ArtifactFile
from ..pins import Pins


@dataclass(frozen=True)
class ArtifactKind:
    name: str  # of its task, package:NAME
    file_name: Callable[[Pins], str | None]  # None where the pins do not ask for it
    android_only: bool = False

    def targets(self, pins: Pins) -> list[str]:
        """Those whose archives it is made from."""
        if self.android_only:
            return [name for name, entry in pins.targets.items() if entry.target.android]
        return list(pins.targets)

    def sources(self, pins: Pins, earlier: Sequence[ArtifactFile]) -> list[ArtifactFile]:
        """What to make it from, out of the archives and the earlier rows. Empty if it must wait."""
        if not self.android_only:
            return list(earlier)
        wanted = self.targets(pins)
        archives = [each for each in earlier if each.artifact.target in wanted]
        return archives if len(archives) == len(wanted) else []

    def write(self, path: Path, pins: Pins, sources: Sequence[ArtifactFile]) -> None:
        from ..package import aar, listings, sbom  # a run with nothing to do loads no stage

        writers = {
            "aar": aar.write,
            "sbom": sbom.write,
            "checksums": listings.write_checksums,
            "manifest": listings.write_manifest,
        }
        writers[self.name](path, pins, sources)


# In the order that they are made: the last two list all that come before them.
ARTIFACT_KINDS = (
    ArtifactKind("aar", lambda pins: pins.package.aar, android_only=True),
    ArtifactKind("sbom", lambda pins: pins.package.sbom),
    ArtifactKind("checksums", lambda pins: pins.package.checksums),
    ArtifactKind("manifest", lambda pins: MANIFEST),
)


def wanted_artifacts(pins: Pins) -> dict[str, ArtifactKind]:
    """The kinds that the pins ask for, by file name."""
    wanted = {}
    for kind in ARTIFACT_KINDS:
        if name := kind.file_name(pins):
            wanted[name] = kind
    return wanted
