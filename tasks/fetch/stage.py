"""The fetch stage: brings a target's sources into the cache, and their files into one folder."""

import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from msgspec.structs import replace

from ..elf.image import MAGIC
from ..host.archives.reader import Archive, open_archive
from ..host.content import head_of
from ..manifests.archive import Origins
from ..pins import GitSource, Source, TargetPins
from . import commits
from .derived import check_derived
from .repository import cached_repository
from .selection import Destinations, select
from .store import Store

_STARTS_OF_PROGRAMS = (MAGIC, b"#!")


def fetch_target(entry: TargetPins, store: Store, folder: Path) -> Origins:
    """Bring all that a target pins into the cache, and the files of its sources into `folder`."""
    for derived in entry.derived:
        check_derived(derived, store)
    for build in entry.builds:
        pinned: list[Source | GitSource] = [*build.downloads, *build.commits]
        for source in pinned:
            cache_source(source, store)
    return fetch_sources(entry.sources, store, folder)


def cache_commits(entry: TargetPins, store: Store) -> list[Path]:
    """The cache's files for a target's commits, whose names the pins alone do not tell."""
    paths = []
    for source in entry.commits:
        paths += cache_source(source, store)
    return paths


def cache_source(source: Source | GitSource, store: Store) -> list[Path]:
    """The source's checked files in the cache. They are fetched first if they are not there."""
    if isinstance(source, GitSource):
        return commits.cache_commit(source, store)
    return [store.get(source)]


def unpack_source(source: Source | GitSource, store: Store, tree: Path) -> None:
    """Write all of the source's files into the empty directory `tree`."""
    if isinstance(source, GitSource):
        commits.check_out(source, store, tree)
    else:
        with _open(source, store) as archive:
            archive.extract_tree(tree)


def _open(source: Source | GitSource, store: Store) -> AbstractContextManager[Archive]:
    if isinstance(source, GitSource):
        return commits.as_archive(cached_repository(source, store))
    return open_archive(store.get(source), source.label)


def fetch_sources(sources: Sequence[Source | GitSource], store: Store, folder: Path) -> Origins:
    """Write the files that the sources give into `folder`, and say where each came from."""
    origins: Origins = {}
    destinations = Destinations(folder)
    for source in sources:
        if source.name:
            [download] = cache_source(source, store)
            path = destinations.reserve(source.name, f"the source at {source.entry.where}")
            shutil.copyfile(download, path)
            if head_of(path).startswith(_STARTS_OF_PROGRAMS):  # A download has no permissions.
                path.chmod(0o755)
            origins[source.name] = source.origin()
        else:
            origins |= _extract(source, store, destinations)
    return origins


def _extract(source: Source | GitSource, store: Store, destinations: Destinations) -> Origins:
    with _open(source, store) as archive:
        selected = select(source, archive.members, source.label, archive.top_folder)
        owner = f"the source at {source.entry.where}"
        wanted = [(file.member, destinations.reserve(file.name, owner)) for file in selected]
        archive.extract(wanted)
    origins: Origins = {}
    for file, (member, path) in zip(selected, wanted, strict=True):
        digest = store.digest(path)
        origins[file.name] = replace(source.origin(), member=member, member_sha256=digest)
    return origins
