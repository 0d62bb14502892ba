"""The commits and versions that upstream itself pins, as its own files have them."""

import re

from ..host import files
from ..pins.model import Derived
from ..pins.values import COMMIT, DERIVED_VALUE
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
    found: list[str] = re.findall(derived.pattern, text, re.MULTILINE)
    value = found[-1] if found else ""  # As in Starlark, a later assignment wins.
    form, description = DERIVED_VALUE, "a commit, or a word such as 1.1.0"
    if derived.key == "commit":
        form, description = COMMIT, "a commit of 40 digits, or else write `value` for `commit`"
    if not re.fullmatch(form, value):
        raise entry.error(
            f"in {derived.file} of {source.label}, `pattern` finds {value or 'nothing'}.",
            f"It has to find {description}. `^` matches at the start of each line.",
        )
    return value.lower() if re.fullmatch(COMMIT, value) else value


def check_derived(derived: Derived, store: Store) -> None:
    if (value := read_derived(derived, store)) != derived.value:
        raise derived.entry.error(
            f"{derived.name} is pinned to {derived.value}, "
            f"but {derived.file} of {derived.source.label} says {value}.",
            "Pin the value from that file, or run `litert-bundler bump` with the pinned version.",
        )
