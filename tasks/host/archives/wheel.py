"""What a wheel says about itself, in its .dist-info folder."""

import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packaging.metadata import parse_email

from .. import files
from .formats import DAMAGE

_LONGEST_MEMBER = 16 * files.CHUNK
_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
# Not `packaging`'s parser, which refuses the `>=1.0.*` of older wheels. An extra must be asked for.
_REQUIREMENT = re.compile(r"\s*(?P<name>[\w.-]+)(?!.*\bextra\b)")


@dataclass(frozen=True)
class Wheel:
    """An empty field says nothing."""

    name: str = ""
    version: str = ""
    platforms: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()  # the packages that are installed with it

    def __str__(self) -> str:
        text = f"{self.name} {self.version}".strip()
        if self.platforms:
            text += f" for {', '.join(self.platforms)}"
        return text


def read_wheel(path: Path) -> Wheel | None:
    """None for any other file. A damaged archive is reported when its members are extracted."""
    # zipfile raises a RuntimeError for an encrypted member.
    with suppress(*DAMAGE, RuntimeError), zipfile.ZipFile(path) as archive:
        found = list(filter(_METADATA.fullmatch, archive.namelist()))
        if len(found) == 1:
            tags_file = found[0].removesuffix("METADATA") + "WHEEL"
            return _parse(_start_of(archive, found[0]), _start_of(archive, tags_file))
    return None


def wheel_member(path: Path, member: str) -> bytes | None:
    """A text file of a wheel. None if there is no such wheel or member."""
    with (
        suppress(*DAMAGE, RuntimeError, KeyError, FileNotFoundError),
        zipfile.ZipFile(path) as archive,
        archive.open(member) as stream,
    ):
        return stream.read(_LONGEST_MEMBER)
    return None


def unpacked_wheels(root: Path) -> list[Wheel]:
    """One for a wheel that was unpacked in `root`, and any number for a site-packages folder."""
    wheels = []
    for folder in sorted(root.glob("*.dist-info")):
        wheels.append(_parse(files.start_of(folder / "METADATA"), files.start_of(folder / "WHEEL")))
    return wheels


def _start_of(archive: zipfile.ZipFile, member: str) -> str:
    if member not in archive.namelist():
        return ""
    with archive.open(member) as stream:
        return stream.read(files.CHUNK).decode(errors="replace")


def _parse(metadata: str, tags_file: str) -> Wheel:
    fields, _unknown = parse_email(metadata)
    _known, others = parse_email(tags_file)
    platforms = []
    for tag in others.get("tag", ()):  # as in "py3-none-manylinux_2_27_x86_64"
        platforms += tag.strip().split("-")[-1].split(".")
    requires = []
    for text in fields.get("requires_dist", ()):
        if requirement := _REQUIREMENT.match(text):
            requires.append(requirement["name"])
    return Wheel(
        name=fields.get("name", "").strip(),
        version=fields.get("version", "").strip(),
        platforms=tuple(dict.fromkeys(platforms)),
        requires=tuple(requires),
    )
