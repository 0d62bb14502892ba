"""Tells which files are archives, and opens a folder or an archive as a tree of files on disk."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...elf.image import MAGIC
from ...findings import Finding
from ...findings.rules import RuleId
from ...host.archives import formats
from ...host.archives.members import Budget
from ...host.archives.reader import open_archive
from ...targets import is_named_as_library
from .app_manifest import AppManifest, read_app_manifest

_APK_PAGE_SIZE = 16384

_ARCHIVE_NAME = re.compile(
    r"\.(tar(\.(gz|xz|bz2))?|tgz|txz|tbz2?|zip|whl|aar|apk|aab)$", re.IGNORECASE
)
# These formats have no magic number near the start, so only a name tells them.
_OPAQUE_NAME = re.compile(r"\.(iso|img|dmg|(tar|so)\.br)$", re.IGNORECASE)


@dataclass(frozen=True)
class Container:
    given: Path  # as the user knows it; an archive in an archive has a path through both
    root: Path  # where its files are: the folder itself, or where the archive was unpacked
    is_android_package: bool = False
    # For each file of an APK: where it starts, or None if it is compressed.
    stored_at: Mapping[Path, int | None] = field(default_factory=dict)
    manifest: AppManifest | None = None
    within: Path | None = None  # the outermost archive that holds it, or else the named folder

    @property
    def is_folder(self) -> bool:
        return self.root == self.given

    def known_path(self, path: Path) -> Path:
        """The path by which the user knows a path below `root`."""
        return self.given / path.relative_to(self.root)


def unpack(path: Path, given: Path, root: Path, budget: Budget) -> Container:
    """Unpack the archive at `path`, which the user knows as `given`, into the new folder `root`."""
    root.mkdir()
    with open_archive(path, str(given), budget) as archive:
        archive.extract_all(root)
    suffix = path.suffix.lower()
    manifest = read_app_manifest(root)
    has_manifest = "AndroidManifest.xml" in archive.members
    if suffix == ".apk" or (has_manifest and "classes.dex" in archive.members):
        stored_at = {root / name: member.stored_at for name, member in archive.members.items()}
        return Container(given, root, True, stored_at, manifest)
    is_android_package = manifest is not None or suffix in (".aar", ".aab")
    return Container(given, root, is_android_package, manifest=manifest)


def join_splits(containers: Sequence[Container]) -> list[Container]:
    """The same containers, where each split APK has the settings of the base APK beside it."""
    bases = {}
    for container in containers:
        manifest = container.manifest
        if manifest and not manifest.is_split:
            bases[container.given.parent, manifest.package] = manifest
    joined = []
    for container in containers:
        manifest = container.manifest
        if manifest and manifest.is_split:
            base = bases.get((container.given.parent, manifest.package))
            manifest = manifest.with_base(base) if base else manifest
        joined.append(replace(container, manifest=manifest))
    return joined


def check_packing(container: Container, libraries: Iterable[Path]) -> Iterator[Finding]:
    """Unless Android extracts a library, it maps it straight from the APK."""
    extracted = container.manifest.extracted if container.manifest else None
    for path in libraries:
        # A file elsewhere, as in assets/, is only data to Android.
        is_installed = path.parent.parent == container.root / "lib" and is_named_as_library(
            path.name
        )
        if extracted or not is_installed or path not in container.stored_at:
            continue
        offset = container.stored_at[path]
        if offset is None and extracted is False:
            message = "It is compressed, and extractNativeLibs is false."
            yield Finding.of(RuleId.APK_PACKING, path.name, message)
        elif offset and offset % _APK_PAGE_SIZE:
            unaligned = Finding.of(
                RuleId.PAGE_ALIGNMENT,
                path.name,
                f"It is stored at offset {offset:#x} of the APK, "
                f"which is no multiple of {_APK_PAGE_SIZE}.",
                "Run `zipalign -P 16`, or build with Android Gradle Plugin 8.5.1 or newer.",
            )
            yield replace(unaligned, is_about_packing=True)


def is_named_as_archive(name: str) -> bool:
    return _ARCHIVE_NAME.search(name) is not None


def is_archive(path: Path) -> bool:
    """Whether it is a zip or tar file. It may still be damaged."""
    outer = formats.format_of(path)
    if not outer or not formats.is_readable(outer):
        return False
    if not formats.is_compression(outer):
        return True
    inner = formats.format_of_head(formats.decompressed_head(path, outer) or b"")
    # Where the first header is damaged, only the name shows that a tar was meant.
    return inner == formats.TAR or is_named_as_archive(path.name)


def why_unreadable(path: Path) -> str | None:
    """For a file that is no zip or tar file: why it could hold a library all the same, or None."""
    outer = formats.format_of(path)
    if not outer:
        if _OPAQUE_NAME.search(path.name):
            return "its name is that of a format that this program does not read"
        return None
    if not formats.is_readable(outer):
        return f"it is in the {outer} format, which this program does not read"
    head = formats.decompressed_head(path, outer)
    if head is None:
        return f"it is a damaged {outer} file"
    if head.startswith(MAGIC):
        return f"it is an ELF file that is compressed with {outer}"
    if inner := formats.format_of_head(head):
        return f"it is in the {inner} format, and compressed with {outer}"
    return None
