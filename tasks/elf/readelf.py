"""Compares what our ELF reader finds with what readelf finds. The two share no code.

Both readings of the header, the segments and the dynamic entries are put into the same short lines
of text, which must then be equal.
"""

import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from ..errors import BundlerError
from ..host.toolchain.faults import run_tool
from ..text import last_lines
from .dynamic import DT_NULL, LINKAGE_TAGS, Dynamic, Tag
from .image import (
    EM_AARCH64,
    EM_X86_64,
    PF_R,
    PF_W,
    PF_X,
    PT_DYNAMIC,
    PT_GNU_RELRO,
    PT_GNU_STACK,
    PT_LOAD,
    PT_TLS,
    Image,
    Segment,
)

_TIMEOUT_SECONDS = 120

# readelf's words for the segments, flags and machines that are compared.
_SEGMENT_NAMES = {
    PT_LOAD: "LOAD",
    PT_DYNAMIC: "DYNAMIC",
    PT_TLS: "TLS",
    PT_GNU_STACK: "GNU_STACK",
    PT_GNU_RELRO: "GNU_RELRO",
}
_FLAG_LETTERS = {PF_R: "R", PF_W: "W", PF_X: "E"}
_MACHINE_NAMES = {EM_X86_64: "X86-64", EM_AARCH64: "AArch64"}

_TAG_NAMES = {tag.value: tag.name for tag in Tag}
# The entries whose numeric value is compared. Of the rest, only strings and tags are.
_NUMERIC_TAGS = (
    Tag.STRTAB,
    Tag.STRSZ,
    Tag.SYMTAB,
    Tag.HASH,
    Tag.GNU_HASH,
    Tag.VERSYM,
    Tag.VERNEED,
    Tag.RELA,
    Tag.JMPREL,
)
# Each readelf has its own way to print what is not plain ASCII, so such a string is not compared.
_ANY_STRING = "[?]"

_NUMBER = r"0x[0-9a-fA-F]{1,16}|\d{1,20}"
_HEADER_LINE = re.compile(r"^  (Class|Type|Machine): +(.+)$", re.M)
_SEGMENT_LINE = re.compile(
    rf"^ +(?P<name>{'|'.join(_SEGMENT_NAMES.values())})"
    rf" +(?P<offset>{_NUMBER}) +(?P<address>{_NUMBER}) +(?P<physical_address>{_NUMBER})"
    rf" +(?P<file_size>{_NUMBER}) +(?P<size>{_NUMBER})"
    rf" (?P<flags>[RWE ]{{3}}) (?P<align>{_NUMBER})$",
    re.M,
)
_SEGMENT_NUMBERS = ("offset", "address", "file_size", "size", "align")
_ENTRY_LINE = re.compile(r"^ +0x(?P<tag>[0-9a-fA-F]{16}) \(.*?\) +(?P<value>.*)$", re.M)


def disagreement(readelf: Path, image: Image, dynamic: Dynamic | None) -> str | None:
    """The first fact that readelf does not confirm."""
    flags = ["-h", "-l", "-W"]
    if dynamic:
        flags.append("-d")
    outcome = run_tool(
        [readelf, *flags],
        image.path,
        env={"LANGUAGE": None, "DEBUGINFOD_URLS": ""},
        timeout=_TIMEOUT_SECONDS,
    )
    if "ELF Header:" not in outcome.stdout and image.path.name not in outcome.stderr:
        said = last_lines(outcome.stderr, 5)
        raise BundlerError(
            f"{readelf} {outcome.ending} without reading {image.path}.\n{said}".strip(),
            "Check that it is the readelf of GNU binutils or of LLVM, and that it runs.",
        )
    return compare(outcome.stdout, image, dynamic)


def compare(output: str, image: Image, dynamic: Dynamic | None) -> str | None:
    our_facts, their_facts = _our_facts(image, dynamic), _their_facts(output, dynamic)
    for our_fact, their_fact in zip_longest(our_facts, their_facts, fillvalue="nothing"):
        if not _agree(our_fact, their_fact):
            return f"readelf finds {their_fact} where the loader would find {our_fact}"
    return None


def _agree(our_fact: str, their_fact: str) -> bool:
    if our_fact.endswith(_ANY_STRING):
        return their_fact.startswith(our_fact.removesuffix(_ANY_STRING) + "[")
    return our_fact == their_fact


def _our_facts(image: Image, dynamic: Dynamic | None) -> Iterator[str]:
    yield f"class ELF{image.bits}"
    if dynamic:
        yield f"type DYN for {_MACHINE_NAMES[image.machine]}"
    for segment in image.segments:
        if segment.type in _SEGMENT_NAMES:
            yield _our_segment(segment)
    if dynamic:
        for tag, value in dynamic.entries:
            yield _entry_fact(tag, _our_value(dynamic, tag, value))


def _our_segment(segment: Segment) -> str:
    flags = "".join(letter for bit, letter in _FLAG_LETTERS.items() if segment.flags & bit)
    numbers = [segment.offset, segment.address, segment.file_size, segment.size, segment.align]
    return _segment_fact(_SEGMENT_NAMES[segment.type], flags, numbers)


def _our_value(dynamic: Dynamic, tag: int, value: int) -> str:
    if tag in _NUMERIC_TAGS:
        return hex(value)
    if tag not in LINKAGE_TAGS:
        return ""
    text = dynamic.string(value)
    if text and text.isascii() and text.isprintable():
        return f"[{text}]"
    return _ANY_STRING


def _their_facts(output: str, dynamic: Dynamic | None) -> Iterator[str]:
    header: dict[str, str] = {}
    for field, value in _HEADER_LINE.findall(output):
        header.setdefault(field, value)
    yield f"class {header.get('Class')}"
    if dynamic:
        kind, _, _ = header.get("Type", "").partition(" ")  # "DYN (Shared object file)"
        _, _, machine = header.get("Machine", "").rpartition(" ")  # "Advanced Micro Devices X86-64"
        yield f"type {kind} for {machine}"
    for line in _SEGMENT_LINE.finditer(output):
        numbers = [_parse_number(line[field]) for field in _SEGMENT_NUMBERS]
        yield _segment_fact(line["name"], line["flags"].replace(" ", ""), numbers)
    for line in _ENTRY_LINE.finditer(output):
        tag = int(line["tag"], 16)
        if tag != DT_NULL:
            yield _entry_fact(tag, _their_value(tag, line["value"]))


def _their_value(tag: int, printed: str) -> str:
    if tag in LINKAGE_TAGS:
        _, _, text = printed.partition("[")  # "Shared library: [libc.so]"
        return "[" + text.rstrip()
    number = re.match(_NUMBER, printed)
    if number and tag in _NUMERIC_TAGS:
        return hex(_parse_number(number.group()))
    return ""


def _parse_number(text: str) -> int:
    return int(text, 16 if text.startswith("0x") else 10)


def _segment_fact(name: str, flags: str, numbers: list[int]) -> str:
    return f"segment {name} {flags} {' '.join(map(hex, numbers))}"


def _entry_fact(tag: int, value: str) -> str:
    return f"dynamic entry {_TAG_NAMES.get(tag, hex(tag))} {value}".strip()
