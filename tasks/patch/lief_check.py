"""Has LIEF, which shares no code with our reader or our editor, check an edited library.

What the result must hold is worked out from the original and the plan, as a list of facts. LIEF
must find exactly those, each as often. A fact names a symbol and never its index, so the order may
change.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from ..elf.dynamic import LINKAGE_TAGS, Linkage
from ..elf.image import Segment
from ..elf.library import Library
from ..elf.records import SYMBOL
from ..elf.relocations import symbol_relocations
from ..elf.versions import VER_NDX_GLOBAL, VERSYM_INDEX
from . import lief_child as wording
from .lief_process import UnreadableError, facts_of


def check_with_lief(
    old: Library, new_path: Path, wanted: Linkage, kept: Collection[int] | None
) -> str | None:
    """The first way in which LIEF finds that the file is not `old` with the planned edits.

    `kept` has the old indexes of the symbols that remain, or is None if all do.
    """
    plan = _Plan(old, wanted)
    relocations = plan.relocation_facts()  # decoded before other threads have to wait for us
    indexes = range(old.symbols.count) if kept is None else {0, *kept}
    try:
        with facts_of(new_path) as found:
            expected = Counter(chain(plan.linkage_facts(), plan.symbol_facts(indexes), relocations))
            return _difference(expected, _without_segments(found))
    except UnreadableError as error:
        return f"LIEF cannot read the result: it {error}"


def check_segments_with_lief(
    old_path: Path, new_path: Path, wanted: Sequence[Segment]
) -> str | None:
    """The same for an edit of only the program headers, in a file of any class and machine."""
    try:
        with facts_of(old_path) as found:
            expected = Counter(_without_segments(found))
        for index, each in enumerate(wanted):
            fields = each.offset, each.address, each.size, each.align
            expected[wording.segment_fact(index, *fields)] = 1
        with facts_of(new_path) as found:
            return _difference(expected, found)
    except UnreadableError as error:
        return f"LIEF cannot read it: it {error}"


class _Plan:
    """The facts of a library once it has the wanted linkage."""

    def __init__(self, old: Library, wanted: Linkage) -> None:
        self._old = old
        self._wanted = wanted
        self._versions = {}
        for index, name in old.dynamic.version_definitions.items():
            self._versions[index] = ascii(name)
        for need in wanted.version_needs:
            self._versions[need.index] = wording.need_text(need.name, need.file, need.weak)
        former_needs = {need.index for need in old.linkage.version_needs}
        self._removed_versions = former_needs - self._versions.keys()

    def linkage_facts(self) -> Iterator[str]:
        entries = self._wanted.entries()
        for tag in LINKAGE_TAGS:
            yield wording.linkage_fact(tag.name, [text for each, text in entries if each == tag])
        for index, text in self._versions.items():
            yield wording.version_fact(index, text)

    def symbol_facts(self, indexes: Iterable[int]) -> Iterator[str]:
        for index in indexes:
            name, *fields = SYMBOL.unpack(self._old.symbols.table, index * SYMBOL.size)
            yield wording.symbol_fact(self._label(index, name), *fields)

    def relocation_facts(self) -> list[str]:
        facts = []
        for each in symbol_relocations(self._old):
            index = each.symbol_index
            label, value = wording.outside_label(index), 0
            if index < self._old.symbols.count:
                entry = SYMBOL.unpack(self._old.symbols.table, index * SYMBOL.size)
                label, value = self._label(index, entry.st_name), entry.st_value
            fact = wording.relocation_fact(each.address, each.type, each.addend, label, value)
            facts.append(fact)
        return facts

    def _label(self, index: int, name_offset: int) -> str:
        versions = self._old.symbols.versions
        versym = versions[index] if versions else VER_NDX_GLOBAL
        if (versym & VERSYM_INDEX) in self._removed_versions:
            versym = VER_NDX_GLOBAL
        return wording.symbol_label(self._old.dynamic.string(name_offset), versym, self._versions)


def _without_segments(facts: Iterable[str]) -> Iterator[str]:
    return (fact for fact in facts if not fact.startswith(wording.SEGMENT))


def _difference(expected: Counter[str], found: Iterable[str]) -> str | None:
    """`found` is read to its end, and not stored: a runtime has 220,000 symbols."""
    stray = None
    for fact in found:
        if expected[fact]:
            expected[fact] -= 1
        elif stray is None:
            stray = fact
    missing = sorted(fact for fact, count in expected.items() if count)
    if stray:
        item, details = _parts(stray)
        if stray in expected:
            return f"LIEF finds {item} ({details}) more often than was planned"
        for fact in missing:
            if _parts(fact)[0] == item:
                return f"LIEF finds that {item} has {details}, and not {_parts(fact)[1]}"
        return f"LIEF finds {item} ({details}), which was not planned"
    if missing:
        item, details = _parts(missing[0])
        return f"LIEF does not find {item} ({details})"
    return None


def _parts(fact: str) -> tuple[str, str]:
    item, _, details = fact.rstrip("\n").partition("\t")
    return item, details
