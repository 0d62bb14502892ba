"""Finds the bundle that a bump compares the new one with, even after the pins were edited."""

from contextlib import suppress
from dataclasses import dataclass, replace

from ..errors import BundlerError, NotPublishedError
from ..examine import diff
from ..examine.diff.snapshot import snapshots_of
from ..fetch import cache_source
from ..fetch.store import Store
from ..findings import Report
from ..loader.bundle import read_bundle
from ..manifests.archive import MANIFEST
from ..manifests.index import read_index
from ..pins import GitSource, Pins, Source, TargetPins
from ..pins.document import Document
from ..pins.edit import Editor
from ..pins.parse import UNKNOWN_COMMIT, parse_pins
from ..pipeline import TargetPipeline
from ..targets import RUNTIME
from ..verify import Tools


@dataclass(frozen=True)
class OldBundle:
    version: str
    snapshot: diff.Snapshot | None
    problem: str = ""  # why there is no snapshot
    archive: str = ""  # its name in dist/, if it was not made from the old pins


def find_old_bundle(old: TargetPipeline, new_version: str) -> OldBundle | None:
    """The bundle of the old pins. If they no longer give the runtime, the one that is in dist/.

    None if the bump only fills in digests, so that there never was an old bundle.
    """
    if old.pins.version == new_version or (old.entry.downloads and not _was_pinned(old.entry)):
        return _published(old, new_version)
    _fetch_what_remains(old)
    try:
        snapshot, _ = take_snapshot(old)
    except BundlerError as error:  # the release was withdrawn, or the patches are for the new one
        missing = OldBundle(old.pins.version, None, problem=error.problem.splitlines()[0])
        return _published(old, new_version) or missing
    rebuilt = OldBundle(old.pins.version, snapshot)
    if RUNTIME in snapshot.files:
        return rebuilt
    return _published(old, new_version) or rebuilt


def take_snapshot(target: TargetPipeline) -> tuple[diff.Snapshot, Report]:
    folder = target.bring_up_to_date()
    report = target.examine()
    return diff.take_snapshot(folder, read_bundle(folder, target.target), report), report


def _fetch_what_remains(old: TargetPipeline) -> None:
    """Only a withdrawn file is excused. An outage must end the bump, and say that it was one."""
    sources: list[Source | GitSource] = [*old.entry.downloads, *old.entry.commits]
    for source in sources:
        if old.store.is_pinned(source):
            with suppress(NotPublishedError):
                cache_source(source, old.store)


def _published(old: TargetPipeline, new_version: str) -> OldBundle | None:
    """The target's archive in dist/, if it is intact and of another version."""
    project = old.project
    for artifact in read_index(project.dist / MANIFEST):
        manifest, path = artifact.manifest, project.dist / artifact.name
        if not manifest or manifest.target != old.target.name or manifest.version == new_version:
            continue
        if old.digests(path) == artifact.sha256:
            tools = Tools.find(old.pins.ndk, project.scratch, project.compiler_cache)
            for snapshot in snapshots_of(path, tools).values():
                return OldBundle(manifest.version, snapshot, archive=artifact.name)
    return None


def _was_pinned(old: TargetPins) -> bool:
    """Pins that are only now getting their digests and commit have had no release."""
    has_digest = any(source.sha256 for source in old.downloads)
    return has_digest or any(source.commit != UNKNOWN_COMMIT for source in old.commits)


def pins_before_edit(document: Document, pins: Pins, store: Store) -> Pins:
    """The pins at the version that their digests belong to, as far as the cache can tell."""
    pins = _with_former_wheels(pins, store)
    for entry in pins.targets.values():
        for source in entry.downloads:
            mismatch = store.mismatch(source)
            if not mismatch or not mismatch.version or source.version != pins.version:
                continue
            editor = Editor(document)
            editor.set(document.root(), "version", mismatch.version)
            former = _with_former_wheels(parse_pins(editor.result(), allow_unpinned=True), store)
            # It may be the source's own `version` or `platform` that was edited.
            if _count_mismatches(former, store) < _count_mismatches(pins, store):
                return former
    return pins


def _with_former_wheels(pins: Pins, store: Store) -> Pins:
    """Undo a move to another package, as from the releases to the nightly builds."""
    targets = {}
    for name, entry in pins.targets.items():
        sources = list(entry.sources)
        for source in entry.downloads:
            mismatch = store.mismatch(source)
            if source in sources and source.is_wheel and mismatch and mismatch.package:
                sources[sources.index(source)] = replace(source, locations=(mismatch.package,))
        targets[name] = replace(entry, sources=tuple(sources))
    return replace(pins, targets=targets)


def pinned_part(pins: Pins, store: Store) -> Pins:
    """The pins without the sources that are only now getting their digest.

    A target that loses a source also loses its edits, which may be meant for that source's files.
    """
    targets = dict(pins.targets)
    for name, entry in pins.targets.items():
        pinned = tuple(source for source in entry.sources if store.is_pinned(source))
        if pinned != entry.sources:
            targets[name] = replace(entry, sources=pinned, edits=())
    return replace(pins, targets=targets)


def _count_mismatches(pins: Pins, store: Store) -> int:
    count = 0
    for entry in pins.targets.values():
        for source in entry.downloads:
            if store.mismatch(source):
                count += 1
    return count
