"""Turns the paths that a user names into bundles: one for each folder of libraries."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from ...elf.library import Library
from ...errors import BundlerError
from ...findings import Finding, Skipped
from ...findings.rules import RuleId
from ...host import files
from ...host.archives.members import Budget
from ...host.archives.reader import RefusedArchiveError
from ...host.archives.wheel import unpacked_wheels
from ...loader import google_play
from ...loader.bundle import Bundle, is_program, read_bundle
from ...loader.host_programs import HostProgram, find_hosts
from ...loader.platform_names import target_named_by
from ...loader.resolver import Nearby
from ...manifests.archive import DEBUG_FOLDER
from ...targets import Target, is_named_as_library
from ...text import one_line
from .app_manifest import read_app_manifest
from .containers import (
    Container,
    check_packing,
    is_archive,
    is_named_as_archive,
    join_splits,
    unpack,
    why_unreadable,
)
from .metadata import DeclaredMetadata
from .packages import dependency_folders, is_npm_package
from .platforms import infer_target, unless_for_linux
from .survey import A_PROGRAM, LibraryFolder, survey

_MOST_NESTED_ARCHIVES = 4


@dataclass(frozen=True)
class AuditedBundle:
    """One bundle to examine, with what its surroundings say about it."""

    label: str
    folder: Path
    bundle: Bundle
    declared: DeclaredMetadata = field(default_factory=DeclaredMetadata)
    nearby: Nearby | None = None
    hosts: Mapping[Library, HostProgram] = field(default_factory=dict)
    container_findings: Sequence[Finding | Skipped] = ()
    relative_path: Path = Path()  # where it is within its input
    unopened: Sequence[Skipped] = ()  # what its input holds unseen; only the first bundle has these
    abi_folder: bool = False  # Gradle or Android's installer takes the libraries from its folder
    aar: Path | None = None  # the AAR of which it is an ABI folder
    shipped_in: Path | None = None  # the package or folder in which its archive was found
    dependencies: Sequence[Path] = ()  # where the packages that its package requires would lie

    @property
    def is_part_of_an_app(self) -> bool:
        """Whether it is for Android, in someone else's AAR or npm package."""
        return self.bundle.other_packages is not None

    @property
    def app_folder(self) -> tuple[object, ...]:
        """It is equal for the folders that Gradle would merge into one folder of one app."""
        return (self.shipped_in, self.bundle.target.name)

    @property
    def play_checks(self) -> bool:
        """Whether litert-bundler made it, or it is a folder that Google Play would check."""
        if self.declared.digests is not None:
            return True
        names = self.relative_path.parts
        if len(names) <= 1:  # the input is the ABI's folder or its parent, so its own path tells
            names = self.folder.absolute().parts[-2:]
        return google_play.is_library_folder(names, self.bundle.target)


@dataclass
class _Input:
    """A folder or an archive that the user named, while it is being read."""

    path: Path
    budget: Budget = field(default_factory=Budget)
    unopened: list[Skipped] = field(default_factory=list)

    def skip(self, path: Path, reason: str) -> None:
        text = one_line(f"{path} was not opened: {reason}")
        self.unopened.append(Skipped.of(RuleId.NOT_ELF, text))

    def skip_foreign(self, path: Path, platform: str) -> None:
        text = one_line(f"{path} was not checked: it is for {platform}, which is not a target")
        self.unopened.append(Skipped.of(RuleId.WRONG_MACHINE, text))


@contextmanager
def open_inputs(
    paths: Sequence[Path], target: Target | None = None
) -> Iterator[list[AuditedBundle]]:
    """The bundles in `paths`. Archives stay unpacked until the end of the block."""
    with files.scratch() as scratch:
        reader = _Reader(scratch, target)
        bundles: list[AuditedBundle] = []
        loose_files: dict[Target | None, list[Path]] = {}  # by the target that their folder names
        programs = _Input(Path())
        for path in dict.fromkeys(paths):
            if not (path.is_dir() or path.is_file()):
                raise BundlerError(f"{path} is not a file or a folder.", "Check the path.")
            if is_program(path):
                programs.skip(path, A_PROGRAM)
            elif _is_container(path):
                bundles += reader.read_container(path)
            else:
                names = path.absolute().parent.parts[-2:]
                named_target = target_named_by(names)
                if "lib" not in names:  # which may be an app's
                    named_target = unless_for_linux(named_target, names, [path])
                loose_files.setdefault(named_target, []).append(path)
        for named_target, group in loose_files.items():
            bundles.append(reader.read_loose_files(group, named_target))
        if programs.unopened and not bundles:
            raise BundlerError(f"{programs.unopened[0].reason}.", "Name its libraries.")
        if programs.unopened:
            bundles[0] = replace(bundles[0], unopened=[*bundles[0].unopened, *programs.unopened])
        if paths and not bundles:
            raise BundlerError(
                f"{paths[0]} holds only debug files.", "Name the archive that they belong to."
            )
        yield _with_other_packages(bundles)


def _with_other_packages(bundles: Sequence[AuditedBundle]) -> list[AuditedBundle]:
    """The parts of one app get each other's libraries, except where two have the same name."""
    offered: dict[tuple[object, ...], list[Library]] = {}
    for audited in bundles:
        if audited.is_part_of_an_app:
            offered.setdefault(audited.app_folder, []).extend(audited.bundle.libraries.values())
    merged = {}
    for folder, libraries in offered.items():
        counts = Counter(library.name for library in libraries)
        merged[folder] = {each.name: each for each in libraries if counts[each.name] == 1}
    return [
        replace(each, bundle=replace(each.bundle, other_packages=merged[each.app_folder]))
        if each.is_part_of_an_app
        else each
        for each in bundles
    ]


def _is_container(path: Path) -> bool:
    if path.is_dir():
        return True
    # The name counts for more than the content: a zip file called libx.so is a broken library.
    if is_named_as_library(path.name):
        return False
    if is_archive(path):
        return True
    if reason := why_unreadable(path):
        raise BundlerError(
            f"{path} cannot be opened: {reason}.", "Unpack it, and pass the unpacked folder."
        )
    return False


class _Reader:
    def __init__(self, scratch: Path, target: Target | None) -> None:
        self._unused_folders = (scratch / str(number) for number in count())
        self._chosen_target = target  # from --target

    def read_loose_files(self, paths: Sequence[Path], named_target: Target | None) -> AuditedBundle:
        """Files that were named one by one make one bundle, in a folder of links to them."""
        folder = next(self._unused_folders)
        folder.mkdir()
        for path in paths:
            if (folder / path.name).exists():
                raise BundlerError(
                    f"Two of the files are named {path.name}, "
                    "and files named together are one bundle.",
                    "Name their folders, or check them one at a time.",
                )
            (folder / path.name).symlink_to(path.absolute())
        target = self._chosen_target or named_target or infer_target(paths)
        bundle = read_bundle(folder, DeclaredMetadata().apply(target), every_file=True)
        hosts = find_hosts(bundle.libraries.values(), in_wheel=False)
        return AuditedBundle(_label_of_files(paths), folder, bundle, hosts=hosts)

    def read_container(self, path: Path) -> list[AuditedBundle]:
        source = _Input(path)
        if path.is_dir():
            container = Container(given=path, root=path, manifest=read_app_manifest(path))
            bundles = self._bundles_in(container, source, depth=0)
        else:
            container = unpack(path, path, next(self._unused_folders), source.budget)
            bundles = self._bundles_in(container, source, depth=1)
        if not bundles and os.listdir(container.root) == [DEBUG_FOLDER]:
            return []  # an archive of debug files, as in `audit dist/*.tar.gz`
        if not bundles:
            problem = f"{path} holds no shared library."
            if source.unopened:
                problem = f"{path} holds no shared library for a target that could be reached."
                problem += "".join(f"\n  {each.reason}." for each in source.unopened)
            raise BundlerError(problem, "Name libraries, or a folder or archive of them.")
        return [replace(bundles[0], unopened=source.unopened), *bundles[1:]]

    def _bundles_in(self, container: Container, source: _Input, depth: int) -> list[AuditedBundle]:
        """`depth` is the number of archives that were opened to reach the container's files."""
        found = survey(container)
        folders = self._chosen_folders(found.folders)
        bundles = [self._read_folder(each, container) for each in folders]
        dependencies = dependency_folders(container.root)
        nearby = _nearby_by_target(bundles)
        in_wheel = bool(unpacked_wheels(container.root))
        hosts: dict[Library, HostProgram] = {}
        for folder, bundle in zip(folders, bundles, strict=True):
            in_app = folder.is_abi_folder and folder.path.parent.name == "lib"
            hosts |= find_hosts(bundle.libraries.values(), in_wheel=in_wheel, in_app=in_app)

        result = []
        for folder, bundle in zip(folders, bundles, strict=True):
            path = container.known_path(folder.path)
            audited = AuditedBundle(
                label=str(path if len(folders) > 1 else container.given),
                folder=self._on_disk(folder),
                bundle=bundle,
                declared=folder.declared,
                # Nothing else of its package is installed with an ABI folder.
                nearby=None if folder.is_abi_folder else nearby[bundle.target.name],
                # A bundle that litert-bundler made has to load in any program.
                hosts=hosts if folder.declared.digests is None else {},
                container_findings=[
                    *check_packing(container, folder.libraries),
                    *_unknown_os_version(folder, container),
                ],
                relative_path=path.relative_to(source.path),
                abi_folder=folder.is_abi_folder,
                aar=_aar_of(folder, container),
                shipped_in=container.within,
                dependencies=dependencies,
            )
            result.append(audited)
        for path, reason in found.unopened.items():
            source.skip(container.known_path(path), reason)
        for path, platform in found.foreign.items():
            source.skip_foreign(container.known_path(path), platform)
        for inner in self._inner_containers(found.archives, container, source, depth):
            result += self._bundles_in(inner, source, depth + 1)
        return result

    def _read_folder(self, folder: LibraryFolder, container: Container) -> Bundle:
        target = self._target_of(folder, container)
        path = self._on_disk(folder)
        bundle = read_bundle(path, target, without=set(path.iterdir()) - set(folder.libraries))
        if target.android and _is_part(folder, container):
            return replace(bundle, other_packages={})
        # The setting counts in an app's `lib` folder. An AAR's is the app's to override.
        if folder.declared.app and folder.is_abi_folder and folder.path.parent.name == "lib":
            return replace(bundle, extracted=folder.declared.app.extracted is not False)
        return bundle

    def _inner_containers(
        self, archives: Sequence[Path], container: Container, source: _Input, depth: int
    ) -> list[Container]:
        within = container.given if depth <= 1 else container.within
        containers = []
        for path in archives:
            given = container.known_path(path)
            if depth == _MOST_NESTED_ARCHIVES:
                source.skip(given, f"it lies within {depth} other archives; unpack those first")
            elif inner := self._unpack_found(path, given, source):
                containers.append(replace(inner, within=within))
        return join_splits(containers)

    def _unpack_found(self, path: Path, given: Path, source: _Input) -> Container | None:
        """Unpack an archive that the search came upon, or note why not. Damage is an error."""
        try:
            return unpack(path, given, next(self._unused_folders), source.budget)
        except RefusedArchiveError as error:
            # In `audit dist`, the archives at the top are what the user means to have checked.
            is_meant = path.parent == source.path and is_named_as_archive(path.name)
            if is_meant and not error.too_large:
                raise
            source.skip(given, error.reason)
            return None

    def _on_disk(self, folder: LibraryFolder) -> Path:
        """An AAR's manifest can be about a folder that is gone. An empty one stands in for it."""
        if folder.path.is_dir():
            return folder.path
        empty = next(self._unused_folders)
        empty.mkdir()
        return empty

    def _chosen_folders(self, folders: list[LibraryFolder]) -> list[LibraryFolder]:
        """Where some folders are named for the target given with --target, only those count."""
        if not self._chosen_target:
            return folders
        matching = [folder for folder in folders if folder.named_target == self._chosen_target]
        return matching or folders

    def _target_of(self, folder: LibraryFolder, container: Container) -> Target:
        target = self._chosen_target or folder.declared.target or folder.named_target
        if not target:
            target = infer_target(folder.libraries, known_android=container.is_android_package)
        return folder.declared.apply(target)


def _unknown_os_version(folder: LibraryFolder, container: Container) -> list[Skipped]:
    app = folder.declared.app
    if not app or app.min_os_version:
        return []
    text = one_line(
        f"the minimum Android version of {container.given} is unknown, so it was not checked: "
        f"{app.why_no_minimum}"
    )
    return [Skipped.of(RuleId.API_LEVEL, text)]


def _aar_of(folder: LibraryFolder, container: Container) -> Path | None:
    if folder.is_abi_folder and folder.path.parent == container.root / "jni":
        return container.given
    return None


def _is_part(folder: LibraryFolder, container: Container) -> bool:
    if folder.declared.digests is not None:  # litert-bundler made it, so it has to be whole
        return False
    if folder.is_abi_folder and folder.path.parent.name == "lib":
        return False
    is_aar = container.given.suffix == ".aar" or (folder.is_abi_folder and folder.declared.app)
    return bool(is_aar) or is_npm_package(container.root)


def _label_of_files(paths: Sequence[Path]) -> str:
    if len(paths) == 1:
        return str(paths[0])
    if all(path.parent == paths[0].parent for path in paths):
        return str(paths[0].parent)
    return "the named files"


def _nearby_by_target(bundles: Sequence[Bundle]) -> dict[str, Nearby]:
    libraries: dict[str, list[Library]] = {}
    for bundle in bundles:
        libraries.setdefault(bundle.target.name, []).extend(bundle.libraries.values())
    return {target: Nearby(each) for target, each in libraries.items()}
