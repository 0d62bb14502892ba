"""`show`: a bundle as a tree."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..elf.library import Library
from ..engine.cpu_features import needed_features
from ..findings import Report, render
from ..findings.rules import RuleId
from ..loader.resolver import Resolver
from ..loader.system import NEVER, MinimumVersion
from ..targets import Target
from ..text import listing, one_line, size_text
from ..verify import Tools
from .audit import audit_bundle
from .inputs.bundles import AuditedBundle

_MOST_UNRESOLVED_NAMES = 4


@dataclass(frozen=True)
class _Branch:
    text: str
    leaves: Sequence[str] = ()


def show(audited: AuditedBundle, tools: Tools) -> str:
    target = audited.bundle.target
    report = audit_bundle(audited, tools)
    branches = [*_file_branches(audited, report), *_summary_branches(target, report)]
    branches += [_Branch(f"skipped: {each.reason}") for each in audited.unopened]
    return "\n".join([one_line(f"{audited.label}  {target.name}"), *_draw(branches)])


def _file_branches(audited: AuditedBundle, report: Report) -> Iterator[_Branch]:
    bundle = audited.bundle
    resolver = Resolver(
        bundle.libraries.values(),
        bundle.target,
        audited.nearby,
        audited.hosts,
        bundle.other_packages,
    )
    broken = {finding.file for finding in report.findings if finding.rule == RuleId.MALFORMED_ELF}
    for name, library in bundle.libraries.items():
        if name not in broken:
            leaves = [*_dependencies(library, resolver), *_remarks(library, resolver)]
            yield _Branch(_heading(library), leaves)
    for name in bundle.libraries:
        if name in broken:
            yield _Branch(f"{name}  {RuleId.MALFORMED_ELF}")
    for name, image in bundle.dsp_files.items():
        yield _Branch(f"{name}  Hexagon DSP file, {size_text(image.size)}")
    for name, (rule, message) in bundle.unreadable.items():
        yield _Branch(f"{name}  {rule}: {message}")


def _summary_branches(target: Target, report: Report) -> Iterator[_Branch]:
    summary = report.bundles[0]
    minimum = render.os_version_text(summary.floor)
    if target.floor:
        minimum += f"; stated: {target.os_version_text(target.floor)}"
    yield _Branch(f"minimum OS version: {minimum}")
    yield _Branch(f"CPU: {render.cpu_text(summary)}")
    yield _Branch(f"samplers: {render.samplers_text(summary.samplers)}")
    yield _Branch(f"GPU backends: {render.backends_text(summary.gpu_backends)}")
    rules = listing(dict.fromkeys(finding.rule for finding in report.findings))
    yield _Branch(f"findings: {rules or 'none'}")


def _heading(library: Library) -> str:
    alignment = min(load.align for load in library.image.loads)
    heading = f"{library.name}  {size_text(library.image.size)}, aligned to {alignment // 1024} KB"
    if library.linkage.soname != library.name:
        heading += f", SONAME {library.linkage.soname or 'absent'}"
    return heading


def _dependencies(library: Library, resolver: Resolver) -> Iterator[str]:
    """Each library that this one needs or reaches, with the number of imports that it provides."""
    closure = resolver.closure(library)
    imports_from = Counter(each.provider for each in resolver.bindings(library) if each.provider)
    for name in library.linkage.needed:
        found = closure.direct.get(name)
        if name in closure.missing:
            where = "NOT FOUND"
        elif found:
            where = "bundle"
        else:
            where = "system"
        provider = found.name if found else name
        yield f"needs {name}  {where}, {_imports_text(imports_from.pop(provider, 0))}"
    for name, number in imports_from.items():  # the providers that are not needed directly
        yield f"reaches {name} indirectly, {_imports_text(number)}"


def _imports_text(number: int) -> str:
    return "1 import" if number == 1 else f"{number} imports"


def _remarks(library: Library, resolver: Resolver) -> Iterator[str]:
    unresolved = [symbol.name for symbol in resolver.unresolved(library)]
    if unresolved:
        yield f"NO PROVIDER for {listing(unresolved, _MOST_UNRESOLVED_NAMES)}"
    null = [each for each in resolver.bindings(library) if each.symbol.weak and not each.provider]
    if null:
        yield f"weak imports left null: {len(null)}"
    if library.linkage.search_path:
        yield f"searches {':'.join(library.linkage.search_path)}"
    if features := needed_features(library):
        yield f"CPU features {', '.join(sorted(features))}"
    minimums = resolver.minimum_versions(library)
    # Of several causes that need the same version, name the first, as the report does.
    minimum, cause = max(minimums, key=lambda each: each.since, default=MinimumVersion((), ""))
    if minimum == NEVER:
        yield f"loads on no release: {cause} is not available"
    elif minimum > resolver.system.oldest_version:
        yield f"minimum OS version: {resolver.target.os_version_text(minimum)}, for {cause}"


def _draw(branches: Sequence[_Branch]) -> Iterator[str]:
    for position, branch in enumerate(branches, start=1):
        if position == len(branches):
            joint, indent = "`- ", "   "
        else:
            joint, indent = "|- ", "|  "
        yield joint + one_line(branch.text)
        for line in _draw([_Branch(leaf) for leaf in branch.leaves]):
            yield indent + line
