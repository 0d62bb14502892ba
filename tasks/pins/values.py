"""The kinds of value that occur in more than one part of pins.yaml."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from ..host.files import is_plain_name
from ..manifests.archive import LICENCE_TEXTS, LICENCES_FOLDER, RESERVED_NAMES
from ..targets import Target, advice_for_unknown_target, find_target, is_named_as_library
from ..text import suggest
from .document import Value

VERSION = r"[vV]?([0-9][0-9A-Za-z.+_-]{0,63})"
COMMIT = r"[0-9a-fA-F]{40}"
DERIVED_VALUE = r"[0-9A-Za-z][0-9A-Za-z.+_-]{0,99}"  # safe in an address, a name and a command

Placeholders = Mapping[str, str]


def version(value: Value) -> str:
    return value.matching(VERSION, "a version such as 0.18.1")


def commit(value: Value) -> str:
    return value.matching(COMMIT, "the commit's 40 hexadecimal digits").lower()


def number(value: Value) -> int:
    return int(value.matching(r"[0-9][0-9_]{0,18}", "a whole number").replace("_", ""))


def flag(value: Value) -> bool:
    if value.empty:
        return False
    word = value.matching("(?i:true|yes|on|false|no|off)", "true or false")
    return word.lower() in ("true", "yes", "on")


def expand(value: Value, placeholders: Placeholders) -> str:
    """The text, with each {placeholder} filled in."""

    def fill(match: re.Match[str]) -> str:
        if match[1] in placeholders:
            return placeholders[match[1]]
        if match[1] == "commit":
            raise value.error(
                "{commit} has no value.", "Add `upstream:` with `repository` and `commit`."
            )
        raise value.error(f"unknown placeholder {match[0]}.", suggest(match[1], placeholders))

    return re.sub(r"\{(\w+)\}", fill, value.text())


def command(arguments: Value, placeholders: Placeholders) -> tuple[str, ...]:
    """Its arguments, with the placeholders filled in. Unknown names are the program's.

    So are the shell's `${name}` and git's `^{commit}`.
    """

    def fill(match: re.Match[str]) -> str:
        return placeholders.get(match[1], match[0])

    return tuple(re.sub(r"(?<![$^])\{(\w+)\}", fill, text) for text in arguments.texts())


def pattern(value: Value) -> re.Pattern[str]:
    try:
        return re.compile(value.text())
    except (re.error, OverflowError) as error:
        raise value.error(
            f"`{value.name}` is not a regular expression: {error}.",
            "Correct it, in Python's syntax.",
        ) from None


def plain_name(value: Value, name: str) -> str:
    """`name` was made from the value."""
    if not is_plain_name(name):
        raise value.error(
            f"{name!r} is not a plain file name.",
            "Use letters, digits and . _ + -, with no folder.",
        )
    return name


def file_name(value: Value, text: str | None = None) -> str:
    """The value's text, or `text` that was made from it, checked as the name of a bundle's file."""
    name = plain_name(value, value.text() if text is None else text)
    if name.casefold() in map(str.casefold, RESERVED_NAMES):
        raise value.error(f"packaging writes {name} itself.", "Choose another name.")
    return name


def bundle_path(value: Value, path: str) -> str:
    """A file's destination in a bundle. Libraries lie at the top; other files may have folders.

    A LICENSE or NOTICE of the user's goes into a folder, since the generated ones are at the top.
    """
    *folders, name = path.split("/")
    if not folders and name.upper() in LICENCE_TEXTS:
        return f"{LICENCES_FOLDER}/{name}"
    if not all(is_plain_name(part) for part in (*folders, name)):
        raise value.error(
            f"{path!r} is not a plain file name, or a plain path inside the bundle.",
            "Use letters, digits and . _ + -, with / between folders.",
        )
    if folders and is_named_as_library(name):
        raise value.error(
            f"{path} is a library in a folder, where no loader will look for it.",
            "Put libraries at the top of the bundle.",
        )
    file_name(value, path.split("/")[0])
    return path


def members(files: Value, placeholders: Placeholders) -> tuple[tuple[str, str | None], ...]:
    """A `files` mapping: pairs of a path or glob, and the destination of its matches."""
    pairs = []
    for key, value in files.pairs():
        destination = None
        if not value.empty and value.text() != "*":
            destination = expand(value, placeholders)
            if destination.endswith(("/", "/*")):
                destination = destination.removesuffix("*")
                bundle_path(value, f"{destination}file")
            else:
                destination = bundle_path(value, destination)
        pairs.append((expand(key, placeholders), destination))
    return tuple(pairs)


def destination_of(own_name: str, destination: str | None, entry: Value) -> str:
    """Where a match of `members` goes. It keeps its name unless `destination` names a file."""
    if destination and not destination.endswith("/"):
        return destination
    return bundle_path(entry, (destination or "") + own_name)


def file_names(value: Value) -> tuple[str, ...]:
    return tuple(file_name(item) for item in value.items())


def inner_path(value: Value, text: str) -> str:
    """A path that stays inside its folder; empty for the folder itself."""
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts:
        raise value.error(
            f"{text!r} leads out of its folder.", "Write a relative path without `..`."
        )
    return "/".join(path.parts)


def by_target(mapping: Value) -> dict[Target, Value]:
    found: dict[Target, Value] = {}
    for key, value in mapping.pairs():
        target = find_target(key.text())
        if not target:
            raise key.error(
                f"unknown target {key.text()!r}.", advice_for_unknown_target(key.text())
            )
        if target in found:
            raise key.error(
                f"duplicate key: {key.text()!r} is {target.name} again.", "Keep one of the two."
            )
        found[target] = value
    return found
