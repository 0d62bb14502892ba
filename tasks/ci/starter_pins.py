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
from ..engine.cpu_features import needed_features
from ..errors import BundlerError
from ..fetch import wheels
from ..fetch.store import Store
from ..host import files, log
from ..pins import Source
from ..pins.document import Document, Value
from ..pins.edit import Editor
from ..pins.parse import parse_pins
from ..targets import RUNTIME, Target, short_form

# Some of Google's Linux runtimes link these. They come with a driver, so no bundle can carry them.
_GRAPHICS_LOADERS = ("libvulkan.so.1", "libEGL.so.1", "libGLESv2.so.2")
_API_EXPORTS = ("litert_lm_*", "LiteRt*", "kLiteRt*")
_FEWEST_WORTH_TRIMMING = 5000  # other symbols; a runtime's imports are a few hundred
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
            document = _with_cpu_features(document, entry.target, runtime)
            document = _with_trimming(document, name, runtime)
    return document


def _parse_version(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        raise BundlerError(
            f"'{text}' is not a version.", "Give a version such as 0.18.1, or leave it out."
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
    member, _destination = source.files[0]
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


def _with_cpu_features(document: Document, target: Target, runtime: Library) -> Document:
    node = _at(document, "targets", target.name, "cpu_features").node
    before, after = document.text[: node.start_mark.index], document.text[node.end_mark.index :]
    features = short_form(needed_features(runtime), target)
    return replace(document, text=before + _flow_list(features) + after)


def _with_trimming(document: Document, target: str, runtime: Library) -> Document:
    """Up to 0.18, a runtime exports tens of thousands of internal names."""
    matches = runtime.symbols.matching(_API_EXPORTS)
    if runtime.symbols.count - sum(map(len, matches.values())) < _FEWEST_WORTH_TRIMMING:
        return document
    patterns = _flow_list([pattern for pattern in _API_EXPORTS if matches[pattern]])
    end = _at(document, "targets", target, "build").node.end_mark.index
    patch = f"\n    patch:\n      {RUNTIME}:\n        keep_exports: {patterns}"
    return replace(document, text=document.text[:end] + patch + document.text[end:])


def _at(document: Document, *keys: str) -> Value:
    value = document.root()
    for key in keys:
        value = next(child for name, child in value.pairs() if name.text() == key)
    return value


def _flow_list(names: Sequence[str]) -> str:
    return f"[{', '.join(names)}]"
