"""One target's part of a bump: its new bundle, and how that compares with the old one."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import structs

from ..errors import BundlerError, ToolError
from ..examine.diff import Change, Pair, Snapshot, Topic
from ..findings import Finding, Report, Skipped, Waiver
from ..findings.rules import BUMP_RULES, RuleId
from ..host import files, log
from ..interface import (
    Interface,
    check_baseline_is_current,
    check_compatibility,
    check_targets_remain,
    interface_of,
    missing_baseline,
    next_baseline,
    read_baseline,
)
from ..loader.bundle import read_bundle
from ..pins import GitSource, Source, TargetPins
from ..pipeline import Pipeline, RejectedError, TargetPipeline
from ..pipeline.assemble import runtime_bindings
from ..pipeline.project import Project
from ..verify import apply_waivers
from .old_bundle import OldBundle, find_old_bundle, take_snapshot


@dataclass(frozen=True)
class Trial:
    project: Project  # with the current baselines; the two pipelines have the new ones
    old: Pipeline
    new: Pipeline
    pack: bool
    accept: bool
    strict: bool


@dataclass
class TargetResult:
    pair: Pair
    notes: list[Change] = field(default_factory=list)
    report: Report = field(default_factory=Report)
    error: BundlerError | None = None  # of a build or an edit, which may have to be ported too


def try_target(trial: Trial, name: str, kept: Path) -> TargetResult:
    """The new bundle replaces the old one, so the models get a copy of the old one in `kept`."""
    old, new = trial.old.targets[name], trial.new.targets[name]
    baseline = read_baseline(trial.project.baseline(name))
    with log.labelled("pins", "old"):
        last = find_old_bundle(old, new.pins, may_build=_may_build(trial, old, baseline))
    if baseline and last and not last.is_release_of(old.pins):  # as after a colleague's bump
        last = None
    released = last.interface if last else None
    if new.pins.models and last and last.archive:
        shutil.copyfile(last.archive, kept)
    elif new.pins.models and released:
        shutil.copytree(old.patch.folder, kept)
    before = baseline.with_added(released) if baseline and released else baseline or released
    with log.labelled("pins", "new"):
        new.fetch.ensure()
        stayed = _left_behind(old, new, before)
        try:
            after = take_snapshot(new, _files_left_behind(old, new, stayed))
        except BundlerError as error:
            if not before or isinstance(error, ToolError):
                raise
            return TargetResult(_pair_of_sources(new, before), error=error)
        report = after.report
        report.extend(_losses(trial, last, baseline, before, after.interface))
        if trial.project.targets_with_baseline():
            updated = next_baseline(baseline, after.interface)
            files.write(new.project.baseline(name), updated.encode())
        if report.ok and trial.pack:
            try:
                new.pack.ensure()
            except RejectedError as error:
                report = error.report
    pair = Pair(name, Snapshot(before) if before else None, after, _required(new))
    notes = _notes(old, new, last, before, after.interface)
    notes += [f"left behind: {source.label}" for source in stayed]
    return TargetResult(pair, [Change(Topic.NOTES, note) for note in notes], report)


def _may_build(trial: Trial, old: TargetPipeline, baseline: Interface | None) -> bool:
    """Beside a baseline, the old bundle is made only if that is quick and tells something more."""
    if not baseline:
        return True
    tells_more = trial.strict or bool(trial.new.pins.models) or not baseline.facts
    return tells_more and not old.entry.is_slow_to_build


def _required(target: TargetPipeline) -> list[str]:
    lists = target.entry.gates.required_exports
    return [name for each in lists for name in each.read_names(target.project.root)]


def _pair_of_sources(new: TargetPipeline, before: Interface) -> Pair:
    """A shim that no longer compiles needs the report most. So the fetched files are compared."""
    folder = new.fetch.folder
    bindings = runtime_bindings(new.fetch.recorded_result().origins, new.project.downloads)
    fetched = interface_of(folder, read_bundle(folder, new.target), bindings)
    after = structs.replace(fetched, files=before.files | fetched.files)
    return Pair(new.target.name, Snapshot(before), Snapshot(after), _required(new))


def _left_behind(
    old: TargetPipeline, new: TargetPipeline, before: Interface | None
) -> list[Source | GitSource]:
    """The sources that name the same file as before, though the release has moved.

    Where `version` was edited by hand, only the runtime's new digest shows that it has.
    """
    runtime = new.fetch.recorded_result().origins.get(before.runtime or "") if before else None
    old_digests = [None, *(source.sha256 for source in old.entry.downloads)]
    has_new_runtime = runtime and runtime.sha256 not in old_digests
    if old.pins.version == new.pins.version and not has_new_runtime:
        return []
    return [source for source in new.entry.sources if source in old.entry.sources]


def _files_left_behind(
    old: TargetPipeline, new: TargetPipeline, sources: list[Source | GitSource]
) -> dict[str, str]:
    stayed = [source.origin() for source in sources]
    version = old.pins.version if old.pins.version != new.pins.version else "an earlier version"
    return {
        name: version
        for name, origin in new.fetch.recorded_result().origins.items()
        if structs.replace(origin, member=None, member_sha256=None, executable=False) in stayed
    }


def _notes(
    old: TargetPipeline,
    new: TargetPipeline,
    last: OldBundle | None,
    before: Interface | None,
    after: Interface,
) -> list[str]:
    notes, version = [], last.version if last else old.pins.version
    if old.pins.version == new.pins.version or not (last or before):
        known = {source.sha256 for source in old.entry.downloads}
        filled = [source.label for source in new.entry.downloads if source.sha256 not in known]
        notes += [f"digest filled in: {label}" for label in filled]
    elif _same_contents(old.entry, new.entry):
        notes.append(
            "WARNING: no source of this target changed, so its old files are now named "
            f"{new.pins.version}"
        )
    elif before and _runtime_digest(before) and _runtime_digest(before) == _runtime_digest(after):
        notes.append(
            f"WARNING: the runtime has the same bytes as in {version}; "
            "check that its build is given the version or the commit"
        )
    if before and old.pins.release == new.pins.release and old.pins.commit != new.pins.commit:
        notes.append(
            f"WARNING: another commit is published as {new.pins.release}; raise `revision` if "
            "that release is already public"
        )
    if last and last.archive:
        notes.append(f"compared with the archive of {version} in dist/")
    return notes


def _same_contents(old: TargetPins, new: TargetPins) -> bool:
    old_digests = [source.sha256 for source in old.downloads]
    new_digests = [source.sha256 for source in new.downloads]
    return old_digests == new_digests and old.commits == new.commits and old.builds == new.builds


def _runtime_digest(interface: Interface) -> str | None:
    facts = interface.facts.files.get(interface.runtime or "") if interface.facts else None
    return facts.sha256 if facts else None


def _losses(
    trial: Trial,
    last: OldBundle | None,
    baseline: Interface | None,
    before: Interface | None,
    after: Interface,
) -> Report:
    """What the new bundle has lost or changed, with the new pins' waivers applied."""
    target, with_baseline = after.target, trial.project.targets_with_baseline()
    old, new = trial.old.targets[target].entry, trial.new.targets[target].entry
    losses, not_compared = Report(), ""
    if target == next(iter(trial.new.targets)):
        losses.add(target, check_targets_remain(with_baseline, trial.new.targets))
    if with_baseline and not baseline:
        losses.add(target, [missing_baseline(target)])
    if before:
        losses.add(target, check_compatibility(before, after))
        if len(old.sources) < len(new.sources) and not baseline and last and not last.archive:
            not_compared = "a source that had no digest has no old files to compare with"
    elif last:
        not_compared = f"the old bundle cannot be made: {last.problem}"
        losses.add(target, [_no_old_bundle(target, last)])
    if not_compared:
        losses.add(target, [Skipped.of(rule, not_compared) for rule in BUMP_RULES])
    waivers = [waiver for waiver in new.waivers if waiver.rule in BUMP_RULES]
    apply_waivers(losses, target, waivers, BUMP_RULES if not_compared or not before else ())
    if baseline or not with_baseline:  # A bump that passes saves any additions.
        losses.add(target, check_baseline_is_current(baseline, last.interface if last else None))
    if trial.accept:
        losses.waive([Waiver(rule, None, "accepted with --accept") for rule in BUMP_RULES])
    return losses


def _no_old_bundle(target: str, last: OldBundle) -> Finding:
    """Where the old files can be had, it is the user's edits that hide the comparison."""
    message = (
        f"There is no bundle of {last.version} to compare with, so an API break would not be "
        "detected."
    )
    remedy = (
        "Run `litert-bundler accept` with the old pins, or put the last release into dist/ with "
        "its manifest.json, and bump again."
    )
    if last.is_withdrawn:
        return Finding.of(RuleId.ABI_BREAK, target, message, remedy, "warning")
    message += (
        "\nThe old release's files are available, but the current pins cannot make a bundle from "
        f"them: {last.problem}"
    )
    return Finding.of(RuleId.ABI_BREAK, target, message, f"{remedy} Or add `--accept`.")
