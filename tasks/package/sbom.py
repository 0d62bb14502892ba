"""A CycloneDX 1.6 bill of materials, from the archives' manifests. It has no time or random id."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from packaging.utils import canonicalize_name

from ..engine.components import known_components
from ..host import files
from ..manifests.archive import GENERATOR, FileRecord, Manifest, Origin
from ..manifests.index import Artifact, ArtifactFile
from ..pins import Pins
from ..targets import is_named_as_library

Component = dict[str, Any]


def write(path: Path, pins: Pins, sources: Sequence[ArtifactFile]) -> None:
    components = []
    for each in sources:
        if each.artifact.manifest:
            components.append(_archive(each.artifact, each.artifact.manifest))
    release = {
        "type": "library",
        "bom-ref": "litert-lm",
        "name": "litert-lm",
        "version": pins.release,
        "licenses": [{"license": {"id": "Apache-2.0"}}],
    }
    references = [component["bom-ref"] for component in components]
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_OID, files.fingerprint(components)).urn,
        "version": 1,
        "metadata": {
            "tools": {"components": [{"type": "application", "name": GENERATOR}]},
            "component": release,
        },
        "components": components,
        "dependencies": [{"ref": "litert-lm", "dependsOn": references}],
    }
    path.write_bytes(files.json_bytes(document))


def _archive(artifact: Artifact, manifest: Manifest) -> Component:
    return {
        "type": "file",
        "bom-ref": manifest.target,
        "name": artifact.name,
        "hashes": _hashes(artifact.sha256),
        "components": [_file(manifest.target, record) for record in manifest.files],
    }


def _file(target: str, record: FileRecord) -> Component:
    component: Component = {
        "type": "library" if is_named_as_library(record.name) else "file",
        "bom-ref": f"{target}/{record.name}",
        "name": record.name,
        "hashes": _hashes(record.sha256),
    }
    pedigree: dict[str, Any] = {}
    if record.edits:
        pedigree["notes"] = "; ".join(record.edits)
    if download := record.source.download:
        pedigree["ancestors"] = [_ancestor(download)]
    if pedigree:
        component["pedigree"] = pedigree
    if record.components:
        reference = component["bom-ref"]
        component["components"] = [_linked_in(reference, name) for name in record.components]
    return component


def _linked_in(library: str, name: str) -> Component:
    component: Component = {"type": "library", "bom-ref": f"{library}/{name}", "name": name}
    if known := known_components().get(name):  # An archive of another release may name others.
        component["licenses"] = [{"expression": known.license}]
        component["copyright"] = known.copyright
        component["externalReferences"] = [{"type": "license", "url": known.license_url}]
    return component


def _ancestor(download: Origin) -> Component:
    ancestor: Component = {"type": "library", "name": download.location}
    if version := download.version or download.commit:
        ancestor["version"] = version
    if download.sha256:
        ancestor["hashes"] = _hashes(download.sha256)
    if download.wheel and download.version:
        ancestor["purl"] = f"pkg:pypi/{canonicalize_name(download.wheel)}@{quote(download.version)}"
    return ancestor


def _hashes(digest: str) -> list[dict[str, str]]:
    return [{"alg": "SHA-256", "content": digest}]
