"""Builds and verifies the new pins, and adopts them only if every target passes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from packaging.specifiers import SpecifierSet

from ..errors import BundlerError, NotPublishedError
from ..examine.diff import (
    Change,
    Comparison,
    Pair,
    Topic,
    as_markdown,
    compare_pair,
    pairs_as_json,
    sections_of,
)
from ..examine.diff.rendering import Section
from ..fetch.store import Store
from ..findings import Report
from ..findings.rules import BUMP_RULES
from ..host import files, log
from ..pins import Pins
from ..pins.document import Document
from ..pins.parse import UNKNOWN_COMMIT, parse_pins
from ..pipeline import Pipeline
from ..pipeline.project import Project
from .models import try_models
from .old_bundle import pinned_part, pins_before_edit
from .releases import newer_releases, tagged_commit, tags
from .repin import repin
from .target_trial import Trial, try_target

REPORT = "cache/reports/bump.md"


@dataclass
class Bump:
    old_version: str
    new_version: str
    changed: bool = False  # whether the text of pins.yaml differs
    is_refused: bool = False
    pairs: list[Pair] = field(default_factory=list)
    comparison: Comparison = field(default_factory=lambda: {"": []})
    report: Report = field(default_factory=Report)
    error: BundlerError | None = None  # why a new bundle could not be made
    has_baselines: bool = False  # whether the project has files in interface/

    @property
    def title(self) -> str:
        if self.new_version == self.old_version:
            return f"LiteRT-LM {self.old_version}"
        return f"LiteRT-LM {self.old_version} to {self.new_version}"

    def note(self, text: str) -> None:
        self.comparison[""].append(Change(Topic.NOTES, text))

    def sections(self) -> list[Section]:
        return sections_of(self.comparison, self.report)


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
    """Try the new pins. If they pass, and this is no dry run, write them, interface/ and dist/.

    With `pre` and no `version`, pre-releases and nightly builds count as releases.
    `commit` is used instead of the tag of `version`.
    With `accept`, what the new bundles take away from the old ones is no error.
    With `strict`, a check that was not made refuses the new pins.
    """
    Document.read(project.pins)  # fail before the lock creates a cache in a folder with no pins
    with project.exclusive(), files.scratch(project.scratch) as new_baselines:
        # The bundles are examined without the API baselines, and compared with them here.
        on_trial = replace(project, trial_baselines=new_baselines)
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
            former.version, old_pins.version, has_baselines=bool(project.targets_with_baseline())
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
        for model in old_pins.models:
            if not model.source.sha256:
                outcome.note(f"digest filled in: {model.source.label}")
        _try_pins(Trial(project, old, new, not dry_run, accept, strict), outcome)
        has_failed = outcome.report.fails_strict if strict else not outcome.report.ok
        outcome.is_refused = has_failed or outcome.error is not None
        _write_reports(project, outcome)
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
    newer = newer_releases(old, tagged, store, pre=pre)
    on_track = [each for each in newer if SpecifierSet(old.track).contains(each, prereleases=True)]
    if newer[:1] != on_track[:1]:
        outcome.note(f"skipped {newer[0]}: it is outside `track: {old.track}`")
    for candidate in on_track:
        try:
            return repin(document, old, candidate, tagged_commit(old, candidate, tagged), store)
        except NotPublishedError as error:
            outcome.note(f"skipped {candidate}: {error.problem}")
            text = f"Skipping {candidate}, which is not published for every target."
            log.info("passing over", says=text, version=candidate)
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
    for name in new.project.targets_with_baseline():
        contents[project.baseline(name)] = new.project.baseline(name).read_bytes()
    files.write_together({path.resolve(): content for path, content in contents.items()})
    for name in set(project.targets_with_baseline()) - new.targets.keys():
        project.baseline(name).unlink()
    new.dist.update(archives)


def _try_pins(trial: Trial, outcome: Bump) -> None:
    new = trial.new
    with files.scratch(new.project.scratch) as kept:
        with ThreadPoolExecutor(len(new.targets)) as pool:
            tries = [pool.submit(try_target, trial, name, kept / name) for name in new.targets]
        for result in [each.result() for each in tries]:
            pair = result.pair
            outcome.pairs.append(pair)
            outcome.comparison[pair.title] = [
                *(compare_pair(pair) if pair.old else ()),
                *result.notes,
            ]
            outcome.report.extend(result.report)
            outcome.error = outcome.error or result.error
        rules = {each.rule for each in outcome.report.findings if each.severity == "error"}
        if new.pins.models and (outcome.error or rules.difference(BUMP_RULES)):
            outcome.note("the models were not run, since a new bundle does not pass")
        elif new.pins.models:
            old_bundles = {path.name: path for path in kept.iterdir()}
            changes, report = try_models(new, old_bundles)
            outcome.comparison[""] += changes
            outcome.report.extend(report)
    for path in new.pins.package.extra:
        if new.pins.package.index and not (new.project.root / path).is_file():
            outcome.note(f"WARNING: {path} is missing, so {new.pins.package.index} is not updated")
        # Nothing tells which version such a file was built from, unless its path does.
        if trial.old.pins.version != new.pins.version and path in trial.old.pins.package.extra:
            outcome.note(
                f"WARNING: {path} is published as it is, so build it again for {new.pins.version}"
            )


def _write_reports(project: Project, outcome: Bump) -> None:
    record = outcome.report.as_json()
    record["ok"] = not outcome.is_refused
    record["pairs"] = pairs_as_json(outcome.pairs, outcome.comparison)
    record["changes"] = [
        {"section": each.topic.value, "text": each.text} for each in outcome.comparison[""]
    ]
    files.write(project.report("bump"), files.json_bytes(record))
    files.write(project.root / REPORT, as_markdown(outcome.title, outcome.sections()).encode())
