"""The starter pins, fitted to another release of LiteRT-LM."""

import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import InvalidVersion, Version

from ..bump.repin import repin
from ..elf.image import MalformedError
from ..elf.library import Library, read_library
from ..errors import BundlerError
from ..fetch import wheels
from ..fetch.store import Store
from ..host import files, log
from ..pins import Source
from ..pins.document import Document, Value
from ..pins.edit import Editor
from ..pins.parse import parse_pins

# Some of Google's Linux runtimes link these. They come with a driver, so no bundle can carry them.
_GRAPHICS_LOADERS = ("libvulkan.so.1", "libEGL.so.1", "libGLESv2.so.2")
_RELEASES_SHOWN = 8


def pins_for_release(starter: Document, wanted: str, store: Store) -> Document:
    """Each target of the starter has one source, a wheel, and takes one file from it."""
    version = _parse_version(wanted)
    if version == Version(parse_pins(starter).version):
        return starter
    if version.is_devrelease:
        nightly = re.sub(r"(?m)(wheel: \S+)$", r"\1-nightly", starter.text)
        starter = replace(starter, text=nightly)
    document, spelling = _with_published_targets(starter, version)
    document = repin(document, parse_pins(document), spelling, None, store)
    for name, entry in parse_pins(document).targets.items():
        with files.scratch(store.scratch) as folder:
            runtime = _read_runtime(entry.downloads[0], store, folder)
            document = _with_system_libraries(document, name, runtime)
            document = _without_unmatched_exports(document, name, runtime)
    return document


def _parse_version(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        raise BundlerError(
            f"'{text}' is not a version.", "Write one such as 0.18.1, or leave it out."
        ) from None


def _with_published_targets(document: Document, version: Version) -> tuple[Document, str]:
    """The pins without the targets that have no wheel, and the version as the index spells it."""
    targets = parse_pins(document).targets
    published: dict[Version, str] = {}
    lacking = []
    for name, entry in targets.items():
        listed = {Version(each): each for each in wheels.versions(entry.downloads[0], pre=True)}
        published |= listed
        if version not in listed:
            lacking.append(name)
    if version not in published:
        newest = [published[each] for each in sorted(published, reverse=True)[:_RELEASES_SHOWN]]
        remedy = "Check the network and pip's index."
        if newest:
            remedy = f"The newest releases are {', '.join(newest)}."
        raise BundlerError(
            f"LiteRT-LM {version} has no wheel for any target. Nothing was written.", remedy
        )
    for name in lacking:
        # The target's line, and those below it that are blank or indented further.
        block = rf"(?m)^  {re.escape(name)}:.*\n(?:(?:   .*)?\n)*"
        document = replace(document, text=re.sub(block, "", document.text).rstrip() + "\n")
    if lacking:
        log.warning(f"Left out {', '.join(lacking)}, for which {version} has no wheel.")
    return document, published[version]


def _read_runtime(source: Source, store: Store, folder: Path) -> Library:
    member, _place = source.files[0]
    try:
        with zipfile.ZipFile(store.get(source)) as wheel:
            return read_library(Path(wheel.extract(member, folder)))
    except (KeyError, zipfile.BadZipFile, MalformedError):
        raise BundlerError(
            f"{source.label} has no library {member}. Nothing was written.",
            "Choose a newer release.",
        ) from None


def _with_system_libraries(document: Document, target: str, runtime: Library) -> Document:
    needed = [name for name in runtime.linkage.needed if name in _GRAPHICS_LOADERS]
    if not needed:
        return document
    log.warning(f"The {target} runtime loads only on hosts that have {', '.join(needed)}.")
    editor = Editor(document)
    editor.set(_at(document, "targets", target), "system_libraries", _flow_list(needed))
    return editor.result()


def _without_unmatched_exports(document: Document, target: str, runtime: Library) -> Document:
    """Not every release exports LiteRT's names, and a pattern for them would be reported."""
    for edits in parse_pins(document).targets[target].edits:
        matched = [pattern for pattern in edits.keep_exports if runtime.exports_any(pattern)]
        if not matched or len(matched) == len(edits.keep_exports):
            continue
        node = _at(document, "targets", target, "patch", edits.file, "keep_exports").node
        before, after = document.text[: node.start_mark.index], document.text[node.end_mark.index :]
        document = replace(document, text=before + _flow_list(matched) + after)
    return document


def _at(document: Document, *keys: str) -> Value:
    value = document.root()
    for key in keys:
        value = next(child for name, child in value.pairs() if name.text() == key)
    return value


def _flow_list(names: Sequence[str]) -> str:
    return f"[{', '.join(names)}]"
