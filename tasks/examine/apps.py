"""What only an Android package's manifest, or its other folders, can show about a bundle."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..engine import plugins
from ..findings import Finding, Skipped
from ..findings.rules import RuleId
from ..loader.bundle import Bundle
from ..loader.platform_names import OTHER_ANDROID_ABIS, names_a_cpu
from ..text import listing, one_line
from .inputs.bundles import AuditedBundle

_OPENCL = "libOpenCL.so"
_MUST_DECLARE_FROM = 31
_VERSION_OR_VARIANT = re.compile(r"[-_](v?\d+\.\d.*|v?\d+|debug|release)$")


class AndroidPackages:
    def __init__(self, bundles: Sequence[AuditedBundle]) -> None:
        self._by_parent: dict[Path, list[AuditedBundle]] = defaultdict(list)
        self._by_merged_file: dict[tuple[object, ...], list[AuditedBundle]] = defaultdict(list)
        for audited in bundles:
            if audited.abi_folder:
                self._by_parent[audited.folder.parent].append(audited)
            if audited.aar:
                for path in audited.folder.iterdir():
                    self._by_merged_file[audited.app_folder, path.name].append(audited)

    def check(self, audited: AuditedBundle) -> Iterator[Finding | Skipped]:
        if audited.abi_folder:
            yield from _check_declarations(audited)
            yield from _check_abi_gaps(audited, self._by_parent[audited.folder.parent])
        if audited.aar:
            for name in [*audited.bundle.libraries, *audited.bundle.dsp_files]:
                rivals = self._by_merged_file[audited.app_folder, name]
                yield from _check_collision(audited, name, rivals)


def _check_declarations(audited: AuditedBundle) -> Iterator[Finding | Skipped]:
    manifest, bundle = audited.declared.app, audited.bundle
    if not manifest:
        return
    reachable = {*manifest.vendor_libraries, *bundle.libraries}
    openers: dict[str, list[str]] = defaultdict(list)  # by what they cannot open
    for name, library in bundle.libraries.items():
        if _OPENCL in {*plugins.vendor_libraries(library), *library.linkage.needed} - reachable:
            openers[_OPENCL].append(name)
        drivers = plugins.npu_drivers(library)
        if drivers.isdisjoint(reachable):
            for driver in sorted(drivers):
                openers[driver].append(name)
    if not openers:
        return
    names = listing(openers)
    is_known = manifest.is_read if audited.is_part_of_an_app else manifest.target_sdk is not None
    if not is_known:
        reason = f"{audited.label} has to declare {names}, and its manifest does not show that"
        yield Skipped.of(RuleId.VENDOR_UNDECLARED, one_line(reason))
    elif audited.is_part_of_an_app or (manifest.target_sdk or 0) >= _MUST_DECLARE_FROM:
        users = listing(dict.fromkeys(name for each in openers.values() for name in each))
        wanted = [*(plugins.GPU_LIBRARIES if _OPENCL in openers else ()), *openers]
        lines = [
            plugins.declaration(name) for name in dict.fromkeys(wanted) if name not in reachable
        ]
        yield Finding.of(
            RuleId.VENDOR_UNDECLARED,
            "AndroidManifest.xml",
            f"It does not declare {names}, needed by {users}.\nOn Android 12 and later, an app "
            f"that targets API {_MUST_DECLARE_FROM} or later then has no "
            f"{'GPU' if _OPENCL in openers else 'NPU'}.",
            "\n  ".join(["Add this inside <application>:", *lines]),
        )


def _check_abi_gaps(audited: AuditedBundle, siblings: Sequence[AuditedBundle]) -> Iterator[Finding]:
    abis_with: dict[str, list[str]] = {}
    for other in siblings:
        for name in _entry_points(other.bundle):
            abis_with.setdefault(name, []).append(other.folder.name)
    others = _libraries_of_other_abis(audited.folder.parent)
    for abi, names in others.items():
        for name in names:
            abis_with.setdefault(name, []).append(abi)
    for name, abis in sorted(abis_with.items()):
        lacking = [] if (audited.folder / name).exists() else [audited.folder.name]
        if abis[0] == audited.folder.name:  # It speaks for the folders that are for no target.
            lacking += [abi for abi, names in others.items() if name not in names]
        if lacking and not names_a_cpu(name):
            message = f"It is in {listing(abis)}, but not in {listing(lacking)}."
            yield Finding.of(RuleId.ABI_GAP, name, message)


def _libraries_of_other_abis(parent: Path) -> dict[str, list[str]]:
    found = {}
    for abi in OTHER_ANDROID_ABIS:
        if names := [path.name for path in (parent / abi).glob("lib*.so")]:
            found[abi] = names
    return found


def _entry_points(bundle: Bundle) -> set[str]:
    """The libraries that no other needs. `missing-dependency` tells where the rest are lacking."""
    names = set(bundle.libraries)
    for library in bundle.libraries.values():
        names -= set(library.linkage.needed)
    return names


def _check_collision(
    audited: AuditedBundle, name: str, rivals: Sequence[AuditedBundle]
) -> Iterator[Finding]:
    differing = []
    for rival in rivals:
        theirs = rival.folder / name
        is_merged = not _are_alternatives(audited, rival) and theirs.is_file()
        if is_merged and not filecmp.cmp(audited.folder / name, theirs, shallow=False):
            differing.append(str(rival.aar))
    if differing:
        message = f"A different file of this name is in {listing(differing)}."
        yield Finding.of(RuleId.NAME_COLLISION, name, message)


def _are_alternatives(one: AuditedBundle, other: AuditedBundle) -> bool:
    """An app takes only one version, build variant or flavour of an AAR."""
    names = {_artifact_name(one), _artifact_name(other)}
    stems = {name.partition("-")[0] for name in names}
    packages = {each.declared.app.package if each.declared.app else "" for each in (one, other)}
    return len(names) == 1 or (len(stems) == len(packages) == 1 and "" not in packages)


def _artifact_name(audited: AuditedBundle) -> str:
    name = audited.aar.name if audited.aar else ""
    return _VERSION_OR_VARIANT.sub("", name.removesuffix(".aar"))
