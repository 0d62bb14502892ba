"""An Android library for Gradle, made from the Android archives."""

import io
import posixpath
import shutil
import stat
import tarfile
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, cast

from ..engine.plugins import GPU_LIBRARIES, declaration, vendor_libraries
from ..errors import BundlerError
from ..host import files
from ..loader.bundle import read_bundle
from ..manifests.index import ArtifactFile
from ..pins import Pins, TargetPins
from ..targets import TARGETS, Target, is_named_as_library
from .archive import EPOCH

_CREATED_ON_UNIX = 3


def write(path: Path, pins: Pins, sources: Sequence[ArtifactFile]) -> None:
    manifests = [each.artifact.manifest for each in sources if each.artifact.manifest]
    min_sdk = max(manifest.floors.min_api or 0 for manifest in manifests)
    declared = set(GPU_LIBRARIES)
    for archive, manifest in zip(sources, manifests, strict=True):
        declared.update(manifest.system_libraries)
        declared.update(_vendor_libraries_in(archive.path, TARGETS[manifest.target]))
    with zipfile.ZipFile(path, "w") as aar:
        aar.writestr(_entry("AndroidManifest.xml"), _android_manifest(min_sdk, sorted(declared)))
        aar.writestr(_entry("classes.jar"), _empty_jar())
        aar.writestr(_entry("R.txt"), "")
        for archive, manifest in zip(sources, manifests, strict=True):
            _copy_members(archive.path, pins.targets[manifest.target], aar)


def _vendor_libraries_in(archive: Path, target: Target) -> set[str]:
    """The vendor libraries that the runtime, or any other library of the archive, names."""
    names: set[str] = set()
    with files.scratch() as scratch, tarfile.open(archive, "r:gz") as tar:
        for member in tar:
            if is_named_as_library(member.name):
                copy = scratch / posixpath.basename(member.name)
                with cast(IO[bytes], tar.extractfile(member)) as source, copy.open("wb") as sink:
                    shutil.copyfileobj(source, sink, files.CHUNK)
        for library in read_bundle(scratch, target).libraries.values():
            names.update(vendor_libraries(library))
    return names


def _copy_members(archive: Path, target: TargetPins, aar: zipfile.ZipFile) -> None:
    with tarfile.open(archive, "r:gz") as tar:
        for member in tar:
            name = posixpath.relpath(member.name, target.folder or ".")
            entry = _entry(_destination(name, str(target.target.abi)), member.size)
            with cast(IO[bytes], tar.extractfile(member)) as source, aar.open(entry, "w") as sink:
                shutil.copyfileobj(source, sink, files.CHUNK)


def _destination(name: str, abi: str) -> str:
    if not is_named_as_library(name):
        return f"META-INF/litert-lm/{abi}-{name}"
    if not (name.startswith("lib") and name.endswith(".so")):
        raise BundlerError(
            f"{name} cannot go into an AAR: Android installs only files named lib*.so.",
            "Give it such a name in pins.yaml.",
        )
    return f"jni/{abi}/{name}"


def _android_manifest(min_sdk: int, native_libraries: Iterable[str]) -> str:
    lines = [
        '<?xml version="1.0" encoding="utf-8"?>',
        '<manifest xmlns:android="http://schemas.android.com/apk/res/android"'
        ' package="litertlm.bundle">',
        f'  <uses-sdk android:minSdkVersion="{min_sdk}" />',
        "  <application>",
    ]
    lines += [f"    {declaration(name)}" for name in native_libraries]
    lines += ["  </application>", "</manifest>", ""]
    return "\n".join(lines)


def _empty_jar() -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as jar:
        jar.writestr(_entry("META-INF/MANIFEST.MF"), "Manifest-Version: 1.0\r\n\r\n")
    return content.getvalue()


def _entry(name: str, size: int = 0) -> zipfile.ZipInfo:
    """Stored, not deflated: zlib's output differs between its builds, and Gradle repacks anyway."""
    info = zipfile.ZipInfo(name, EPOCH)
    info.create_system = _CREATED_ON_UNIX
    info.external_attr = (stat.S_IFREG | 0o644) << 16  # the high half holds the file's mode
    info.file_size = size
    return info
