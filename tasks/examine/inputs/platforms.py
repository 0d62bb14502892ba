"""What the content of libraries shows them to be for: a target, or another platform."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...elf.image import EM_386, EM_HEXAGON, MAGIC, Image, MalformedError, read_image
from ...elf.library import library_from
from ...host.content import head_of, system_without_elf
from ...loader.platform_names import other_platform_named
from ...targets import EM_AARCH64, EM_X86_64, TARGETS, Target

_E_MACHINE = slice(18, 20)  # where the ELF header has the processor
_MOST_BYTES_SEARCHED = 16 * 1024 * 1024
_ANDROID_LIBRARIES = {
    "libc.so",
    "libm.so",
    "libdl.so",
    "liblog.so",
    "libandroid.so",
    "libc++_shared.so",
}
_LINUX_LIBRARY = re.compile(r"(lib(c|m|dl|pthread|rt|stdc\+\+|gcc_s)|ld-linux[\w-]*)\.so\.\d+")

_MUSL_LIBRARY = re.compile(r"(libc\.musl|ld-musl)-.*")


@dataclass
class _Evidence:
    """What one library shows. None means that it does not show that."""

    machine: int | None = None
    android: bool | None = None
    android_alignment: bool = False


def infer_target(libraries: Sequence[Path], *, known_android: bool = False) -> Target:
    """The target of most of the files. The other files then show up as findings."""
    evidence = [_evidence_of(path) for path in libraries if path.is_file()]
    machine = _likely_machine(evidence)
    android = known_android or _is_likely_android(evidence)
    return next(t for t in TARGETS.values() if t.machine == machine and t.android == android)


def unless_for_linux(
    named: Target | None, folders: Sequence[str], libraries: Sequence[Path]
) -> Target | None:
    """The target that `folders` name. Some projects call their Linux folder arm64-v8a too."""
    if not named or named.abi not in folders or {"jni", "jniLibs"}.intersection(folders):
        return named
    votes = {_evidence_of(path).android for path in libraries if path.is_file()}
    for_linux = next(
        each for each in TARGETS.values() if each.cpu == named.cpu and not each.android
    )
    return for_linux if votes - {None} == {False} else named


def _supported_machines(evidence: Sequence[_Evidence]) -> list[int]:
    return [each.machine for each in evidence if each.machine in (EM_AARCH64, EM_X86_64)]


def _likely_machine(evidence: Sequence[_Evidence]) -> int:
    if machines := _supported_machines(evidence):
        machine, _count = Counter(machines).most_common(1)[0]
        return machine
    if any(each.machine == EM_386 for each in evidence):
        return EM_X86_64
    return EM_AARCH64


def _is_likely_android(evidence: Sequence[_Evidence]) -> bool:
    if votes := [each.android for each in evidence if each.android is not None]:
        android, _count = Counter(votes).most_common(1)[0]
        return android
    if not _supported_machines(evidence):
        return True
    return any(each.android_alignment for each in evidence)


def _evidence_of(path: Path) -> _Evidence:
    evidence = _Evidence()
    try:
        image = read_image(path)
        evidence.machine = image.machine
        evidence.android_alignment = _has_android_alignment(image)
        evidence.android = _links_to_android(image)
    except MalformedError:
        _add_evidence_from_bytes(evidence, path)
    return evidence


def _add_evidence_from_bytes(evidence: _Evidence, path: Path) -> None:
    """A file that is cut short keeps its header, and often the names of its dependencies."""
    with path.open("rb") as stream:
        start = stream.read(_MOST_BYTES_SEARCHED)
    if not start.startswith(MAGIC):
        return
    evidence.machine = evidence.machine or int.from_bytes(start[_E_MACHINE], "little")
    if _LINUX_LIBRARY.search(start.decode("latin-1")):
        evidence.android = False
    elif any(f"\0{name}\0".encode() in start for name in _ANDROID_LIBRARIES):
        evidence.android = True


def _links_to_android(image: Image) -> bool | None:
    needed = library_from(image).linkage.needed
    if _ANDROID_LIBRARIES.intersection(needed):
        return True
    if any(section.name == ".note.android.ident" for section in image.sections):
        return True
    if any(_LINUX_LIBRARY.fullmatch(name) for name in needed):
        return False
    return None


def _has_android_alignment(image: Image) -> bool:
    """The weakest evidence: linkers for Linux default to 64 KB on arm64, and to 4 KB on x86-64."""
    alignments = {16384}
    if image.machine == EM_AARCH64:
        alignments.add(4096)
    return any(load.align in alignments for load in image.loads)


def foreign_libraries(
    libraries: Sequence[Path], folder_names: Sequence[str], *, has_target: bool
) -> dict[Path, str]:
    """Those of one folder's libraries that are not meant for a target, each with its platform.

    `has_target` says that the folder's path or a wheel's tag names a target. A wrong file there
    is a fault, and so is one that lies among files for a target.
    """
    foreign = {}
    for library in libraries:
        if platform := other_platform_named(library.name, folder_names, _platform_of(library)):
            foreign[library] = platform
    if has_target:
        return foreign
    whole_folder = dict(foreign)
    for library in libraries:
        platform = foreign.get(library) or _platform_of(library)
        if not platform:
            return foreign
        whole_folder[library] = platform
    return whole_folder


def _platform_of(library: Path) -> str | None:
    """What a file's content shows it to be for. None for a target's, or a damaged one."""
    if not library.is_file():
        return None
    if system := system_without_elf(head_of(library)):
        return system
    try:
        image = read_image(library)
        if image.machine == EM_HEXAGON:  # these belong to a bundle for a Qualcomm chip
            return None
        if image.machine not in (EM_AARCH64, EM_X86_64) or image.bits != 64:
            return image.machine_text
        needed = library_from(image).linkage.needed
    except MalformedError:
        return None
    if any(_MUSL_LIBRARY.fullmatch(name) for name in needed):
        return "musl"
    return None
