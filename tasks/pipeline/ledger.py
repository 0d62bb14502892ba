"""Which files in dist/ are ours. Only those are ever replaced or removed."""

import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from ..errors import InTheWayError
from ..host import files, log
from ..manifests.archive import MANIFEST
from ..manifests.index import Artifact, ArtifactFile, encode_index, read_index
from .digests import Digests


class Ledger:
    """A file is ours if we have a record of its name and its bytes.

    A file is recorded before it is written, so a killed run leaves none of ours unrecorded.

    One with a recorded name and other bytes is an edited or damaged file of ours, provided that
    another of ours is still beside it. It can be replaced, and a copy is kept in `edited_folder`.
    """

    def __init__(self, record: Path, folder: Path, edited_folder: Path, digests: Digests) -> None:
        self._record, self._folder, self._digests = record, folder, digests
        self._edited_folder = edited_folder
        self._entries = read_index(record)
        if listed := read_index(folder / MANIFEST):  # a dist/ from another machine has no ledger
            if MANIFEST not in [entry.name for entry in self._entries]:
                path = folder / MANIFEST
                listed.append(Artifact(MANIFEST, digests.of_file(path), path.stat().st_size, ""))
            self._entries += listed
        self._intact = {entry.name for entry in self._entries if self.is_published(entry)}
        self._edited = set()
        if self._intact:
            recorded = {entry.name for entry in self._entries}
            self._edited = {name for name in recorded - self._intact if (folder / name).is_file()}

    def is_published(self, artifact: Artifact) -> bool:
        """Whether dist/ has these very bytes under this name."""
        return self._digests(self._folder / artifact.name) == artifact.sha256

    def find(self, name: str, recipe: str) -> Artifact | None:
        """The published file of this name, if it was made from this recipe."""
        for entry in reversed(self._entries):  # Other inputs can give the same bytes again.
            if entry.name == name and entry.recipe == recipe and self.is_published(entry):
                return entry
        return None

    def refuse_if_foreign(self, name: str) -> None:
        path = self._folder / name
        if name not in self._intact | self._edited and os.path.lexists(path):
            raise InTheWayError(path)

    def publish(self, file: ArtifactFile) -> None:
        artifact = file.artifact
        if not self.is_published(artifact):
            self.refuse_if_foreign(artifact.name)
            files.write(self._record, encode_index([*self._entries, artifact]))
            self._keep_if_edited(artifact.name)
            files.copy(file.path, self._folder / artifact.name)
            self._digests.note_copy(file.path, self._folder / artifact.name)
        self._entries.append(artifact)
        self._intact.add(artifact.name)

    def keep_only(
        self,
        current: Sequence[Artifact],
        pinned_names: Collection[str],
        is_last_copy: Callable[[Artifact], bool],
    ) -> None:
        """Remove our other files. An edited one stays, unless the pins use its name."""
        removable = self._intact | self._edited.intersection(pinned_names)
        for name in sorted(removable - {artifact.name for artifact in current}):
            self._keep_if_edited(name)
            entries = [each for each in self._entries if each.name == name]
            if any(self.is_published(each) and is_last_copy(each) for each in entries):
                self._keep(name, "is not ours, and the project has no other copy")
            (self._folder / name).unlink(missing_ok=True)
            log.info("removed from dist", file=name)
        if current or self._record.exists():
            files.write(self._record, encode_index(current))

    def _keep_if_edited(self, name: str) -> None:
        if name in self._edited:
            self._keep(name, "was changed after it was published")
            self._edited.remove(name)

    def _keep(self, name: str, why: str) -> None:
        path = self._folder / name
        copy = self._edited_folder / f"{self._digests.of_file(path)[:12]}-{name}"
        files.copy(path, copy)
        log.warning(f"dist/{name} {why}. A copy is in {copy}.")
