"""`audit`: the verifier's rules on anyone's files."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import BundlerError, os_errors
from ..findings import Report, Skipped, render
from ..host import files
from ..interface import check_headers
from ..loader.bundle import Bundle
from ..pipeline.project import Project
from ..targets import Target
from ..verify import Tools, verify_bundle
from ..verify.structure import check_file_names
from .apps import AndroidPackages
from .inputs.bundles import AuditedBundle, open_inputs
from .inputs.metadata import check_manifest
from .inputs.packages import supplied_libraries


def audit(
    paths: Sequence[str | Path],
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
    inputs = [Path(paths)] if isinstance(paths, str | Path) else list(map(Path, paths))
    report = Report()
    skipped: dict[Skipped, None] = {}
    with os_errors("audit"), files.scratch() as cache, open_inputs(inputs, target) as bundles:
        tools = replace(Tools.find(cache=cache), downloads=Project(Path()).downloads)
        packages = AndroidPackages(bundles)
        for audited in bundles:
            results = [*audited.container_findings, *packages.check(audited)]
            supplied = supplied_libraries(audited.bundle, audited.nearby, audited.dependencies)
            bundle = _with_system_libraries(audited.bundle, [*system_libraries, *supplied])
            completed = replace(audited, bundle=bundle, container_findings=results)
            part = audit_bundle(completed, tools, load=load)
            skipped.update(dict.fromkeys(part.skipped))  # `extend` would search them each time
            report.extend(replace(part, skipped=[]), audited.label)
    report.skipped = list(skipped)
    report.findings = [finding.for_audit() for finding in report.findings]
    report.waived = [(finding.for_audit(), reason) for finding, reason in report.waived]
    return report


def _with_system_libraries(bundle: Bundle, names: Sequence[str]) -> Bundle:
    target = bundle.target
    target = replace(target, system_libraries=(*target.system_libraries, *names))
    return replace(bundle, target=target)


def audit_bundle(audited: AuditedBundle, tools: Tools, *, load: bool = False) -> Report:
    bundle, declared = audited.bundle, audited.declared
    versions = {
        name: version for name, version in declared.versions.items() if name in bundle.libraries
    }
    report = verify_bundle(
        bundle,
        tools,
        load=load,
        versions=versions,
        nearby=audited.nearby,
        hosts=audited.hosts,
        play_checks=audited.play_checks,
    )
    report.add(bundle.target.name, [*audited.container_findings, *audited.unopened])
    report.add(bundle.target.name, check_headers(audited.folder, bundle))
    if audited.abi_folder or declared.digests is not None:  # litert-bundler packs for Gradle
        report.add(bundle.target.name, check_file_names(bundle))
    report.waive(declared.waivers)
    # This comes after the waivers, so that a manifest cannot waive the check of itself.
    report.add(bundle.target.name, check_manifest(declared))
    return report


def rows(report: Report) -> list[tuple[str, ...]]:
    """The summary table: a header, then one row for each bundle."""
    table: list[tuple[str, ...]] = [("bundle", "target", "needs", "CPU", "samplers", "result")]
    parts: dict[tuple[str, str], Report] = defaultdict(Report)
    for finding in report.findings:
        parts[finding.bundle, finding.target].findings.append(finding)
    for finding, reason in report.waived:
        parts[finding.bundle, finding.target].waived.append((finding, reason))
    for summary in report.bundles:
        minimum = render.os_version_text(summary.floor)
        if summary.floor_set_by:
            minimum += f" ({summary.floor_set_by})"
        samplers = render.samplers_text(summary.samplers)
        gaps = [gap for gap in report.gaps if gap.target == summary.target]  # only with --load
        part = replace(parts[summary.bundle, summary.target], skipped=gaps, bundles=[summary])
        verdict = render.verdict(part)
        cpu = render.cpu_text(summary)
        table.append((summary.bundle, summary.target, minimum, cpu, samplers, verdict))
    return table
