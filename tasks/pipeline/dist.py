"""dist/: the current artifacts, none of our outdated ones, and whatever else the user has there."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ..addresses import public_path
from ..errors import BundlerError, os_errors
from ..findings import Finding
from ..host import files
from ..manifests.archive import MANIFEST
from ..manifests.index import Artifact, ArtifactFile
from ..manifests.release_index import (
    ReleaseIndex,
    read_release_index,
    refuse_other_file,
    write_release_index,
)
from ..pins import Pins
from .digests import Digests
from .generated_files import GeneratedFiles
from .program import program_identity
from .receipts import Contents, Step, StepOutput, changed_input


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


@dataclass(frozen=True)
class Dist:
    root: Path
    folder: Path
    work: Path
    edited: Path  # for copies of our files that someone has changed
    pins: Pins
    recipes: Mapping[str, str]  # by target: a digest of the pins that its archive must come from
    digests: Digests
    extra: Mapping[str, str]  # by name: the user's files to publish as they are, as pinned
    index: Path | None  # the file of `package.index`

    def why_unpublished(self, archive: Artifact) -> str | None:
        """Why dist/ does not hold this archive. None if it does."""
        generated = self._generated_files()
        if generated.find(archive.name, archive.recipe) != archive:
            return self._describe_difference(archive)
        if archive.symbols and not generated.is_published(archive.symbols):
            return self._describe_difference(archive.symbols)
        return None

    def why_incomplete(self, *, read_extra: bool = True) -> str | None:
        """Why dist/ does not hold all that goes with its archives. None if it does."""
        generated = self._generated_files()
        current = self._published_archives(generated)
        for file in self._extra_files(current, generated, read_extra):
            if not generated.is_published(file.artifact):
                return self._describe_difference(file.artifact)
            current.append(file)
        for name, kind in wanted_artifacts(self.pins).items():
            step = self._step(name, kind, current)
            if not step:
                continue
            if reason := step.why_stale():
                return reason
            artifact = step.recorded_result()
            if not generated.is_published(artifact):
                return self._describe_difference(artifact)
            current.append(ArtifactFile(artifact, self.folder / name))
        index = self._index_of(current)
        if self.index and index and read_release_index(self.index) != index:
            return f"{self.pins.package.index} does not list dist/"
        return None

    def _index_of(self, current: Sequence[ArtifactFile]) -> ReleaseIndex | None:
        """None unless the whole release is there, so that a job for one leaves the index alone."""
        artifacts = [each.artifact for each in current if each.artifact.name != MANIFEST]
        if set(self.pins.dist_names) - {artifact.name for artifact in artifacts}:
            return None
        return ReleaseIndex.of(self.pins.version, artifacts, self.pins.package.url_of)

    def check_room(self, incoming: Sequence[ArtifactFile], *, read_extra: bool = True) -> None:
        """Raise now if a file of the user's has a name that publishing needs."""
        generated = self._generated_files()
        if self.index:
            refuse_other_file(self.index)
        for name in wanted_artifacts(self.pins):
            generated.refuse_if_foreign(name)
        for each in (*_with_symbols(incoming), *self._extra_files(incoming, generated, read_extra)):
            if not generated.is_published(each.artifact):
                generated.refuse_if_foreign(each.artifact.name)

    def update(
        self,
        incoming: Sequence[ArtifactFile] = (),
        withdrawn: Collection[str] = (),
        remake: ArtifactKind | None = None,
        *,
        read_extra: bool = True,
    ) -> None:
        """Publish `incoming`, and remove the `withdrawn` targets and all that is outdated.

        The files that are made from the archives follow. `remake` is made even if it is up to date.
        Without `read_extra`, the extra files stay as dist/ has them: a task may be writing them.
        """
        derived = wanted_artifacts(self.pins)
        with self._lock():
            if incoming:
                self.check_room(incoming, read_extra=read_extra)
            generated = self._generated_files()
            for archive in _with_symbols(incoming):
                generated.publish(archive)
            current = self._published_archives(generated, withdrawn)
            for file in self._extra_files(current, generated, read_extra):
                generated.publish(file)
                current.append(file)
            failures = []
            for name, kind in derived.items():
                try:
                    current += self._publish_derived(generated, name, kind, current, kind is remake)
                except BundlerError as error:  # the checksum file must still follow the archives
                    failures.append(error)
            archive_names = []
            for entry in self.pins.targets.values():
                archive_names += entry.dist_names
            generated.keep_only(
                [each.artifact for each in current],
                [*derived, *archive_names, *self.extra],
                self._is_last_copy,
            )
            if self.index and not failures and (index := self._index_of(current)):
                write_release_index(self.index, index)
        self.digests.save()
        if failures:
            raise failures[0]

    def _publish_derived(
        self,
        generated: GeneratedFiles,
        name: str,
        kind: ArtifactKind,
        earlier: Sequence[ArtifactFile],
        always: bool,
    ) -> list[ArtifactFile]:
        """The file, or nothing if it cannot be made yet."""
        step = self._step(name, kind, earlier)
        if not step:
            return []
        with os_errors(self.folder / name):
            step.ensure(always=always)
            file = ArtifactFile(step.recorded_result(), step.folder / name)
            generated.publish(file)
        return [file]

    def check(self, target: str) -> list[Finding]:
        """Hash afresh what dist/ holds of this target, and of no target in particular."""
        from ..verify.published import check_published

        with self._lock():
            return list(check_published(self.folder, self.pins, target))

    def _lock(self) -> AbstractContextManager[IO[bytes]]:
        return files.locked(self.work / "dist.lock")

    def _generated_files(self) -> GeneratedFiles:
        return GeneratedFiles(self.work / "dist.json", self.folder, self.edited, self.digests)

    def _published_archives(
        self, generated: GeneratedFiles, withdrawn: Collection[str] = ()
    ) -> list[ArtifactFile]:
        archives = []
        for target, entry in self.pins.targets.items():
            artifact = generated.find(entry.archive, self.recipes[target])
            if not artifact or target in withdrawn:
                continue
            if not changed_input(artifact.inputs, self.root, self.digests):
                archives.append(ArtifactFile(artifact, self.folder / artifact.name))
        return [each for each in _with_symbols(archives) if generated.is_published(each.artifact)]

    def source_of_extra(self, name: str) -> Path:
        """The project's file. Where that is absent, the one that `merge` took for this release."""
        own, merged = self.root / self.extra[name], self._merged / self.pins.release / name
        return merged if merged.is_file() and not own.is_file() else own

    @property
    def _merged(self) -> Path:
        return self.work / "dist" / "merged"

    def hold_merged(self, chosen: Mapping[str, Path]) -> None:
        """Keep the extra files of other jobs, so that later runs have them too."""
        files.remove(self._merged)
        for name, path in chosen.items():
            if path != self.root / self.extra[name]:
                files.copy(path, self._merged / self.pins.release / name)

    def missing_extra_file(self) -> str | None:
        paths = map(self.source_of_extra, self.extra)
        return next((f"{path}, which is not a file" for path in paths if not path.is_file()), None)

    def require_extra_files(self) -> None:
        if missing := self.missing_extra_file():
            raise BundlerError(
                f"pins.yaml: `extra` names {missing}.",
                "Build it first. Paths are relative to pins.yaml.",
            )

    def _extra_files(
        self, archives: Sequence[ArtifactFile], generated: GeneratedFiles, read: bool
    ) -> list[ArtifactFile]:
        """They are published only beside an archive. A job for one target may lack them."""
        found = []
        for name, pinned in self.extra.items() if archives else ():
            path = self.source_of_extra(name)
            if not read and (published := generated.find(name, "")):
                found.append(ArtifactFile(published, self.folder / name))
            elif read and (digest := self.digests(path)):
                inputs: Contents = {public_path(pinned): digest}
                artifact = Artifact(name, digest, path.stat().st_size, "", inputs=inputs)
                found.append(ArtifactFile(artifact, path))
        return found

    def _is_last_copy(self, artifact: Artifact) -> bool:
        """Whether it is an extra file that the project no longer has."""
        if artifact.target:
            return False
        # The first releases noted no `inputs` for it.
        pinned = next(iter(artifact.inputs or ()), None) or self.extra.get(artifact.name)
        return pinned is not None and self.digests(self.root / pinned) != artifact.sha256

    def _step(
        self, name: str, kind: ArtifactKind, earlier: Sequence[ArtifactFile]
    ) -> Step[Artifact] | None:
        """None if the file cannot be made yet."""
        sources = kind.sources(self.pins, earlier)
        if not sources:
            return None

        def write(folder: Path) -> StepOutput[Artifact]:
            path = folder / name
            kind.write(path, self.pins, sources)
            return StepOutput(Artifact(name, self.digests.of_file(path), path.stat().st_size, ""))

        made_from = [source.artifact for source in sources]
        return Step(
            name=f"package:{kind.name}",
            root=self.root,
            folder=self.work / "dist" / kind.name,
            action=write,
            result_type=Artifact,
            settings=lambda: {
                "litert-bundler": program_identity(),
                "pins": (name, self.pins.release, self.pins.package.url),
                f"the files that {name} is made from": made_from,
            },
            digests=self.digests,
            quiet=True,  # it runs again each time that a target is published
        )

    def _describe_difference(self, artifact: Artifact) -> str:
        if (self.folder / artifact.name).exists():
            return f"dist/{artifact.name} is not the file that was built"
        return f"dist/{artifact.name} is missing"


def _with_symbols(archives: Sequence[ArtifactFile]) -> list[ArtifactFile]:
    found = []
    for archive in archives:
        found += archive.with_symbols()
    return found
