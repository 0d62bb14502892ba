"""Builds and verifies the new pins, and adopts them only if every target passes."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import BundlerError, NotPublishedError
from ..examine import diff
from ..examine.diff import Change, Comparison
from ..fetch.store import Store
from ..findings import Finding, Report, Skipped
from ..findings.rules import BUMP_RULES, RuleId
from ..host import files, log
from ..interface import (
    Interface,
    check_baseline_is_current,
    check_compatibility,
    check_targets_remain,
    read_record,
)
from ..pins import Pins, TargetPins, Waiver
from ..pins.document import Document
from ..pins.parse import UNKNOWN_COMMIT, parse_pins
from ..pipeline import Pipeline, RejectedError, TargetPipeline
from ..pipeline.project import Project
from ..targets import RUNTIME
from ..verify import apply_waivers
from .models import try_models
from .old_bundle import OldBundle, find_old_bundle, pinned_part, pins_before_edit, take_snapshot
from .releases import newer_releases, tagged_commit, tags
from .repin import repin


@dataclass
class Bump:
    old_version: str
    new_version: str
    changed: bool = False  # whether the text of pins.yaml differs
    is_refused: bool = False
    passed_over: dict[str, str] = field(default_factory=dict)  # newer releases, and why not
    comparison: Comparison = field(default_factory=dict)
    report: Report = field(default_factory=Report)
    has_records: bool = False  # whether the project has files in interface/

    @property
    def title(self) -> str:
        if self.new_version == self.old_version:
            return f"LiteRT-LM {self.old_version}"
        return f"LiteRT-LM {self.old_version} to {self.new_version}"

    def sections(self, *, with_findings: bool) -> Comparison:
        """Everything to show the user, for `diff.as_text` or `diff.as_markdown`."""
        passed_over = [Change(version, reason) for version, reason in self.passed_over.items()]
        sections = {"passed over": passed_over, **self.comparison}
        if with_findings:
            sections["checks"] = self._checks()
        return {title: changes for title, changes in sections.items() if changes}

    def _checks(self) -> list[Change]:
        checks = []
        for finding in self.report.findings:
            message = " ".join(finding.message.split())
            heading = f"{finding.severity} {finding.rule}"
            checks.append(Change(heading, f"{finding.target}, {finding.file}: {message}"))
        for finding, reason in self.report.waived:
            heading = f"waived {finding.rule}"
            checks.append(Change(heading, f"{finding.target}, {finding.file}: {reason}"))
        for skipped in self.report.skipped:
            checks.append(Change(f"skipped {skipped.rule}", f"{skipped.target}: {skipped.reason}"))
        return checks


def bump(
    project: Project,
    version: str | None = None,
    *,
    dry_run: bool = False,
    pre: bool = False,
    accept: bool = False,
    commit: str | None = None,
    strict: bool = False,
) -> Bump:
    """Try the new pins. If they pass, and this is no dry run, write them, the records and dist/.

    With `pre` and no `version`, pre-releases and nightly builds count as releases.
    `commit` takes the place of the tag of `version`.
    With `accept`, what the new bundles take away from the old ones is no error.
    With `strict`, a check that was not made refuses the new pins.
    """
    Document.read(project.pins)  # fail before the lock creates a cache in a folder with no pins
    with project.exclusive(), files.scratch(project.scratch) as new_records:
        # The bundles are examined apart from the records, and then compared with them here.
        on_trial = replace(project, trial_records=new_records)
        document = Document.read(project.pins)
        old_pins = parse_pins(document, allow_unpinned=True)
        for target in Pipeline(project, old_pins).targets.values():
            target.check_ready("package")

        store = Store(project.downloads, project.root, project.scratch)
        former = pins_before_edit(document, old_pins, store)
        if former.version != old_pins.version:
            # The commit may be the former version's too, and then its tag has not moved.
            old_pins = replace(old_pins, commit=UNKNOWN_COMMIT)
        # Before the new files are fetched: one that did not change would count as theirs alone.
        old = Pipeline(on_trial, pinned_part(former, store))
        outcome = Bump(
            former.version, old_pins.version, has_records=bool(project.recorded_targets())
        )
        if commit and not old_pins.repository:
            raise BundlerError(
                "--commit needs `upstream.repository` in pins.yaml.",
                "Add it, or leave --commit out.",
            )
        if commit and version:
            edited = repin(document, old_pins, version, commit, store)
        else:
            edited = _choose_release(document, old_pins, version, store, outcome, pre=pre)
        outcome.changed = edited != document
        if not outcome.changed:
            return outcome

        new = Pipeline(on_trial, parse_pins(edited))
        outcome.new_version = new.pins.version
        _try_pins(
            _Trial(project, old, new, pack=not dry_run, accept=accept, strict=strict), outcome
        )
        files.write(project.report("bump"), files.json_bytes(outcome.report.as_json()))
        if warnings := _unmoved_extra_files(old.pins, new.pins):
            outcome.comparison["extra files"] = warnings

        outcome.is_refused = outcome.report.fails_strict if strict else not outcome.report.ok
        if not outcome.is_refused and not dry_run:
            _adopt(project, new, document, edited)
        return outcome


def _choose_release(
    document: Document, old: Pins, version: str | None, store: Store, outcome: Bump, *, pre: bool
) -> Document:
    """The pins for `version`, or else for the newest release that has a file for every target."""
    tagged = tags(old.repository, store.root) if old.repository else {}
    if version:
        return repin(document, old, version, tagged_commit(old, version, tagged), store)
    for candidate in newer_releases(old, tagged, pre=pre):
        try:
            return repin(document, old, candidate, tagged_commit(old, candidate, tagged), store)
        except NotPublishedError as error:
            outcome.passed_over[candidate] = error.problem
            log.info("passing over", version=candidate)
    if old.commit == UNKNOWN_COMMIT or old.version in tagged:
        return repin(document, old, old.version, tagged_commit(old, old.version, tagged), store)
    if old.repository:  # as after --commit, which must not fail every week
        log.warning(f"There is no tag v{old.version}, so the pinned commit stays.")
    return repin(document, old, old.version, old.commit, store)


def _adopt(project: Project, new: Pipeline, original: Document, edited: Document) -> None:
    if Document.read(project.pins) != original:
        raise BundlerError(
            "pins.yaml was edited during the bump, and is left as it is.", "Bump again."
        )
    archives = [target.packed() for target in new.targets.values()]
    new.dist.check_room(archives)
    # Rehearse before pins.yaml changes: the AAR can still be refused, or the disk be full.
    with files.scratch(project.scratch) as rehearsal:
        dist = replace(new.dist, folder=rehearsal / "dist", work=rehearsal / "work", index=None)
        dist.update(archives)
    # The pins come first. A kill between two renames then leaves a break for `verify` to find.
    contents = {project.pins: edited.encode()}
    for name in new.project.recorded_targets():
        contents[project.record(name)] = new.project.record(name).read_bytes()
    files.write_together({path.resolve(): content for path, content in contents.items()})
    for name in set(project.recorded_targets()) - new.targets.keys():
        project.record(name).unlink()
    new.dist.update(archives)


@dataclass(frozen=True)
class _Trial:
    project: Project  # with its own records, where the two pipelines have the new ones
    old: Pipeline
    new: Pipeline
    pack: bool
    accept: bool
    strict: bool


def _try_pins(trial: _Trial, outcome: Bump) -> None:
    new = trial.new
    with files.scratch(new.project.scratch) as kept:
        with ThreadPoolExecutor(len(new.targets)) as pool:
            tries = {
                name: pool.submit(_try_target, trial, name, kept / name) for name in new.targets
            }
        for name, each in tries.items():
            outcome.comparison[name], report = each.result()
            outcome.report.extend(report)
        if new.pins.models and outcome.report.ok:
            old_bundles = {path.name: path for path in kept.iterdir()}
            outcome.comparison["models"], report = try_models(new, old_bundles)
            outcome.report.extend(report)


def _try_target(trial: _Trial, name: str, kept: Path) -> tuple[list[diff.Change], Report]:
    """Return what changed in one target, and the verdict on its new bundle.

    The new bundle takes the old one's folder, so for the models a copy of that goes to `kept`.
    """
    old, new, record = trial.old.targets[name], trial.new.targets[name], trial.project.record(name)
    with log.labelled("pins", "old"):
        before = find_old_bundle(old, new.pins, record, strict=trial.strict)
    if new.pins.models and before and before.archive:
        shutil.copyfile(before.archive, kept)
    elif new.pins.models and before and before.snapshot:
        shutil.copytree(old.patch.folder, kept)
    with log.labelled("pins", "new"):
        after, report = take_snapshot(new)
        report.extend(_losses(trial, before, after.interface))
        if record.exists():
            files.write(new.project.record(name), after.interface.encode())
        if report.ok and trial.pack:
            try:
                new.pack.ensure()
            except RejectedError as error:
                report = error.report
    return _changes(old, new, before, after), report


def _changes(
    old: TargetPipeline, new: TargetPipeline, before: OldBundle | None, after: diff.Snapshot
) -> list[diff.Change]:
    changes = []
    if old.pins.version == new.pins.version or not before:
        changes += _newly_pinned(old.entry, new.entry)
    elif _same_contents(old.entry, new.entry):
        text = f"no source of this target moved, so its old files are now named {new.pins.version}"
        changes.append(diff.Change("WARNING", text))
    elif before.snapshot and _same_runtime(before.snapshot, after):
        text = (
            f"the runtime has the same bytes as in {before.version}; "
            "check that its build is given the version or the commit"
        )
        changes.append(diff.Change("WARNING", text))
    if before and old.pins.release == new.pins.release and old.pins.commit != new.pins.commit:
        text = f"another commit is published as {new.pins.release}; raise `revision` if that is out"
        changes.append(diff.Change("WARNING", text))
    if not before:
        return changes
    if before.source or not before.interface:
        changes.append(diff.Change("old bundle", before.source or "not available"))
    if before.snapshot and before.snapshot.interface == before.interface:
        changes += diff.compare(before.snapshot, after)
    elif before.interface:
        changes += diff.compare_interfaces(before.interface, after.interface)
    return changes


def _newly_pinned(old: TargetPins, new: TargetPins) -> list[diff.Change]:
    known = {source.sha256 for source in old.downloads}
    labels = [source.label for source in new.downloads if source.sha256 not in known]
    return [diff.Change("digest filled in", label) for label in labels]


def _losses(trial: _Trial, before: OldBundle | None, after: Interface) -> Report:
    """What the new bundle has lost or changed, with the new pins' waivers applied."""
    target = after.target
    old, new = trial.old.targets[target].entry, trial.new.targets[target].entry
    losses, not_compared = Report(), ""
    if target == next(iter(trial.new.targets)):
        losses.add(
            target, check_targets_remain(trial.project.recorded_targets(), trial.new.targets)
        )
    if before and before.interface:
        losses.add(target, check_compatibility(before.interface, after))
        if len(old.sources) < len(new.sources) and not before.source:
            not_compared = "a source that had no digest has no old files to compare with"
    elif before:
        not_compared = f"the old bundle cannot be made: {before.problem}"
        losses.add(target, [_no_old_bundle(target, before)])
    if not_compared:
        losses.add(target, [Skipped.of(rule, not_compared) for rule in BUMP_RULES])
    waivers = [waiver for waiver in new.waivers if waiver.rule in BUMP_RULES]
    apply_waivers(losses, target, waivers, BUMP_RULES if not_compared or not before else ())
    old_interface = None  # The new bundle may offer more, since a bump that passes records it.
    if before and before.snapshot and before.version == trial.old.pins.version:
        old_interface = before.snapshot.interface
    baseline = read_record(trial.project.record(target))
    losses.add(target, check_baseline_is_current(baseline, old_interface))
    if trial.accept:
        losses.waive([Waiver(rule, None, "accepted with --accept") for rule in BUMP_RULES])
    return losses


def _no_old_bundle(target: str, before: OldBundle) -> Finding:
    """Where the old files can be had, it is the user's edits that hide the comparison."""
    message = f"There is no bundle of {before.version} to compare with, so a break would go unseen."
    remedy = (
        "Run `litert-bundler accept` with the old pins, or put the last release into dist/ with "
        "its manifest.json, and bump again."
    )
    if before.is_withdrawn:
        return Finding.of(RuleId.ABI_BREAK, target, message, remedy, "warning")
    message += f"\nIts files can be had, but the pins as they are now give none: {before.problem}"
    return Finding.of(RuleId.ABI_BREAK, target, message, f"{remedy} Or add `--accept`.")


def _unmoved_extra_files(old: Pins, new: Pins) -> list[diff.Change]:
    """Nothing tells which version such a file was built from, unless its path does."""
    warnings = []
    for path in new.package.extra:
        if old.version != new.version and path in old.package.extra:
            text = f"{path} is published as it is, so build it again for {new.version}"
            warnings.append(diff.Change("WARNING", text))
    return warnings


def _same_contents(old: TargetPins, new: TargetPins) -> bool:
    old_digests = [source.sha256 for source in old.downloads]
    new_digests = [source.sha256 for source in new.downloads]
    return old_digests == new_digests and old.commits == new.commits and old.builds == new.builds


def _same_runtime(old: diff.Snapshot, new: diff.Snapshot) -> bool:
    before, after = old.files.get(RUNTIME), new.files.get(RUNTIME)
    return bool(before and after and before.sha256 == after.sha256)
