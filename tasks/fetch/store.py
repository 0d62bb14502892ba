"""The download cache. A file is named by its sha256, and only after it has been checked."""

import functools
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ..errors import BundlerError, NotPublishedError, os_errors
from ..host import cleanup, files, log, settings
from ..host.content import describe_content, head_of
from ..pins import GitSource, Source
from ..pins.parse import UNKNOWN_COMMIT
from . import wheels
from .identity import has_versioned_address, other_wheel

_NOTE_SUFFIX = ".versions"
_LIFT_THE_LIMIT = "If that is right, state its `size` there, or raise LITERT_BUNDLER_MAX_BYTES."


@dataclass(frozen=True)
class Mismatch:
    """What a pinned digest belongs to, where that is not the file that its source names."""

    description: str
    version: str
    package: str = ""  # if the file is a wheel


@dataclass(frozen=True)
class Store:
    folder: Path
    root: Path  # what `path` sources are relative to
    scratch: Path
    digest: Callable[[Path], str] = files.sha256  # the pipeline's own remembers what it has hashed

    def _limit(self, source: Source) -> int:
        """A stated size lifts the limit."""
        return max(source.size or 0, settings.size_limit())

    def get(self, source: Source) -> Path:
        """The cached file, downloaded first if it is absent or damaged."""
        if not source.sha256:
            raise source.entry.error(
                "this source has no 'sha256'.", "Add it, or run `litert-bundler bump`."
            )
        if source.local_path:
            # The cached copy must not hide that the user has edited the file.
            local = self.root / source.local_path
            if local.is_file():
                _check(source, local, str(local), self._limit(source))
        path = self.keep(source.sha256, functools.partial(self._receive, source))
        if mismatch := self.mismatch(source):
            self._confirm(source, mismatch)
        _check_size(source, path, source.label)
        self._note_version(source, path)
        return path

    def get_model(self, source: Source) -> Path:
        """A model has gigabytes. So a local one is not copied."""
        if source.local_path:
            path = _local_file(source, self.root / source.local_path)
            _check(source, path, str(path), path.stat().st_size)
            return path
        return self.get(source) if source.sha256 else self.refresh(source)

    def keep(self, sha256: str, receive: Callable[[Path, IO[bytes]], None]) -> Path:
        """The cached file of this digest. If it is absent or damaged, `receive` gets it.

        `receive` is given an empty file, by path and open. It must fill it and check it.
        """
        path = self.folder / sha256
        if not self._is_intact(path):
            with self._partial(sha256) as (partial, stream):
                if not self._is_intact(path):  # Another run may have fetched it while we waited.
                    stream.seek(0)
                    stream.truncate()  # A killed run may have left bytes here.
                    receive(partial, stream)
                    partial.replace(path)
        return path

    def _is_intact(self, path: Path) -> bool:
        return path.is_file() and self.digest(path) == path.name

    def mismatch(self, source: Source) -> Mismatch | None:
        """The cache's evidence that the source was edited, and kept the digest of another file."""
        if not source.sha256:
            return None
        path = self.folder / source.sha256
        if not path.is_file():
            return None
        if wheel := other_wheel(source, path):
            mismatch = Mismatch(f"the wheel {wheel}", wheel.version, wheel.name)
            return mismatch if self._is_intact(path) else None
        versions = _noted_versions(path)
        if has_versioned_address(source) and versions and source.version not in versions:
            return Mismatch(f"the file of version {versions[-1]}", versions[-1])
        return None

    def is_pinned(self, source: Source | GitSource) -> bool:
        """Whether the source has its commit, or a digest not known to be another file's."""
        if any(pinned.commit == UNKNOWN_COMMIT for pinned in source.commits):
            return False
        return all(each.sha256 and not self.mismatch(each) for each in source.downloads)

    def _confirm(self, source: Source, mismatch: Mismatch) -> None:
        """Two versions can have the same file, so fetch it to see. A wheel's metadata is final."""
        problem = f"this source names {source.label}, but its sha256 pins {mismatch.description}."
        if not other_wheel(source, self.folder / str(source.sha256)):
            try:
                self.refresh(source)
                return
            except BundlerError as error:
                problem += f"\n{error.problem}"
        raise source.entry.error(
            problem,
            "If you edited the pins by hand, run `litert-bundler bump VERSION` "
            "to update the digests.",
        )

    def _note_version(self, source: Source, path: Path) -> None:
        """Most files do not state their version, so the cache notes which ones they served as."""
        versions = _noted_versions(path)
        if has_versioned_address(source) and source.version not in versions:
            note = files.json_bytes({"versions": [*versions, source.version]})
            with suppress(BundlerError):  # A shared cache may be read-only.
                files.write(path.with_suffix(_NOTE_SUFFIX), note)

    def refresh(self, source: Source) -> Path:
        """Fetch the source even if it is cached. One without a sha256 is accepted as it is."""
        with self._partial(files.fingerprint(source)) as (partial, stream):
            self._receive(source, partial, stream)
            path = self.folder / files.sha256(partial)
            if not self._is_intact(path):
                partial.replace(path)
        self._note_version(source, path)
        return path

    @contextmanager
    def _partial(self, name: str) -> Iterator[tuple[Path, IO[bytes]]]:
        """A locked file to download into. It is removed afterwards, unless it was renamed."""
        partial = self.folder / f"{name}.partial"

        def remove() -> None:
            if files.is_open_at(stream, partial):  # After a rename, the name is another run's.
                partial.unlink()

        with os_errors(self.folder), files.locked(partial) as stream, cleanup.afterwards(remove):
            yield partial, stream

    def _receive(self, source: Source, partial: Path, stream: IO[bytes]) -> None:
        """Try each mirror in turn, until one gives the pinned file."""
        failures = []
        for location in source.locations:
            label = source.behaviour.label(source, location)
            if not source.local_path:
                log.fetching(label)
            stream.seek(0)
            stream.truncate()
            try:
                source.behaviour.fetch(source, location, self, stream)
                stream.flush()
                _check(source, partial, label, self._limit(source))
                return
            except BundlerError as error:
                failures.append(error)
        raise _combined(failures)

    # The ways in which a kind of source gets its file: see `Transport`.

    def download(self, source: Source, url: str, stream: IO[bytes]) -> None:
        from . import http  # requests is slow to import, and a warm cache does not need it

        request = http.Request(has_digest=bool(source.sha256))
        try:
            http.download(url, stream, source.size or self._limit(source), request)
        except http.TooLargeError as error:
            raise _wrong_size(source, source.behaviour.label(source, url), error.size) from None

    def download_wheel(self, source: Source, package: str, stream: IO[bytes]) -> None:
        wheels.download(source, package, stream, self.scratch)

    def copy(self, source: Source, path: str, stream: IO[bytes]) -> None:
        with _local_file(source, self.root / path).open("rb") as local:
            shutil.copyfileobj(local, stream, files.CHUNK)

    def wheel_versions(self, source: Source, *, pre: bool) -> list[str]:
        return wheels.versions(source, pre=pre)


def _local_file(source: Source, path: Path) -> Path:
    if not path.is_file():
        raise NotPublishedError(
            f"{source.entry.where}: {path} is not a file.", "A `path` is relative to pins.yaml."
        )
    return path


def _noted_versions(path: Path) -> list[str]:
    versions = files.read_record(path.with_suffix(_NOTE_SUFFIX)).get("versions")
    return list(map(str, versions)) if isinstance(versions, list) else []


def _combined(failures: list[BundlerError]) -> BundlerError:
    """One error for all mirrors. The file counts as unpublished only if every mirror says so."""
    problems = "\n".join(failure.problem for failure in failures)
    remedies = "\n".join(dict.fromkeys(failure.remedy for failure in failures))
    if all(isinstance(failure, NotPublishedError) for failure in failures):
        return NotPublishedError(problems, remedies)
    return BundlerError(problems, remedies)


def _check(source: Source, path: Path, label: str, size_limit: int) -> None:
    size = path.stat().st_size
    if size > size_limit:
        raise source.entry.error(f"{label} is larger than {size_limit} bytes.", _LIFT_THE_LIMIT)
    digest = files.sha256(path)
    wrong_content = describe_content(head_of(path))  # such as "a web page"
    if source.sha256 and digest != source.sha256:
        problem = f"{label} is not what is pinned"
        if wrong_content:
            problem += f": it is {wrong_content}"
        pinned = source.sha256
        if source.size:
            pinned += f", {source.size} bytes"
        raise source.entry.error(
            f"{problem}.\n  pinned   sha256 {pinned}\n  received sha256 {digest}, {size} bytes",
            "Check the address. If the file was meant to change, pin what was received. "
            "For a source, you can remove its `sha256` and run `litert-bundler bump`.",
        )
    if wrong_content and not source.sha256:
        raise source.entry.error(
            f"{label} is {wrong_content}.", "Use the address of the file itself."
        )
    _check_size(source, path, label)


def _check_size(source: Source, path: Path, label: str) -> None:
    size = path.stat().st_size
    if source.size is not None and size != source.size:
        raise _wrong_size(source, label, size)


def _wrong_size(source: Source, label: str, size: int) -> BundlerError:
    if source.size is None:
        problem = f"{label} has {size} bytes, and the limit is {settings.size_limit()}."
        return source.entry.error(problem, _LIFT_THE_LIMIT)
    problem = f"{label} has {size} bytes, not {source.size}."
    return source.entry.error(problem, "Check the address. Then correct `size`, or remove it.")
