"""`audit`: the verifier's rules on anyone's files."""

import filecmp
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import BundlerError
from ..findings import Finding, Report, Summary, render
from ..findings.rules import RuleId
from ..host import files
from ..loader.bundle import Bundle
from ..loader.platform_names import OTHER_ANDROID_ABIS
from ..pipeline.project import Project
from ..targets import Target
from ..text import listing
from ..verify import Tools, verify_bundle
from ..verify.structure import check_file_names
from .inputs.claims import check_manifest
from .inputs.packages import supplied_libraries
from .inputs.subjects import Subject, open_inputs

_VERSION_OR_VARIANT = re.compile(r"[-_](v?\d+\.\d.*|v?\d+|debug|release)$")


def audit(
    paths: Sequence[Path],
    target: Target | None = None,
    *,
    load: bool = False,
    system_libraries: Sequence[str] = (),
) -> Report:
    """Check libraries, folders and archives. Nothing in them is run unless `load` is set.

    `system_libraries` names further libraries that every device is taken to have.
    """
    for name in system_libraries:
        if not name or "/" in name:
            raise BundlerError(
                f"The system library '{name}' is not a file name.",
                "Give the name as DT_NEEDED has it, such as libOpenCL.so.",
            )
    report = Report()
    with files.scratch() as cache, open_inputs(paths, target) as subjects:
        tools = replace(Tools.find(cache=cache), downloads=Project(Path()).downloads)
        for subject in subjects:
            results = [*subject.container_findings, *_check_app(subject, subjects)]
            supplied = supplied_libraries(subject.bundle, subject.nearby, subject.dependencies)
            bundle = _with_system_libraries(subject.bundle, [*system_libraries, *supplied])
            completed = replace(subject, bundle=bundle, container_findings=results)
            report.extend(audit_subject(completed, tools, load=load), subject.label)
    report.findings = [finding.for_audit() for finding in report.findings]
    report.waived = [(finding.for_audit(), reason) for finding, reason in report.waived]
    return report


def _with_system_libraries(bundle: Bundle, names: Sequence[str]) -> Bundle:
    target = bundle.target
    target = replace(target, system_libraries=(*target.system_libraries, *names))
    return replace(bundle, target=target)


def audit_subject(subject: Subject, tools: Tools, *, load: bool = False) -> Report:
    bundle, claim = subject.bundle, subject.claim
    versions = {
        name: version for name, version in claim.versions.items() if name in bundle.libraries
    }
    report = verify_bundle(
        bundle,
        tools,
        load=load,
        versions=versions,
        nearby=subject.nearby,
        hosts=subject.hosts,
        play_checks=subject.play_checks,
    )
    report.add(bundle.target.name, [*subject.container_findings, *subject.unopened])
    if subject.abi_folder or claim.digests is not None:  # our own bundles are made for Gradle
        report.add(bundle.target.name, check_file_names(bundle))
    report.waive(claim.waivers)
    # This comes after the waivers, so that a manifest cannot waive the check of itself.
    report.add(bundle.target.name, check_manifest(claim))
    return report


def rows(report: Report) -> list[tuple[str, ...]]:
    """The summary table: a header, then one row for each bundle."""
    table: list[tuple[str, ...]] = [("bundle", "target", "needs", "CPU", "samplers", "result")]
    for summary in report.bundles:
        findings = [each for each in report.findings if _is_about(each, summary)]
        waived = [(each, reason) for each, reason in report.waived if _is_about(each, summary)]
        floor = render.floor_text(summary.floor)
        if summary.floor_set_by:
            floor += f" ({summary.floor_set_by})"
        samplers = render.samplers_text(summary.samplers)
        verdict = render.verdict(Report(findings, waived=waived))
        cpu = render.cpu_text(summary)
        table.append((summary.bundle, summary.target, floor, cpu, samplers, verdict))
    return table


def _is_about(finding: Finding, summary: Summary) -> bool:
    return finding.bundle == summary.bundle and finding.target == summary.target


def _check_app(subject: Subject, subjects: Sequence[Subject]) -> Iterator[Finding]:
    """The findings on one bundle that only the other bundles of the audit can show."""
    if not subject.abi_folder:
        return
    others = [each for each in subjects if each is not subject and each.abi_folder]
    yield from _check_abi_gaps(subject, others)
    yield from _check_collisions(subject, others)


def _check_abi_gaps(subject: Subject, others: Sequence[Subject]) -> Iterator[Finding]:
    abis_with: dict[str, list[str]] = {}
    for other in others:
        if other.folder.parent == subject.folder.parent:
            for name in _entry_points(other.bundle):
                abis_with.setdefault(name, []).append(other.folder.name)
    for abi in OTHER_ANDROID_ABIS:
        for path in (subject.folder.parent / abi).glob("lib*.so"):
            abis_with.setdefault(path.name, []).append(abi)
    for name, abis in sorted(abis_with.items()):
        if not (subject.folder / name).exists():
            message = f"It is in {listing(abis)}, but not in {subject.folder.name}."
            yield Finding.of(RuleId.ABI_GAP, name, message)


def _entry_points(bundle: Bundle) -> set[str]:
    """The libraries that no other needs. `missing-dependency` tells where the rest are lacking."""
    names = set(bundle.libraries)
    for library in bundle.libraries.values():
        names -= set(library.linkage.needed)
    return names


def _check_collisions(subject: Subject, others: Sequence[Subject]) -> Iterator[Finding]:
    rivals = [other for other in others if _are_merged(subject, other)]
    for name in [*subject.bundle.libraries, *subject.bundle.dsp_files]:
        differing = []
        for rival in rivals:
            theirs = rival.folder / name
            if theirs.is_file() and not filecmp.cmp(subject.folder / name, theirs, shallow=False):
                differing.append(str(rival.aar))
        if differing:
            message = f"A different file of this name is in {listing(differing)}."
            yield Finding.of(RuleId.NAME_COLLISION, name, message)


def _are_merged(one: Subject, other: Subject) -> bool:
    """Whether Gradle would put the two folders' files into the same folder of one app."""
    if not one.aar or not other.aar or one.shipped_in != other.shipped_in:
        return False
    if one.bundle.target.name != other.bundle.target.name:
        return False
    # An app takes only one version or build variant of an AAR.
    return _artifact_name(one.aar) != _artifact_name(other.aar)


def _artifact_name(aar: Path) -> str:
    return _VERSION_OR_VARIANT.sub("", aar.name.removesuffix(".aar"))
