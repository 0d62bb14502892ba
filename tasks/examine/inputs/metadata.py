"""What a container says about its libraries: in wheel tags, a minimum SDK, or our manifest."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
from packaging.utils import parse_wheel_filename

from ...engine.runtime import runtime_name
from ...findings import Finding
from ...findings.rules import RuleId
from ...host import files
from ...host.archives.wheel import unpacked_wheels
from ...loader.manylinux import POLICY_LIBRARIES
from ...manifests.archive import GENERATOR, MANIFEST, Manifest
from ...pins import Waiver
from ...targets import RUNTIME, TARGETS, Target, Version, is_named_as_library, parse_version
from .app_manifest import AppManifest, read_app_manifest

_PLATFORM_TAG = re.compile(
    r"(android_(?P<api>\d{2})|manylinux_2_(?P<glibc_minor>\d{1,2})|manylinux(1|2010|2014))"
    r"_(?P<cpu>arm64_v8a|aarch64|x86_64)"
)
_OLDEST_GLIBC_MINOR = 17  # manylinux2014; older tags count as this too
_SMALLEST_PAGE_SIZE = 4096
_AAR_NOTES = "META-INF/litert-lm"  # has `<abi>-<name>` for each file that is not a library
_LARGEST_MANIFEST = 16 * 1024 * 1024


@dataclass(frozen=True)
class DeclaredMetadata:
    target: Target | None = None  # with the declared page size and system libraries
    min_os_version: Version | None = None
    waivers: tuple[Waiver, ...] = ()
    digests: dict[str, str] | None = None  # None without a manifest, empty for a damaged one
    versions: dict[str, str | None] = field(default_factory=dict)
    present: dict[str, Path] = field(default_factory=dict)  # the files to compare with `digests`
    app: AppManifest | None = None

    def apply(self, target: Target) -> Target:
        """`target` with the declared limits. Its default minimum OS version does not apply."""
        if self.target and self.target.name == target.name:
            return replace(self.target, floor=self.min_os_version)
        if not self.target and target.android:  # a minimum SDK holds for every ABI
            declared = self.app.vendor_libraries if self.app else ()
            system_libraries = target.system_libraries + declared
            return replace(target, floor=self.min_os_version, system_libraries=system_libraries)
        return replace(target, floor=None)


def wheel_metadata(root: Path, name: str) -> DeclaredMetadata | None:
    """What the container `name`, whose files are in `root`, declares if it is a wheel."""
    with suppress(ValueError):
        _project, _version, _build, tags = parse_wheel_filename(name)
        if declared := _wheel_metadata(tag.platform for tag in tags):
            return declared
    wheels = unpacked_wheels(root)
    return _wheel_metadata(wheels[0].platforms) if len(wheels) == 1 else None


def _wheel_metadata(platforms: Iterable[str]) -> DeclaredMetadata | None:
    """The target that a wheel's tags name, and the oldest system that any of them promises."""
    target = None
    minimums: list[Version] = []
    for platform in sorted(platforms):
        match = _PLATFORM_TAG.fullmatch(platform)
        if not match:
            continue
        if match["api"]:
            system = "android"
            minimums.append((int(match["api"]),))
        else:
            system = "linux"
            minimums.append((2, max(int(match["glibc_minor"] or 0), _OLDEST_GLIBC_MINOR)))
        cpu = "x86_64" if match["cpu"] == "x86_64" else "arm64"
        target = target or TARGETS[f"{system}-{cpu}"]
    if not target:
        return None
    if not target.android:
        target = replace(target, system_libraries=POLICY_LIBRARIES)
    return DeclaredMetadata(target, min(minimums))


def app_metadata(manifest: AppManifest) -> DeclaredMetadata:
    return DeclaredMetadata(min_os_version=manifest.min_os_version, app=manifest)


def manifest_metadata(folder: Path) -> DeclaredMetadata | None:
    """What an unpacked archive of litert-bundler declares. None for any other folder."""
    path = folder / MANIFEST
    if not path.is_file() or not _is_archive_manifest(path):
        return None
    present = {str(each.relative_to(folder)): each for each in files.files_under(folder)}
    return replace(_read_metadata(path), present=present)


def _is_archive_manifest(path: Path) -> bool:
    """Whether litert-bundler wrote it for an archive. The manifest of dist/ has `artifacts`."""
    content = files.read_record(path) if path.stat().st_size <= _LARGEST_MANIFEST else {}
    if not content:  # Damage must not turn off the check of the digests either.
        return GENERATOR in files.start_of(path)
    return content.get("generator") == GENERATOR and "artifacts" not in content


def aar_metadata(root: Path) -> dict[Path, DeclaredMetadata]:
    """What an unpacked AAR of litert-bundler declares for each ABI, by the ABI's folder."""
    notes = root / _AAR_NOTES
    by_folder: dict[Path, DeclaredMetadata] = {}
    if not notes.is_dir():
        return by_folder
    min_sdk = (read_app_manifest(root) or AppManifest()).min_os_version
    for target in TARGETS.values():
        manifest = notes / f"{target.abi}-{MANIFEST}"
        if not target.abi or not manifest.is_file():
            continue
        declared = _read_metadata(manifest)
        if min_sdk:  # Gradle goes by this one, so the libraries have to meet it too
            declared = replace(
                declared, min_os_version=min(min_sdk, declared.min_os_version or min_sdk)
            )
        folder = root / "jni" / target.abi
        present = _aar_files(folder, notes)
        by_folder[folder] = replace(declared, present=present)
    return by_folder


def _aar_files(folder: Path, notes: Path) -> dict[str, Path]:
    """One ABI's files by their names in the manifest."""
    prefix = f"{folder.name}-"
    present = {}
    for relative_path in files.names_under(notes):
        if relative_path.startswith(prefix):
            name = relative_path.removeprefix(prefix)
            if is_named_as_library(name):  # Android would not install it from here
                name = f"{_AAR_NOTES}/{relative_path}"
            present[name] = notes / relative_path
    if folder.is_dir():
        for name in files.names_under(folder):
            present[name] = folder / name
    return present


def _read_metadata(path: Path) -> DeclaredMetadata:
    if path.stat().st_size > _LARGEST_MANIFEST:
        return DeclaredMetadata(digests={})
    try:
        return _metadata_from(msgspec.convert(files.read_record(path), Manifest))
    except (msgspec.ValidationError, KeyError, ValueError):
        return DeclaredMetadata(digests={})


def _metadata_from(manifest: Manifest) -> DeclaredMetadata:
    requirements = manifest.floors
    target = replace(
        TARGETS[manifest.target],
        page_size=max(requirements.page_size, _SMALLEST_PAGE_SIZE),
        system_libraries=tuple(manifest.system_libraries),
    )
    if requirements.cpu_features is not None:
        named = tuple(requirements.cpu_features)
        target = replace(target, cpu_features=named, are_cpu_features_promised=False)
    runtime = runtime_name([record.name for record in manifest.files]) or RUNTIME
    versions: dict[str, str | None] = {runtime: manifest.version}  # unless it has its own
    for record in manifest.files:
        download = record.source.download
        if download and download.version:
            versions[record.name] = download.version
    return DeclaredMetadata(
        target=target,
        min_os_version=parse_version(str(requirements.min_api or requirements.glibc)),
        waivers=tuple(
            Waiver(each.rule, each.file, each.reason, each.symbol) for each in manifest.waivers
        ),
        digests={record.name: record.sha256 for record in manifest.files},
        versions=versions,
    )


def check_manifest(declared: DeclaredMetadata) -> Iterator[Finding]:
    """A finding for each file that differs from what its bundle's manifest says of it."""
    if declared.digests is None:
        return
    if not declared.digests:
        yield _mismatch(MANIFEST, "It is damaged, or of a later schema than this release reads.")
        return
    present = dict(declared.present)
    present.pop(MANIFEST, None)
    for name in sorted(present.keys() | declared.digests.keys()):
        if name not in present or not present[name].is_file():
            yield _mismatch(name, f"It is in {MANIFEST}, but not in the bundle.")
        elif name not in declared.digests:
            yield _mismatch(name, f"It is in the bundle, but not in {MANIFEST}.")
        else:
            stated = declared.digests[name]
            actual = files.sha256(present[name])
            if actual != stated:
                yield _mismatch(name, f"{MANIFEST} gives {stated}, but its digest is {actual}.")


def _mismatch(name: str, message: str) -> Finding:
    return Finding.of(RuleId.CHECKSUM_MISMATCH, name, message)
