"""The `git` source kind: the files of one commit, with Git LFS pointers resolved."""

import posixpath
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from ..host import files
from ..host.archives.members import Budget, Member, UnsafeArchiveError
from ..host.archives.reader import Archive
from ..loader.platform_names import is_for_another_platform
from ..pins import GitSource
from . import lfs
from .repository import Blob, Repository, cached_repository
from .selection import matches
from .store import Store


def cache_commit(source: GitSource, store: Store) -> list[Path]:
    repository = cached_repository(source, store)
    paths = files.files_under(repository.folder)
    for pointer in _needed_pointers(repository):
        paths.append(lfs.cached_object(pointer, repository))
    return paths


def check_out(source: GitSource, store: Store, tree: Path) -> None:
    repository = cached_repository(source, store)
    repository.check_out(tree)
    for pointer in _needed_pointers(repository):
        shutil.copyfile(lfs.cached_object(pointer, repository), tree / pointer.path)


def _needed_pointers(repository: Repository) -> list[lfs.Pointer]:
    """Those that `files` names or, in the source tree of a build, those that it may use."""
    source = repository.source
    if source.files:
        return lfs.pointers_among(repository, _named_paths(repository))
    paths = set()
    for blob in repository.blobs():
        if blob.path in source.overlaid:
            continue
        if not source.target or not is_for_another_platform(blob.path, source.target):
            paths.add(blob.path)
    return lfs.pointers_among(repository, paths)


def _named_paths(repository: Repository) -> set[str]:
    paths = set()
    with as_archive(repository) as archive:
        for pattern, _destination in repository.source.files:
            for name in matches(archive.members, pattern, archive.top_folder):
                if member := archive.content_of(name):
                    paths.add(member.name)
    return paths


@contextmanager
def as_archive(repository: Repository) -> Iterator[Archive]:
    """The commit's files. An LFS object is fetched only when its member is opened."""
    with files.scratch(repository.store.scratch) as private:
        members = []
        for blob in repository.blobs():
            link = None
            if blob.is_link:
                folder = posixpath.dirname(blob.path)
                link = posixpath.normpath(posixpath.join(folder, repository.text_of(blob)))
            opener = partial(_open_blob, repository, blob, private)
            members.append(Member(blob.path, blob.size, blob.executable, link, opener))
        try:
            yield Archive(members, Budget())
        except UnsafeArchiveError as error:
            source = repository.source
            raise source.entry.error(
                f"{source.label} is refused: {error}.", "Check `commit` and `files`."
            ) from None


def _open_blob(repository: Repository, blob: Blob, private: Path) -> IO[bytes]:
    if pointer := lfs.read_pointer(repository, blob):
        return lfs.cached_object(pointer, repository).open("rb")
    return repository.copy_of(blob, private).open("rb")
