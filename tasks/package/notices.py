"""The licence texts at the top of every archive."""

import posixpath
from collections.abc import Mapping

from ..engine.components import known_components
from ..host import files
from ..manifests.archive import GENERATOR, MANIFEST, Provenance
from ..pins.model import LICENCES_FOLDER, THIRD_PARTY_NOTICES

_LOWER_BOUND = f"""\
These third-party components were recognised in the LiteRT-LM runtime of this bundle, by the
texts that they leave in it. The list is a lower bound: the runtime may hold others. It gives a
link to each licence, and not its text. {GENERATOR} wrote it.
"""


def licence_texts(version: str, provenance: Mapping[str, Provenance]) -> dict[str, bytes]:
    more = ""
    if any(name.startswith(f"{LICENCES_FOLDER}/") for name in provenance):
        more = f"\nMore licence texts and notices are in {LICENCES_FOLDER}/.\n"
    return {
        "LICENSE": (files.DATA / "LICENSE").read_bytes(),
        "NOTICE": (_notice(version, provenance) + more).encode(),
        THIRD_PARTY_NOTICES: (_LOWER_BOUND + more + _components(provenance)).encode(),
    }


def _components(provenance: Mapping[str, Provenance]) -> str:
    text = ""
    for name in (name for record in provenance.values() for name in record.components):
        component = known_components()[name]
        text += (
            f"\n{name}\n  Licence: {component.license}\n  Copyright: {component.copyright}\n"
            f"  Licence text: {component.license_url}\n"
        )
    return text or "\nNo component was recognised.\n"


def _notice(version: str, provenance: Mapping[str, Provenance]) -> str:
    """The Apache licence asks that changed files be marked as such."""
    lines = []
    for name, record in sorted(provenance.items()):
        if changes := _changes(name, record):
            lines.append(name)
            lines += [f"  - {change}" for change in changes]
    changed = "No file was changed."
    if lines:
        changed = "These files were changed:\n\n" + "\n".join(lines)
    return (
        f"This bundle holds LiteRT-LM {version}, by Google and the LiteRT-LM authors, "
        "under the Apache License 2.0\n"
        f"(see LICENSE). It was packaged with {GENERATOR}; "
        f"{MANIFEST} gives the source of every file.\n"
        f"{THIRD_PARTY_NOTICES} lists the third-party components in the runtime.\n\n{changed}\n"
    )


def _changes(name: str, record: Provenance) -> list[str]:
    source = record.source
    changes = []
    if source.member and posixpath.basename(source.member) != posixpath.basename(name):
        changes.append(f"renamed from {source.member}")
    changes += [f"built with the patch {patch}" for patch in source.patches or ()]
    changes += [f"built with the added file {path}" for path in source.overlay or ()]
    if source.prepare:
        scripts = ", ".join(source.sources or source.prepare)
        changes.append(f"built from source that was changed by {scripts}")
    return changes + record.edits
