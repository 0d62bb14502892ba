"""What must hold between a library and its edited copy before the copy is kept."""

from collections.abc import Iterator
from itertools import repeat

from ..elf.dynamic import LINKAGE_TAGS, OTHER_STRING_TAGS, Linkage, Tag
from ..elf.image import SHF_ALLOC, SHF_WRITE, SHT_PROGBITS
from ..elf.library import Library
from ..elf.pages import page_faults
from ..elf.relocations import INDIRECT, RELATIVE, relocations
from ..elf.symbols import ENTRY, SHN_ABS, STT_TLS
from ..files import CHUNK
from ..targets import Target

MOST_GROWTH = 256 << 10
_CALLED_TAGS = (Tag.INIT, Tag.FINI, Tag.INIT_ARRAY, Tag.FINI_ARRAY, Tag.PLTGOT)


def broken_guarantee(old: Library, new: Library, wanted: Linkage, target: Target) -> str | None:
    if new.linkage != wanted:
        return "the result does not have the linkage that was asked for"
    held = page_faults(old.image, target)
    for rule, message in page_faults(new.image, target).items():
        if rule not in held:
            return f"the result would break {rule}. {message.removesuffix('.')}"
    shift = _shift(old, new)
    strings_moved = new.dynamic.values[Tag.STRTAB] > old.dynamic.values[Tag.STRTAB] + shift
    growth = new.image.size - old.image.size - (len(new.dynamic.strings) if strings_moved else 0)
    if growth > MOST_GROWTH:
        return f"it would grow by {growth} bytes"
    dropped = {need.index for need in old.linkage.version_needs} - {need.index for need in wanted.version_needs}
    if _symbols(old, shift, dropped) != _symbols(new, 0, set()) or len(new.symbols.unreachable()) > len(
        old.symbols.unreachable()
    ):
        return "its symbols would change"
    if _entries(old, shift) != _entries(new, 0):
        return "its other dynamic entries would change"
    if shift and sorted(_fixups(old, shift)) != sorted(_fixups(new, 0)):
        return "its relocations would change"
    return next((f"its {part} would change" for part in _changed_parts(old, new, shift)), None)


def _shift(old: Library, new: Library) -> int:
    """How far the image moved, by the end of its first segment."""
    return new.image.loads[0].end - old.image.loads[0].end


def _symbols(library: Library, shift: int, dropped_versions: set[int]) -> int:
    """A digest of the symbols that does not depend on their order, and takes no memory."""
    total, name = 0, library.dynamic.raw_string
    rows = zip(ENTRY.iter_unpack(library.symbols.table), library.symbols.versions or repeat(1), strict=False)
    for (offset, info, other, section, value, size), version in rows:
        if shift and value and section not in (0, SHN_ABS) and info & 0xF != STT_TLS:
            value += shift
        version = 1 if version in dropped_versions else version or 1
        total += hash((name(offset), info, other, section == 0, value, size, version))
    return total


def _entries(library: Library, shift: int) -> tuple[object, ...]:
    """Which entries there are, the flags, and the addresses that the loader calls or writes to."""
    dynamic = library.dynamic
    optional = {*LINKAGE_TAGS, Tag.FLAGS_1, Tag.RELACOUNT, Tag.VERNEED, Tag.VERNEEDNUM, Tag.VERSYM}
    flags = dynamic.values.get(Tag.FLAGS, 0), dynamic.values.get(Tag.FLAGS_1, 0) | 1
    return (
        dynamic.values.keys() - optional,
        flags,
        dynamic.version_definitions,
        [dynamic.values[tag] + shift for tag in _CALLED_TAGS if dynamic.values.get(tag)],
        [dynamic.string(value) for tag, value in dynamic.entries if tag in OTHER_STRING_TAGS],
    )


def _fixups(library: Library, shift: int) -> Iterator[tuple[int, int, bytes, int]]:
    image, names = library.image, library.symbols.name_offsets
    for address, kind, symbol, addend in relocations(library):
        value = image.unpack("<q", address, "a relocated word")[0] if addend is None else addend
        if kind in (RELATIVE[image.machine], INDIRECT[image.machine]) and value:
            value += shift
        yield (address + shift, kind, library.dynamic.raw_string(names[symbol]) if symbol < len(names) else b"?", value)


def _changed_parts(old: Library, new: Library, shift: int) -> Iterator[str]:
    """Code and constants must be the same. In data, an address may have moved with the image."""
    for section in old.image.sections:
        if section.type != SHT_PROGBITS or not section.flags & SHF_ALLOC:
            continue
        end = section.address + section.size
        for address in range(section.address, end, CHUNK):
            size = min(CHUNK, end - address)
            before = old.image.read(address, size, section.name)
            after = new.image.read(address + shift, size, section.name)
            if before != after and not (section.flags & SHF_WRITE and _only_shifted(before, after, address, shift)):
                yield section.name


def _only_shifted(before: bytes, after: bytes, address: int, shift: int) -> bool:
    skip = -address % 8
    if before[:skip] != after[:skip]:
        return False
    words = ((before[at : at + 8], after[at : at + 8]) for at in range(skip, len(before), 8))
    return all(a == b or int.from_bytes(b, "little") - int.from_bytes(a, "little") == shift for a, b in words)
