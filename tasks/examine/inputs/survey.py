"""Searching a container for folders of libraries, and noting what the search passes over."""

from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from ...host.files import is_macos_metadata
from ...loader.bundle import is_library, is_program
from ...loader.platform_names import OTHER_ANDROID_ABIS, target_named_by
from ...manifests.archive import DEBUG_FOLDER
from ...targets import TARGETS, Target
from ...text import listing
from .app_manifest import read_app_manifest
from .containers import Container, is_archive, is_named_as_archive, why_unreadable
from .metadata import (
    DeclaredMetadata,
    aar_metadata,
    app_metadata,
    manifest_metadata,
    wheel_metadata,
)
from .platforms import foreign_libraries, unless_for_linux

A_PROGRAM = "it is a program, and only libraries are checked"
_ANDROID_ABIS = {target.abi for target in TARGETS.values() if target.abi} | {*OTHER_ANDROID_ABIS}


@dataclass(frozen=True)
class LibraryFolder:
    path: Path
    libraries: list[Path]
    declared: DeclaredMetadata
    named_target: Target | None  # the target that its path names
    is_abi_folder: bool = False  # Gradle or Android's installer takes the libraries from it


@dataclass
class Survey:
    folders: list[LibraryFolder] = field(default_factory=list)
    archives: list[Path] = field(default_factory=list)  # to be opened as containers of their own
    unopened: dict[Path, str] = field(default_factory=dict)  # with the reasons
    foreign: dict[Path, str] = field(default_factory=dict)  # folders and files, with platforms


def survey(container: Container) -> Survey:
    return _Search(container).run()


class _Search:
    def __init__(self, container: Container) -> None:
        self._container = container
        self._wheel_metadata = wheel_metadata(container.root, container.given.name)
        self._aar_metadata: dict[Path, DeclaredMetadata] = {}  # by the folder that each is about
        self._links: deque[Path] = deque()
        self._searched: set[tuple[Path, Target | None]] = set()
        self._found = Survey()

    def run(self) -> Survey:
        self._search(self._container.root)
        # Links come last, so that a folder with several paths is reported under its real one.
        while self._links:
            self._follow(self._links.popleft())
        for folder, declared in self._aar_metadata.items():  # those whose folder is gone
            self._found.folders.append(LibraryFolder(folder, [], declared, declared.target))
        return self._found

    def _follow(self, link: Path) -> None:
        root, destination = self._container.root, link.resolve()
        if destination in root.resolve().parents:
            self._found.unopened[link] = "it is a link to a folder that holds the whole input"
            return
        on_the_way = [(root / parent).resolve() for parent in link.relative_to(root).parents]
        if destination not in on_the_way:
            self._search(link)

    def _search(self, top: Path) -> None:
        pending = [top]
        while pending:
            folder = pending.pop()
            # A second path to a folder matters only if it names another target.
            identity = (folder.resolve(), _named_target(self._container, folder))
            if identity in self._searched and folder not in self._aar_metadata:
                continue
            self._searched.add(identity)
            pending += reversed(self._read_folder(folder))

    def _read_folder(self, folder: Path) -> list[Path]:
        """Note what the folder holds, and return its subfolders."""
        subfolders, libraries = [], []
        for path in sorted(folder.iterdir()):
            # Debug files look like libraries, but are never loaded.
            if path.name == DEBUG_FOLDER or is_macos_metadata(path.name):
                continue
            if path.is_dir() and path.is_symlink():
                self._links.append(path)
            elif path.is_dir():
                subfolders.append(path)
            elif is_program(path):
                self._found.unopened[path] = A_PROGRAM
            elif is_library(path):
                libraries.append(path)
            else:
                self._note_other_file(path)

        self._aar_metadata |= aar_metadata(folder)
        from_manifest = self._aar_metadata.pop(folder, None) or manifest_metadata(folder)
        if libraries or from_manifest:
            self._note_libraries(folder, libraries, from_manifest)
        return subfolders

    def _note_libraries(
        self, folder: Path, libraries: list[Path], from_manifest: DeclaredMetadata | None
    ) -> None:
        target = _named_target(self._container, folder)
        is_abi_folder = self._is_abi_folder(folder)
        if not is_abi_folder and not self._container.is_android_package:
            target = unless_for_linux(target, _names_of(self._container, folder), libraries)
        declared = (
            from_manifest or self._wheel_metadata or self._app_metadata(folder, is_abi_folder)
        )
        if from_manifest:  # litert-bundler made it, so every file is meant for its target
            foreign = {}
        elif is_abi_folder and folder.name in OTHER_ANDROID_ABIS:
            foreign = dict.fromkeys(libraries, f"Android's {folder.name} ABI")
        else:
            names = folder.relative_to(self._container.root).parts
            foreign = foreign_libraries(
                libraries, names, has_target=bool(target or declared.target)
            )
        for_targets = [library for library in libraries if library not in foreign]
        if foreign and not for_targets:
            self._found.foreign[folder] = listing(dict.fromkeys(foreign.values()))
            return
        self._found.foreign |= foreign
        found = LibraryFolder(folder, for_targets, declared, target, is_abi_folder)
        self._found.folders.append(found)

    def _is_abi_folder(self, folder: Path) -> bool:
        """Whether it is `jni/ABI` as in an AAR, `lib/ABI` as in an app, or `jniLibs/ABI`."""
        container = self._container
        if self._wheel_metadata or folder.name not in _ANDROID_ABIS:
            return False
        if "assets" in folder.relative_to(container.root).parts:
            return False
        if folder.parent.name in ("jni", "jniLibs"):
            return True
        package = folder.parent.parent
        if container.is_android_package and package == container.root:
            return folder.parent.name == "lib"
        manifests = (package / "AndroidManifest.xml", package / "manifest" / "AndroidManifest.xml")
        return folder.parent.name == "lib" and any(path.is_file() for path in manifests)

    def _app_metadata(self, folder: Path, is_abi_folder: bool) -> DeclaredMetadata:
        manifest = self._container.manifest
        # A package may lie unpacked anywhere in the container.
        if not manifest and is_abi_folder and self._container.root in folder.parent.parents:
            manifest = read_app_manifest(folder.parent.parent)
        return app_metadata(manifest) if manifest else DeclaredMetadata()

    def _note_other_file(self, path: Path) -> None:
        if not path.exists():
            self._found.unopened[path] = "it is a link that leads nowhere"
        elif not path.is_file():
            return  # a pipe, a socket or a device
        elif is_archive(path):
            self._found.archives.append(path)
        elif reason := why_unreadable(path):
            self._found.unopened[path] = reason
        elif is_named_as_archive(path.name):  # opening it will tell what it is instead
            self._found.archives.append(path)


def _named_target(container: Container, folder: Path) -> Target | None:
    names = _names_of(container, folder)
    return target_named_by(names, in_android_package=container.is_android_package)


def _names_of(container: Container, folder: Path) -> tuple[str, ...]:
    names = folder.relative_to(container.root).parts
    if container.is_folder:  # its own name and its parent's count too, as in `audit jni/x86_64`
        names = container.given.absolute().parts[-2:] + names
    return names
