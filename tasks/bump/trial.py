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
from ..findings.rules import RuleId
from ..host import files, log
from ..pins import Pins, TargetPins
from ..pins.document import Document
from ..pins.parse import UNKNOWN_COMMIT, parse_pins
from ..pipeline import Pipeline, RejectedError, TargetPipeline
from ..pipeline.project import Project
from ..verify import BUMP_RULES, apply_waivers
from .models import try_models
from .old_bundle import OldBundle, find_old_bundle, pinned_part, pins_before_edit, take_snapshot
from .releases import newer_releases, tags
from .repin import repin


@dataclass
class Bump:
    old_version: str
    new_version: str
    changed: bool = False  # whether the text of pins.yaml differs
    passed_over: dict[str, str] = field(default_factory=dict)  # newer releases, and why not
    comparison: Comparison = field(default_factory=dict)
    report: Report = field(default_factory=Report)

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
    project: Project, version: str | None = None, *, dry_run: bool = False, pre: bool = False
) -> Bump:
    """Try the new pins. If they pass, and this is no dry run, write pins.yaml and dist/.

    With `pre` and no `version`, pre-releases and nightly builds count as releases.
    """
    Document.read(project.pins)  # fail before the lock creates a cache in a folder with no pins
    with project.exclusive():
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
        old = Pipeline(project, pinned_part(former, store))
        outcome = Bump(former.version, old_pins.version)
        edited = _choose_release(document, old_pins, version, store, outcome, pre=pre)
        outcome.changed = edited != document
        if not outcome.changed:
            return outcome

        new = Pipeline(project, parse_pins(edited))
        outcome.new_version = new.pins.version
        _try_pins(old, new, outcome, pack=not dry_run)
        files.write(project.report("bump"), files.json_bytes(outcome.report.as_json()))
        if warnings := _unmoved_extra_files(old.pins, new.pins):
            outcome.comparison["extra files"] = warnings

        if outcome.report.ok and not dry_run:
            _adopt(project, new, document, edited)
        return outcome


def _choose_release(
    document: Document, old: Pins, version: str | None, store: Store, outcome: Bump, *, pre: bool
) -> Document:
    """The pins for `version`, or else for the newest release that has a file for every target."""
    tagged = tags(old.repository, store.root) if old.repository else {}
    if version:
        return repin(document, old, version, tagged, store)
    for candidate in newer_releases(old, tagged, pre=pre):
        try:
            return repin(document, old, candidate, tagged, store)
        except NotPublishedError as error:
            outcome.passed_over[candidate] = error.problem
            log.info("passing over", version=candidate)
    return repin(document, old, old.version, tagged, store)


def _adopt(project: Project, new: Pipeline, original: Document, edited: Document) -> None:
    if Document.read(project.pins) != original:
        raise BundlerError(
            "pins.yaml was edited during the bump, and is left as it is.", "Bump again."
        )
    archives = [target.packed() for target in new.targets.values()]
    new.dist.check_room(archives)
    # Rehearse before pins.yaml changes: the AAR can still be refused, or the disk be full.
    with files.scratch(project.scratch) as rehearsal:
        dist = replace(new.dist, folder=rehearsal / "dist", work=rehearsal / "work")
        dist.update(archives)
    files.write(project.pins.resolve(), edited.encode(), durable=True)
    new.dist.update(archives)


def _try_pins(old: Pipeline, new: Pipeline, outcome: Bump, *, pack: bool) -> None:
    with files.scratch(new.project.scratch) as kept:
        with ThreadPoolExecutor(len(new.targets)) as pool:
            trials = {
                name: pool.submit(_try_target, old.targets[name], target, kept / name, pack=pack)
                for name, target in new.targets.items()
            }
        for name, trial in trials.items():
            outcome.comparison[name], report = trial.result()
            outcome.report.extend(report)
        if new.pins.models and outcome.report.ok:
            old_bundles = {path.name: path for path in kept.iterdir()}
            outcome.comparison["models"], report = try_models(new, old_bundles)
            outcome.report.extend(report)


def _try_target(
    old: TargetPipeline, new: TargetPipeline, kept: Path, *, pack: bool
) -> tuple[list[diff.Change], Report]:
    """Build one target under both pins. Return what changed, and the verdict on the new bundle.

    The new bundle takes the old one's folder, so for the models a copy of that goes to `kept`.
    """
    with log.labelled("pins", "old"):
        before = find_old_bundle(old, new.pins.version)
    if new.pins.models and before and before.archive:
        shutil.copyfile(old.project.dist / before.archive, kept)
    elif new.pins.models and before and before.snapshot:
        shutil.copytree(old.patch.folder, kept)
    with log.labelled("pins", "new"):
        after, report = take_snapshot(new)
        if before:
            report.extend(_losses(old, new, before, after))
        if report.ok and pack:
            try:
                new.pack.ensure()
            except RejectedError as error:
                report = error.report
    if not before:
        return _newly_pinned(old.entry, new.entry), report

    changes = []
    if _same_contents(old.entry, new.entry) and old.pins.version != new.pins.version:
        text = f"no source of this target moved, so its old files are now named {new.pins.version}"
        changes.append(diff.Change("WARNING", text))
    if before.archive:
        changes.append(diff.Change("old bundle", f"dist/{before.archive}"))
    if before.snapshot:
        changes += diff.compare(before.snapshot, after)
    else:
        changes.append(diff.Change("old bundle", "not available"))
    return changes, report


def _newly_pinned(old: TargetPins, new: TargetPins) -> list[diff.Change]:
    known = {source.sha256 for source in old.downloads}
    labels = [source.label for source in new.downloads if source.sha256 not in known]
    return [diff.Change("digest filled in", label) for label in labels]


def _losses(
    old: TargetPipeline, new: TargetPipeline, before: OldBundle, after: diff.Snapshot
) -> Report:
    """What the new bundle has lost or changed, with the new pins' waivers applied."""
    target = new.target.name
    lost_a_source = len(old.entry.sources) < len(new.entry.sources)
    losses = Report()
    if not before.snapshot:
        reason = f"the old bundle cannot be made: {before.problem}"
        losses.add(target, [Skipped.of(rule, reason) for rule in BUMP_RULES])
    if before.snapshot:
        losses.add(target, diff.check_compatibility(before.snapshot, after))
        if lost_a_source and not before.archive:
            reason = "a source that had no digest has no old files to compare with"
            losses.add(target, [Skipped.of(rule, reason) for rule in BUMP_RULES])
    else:
        losses.add(target, [_not_compared(target, before.version)])
    waivers = [waiver for waiver in new.entry.waivers if waiver.rule in BUMP_RULES]
    apply_waivers(losses, target, waivers)
    return losses


def _not_compared(target: str, version: str) -> Finding:
    return Finding.of(
        RuleId.ABI_BREAK,
        target,
        f"There is no bundle of {version} to compare with, so a break would go unseen.",
        "Put the last release into dist/, with its manifest.json, or run `package` with the old "
        "pins, and bump again.",
        severity="warning",
    )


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
    return old_digests == new_digests and old.commits == new.commits
