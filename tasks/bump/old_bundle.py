"""Finds the bundle that a bump compares the new one with, even after the pins were edited."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from ..errors import BundlerError, NotPublishedError, ToolError
from ..examine.diff.snapshot import Snapshot, snapshots_of
from ..fetch import cache_source
from ..fetch.store import Store
from ..interface import Interface, wheel_bindings, with_facts
from ..interface.bindings import read_bindings
from ..loader.bundle import read_bundle
from ..manifests.archive import MANIFEST, Manifest
from ..manifests.index import read_index
from ..pins import GitSource, Pins, Source, TargetPins
from ..pins.document import Document
from ..pins.edit import Editor
from ..pins.parse import UNKNOWN_COMMIT, parse_pins
from ..pipeline import TargetPipeline
from ..verify import Tools


@dataclass(frozen=True)
class OldBundle:
    """The last release's bundle, or why there is none."""

    version: str
    interface: Interface | None = None
    archive: Path | None = None  # if it is from dist/, and was not made from the old pins
    commit: str | None = None  # upstream's, as the archive's manifest has it
    problem: str = ""
    is_withdrawn: bool = False  # whether the problem is that its files can no longer be had

    def is_release_of(self, pins: Pins) -> bool:
        is_same_commit = self.commit is None or pins.commit in (UNKNOWN_COMMIT, None, self.commit)
        return self.version == pins.version and is_same_commit


def find_old_bundle(old: TargetPipeline, new: Pins, *, may_build: bool) -> OldBundle | None:
    """The archive in dist/, or else the bundle of the old pins.

    The pins come last, since the user may have edited them for the new version.
    None if neither is at hand, or the bump only fills in digests and there never was a bundle.
    """
    published = _published(old, new)
    if not may_build or (published and published.is_release_of(old.pins)):
        return published
    has_moved = old.pins.version != new.version or old.pins.commit not in (
        UNKNOWN_COMMIT,
        new.commit,
    )
    if not has_moved or (old.entry.downloads and not _was_pinned(old.entry)):
        return published
    is_whole = _fetch_what_remains(old, [*old.entry.downloads, *old.entry.commits])
    try:
        interface = take_snapshot(old).interface
    except ToolError:
        raise
    except BundlerError as error:  # the release was withdrawn, or the patches are for the new one
        problem = error.problem.splitlines()[0]
        return published or OldBundle(old.pins.version, problem=problem, is_withdrawn=not is_whole)
    rebuilt = OldBundle(old.pins.version, interface)
    return rebuilt if interface.runtime else published or rebuilt


def take_snapshot(target: TargetPipeline, left_behind: Mapping[str, str] | None = None) -> Snapshot:
    folder = target.bring_up_to_date()
    report = target.examine(compare=False, left_behind=left_behind)
    bundle = read_bundle(folder, target.target)
    return Snapshot(with_facts(target.interface(), folder, bundle, report.bundles[0]), report)


def _fetch_what_remains(old: TargetPipeline, sources: Iterable[Source | GitSource]) -> bool:
    """Whether that is all. An outage is no withdrawal: it ends the bump, and says what it was."""
    is_whole = True
    for source in filter(old.store.is_pinned, sources):
        try:
            cache_source(source, old.store)
        except NotPublishedError:
            is_whole = False
    return is_whole


def _published(old: TargetPipeline, new: Pins) -> OldBundle | None:
    """The target's archive in dist/, if it is intact and of another version or commit."""
    project = old.project
    for artifact in read_index(project.dist / MANIFEST):
        manifest, path = artifact.manifest, project.dist / artifact.name
        if not manifest or manifest.target != old.target.name:
            continue
        if manifest.version == new.version and manifest.commit in (None, new.commit):
            continue
        if old.digests(path) == artifact.sha256:
            tools = Tools.find(old.pins.ndk, project.scratch, project.compiler_cache)
            for snapshot in snapshots_of(path, tools).values():
                interface = _with_bindings(snapshot.interface, manifest, old)
                return OldBundle(manifest.version, interface, path, manifest.commit)
    return None


def _with_bindings(interface: Interface, manifest: Manifest, old: TargetPipeline) -> Interface:
    """An archive without our header has nothing of the bindings, but it names their wheel."""
    if interface.wheel.functions:
        return interface
    for file in manifest.files:
        if file.name == interface.runtime and file.source.member:
            wheels = [each for each in old.entry.downloads if each.sha256 == file.source.sha256]
            _fetch_what_remains(old, wheels)
            if bindings := wheel_bindings(file.source, old.project.downloads):
                declared = read_bindings(bindings, interface.files[file.name])
                return structs.replace(interface, wheel=declared)
    return interface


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
            if source in sources and source.behaviour.is_package and mismatch and mismatch.package:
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
