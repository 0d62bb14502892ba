"""The commits that upstream itself pins, as its own files have them."""

import re

from ..host import files
from ..pins.model import Derived
from ..pins.values import COMMIT
from ..text import listing
from . import commits
from .repository import cached_repository
from .store import Store


def read_derived(derived: Derived, store: Store) -> str:
    source, entry = derived.source, derived.entry
    with (
        commits.as_archive(cached_repository(source, store)) as archive,
        files.scratch(store.scratch) as private,
    ):
        if derived.file not in archive.members:
            raise entry.error(f"{source.label} has no file {derived.file}.", "Correct `file`.")
        archive.extract([(derived.file, private / "file")])
        text = (private / "file").read_text(encoding="utf-8", errors="replace")
    found = list(dict.fromkeys(re.findall(derived.pattern, text, re.MULTILINE)))
    if len(found) != 1 or not re.fullmatch(COMMIT, found[0]):
        raise entry.error(
            f"in {derived.file} of {source.label}, `pattern` finds {listing(found) or 'nothing'}.",
            "It has to find one commit of 40 digits. `^` matches at the start of each line.",
        )
    return str(found[0]).lower()


def check_derived(derived: Derived, store: Store) -> None:
    if (commit := read_derived(derived, store)) != derived.commit:
        raise derived.entry.error(
            f"{derived.name} is pinned to {derived.commit}, "
            f"but {derived.file} of {derived.source.label} says {commit}.",
            "Write that commit here, or run `litert-bundler bump` with the pinned version.",
        )
