"""The third-party projects that are linked into a runtime, as data/third_party.toml tells them."""

import functools

import msgspec

from ..elf.library import Library
from ..host import files
from .constants import texts_in


class Component(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    license: str  # an SPDX expression
    copyright: str  # the holder
    license_url: str
    markers: tuple[str, ...]  # texts that its code leaves in a library; one is enough


@functools.cache
def known_components() -> dict[str, Component]:
    content = (files.DATA / "third_party.toml").read_bytes()
    table = msgspec.toml.decode(content, type=dict[str, list[Component]])
    return {component.name: component for component in table["component"]}


def components_in(runtime: Library) -> list[str]:
    """Their names. This is a lower bound: some code leaves no text."""
    known = known_components().values()
    found = texts_in(runtime, [marker for component in known for marker in component.markers])
    return [component.name for component in known if found.intersection(component.markers)]
