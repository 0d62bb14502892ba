"""The licence texts at the top of every archive."""

import posixpath
from collections.abc import Iterator, Mapping

from ..engine.components import known_components
from ..host import files
from ..manifests.archive import (
    GENERATOR,
    LICENCES_FOLDER,
    MANIFEST,
    THIRD_PARTY_NOTICES,
    BuildInputs,
    Provenance,
)

_LOWER_BOUND = f"""\
These third-party components were recognised in the LiteRT-LM runtime of this bundle, by the
texts that they leave in it. The list is a lower bound: the runtime may hold others. It gives a
link to each licence, and not its text. {GENERATOR} wrote it.
"""


def licence_texts(
    version: str, provenance: Mapping[str, Provenance], builds: Mapping[str, BuildInputs]
) -> dict[str, bytes]:
    more = ""
    if any(name.startswith(f"{LICENCES_FOLDER}/") for name in provenance):
        more = f"\nMore licence texts and notices are in {LICENCES_FOLDER}/.\n"
    return {
        "LICENSE": (files.DATA / "LICENSE").read_bytes(),
        "NOTICE": (_notice(version, provenance, builds) + more).encode(),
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


def _notice(
    version: str, provenance: Mapping[str, Provenance], builds: Mapping[str, BuildInputs]
) -> str:
    """The Apache licence asks that changed files be marked as such."""
    lines = []
    for names, changes in [*_changes_by_builds(provenance, builds), *_edits(provenance)]:
        if changes:
            lines += [names, *(f"  - {change}" for change in changes)]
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


def _changes_by_builds(
    provenance: Mapping[str, Provenance], builds: Mapping[str, BuildInputs]
) -> Iterator[tuple[str, list[str]]]:
    """The outputs of each build, with what was changed in its source."""
    for build, inputs in builds.items():
        outputs = sorted(name for name, each in provenance.items() if each.source.build == build)
        changes = [f"built with the patch {patch}" for patch in inputs.patches]
        changes += [f"built with the added file {path}" for path in inputs.overlay]
        if outputs and (prepare := provenance[outputs[0]].source.prepare):
            scripts = ", ".join(inputs.sources or prepare)
            changes.append(f"built from source that was changed by {scripts}")
        yield ", ".join(outputs), changes


def _edits(provenance: Mapping[str, Provenance]) -> Iterator[tuple[str, list[str]]]:
    for name, record in sorted(provenance.items()):
        member = record.source.member
        is_renamed = member and posixpath.basename(member) != posixpath.basename(name)
        yield name, [f"renamed from {member}", *record.edits] if is_renamed else record.edits
