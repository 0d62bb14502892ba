"""The findings on an Android app's ABI folder that only its other folders can show."""

import filecmp
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..findings import Finding
from ..findings.rules import RuleId
from ..loader.bundle import Bundle
from ..loader.platform_names import OTHER_ANDROID_ABIS
from ..text import listing
from .inputs.subjects import Subject

_VERSION_OR_VARIANT = re.compile(r"[-_](v?\d+\.\d.*|v?\d+|debug|release)$")


class AbiFolders:
    def __init__(self, subjects: Sequence[Subject]) -> None:
        self._by_parent: dict[Path, list[Subject]] = defaultdict(list)
        self._by_merged_file: dict[tuple[object, ...], list[Subject]] = defaultdict(list)
        for subject in subjects:
            if subject.abi_folder:
                self._by_parent[subject.folder.parent].append(subject)
            if subject.aar:
                for path in subject.folder.iterdir():
                    self._by_merged_file[_merged_file(subject, path.name)].append(subject)

    def check(self, subject: Subject) -> Iterator[Finding]:
        if subject.abi_folder:
            yield from _check_abi_gaps(subject, self._by_parent[subject.folder.parent])
        if subject.aar:
            for name in [*subject.bundle.libraries, *subject.bundle.dsp_files]:
                rivals = self._by_merged_file[_merged_file(subject, name)]
                yield from _check_collision(subject, name, rivals)


def _merged_file(subject: Subject, name: str) -> tuple[object, ...]:
    """It is equal for the files of AARs that Gradle would put in one place of one app."""
    return (subject.shipped_in, subject.bundle.target.name, name)


def _check_abi_gaps(subject: Subject, siblings: Sequence[Subject]) -> Iterator[Finding]:
    abis_with: dict[str, list[str]] = {}
    for other in siblings:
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


def _check_collision(subject: Subject, name: str, rivals: Sequence[Subject]) -> Iterator[Finding]:
    differing = []
    for rival in rivals:
        theirs = rival.folder / name
        # An app takes only one version or build variant of an AAR.
        is_merged = _artifact_name(rival) != _artifact_name(subject) and theirs.is_file()
        if is_merged and not filecmp.cmp(subject.folder / name, theirs, shallow=False):
            differing.append(str(rival.aar))
    if differing:
        message = f"A different file of this name is in {listing(differing)}."
        yield Finding.of(RuleId.NAME_COLLISION, name, message)


def _artifact_name(subject: Subject) -> str:
    name = subject.aar.name if subject.aar else ""
    return _VERSION_OR_VARIANT.sub("", name.removesuffix(".aar"))
