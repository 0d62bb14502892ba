"""The rules that compare an app's folders of libraries with each other."""

import filecmp
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..findings import Finding
from ..loader.bundle import Bundle
from ..loader.platform_names import OTHER_ANDROID_ABIS
from ..rule_ids import RuleId
from ..text import listing
from .inputs import Subject

_VERSION_OR_VARIANT = re.compile(r"[-_](v?\d+\.\d.*|v?\d+|debug|release)$")


def check_app(subject: Subject, subjects: Sequence[Subject]) -> Iterator[Finding]:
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
