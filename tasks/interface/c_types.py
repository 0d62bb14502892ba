"""Whether code that was built for one C type works with another.

A type is text, as clang prints it. To compare two, each is turned into words in the order in which
the type is built up: `int (*)(long)` becomes `int ( long ) *`. In that order a typedef can simply
be replaced by its own words.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from .record import Declarations

_WORD = re.compile(r"(?:struct|union|enum) [\w$.]+|\[[^]]*\]|[\w$]+|\.\.\.|\S")
_NO_PART_OF_THE_ABI = re.compile(
    r"\b(const|volatile|_*restrict|_Nonnull|_Nullable|_Null_unspecified)\b"
    r"|__attribute__\(\(noreturn\)\)"
)
_SPELLINGS = {"bool": "_Bool"}  # clang prints either, depending on what it parsed before


@dataclass(frozen=True)
class Break:
    culprit: str | None = None  # the innermost typedef, struct, union or enum that changed


class _Word(NamedTuple):
    text: str
    typedefs: tuple[str, ...] = ()  # those that it came out of, the innermost first


def _member_parts(member: str) -> tuple[str, str]:
    name, _, definition = member.partition(": ")
    return name, definition


def _words(text: str) -> list[str]:
    found = _WORD.findall(_NO_PART_OF_THE_ABI.sub("", text).replace("long long", "long"))
    words, _end = _in_building_order(iter(_SPELLINGS.get(word, word) for word in found))
    return words


def _in_building_order(words: Iterator[str]) -> tuple[list[str], str]:
    """Read one type. Also returns the comma or parenthesis that ended it."""
    base: list[str] = []
    suffixes: list[str] = []  # arrays and argument lists, which apply from right to left
    outermost: list[str] = []  # what stood in parentheses, as the star in `int (*)(long)`
    for word in words:
        if word in (",", ")"):
            return base + suffixes + outermost, word
        if word.startswith("["):
            suffixes.insert(0, word)
        elif word != "(":
            base.append(word)
        elif (inside := _parenthesised(words))[:1] == ["*"]:
            outermost = inside
        else:  # Upstream writes f() for f(void), as in C++.
            suffixes[:0] = ["(", *([] if inside == ["void"] else inside), ")"]
    return base + suffixes + outermost, ""


def _parenthesised(words: Iterator[str]) -> list[str]:
    inside, end = _in_building_order(words)
    while end == ",":
        argument, end = _in_building_order(words)
        inside += [",", *argument]
    return inside


def _without_typedefs(words: list[str], declarations: Declarations) -> Iterator[_Word]:
    waiting = [_Word(word) for word in reversed(words)]
    while waiting:
        word = waiting.pop()
        if word.text in declarations.typedefs and word.text not in word.typedefs:
            origin = (word.text, *word.typedefs)
            replacement = _words(declarations.typedefs[word.text])
            waiting += [_Word(each, origin) for each in reversed(replacement)]
        else:
            yield word


def _plain(words: list[str], declarations: Declarations) -> list[str]:
    return [word.text for word in _without_typedefs(words, declarations)]


def _split_function(words: list[str]) -> tuple[list[str], list[str]]:
    """Its result, and its list of arguments."""
    depth = 0
    for index in reversed(range(len(words))):
        depth += (words[index] == ")") - (words[index] == "(")
        if not depth:
            return words[:index], words[index:]
    return [], words


@dataclass(frozen=True)
class Passing:
    """How one argument is passed, which is all that loose bindings can be compared by."""

    kind: str  # "pointer", "integer", "float", "double" or "struct"
    callback: tuple["Passing", ...] | None = None  # of a pointer to a function, its arguments

    def __str__(self) -> str:
        return self.kind if self.callback is None else f"callback {passing_text(self.callback)}"


def passing_text(arguments: Sequence[Passing]) -> str:
    return f"({', '.join(map(str, arguments))})"


def passing_of(prototype: str, declarations: Declarations) -> tuple[Passing, ...]:
    return _arguments_passed(_plain(_words(prototype), declarations))


def are_passed_alike(one: Sequence[Passing], other: Sequence[Passing]) -> bool:
    """A plain pointer may stand for any callback."""
    return len(one) == len(other) and all(
        a.kind == b.kind
        and (a.callback is None or b.callback is None or are_passed_alike(a.callback, b.callback))
        for a, b in zip(one, other, strict=True)
    )


def _arguments_passed(function: list[str]) -> tuple[Passing, ...]:
    arguments: list[list[str]] = [[]]
    depth = 0
    for word in _split_function(function)[1][1:-1]:
        depth += (word == "(") - (word == ")")
        if word == "," and not depth:
            arguments.append([])
        else:
            arguments[-1].append(word)
    return tuple(_passing(words) for words in arguments if words)


def _passing(words: list[str]) -> Passing:
    last = words[-1]
    if words[-2:] == [")", "*"]:
        return Passing("pointer", _arguments_passed(words[:-1]))
    if last in ("*", ")") or last.startswith("["):
        return Passing("pointer")
    if last.startswith(("struct ", "union ")):
        return Passing("struct")
    return Passing(last if last in ("float", "double") else "integer")


def _is_in_registers(result: list[str]) -> bool:
    """For a struct, the caller may have to make room. A long double stays on x86's own stack."""
    is_record = any(word.startswith(("struct ", "union ")) for word in result[-1:])
    return not is_record and result[-2:] != ["long", "double"]


@dataclass(frozen=True)
class TypeComparison:
    old: Declarations
    new: Declarations

    def of_function(self, old_text: str, new_text: str) -> Break | None:
        """None if the two have one ABI."""
        old_result, old_arguments = _split_function(_words(old_text))
        new_result, new_arguments = _split_function(_words(new_text))
        if _plain(old_result, self.old) == ["void"] and _is_in_registers(
            _plain(new_result, self.new)
        ):
            old_result = new_result = []  # The old callers do not look at it.
        old_words, new_words = old_result + old_arguments, new_result + new_arguments
        # Each pair of types to compare, with the tag of which they are a member.
        waiting = deque([(old_words, new_words, "")])
        seen = set()
        while waiting:
            old_words, new_words, owner = waiting.popleft()
            for before, after in self._word_pairs(old_words, new_words):
                culprit = self._changed_typedef(before, after) or owner or None
                if before.text not in self.old.tags:  # of an opaque type, callers know the name
                    if before.text != after.text:
                        return Break(culprit)
                elif (before.text, after.text) not in seen:
                    seen.add((before.text, after.text))
                    culprit = before.text if before.text == after.text else culprit
                    members = self._member_pairs(before.text, after.text)
                    if members is None:
                        return Break(culprit)
                    waiting += [
                        (_words(one), _words(other), culprit or "") for one, other in members
                    ]
        return None

    def _word_pairs(self, old: list[str], new: list[str]) -> Iterator[tuple[_Word, _Word]]:
        before, after = _without_typedefs(old, self.old), _without_typedefs(new, self.new)
        return zip_longest(before, after, fillvalue=_Word(""))

    def _changed_typedef(self, before: _Word, after: _Word) -> str | None:
        for name in (*before.typedefs, *after.typedefs):
            old, new = self.old.typedefs.get(name), self.new.typedefs.get(name)
            if old and new and old != new:
                return name
        return None

    def _member_pairs(self, old_tag: str, new_tag: str) -> list[tuple[str, str]] | None:
        """The types that have to agree. None if the two tags differ whatever those are.

        A member may be renamed and an enum may gain one, but none may move or be lost.
        """
        if new_tag not in self.new.tags or old_tag.split()[0] != new_tag.split()[0]:
            return None
        old = dict(map(_member_parts, self.old.tags[old_tag]))
        new = dict(map(_member_parts, self.new.tags[new_tag]))
        if old_tag.startswith("enum "):
            has_moved = any(new.get(name, value) != value for name, value in old.items())
            return None if has_moved or not set(old.values()) <= set(new.values()) else []
        positions = {name: position for position, name in enumerate(new)}
        if len(old) != len(new) or any(
            positions.get(name, at) != at for at, name in enumerate(old)
        ):
            return None
        return list(zip(old.values(), new.values(), strict=True))


def names_in(text: str) -> list[str]:
    """The words of a type, among which are the typedefs and tags that it uses."""
    return _WORD.findall(text)


def only_what_is_used(declarations: Declarations) -> Declarations:
    """In sorted order, and without the types that no prototype leads to."""
    typedefs, tags = {}, {}
    waiting = list(declarations.functions.values())
    while waiting:
        for name in names_in(waiting.pop()):
            if name in declarations.typedefs and name not in typedefs:
                typedefs[name] = declarations.typedefs[name]
                waiting.append(typedefs[name])
            elif name in declarations.tags and name not in tags:
                tags[name] = declarations.tags[name]
                waiting += [_member_parts(member)[1] for member in tags[name]]
    prototypes = {
        file: dict(sorted(each.items())) for file, each in declarations.prototypes.items()
    }
    return Declarations(
        prototypes={file: each for file, each in sorted(prototypes.items()) if each},
        typedefs=dict(sorted(typedefs.items())),
        tags=dict(sorted(tags.items())),
        unread=declarations.unread,
    )
