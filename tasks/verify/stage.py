"""Runs the rules on a bundle, and gathers their results into a report."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from .. import engine
from ..elf.image import MalformedError
from ..elf.library import Library
from ..engine.runtime import gpu_backends, unused_plug_ins
from ..findings import Finding, Report, Skipped, Summary
from ..findings.rules import BUMP_RULES, RuleId
from ..interface import check_headers
from ..loader.bundle import Bundle, read_bundle, sentence
from ..loader.host_programs import HostProgram
from ..loader.resolver import Nearby, Resolver
from ..loader.system import NEVER, MinimumVersion
from ..manifests.archive import Provenance
from ..pins import TargetPins, Waiver
from ..targets import RUNTIME
from .clashes import check_leaked_symbols, check_shadowing, check_standard_libraries
from .gates import check_requirements, run_checks
from .generating import SmokePlan, check_generation
from .linking import check_awaited_libraries, check_linking
from .loading import check_loading
from .plugins import check_plugins
from .runtime import (
    check_runtime,
    check_samplers,
    check_versions,
    sampler_sources,
)
from .stripping import check_stripping
from .structure import (
    bundle_features,
    check_cpu_features,
    check_dsp_file,
    check_file_names,
    check_library,
)
from .tools import Tools

_NOT_LOADED = Skipped.of(RuleId.LOAD_FAILED, "files are run only with --load")

_RUN_IN_PART = (
    RuleId.ABI_BREAK,
    RuleId.API_LEVEL,
    RuleId.UNRESOLVED_SYMBOL,
    RuleId.SAMPLER_EXPORTS,
)
"""Rules that give a verdict even where the report lists a part of them as skipped."""


@dataclass
class _CheckedLibraries:
    results: list[Finding | Skipped] = field(default_factory=list)
    readable: list[Library] = field(default_factory=list)  # every table could be read
    well_formed: list[Library] = field(default_factory=list)  # no structural finding either


def verify_bundle(
    bundle: Bundle,
    tools: Tools,
    *,
    load: bool = False,
    edited: Collection[str] | None = None,
    versions: Mapping[str, str | None] | None = None,
    nearby: Nearby | None = None,
    hosts: Mapping[Library, HostProgram] | None = None,
    play_checks: bool = True,
) -> Report:
    """Apply every rule that can be applied to one bundle.

    `load` allows running the files. `edited` names those that were patched, if that is known.
    `versions` has the upstream versions of the pinned libraries.
    `hosts` has the program that opens a library. The pipeline's bundles can count on none.
    `play_checks` says whether the files will be in a folder that Google Play checks.
    """
    target = bundle.target
    resolver = Resolver(bundle.libraries.values(), target, nearby, hosts, bundle.other_packages)
    results: list[Finding | Skipped] = list(_check_other_files(bundle, play_checks))
    checked = _check_libraries(resolver, tools)
    results += checked.results
    results += check_awaited_libraries(checked.readable, resolver)
    results += check_plugins(bundle, resolver)

    app = {**(bundle.other_packages or {}), **bundle.libraries}
    unused = unused_plug_ins(app)
    used = {name: library for name, library in app.items() if name not in unused}
    samplers = []
    if runtime := engine.find_runtime(bundle.libraries.values()):
        results += check_runtime(runtime, resolver)
        results += check_versions(runtime, versions or {})
    if runtime := engine.find_any_runtime(bundle.libraries.values()):
        samplers = engine.samplers(runtime, used)
        results += check_samplers(runtime, samplers, used)

    results += check_stripping(checked.well_formed, edited, target, tools)

    if load:
        results += check_loading(resolver, tools.cache, tools.downloads)
    else:
        results.append(_NOT_LOADED)

    report = Report()
    report.add(target.name, results)
    minimum = _minimum_os_version(checked.readable, resolver)
    broken = {  # The engine does use a plug-in from another release.
        finding.file
        for finding in report.findings
        if finding.severity == "error" and finding.rule != RuleId.MIXED_VERSIONS
    }
    summary = Summary(
        target=target.name,
        floor=target.os_version_field(minimum.since),
        floor_set_by=minimum.cause or None,
        samplers=sampler_sources(samplers, broken),
        gpu_backends=gpu_backends(app),
        cpu_features=bundle_features(checked.readable),
    )
    report.bundles.append(summary)
    return report


def _check_other_files(bundle: Bundle, play_checks: bool) -> Iterator[Finding]:
    """The findings on the files that are not libraries for the target's CPU."""
    for name, unreadable in bundle.unreadable.items():
        yield Finding.of(unreadable.rule, name, unreadable.message)
    if play_checks:
        for image in bundle.dsp_files.values():
            yield from check_dsp_file(image, bundle.target)


def _check_libraries(resolver: Resolver, tools: Tools) -> _CheckedLibraries:
    checked = _CheckedLibraries()
    for library in resolver.libraries.values():
        try:
            structural = list(check_library(library, resolver.target, tools.readelf))
            checked.results += structural
            checked.results += check_linking(library, resolver)
            checked.results += check_cpu_features(library, resolver.target)
            checked.results += check_leaked_symbols(library, resolver.target)
            checked.results += check_shadowing(library, resolver.target)
            checked.results += check_standard_libraries(library, resolver)
        except MalformedError as error:  # some tables are first read when a rule asks for them
            message = sentence(str(error))
            checked.results.append(Finding.of(RuleId.MALFORMED_ELF, library.name, message))
            continue
        checked.readable.append(library)
        if not structural:
            checked.well_formed.append(library)
    return checked


def _minimum_os_version(libraries: Iterable[Library], resolver: Resolver) -> MinimumVersion:
    """The oldest release that loads all of them. Its cause is empty if that is the baseline."""
    highest = MinimumVersion(resolver.system.oldest_version, "")
    for library in libraries:
        for minimum in resolver.minimum_versions(library):
            if minimum.since != NEVER and minimum.since > highest.since:
                highest = MinimumVersion(minimum.since, f"{minimum.cause} in {library.name}")
    return highest


def verify_pinned(
    folder: Path,
    entry: TargetPins,
    provenance: Mapping[str, Provenance],
    tools: Tools,
    released: Iterable[Finding | Skipped] = (),
    logs: Path | None = None,
    *,
    version: str,
    root: Path,
    has_baseline: bool = False,
    bindings: bytes | None = None,
    left_behind: Mapping[str, str] | None = None,
) -> Report:
    """Verify a bundle that the pipeline made.

    `released` has the findings of comparing it with dist/ and its API baseline. `version` is the
    top-level version, and `root` the project's folder. `bindings` came with the runtime.
    `left_behind` has the former version of each file that a bump did not move.
    """
    target = entry.target
    bundle = read_bundle(folder, target)
    edited = [file for file, record in provenance.items() if record.edits]
    versions = _upstream_versions(bundle, provenance)
    runtime = engine.runtime_name([*bundle.libraries, *bundle.unreadable])
    for name, former in (left_behind or {}).items():
        if name == runtime or engine.plugins.moves_with_runtime(name):
            versions[name] = versions.get(name) or former
    if runtime:
        versions[runtime] = versions.get(runtime) or version
    report = verify_bundle(bundle, tools, load=True, edited=edited, versions=versions)
    if not runtime:
        no_runtime = Finding.of(RuleId.RUNTIME_EXPORTS, RUNTIME, f"The bundle has no {RUNTIME}.")
        report.add(target.name, [no_runtime])
    report.add(target.name, check_file_names(bundle))
    report.add(target.name, check_headers(folder, bundle, bindings))
    plan = SmokePlan.for_pins(entry.smoke)
    report.extend(check_generation(bundle, plan, tools.cache, logs, tools.downloads))
    _trust_a_gpu_run(report)
    report.add(target.name, check_requirements(entry.gates, bundle, folder, root))
    report.add(target.name, run_checks(entry.gates, bundle, folder, root, tools.scratch))
    report.add(target.name, released)
    if has_baseline:
        report.add(target.name, _leftover_waivers(report, entry.waivers))
    not_run: list[RuleId] = list(BUMP_RULES)
    if not any(run.ok for run in report.runs):
        not_run.append(RuleId.SAMPLER_TYPE)
    if not any(run.backend == "gpu" for run in report.runs):
        not_run.append(RuleId.SAMPLER_FALLBACK)
    apply_waivers(report, target.name, entry.waivers, not_run)
    report.accept_gaps(entry.opt_outs)
    return report


def _trust_a_gpu_run(report: Report) -> None:
    """Libraries of different releases pass on the CPU. It is on the GPU that they crash."""
    if any(run.backend == "gpu" and run.ok for run in report.runs):
        for index, finding in enumerate(report.findings):
            if finding.rule == RuleId.MIXED_VERSIONS:
                report.findings[index] = replace(finding, severity="warning")


def _leftover_waivers(report: Report, waivers: Sequence[Waiver]) -> Iterator[Finding]:
    """Only a warning, since the bump that needed one has just passed."""
    for waiver in waivers:
        if waiver.rule in BUMP_RULES and Report(list(report.findings)).waive([waiver]):
            message = f"The waiver of {waiver.rule} matches nothing, and would hide the next break."
            yield Finding.of(RuleId.STALE_WAIVER, "pins.yaml", message, severity="warning")


def _upstream_versions(
    bundle: Bundle, provenance: Mapping[str, Provenance]
) -> dict[str, str | None]:
    """The version of each library that comes from upstream. The user's own builds have none."""
    versions = {}
    for file in bundle.libraries:
        origin = provenance[file].source
        if origin.source:  # a Bazel build has the version of the source tree that it built
            origin = origin.source
        if not origin.build:
            versions[file] = origin.version
    return versions


def apply_waivers(
    report: Report, target: str, waivers: Sequence[Waiver], not_run: Collection[str] = ()
) -> None:
    """A waiver is stale only if its rule had the chance to find something."""
    undecided = set(not_run)
    for skipped in report.skipped:
        if skipped.rule not in _RUN_IN_PART:
            undecided.add(skipped.rule)
    stale = []
    for waiver in report.waive(waivers):
        if waiver.rule not in undecided:
            scope = waiver.file or "any file"
            if waiver.symbol is not None:
                scope = f"{waiver.symbol} in {scope}"
            message = f"The waiver of {waiver.rule} for {scope} matches no finding."
            stale.append(Finding.of(RuleId.STALE_WAIVER, "pins.yaml", message))
    report.add(target, stale)
