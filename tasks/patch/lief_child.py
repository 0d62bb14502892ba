"""A program that prints what LIEF finds in ELF files, one fact per line.

Its argument is the directory that holds LIEF. It reads paths from standard input, as JSON strings,
until that is closed. Importing LIEF takes longer than parsing most files, so it is done once, and
each file is parsed in a fork, which takes its memory and any crash with it.

lief_check.py imports this module for the wording of facts, so LIEF is imported only in functions.
"""

import json
import os
import signal
import sys
import traceback
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lief import ELF

END = "end "  # followed by the exit status of the fork
SEGMENT = "segment"
TIME_LIMIT = 300  # seconds for one file

_VER_NDX_GLOBAL = 1  # no version
_VERSYM_HIDDEN = 0x8000
_VER_FLG_BASE = 1
_VER_FLG_WEAK = 2
_TYPE_MASK = 0xFFFFFFFF  # in r_info
_WORD_MASK = (1 << 64) - 1


def fact(item: str, details: str) -> str:
    return f"{item}\t{details}\n"


def linkage_fact(tag: str, names: list[str]) -> str:
    return fact(f"DT_{tag}", ascii(names))


def need_text(name: str, file: str, weak: bool) -> str:
    return f"{name!a} of {file!a}" + (" (weak)" if weak else "")


def version_fact(index: int, text: str) -> str:
    return fact(f"version {index}", text)


def symbol_label(name: str, versym: int, versions: dict[int, str]) -> str:
    """A symbol's name and version. `versions` has the text of each version by its index."""
    if versym == _VER_NDX_GLOBAL or not versions:  # the table goes with the last version
        return ascii(name)
    index = versym & ~_VERSYM_HIDDEN
    hidden = "hidden " if versym & _VERSYM_HIDDEN else ""
    return f"{name!a} with {hidden}version {versions.get(index, index)}"


def outside_label(index: int) -> str:
    return f"{index} (outside the table)"


def symbol_fact(label: str, info: int, other: int, section: int, value: int, size: int) -> str:
    details = f"value {value:#x}, size {size}, st_info {info:#x}, st_other {other}"
    return fact(f"symbol {label}", f"{details}, st_shndx {section}")


def relocation_fact(address: int, kind: int, addend: int, label: str, value: int) -> str:
    details = f"symbol {label} at {value:#x}, type {kind}, addend {addend & _WORD_MASK:#x}"
    return fact(f"the relocation at {address:#x}", details)


def segment_fact(index: int, offset: int, address: int, size: int, align: int) -> str:
    details = f"offset {offset:#x}, address {address:#x}, size {size}, p_align {align}"
    return fact(f"{SEGMENT} {index}", details)


def _text(name: str | bytes) -> str:
    """LIEF gives bytes for a name that is not UTF-8."""
    return name if isinstance(name, str) else name.decode("utf-8", "surrogateescape")


def _linkage_facts(binary: "ELF.Binary") -> Iterator[str]:
    attributes = {"NEEDED": "name", "SONAME": "name", "RPATH": "rpath", "RUNPATH": "runpath"}
    for tag, attribute in attributes.items():
        entries = [entry for entry in binary.dynamic_entries if _tag_name(entry) == tag]
        yield linkage_fact(tag, [_text(getattr(entry, attribute)) for entry in entries])


def _tag_name(entry: "ELF.DynamicEntry") -> str | None:
    return getattr(entry.tag, "name", None)  # a tag that LIEF does not know is a plain number


def _versions(binary: "ELF.Binary") -> dict[int, str]:
    versions = {}
    for definition in binary.symbols_version_definition:
        if not definition.flags & _VER_FLG_BASE:
            versions[definition.ndx] = ascii(_text(definition.auxiliary_symbols[0].name))
    for file in binary.symbols_version_requirement:
        for need in file.get_auxiliary_symbols():
            weak = bool(need.flags & _VER_FLG_WEAK)
            versions[need.other & ~_VERSYM_HIDDEN] = need_text(_text(need.name), file.name, weak)
    return versions


def _label(symbol: "ELF.Symbol", versions: dict[int, str]) -> str:
    version = symbol.symbol_version
    versym = version.value if version else _VER_NDX_GLOBAL
    return symbol_label(_text(symbol.name), versym, versions)


def _relocation_facts(binary: "ELF.Binary", versions: dict[int, str]) -> Iterator[str]:
    symbols = binary.dynamic_symbols
    for table in (binary.dynamic_relocations, binary.pltgot_relocations):
        for each in table:
            if not each.info:  # this is LIEF's name for the symbol's index
                continue
            label, value = outside_label(each.info), 0
            if each.info < len(symbols):
                label, value = _label(symbols[each.info], versions), symbols[each.info].value
            kind = each.r_info(binary.header.identity_class) & _TYPE_MASK
            yield relocation_fact(each.address, kind, each.addend, label, value)


def _facts(binary: "ELF.Binary") -> Iterator[str]:
    for index, each in enumerate(binary.segments):
        position = each.file_offset, each.virtual_address
        yield segment_fact(index, *position, each.virtual_size, each.alignment)
    yield from _linkage_facts(binary)
    versions = _versions(binary)
    for index, text in versions.items():
        yield version_fact(index, text)
    for symbol in binary.dynamic_symbols:
        fields = symbol.information, symbol.other, symbol.shndx, symbol.value, symbol.size
        yield symbol_fact(_label(symbol, versions), *fields)
    yield from _relocation_facts(binary, versions)


def _print_facts(path: str) -> int:
    from lief import ELF

    config = ELF.ParserConfig()
    config.parse_symtab_symbols = config.parse_notes = config.parse_overlay = False
    # LIEF cannot open a file whose name is not UTF-8, and Python can.
    with open(path, "rb") as stream:
        binary = ELF.parse(f"/dev/fd/{stream.fileno()}", config)
    if binary is None:
        print("It does not take the file for an ELF file.", file=sys.stderr)
        return 1
    sys.stdout.writelines(_facts(binary))
    sys.stdout.flush()
    os._exit(0)  # before LIEF spends time on freeing the file


def _run_fork(path: str) -> None:
    status = 1
    try:
        signal.alarm(TIME_LIMIT)
        status = _print_facts(path)
    except MemoryError:
        print("Out of memory.", file=sys.stderr)
    except Exception:
        traceback.print_exc(limit=0)
    finally:
        os._exit(status)


def main() -> None:
    sys.path.append(sys.argv[1])
    import lief

    lief.logging.disable()
    for request in sys.stdin:
        fork = os.fork()
        if not fork:
            _run_fork(json.loads(request))
        status = os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])
        print(f"\n{END}{status}", flush=True)  # a crash may have left a line unfinished
    os._exit(0)


if __name__ == "__main__":
    main()
