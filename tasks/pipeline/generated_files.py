"""The list of files in dist/ that litert-bundler wrote. No other is ever replaced or removed."""

import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from ..errors import InTheWayError
from ..host import files, log
from ..manifests.archive import MANIFEST
from ..manifests.index import Artifact, ArtifactFile, encode_index, read_index
from .digests import Digests


class GeneratedFiles:
    """A file counts as generated if the list has its name and its digest.

    A file is listed before it is written, so a killed run leaves no generated file unlisted.

    A file with a listed name and other bytes counts as edited or damaged, provided that an intact
    generated file is beside it. It can be replaced, and a copy is kept in `edited_folder`.
    """

    def __init__(
        self, list_file: Path, folder: Path, edited_folder: Path, digests: Digests
    ) -> None:
        self._list_file, self._folder, self._digests = list_file, folder, digests
        self._edited_folder = edited_folder
        self._entries = read_index(list_file)
        if listed := read_index(folder / MANIFEST):  # a dist/ from another machine has no list
            if MANIFEST not in [entry.name for entry in self._entries]:
                path = folder / MANIFEST
                listed.append(Artifact(MANIFEST, digests.of_file(path), path.stat().st_size, ""))
            self._entries += listed
        self._intact = {entry.name for entry in self._entries if self.is_published(entry)}
        self._edited = set()
        if self._intact:
            names = {entry.name for entry in self._entries}
            self._edited = {name for name in names - self._intact if (folder / name).is_file()}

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
            files.write(self._list_file, encode_index([*self._entries, artifact]))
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
        """Remove the other generated files. An edited one stays, unless the pins use its name."""
        removable = self._intact | self._edited.intersection(pinned_names)
        for name in sorted(removable - {artifact.name for artifact in current}):
            self._keep_if_edited(name)
            entries = [each for each in self._entries if each.name == name]
            if any(self.is_published(each) and is_last_copy(each) for each in entries):
                self._keep(name, "is your extra file, and the project has no other copy")
            (self._folder / name).unlink(missing_ok=True)
            log.info("removed from dist", says=f"Removed dist/{name}", file=name)
        if current or self._list_file.exists():
            files.write(self._list_file, encode_index(current))

    def _keep_if_edited(self, name: str) -> None:
        if name in self._edited:
            self._keep(name, "was changed after it was published")
            self._edited.remove(name)

    def _keep(self, name: str, why: str) -> None:
        path = self._folder / name
        copy = self._edited_folder / f"{self._digests.of_file(path)[:12]}-{name}"
        files.copy(path, copy)
        log.warning(f"dist/{name} {why}. A copy is in {copy}.")
