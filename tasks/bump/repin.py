"""Works out the text of pins.yaml for another version, by fetching what it would name."""

import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from ..errors import BundlerError, NotPublishedError
from ..fetch.derived import read_derived
from ..fetch.store import Store
from ..pins import Pins, Source
from ..pins.document import Document
from ..pins.edit import Editor
from ..pins.parse import parse_pins
from ..pins.values import COMMIT

_PARALLEL_DOWNLOADS = 4


def repin(
    document: Document, old: Pins, version: str, commit: str | None, store: Store
) -> Document:
    """`commit` is upstream's. Raises NotPublishedError if that version lacks a file."""
    document = _with_derived(_with_version(document, old, version, commit), store)
    document = _with_model_digests(document, store)
    sources = _downloads(parse_pins(document, allow_unpinned=True))
    wanted = []
    for before, source in zip(_downloads(old), sources, strict=True):
        if store.is_pinned(before) and _address(source) == _address(before):
            # It keeps its pin. It is still fetched, to notice a file that changed on the server.
            wanted.append(source)
        else:
            wanted.append(replace(source, sha256=None, size=None))
    downloads = _fetch_all(wanted, version, store)
    return _with_digests(document, sources, downloads)


def _downloads(pins: Pins) -> list[Source]:
    sources: list[Source] = []
    for entry in pins.targets.values():
        sources += entry.downloads
    return sources


def _address(source: Source) -> tuple[object, ...]:
    return source.behaviour.identity(source)


def _with_version(document: Document, old: Pins, version: str, commit: str | None) -> Document:
    editor = Editor(document)
    root = document.root()
    editor.set(root, "version", version)
    if version != old.version:
        editor.remove(root, "revision", neutral="0")
    if commit:
        upstream = next(value for key, value in root.pairs() if key.text() == "upstream")
        editor.set(upstream, "commit", commit)
    return editor.result()


def _with_derived(document: Document, store: Store) -> Document:
    editor = Editor(document)
    for derived in parse_pins(document, allow_unpinned=True).derived:
        value = read_derived(derived, store)
        key = derived.key or ("commit" if re.fullmatch(COMMIT, value) else "value")
        editor.set(derived.entry, key, value)
    return editor.result()


def _with_model_digests(document: Document, store: Store) -> Document:
    """A model that has its digest stays as it is, and is not fetched again."""
    editor = Editor(document)
    for model in parse_pins(document, allow_unpinned=True).models:
        if not model.source.sha256:
            path = store.get_model(model.source)
            editor.set(model.source.entry, "sha256", store.digest(path))
            editor.set(model.source.entry, "size", str(path.stat().st_size))
    return editor.result()


def _fetch_all(sources: list[Source], version: str, store: Store) -> list[Path]:
    """The download of each source. A file that several targets share is fetched once."""
    keys = [(_address(source), source.sha256) for source in sources]
    distinct = dict(zip(keys, sources, strict=True))
    with ThreadPoolExecutor(_PARALLEL_DOWNLOADS) as pool:
        fetches = {key: pool.submit(store.refresh, source) for key, source in distinct.items()}

    unpublished = []
    for key, source in distinct.items():
        try:
            fetches[key].result()
        except NotPublishedError as error:  # any other failure, such as an outage, ends the bump
            unpublished.append((source, error))
    if any(source.sha256 for source, _error in unpublished):
        # A pinned file has gone. That must not look like a release that is not out yet.
        _source, first_error = unpublished[0]
        raise BundlerError(first_error.problem, first_error.remedy)
    if unpublished:
        labels = ", ".join(source.label for source, _error in unpublished)
        raise NotPublishedError(
            f"{version} has no {labels}.",
            "Choose a version that has a file for every target, or correct the sources.",
        )
    return [fetches[key].result() for key in keys]


def _with_digests(document: Document, sources: list[Source], downloads: list[Path]) -> Document:
    """Pin each source to its download, which the store has named after its SHA-256 digest."""
    editor = Editor(document)
    for source, download in zip(sources, downloads, strict=True):
        editor.set(source.entry, "sha256", download.name)
        editor.set(source.entry, "size", str(download.stat().st_size), add=source.sha256 is None)
    result = editor.result()
    # Through a YAML alias, two sources can share one `sha256`, and then only one edit survives.
    for source, download in zip(_downloads(parse_pins(result)), downloads, strict=True):
        if source.sha256 != download.name:
            raise source.entry.error(
                "this source shares its digest with another file.", "Give it a `sha256` of its own."
            )
    return result
