"""What the AndroidManifest.xml of an APK, an AAR or an app bundle says about its libraries."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

from ...targets import Version
from . import binary_xml
from .binary_xml import ANDROID

_FILE = "AndroidManifest.xml"
_LARGEST_FILE = 4 * 1024 * 1024
_OLDEST_64_BIT_API = 21
_LEVEL = re.compile("[0-9]{1,5}")


@dataclass(frozen=True)
class AppManifest:
    min_os_version: Version | None = None
    why_no_minimum: str = ""
    vendor_libraries: tuple[str, ...] = ()  # from uses-native-library
    extracted: bool | None = None  # from extractNativeLibs; None where that is not known
    target_sdk: int | None = None  # None where that is not known
    is_read: bool = False
    package: str = ""
    is_split: bool = False  # an APK that is installed together with its package's base APK

    def with_base(self, base: "AppManifest") -> "AppManifest":
        """For a split APK, Android takes all of these settings from the base APK."""
        return replace(base, vendor_libraries=base.vendor_libraries + self.vendor_libraries)


def read_app_manifest(root: Path) -> AppManifest | None:
    """The manifest of the package whose files are in `root`, or None if it has none."""
    path = root / _FILE
    if not path.is_file():
        if (root / "base" / "manifest" / _FILE).is_file():
            return AppManifest(
                why_no_minimum="an app bundle's manifest is not read; audit its APKs"
            )
        return None
    if path.stat().st_size > _LARGEST_FILE:
        return AppManifest(why_no_minimum=f"its {_FILE} is too large to read")
    data = path.read_bytes()
    try:
        if data.startswith(binary_xml.MAGIC):
            return _manifest_from(binary_xml.parse(data))
        return _manifest_from(ElementTree.fromstring(data))
    except (ElementTree.ParseError, LookupError, ValueError) as error:  # or an unknown encoding
        return AppManifest(why_no_minimum=f"its {_FILE} cannot be read ({error})")


def _manifest_from(root: ElementTree.Element) -> AppManifest:
    vendor_libraries = []
    for element in root.iterfind("application/uses-native-library"):
        if name := element.get(f"{ANDROID}name"):
            vendor_libraries.append(name)
    is_split = bool(root.get("split"))
    min_sdk = _attribute(root, "uses-sdk", "minSdkVersion")
    target_sdk = _attribute(root, "uses-sdk", "targetSdkVersion") or min_sdk
    extract = _attribute(root, "application", "extractNativeLibs") or ("" if is_split else "true")
    manifest = AppManifest(
        vendor_libraries=tuple(vendor_libraries),
        extracted={"true": True, "false": False}.get(extract),
        target_sdk=int(target_sdk) if _LEVEL.fullmatch(target_sdk) else None,
        is_read=True,
        package=root.get("package", ""),
        is_split=is_split,
    )
    if _LEVEL.fullmatch(min_sdk):
        return replace(manifest, min_os_version=(max(int(min_sdk), _OLDEST_64_BIT_API),))
    if min_sdk:
        reason = f"its minSdkVersion is {min_sdk}, which is not a number"
    elif manifest.is_split:
        reason = "it is a split APK; audit the folder or archive that also has its base APK"
    else:
        reason = f"its {_FILE} has no minSdkVersion"
    return replace(manifest, why_no_minimum=reason)


def _attribute(root: ElementTree.Element, tag: str, name: str) -> str:
    element = root.find(tag)
    if element is None:
        return ""
    return element.get(f"{ANDROID}{name}", "")
