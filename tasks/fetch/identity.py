"""Whether a download is the file that its source names.

The cache finds a file by its digest alone. So when the pins are edited by hand and keep the old
digest, the old file would otherwise pass for the new one.
"""

import re
from contextlib import suppress
from pathlib import Path
from posixpath import basename
from urllib.parse import unquote

from packaging.specifiers import InvalidSpecifier, Specifier
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion

from ..host.archives.wheel import Wheel, read_wheel
from ..pins import Source
from ..targets import parse_version

_PLATFORM = re.compile(r"(?P<system>[a-z]+)(?P<version>(_[0-9]+)*)_(?P<cpu>.+)")
_LEGACY_PLATFORMS = {
    "manylinux1": "manylinux_2_5",
    "manylinux2010": "manylinux_2_12",
    "manylinux2014": "manylinux_2_17",
}


def other_wheel(source: Source, path: Path) -> Wheel | None:
    """What the wheel at `path` says about itself, if that contradicts `source`."""
    expected = _expected(source)
    if not expected:
        return None
    stated = read_wheel(path)
    if not stated or _satisfies(stated, expected):
        return None
    return stated


def has_versioned_address(source: Source) -> bool:
    """Whether the source's address or path holds its version."""
    return source.version is not None and source.version in source.locations[0]


def _expected(source: Source) -> Wheel | None:
    location = source.locations[0]
    if source.behaviour.is_package:
        return Wheel(location, source.version or "", (source.platform or "any",))
    file_name = basename(unquote(re.split("[?#]", location)[0]))
    with suppress(InvalidWheelFilename, InvalidVersion):
        name, version, _build, tags = parse_wheel_filename(file_name)
        return Wheel(name, str(version), tuple(sorted({tag.platform for tag in tags})))
    if source.version and has_versioned_address(source):
        with suppress(InvalidSpecifier):  # No wheel can state a version such as "0.19.0-mine".
            return Wheel(version=Specifier(f"=={source.version}").version)
    return None


def _satisfies(stated: Wheel, expected: Wheel) -> bool:
    if expected.name and canonicalize_name(stated.name) != canonicalize_name(expected.name):
        return False
    if not _is_version(stated.version, expected.version):
        return False
    if not stated.platforms or not expected.platforms or "any" in stated.platforms:
        return True
    for platform in stated.platforms:
        if any(_runs_on(platform, wanted) for wanted in expected.platforms):
            return True
    return False


def _is_version(stated: str, expected: str) -> bool:
    """As pip reads `==`: 1.0 is 1.0.0, and so is 1.0.0+local."""
    try:
        return Specifier(f"=={expected}").contains(stated, prereleases=True)
    except (InvalidSpecifier, InvalidVersion):
        return stated == expected


def _runs_on(stated_tag: str, wanted_tag: str) -> bool:
    """pip also takes a wheel for an older release of the wanted system."""
    stated = _PLATFORM.fullmatch(_modern(stated_tag))
    wanted = _PLATFORM.fullmatch(_modern(wanted_tag))
    if not stated or not wanted:
        return stated_tag == wanted_tag
    if stated["cpu"] != wanted["cpu"]:
        return False
    if stated["system"] == "linux":  # A wheel that was renamed after its build still has this tag.
        return True
    return stated["system"] == wanted["system"] and _os_version(stated) <= _os_version(wanted)


def _modern(tag: str) -> str:
    system, separator, rest = tag.lower().partition("_")
    return _LEGACY_PLATFORMS.get(system, system) + separator + rest


def _os_version(platform: re.Match[str]) -> tuple[int, ...]:
    return parse_version(platform["version"].strip("_").replace("_", ".") or "0")
