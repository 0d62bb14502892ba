"""Whether code that was built for one C type works with another.

A type is text, as clang prints it. To compare two, each is turned into words in the order in which
the type is built up: `int (*)(long)` becomes `int ( long ) *`. In that order a typedef can simply
be replaced by its own words.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import NamedTuple

from .baseline import Declarations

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
    return tuple(map(_passing, signature_of(prototype, declarations).arguments))


def are_passed_alike(one: Sequence[Passing], other: Sequence[Passing]) -> bool:
    """A plain pointer may stand for any callback."""
    return len(one) == len(other) and all(
        a.kind == b.kind
        and (a.callback is None or b.callback is None or are_passed_alike(a.callback, b.callback))
        for a, b in zip(one, other, strict=True)
    )


def _passing(words: list[str]) -> Passing:
    last = words[-1]
    if words[-2:] == [")", "*"]:
        return Passing("pointer", tuple(map(_passing, _signature(words[:-1]).arguments)))
    if last in ("*", ")") or last.startswith("["):
        return Passing("pointer")
    if last.startswith(("struct ", "union ")):
        return Passing("struct")
    return Passing(last if last in ("float", "double") else "integer")


def _is_in_registers(result: list[str]) -> bool:
    """For a struct, the caller may have to make room. A long double stays on x86's own stack."""
    is_record = any(word.startswith(("struct ", "union ")) for word in result[-1:])
    return not is_record and result[-2:] != ["long", "double"]


_Tags = tuple[str, str]
"""An old struct, union or enum, and the new one in its place."""


class _Level(NamedTuple):
    """The comparison of two types, short of the members of the tags in them."""

    broken: Break | None
    tags: dict[_Tags, str]  # those that are still to compare, each with what to blame for it


@dataclass(frozen=True)
class TypeComparison:
    """Many functions may share a type, so each pair of tags is compared only once."""

    old: Declarations
    new: Declarations
    _levels: dict[_Tags, _Level] = field(default_factory=dict)
    _alike: set[_Tags] = field(default_factory=set)  # with all that they lead to

    def of_function(self, old_text: str, new_text: str) -> Break | None:
        """None if the two have one ABI."""
        old_result, old_arguments = _split_function(_words(old_text))
        new_result, new_arguments = _split_function(_words(new_text))
        if _plain(old_result, self.old) == ["void"] and _is_in_registers(
            _plain(new_result, self.new)
        ):
            old_result = new_result = []  # The old callers do not look at it.
        top = self._level([(old_result + old_arguments, new_result + new_arguments)])
        waiting, seen = deque([(top, "")]), set()
        while waiting:
            level, owner = waiting.popleft()
            if level.broken:
                return Break(level.broken.culprit or owner or None)
            for tags, culprit in level.tags.items():
                if tags not in seen and tags not in self._alike:
                    seen.add(tags)
                    waiting.append((self._members(tags), culprit or owner))
        self._alike.update(seen)
        return None

    def _members(self, tags: _Tags) -> _Level:
        if tags not in self._levels:
            members = self._member_pairs(*tags)
            self._levels[tags] = _Level(Break(), {})
            if members is not None:
                self._levels[tags] = self._level([(_words(a), _words(b)) for a, b in members])
        return self._levels[tags]

    def _level(self, types: list[tuple[list[str], list[str]]]) -> _Level:
        tags: dict[_Tags, str] = {}
        for old_words, new_words in types:
            for before, after in self._word_pairs(old_words, new_words):
                culprit = self._changed_typedef(before, after)
                if before.text in self.old.tags:
                    blamed = before.text if before.text == after.text else culprit or ""
                    tags.setdefault((before.text, after.text), blamed)
                elif before.text != after.text:  # of an opaque type, callers know the name
                    return _Level(Break(culprit), {})
        return _Level(None, tags)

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

        A field may be renamed and an enum may gain a member, but none may move or be lost.
        """
        if new_tag not in self.new.tags or old_tag.split()[0] != new_tag.split()[0]:
            return None
        old = dict(map(_member_parts, self.old.tags[old_tag]))
        new = dict(map(_member_parts, self.new.tags[new_tag]))
        if old_tag.startswith("enum "):
            return [] if old.items() <= new.items() else None
        positions = {name: position for position, name in enumerate(new)}
        if len(old) != len(new) or any(
            positions.get(name, at) != at for at, name in enumerate(old)
        ):
            return None
        return list(zip(old.values(), new.values(), strict=True))


def declaration(type_text: str, name: str) -> str:
    """C puts the name inside the type: `int (*name)(long)`, `int name(long)` or `char *name`."""
    start = re.split(r"[(\[]", type_text)[0]
    rest, start = type_text.removeprefix(start), start.rstrip()
    declarator = f"(*{name}{rest[2:]}" if rest.startswith("(*") else name + rest
    return start + declarator if start.endswith("*") else f"{start} {declarator}"


def members_of(tag: str, declarations: Declarations) -> dict[str, str]:
    """The types of a struct's fields, or the values of an enum's members."""
    members = map(_member_parts, declarations.tags.get(tag, ()))
    return {name: text for name, text in members if not name.startswith("(")}


def definition(name: str, declarations: Declarations) -> str:
    """A typedef, struct, union or enum as one line of C."""
    if name in declarations.typedefs:
        return f"typedef {declaration(declarations.typedefs[name], name)}"
    members = members_of(name, declarations).items()
    if name.startswith("enum "):
        return f"{name} {{ {', '.join(f'{member} = {value}' for member, value in members)} }}"
    return f"{name} {{ {''.join(f'{declaration(text, field)}; ' for field, text in members)}}}"


class Signature(NamedTuple):
    """With no typedef and no `const`, so that equal words mean an equal type."""

    result: list[str]
    arguments: list[list[str]]


def signature_of(prototype: str, declarations: Declarations) -> Signature:
    return _signature(_plain(_words(prototype), declarations))


def _signature(function: list[str]) -> Signature:
    result, inside = _split_function(function)
    arguments: list[list[str]] = [[]]
    depth = 0
    for word in inside[1:-1]:
        depth += (word == "(") - (word == ")")
        if word == "," and not depth:
            arguments.append([])
        else:
            arguments[-1].append(word)
    return Signature(result, [words for words in arguments if words])


def names_in(text: str) -> list[str]:
    """The words of a type, among which are the typedefs and tags that it uses."""
    return _WORD.findall(text)


def only_what_is_used(declarations: Declarations, also: Iterable[str] = ()) -> Declarations:
    """In sorted order, and without the types that neither a prototype nor `also` leads to."""
    typedefs, tags = {}, {}
    waiting = [*declarations.functions.values(), *also]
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
