"""The rules that one file passes or fails by itself."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from .. import targets
from ..elf.dynamic import DF_1_NOOPEN, DF_1_PIE, DF_TEXTREL, Tag
from ..elf.image import (
    EM_AARCH64,
    EM_X86_64,
    PF_W,
    PF_X,
    PT_DYNAMIC,
    PT_GNU_STACK,
    PT_PHDR,
    PT_TLS,
    SEGMENT_HEADER,
    SHT_DYNAMIC,
    SHT_DYNSYM,
    SHT_STRTAB,
    Image,
)
from ..elf.library import Library
from ..elf.pages import page_faults, relro_past_the_end
from ..elf.readelf import disagreement
from ..elf.relocations import highest_symbol_index, relocation_types, symbols_relocated_by
from ..elf.symbols import SHN_UNDEF
from ..engine.cpu_features import needed_features
from ..findings import Finding
from ..findings.rules import BUILD_IT, RuleId, link_for_pages
from ..loader import google_play
from ..loader.bundle import Bundle, sentence
from ..targets import Target

_DYNAMIC_ENTRY_SIZE = 16  # Elf64_Dyn
_FIXED_VALUES = {
    Tag.SYMENT: 24,  # the size of Elf64_Sym
    Tag.RELAENT: 24,  # of Elf64_Rela
    Tag.RELRENT: 8,  # of Elf64_Relr
    Tag.ANDROID_RELRENT: 8,
    Tag.PLTREL: Tag.RELA,
}
_REL_TAGS = (Tag.REL, Tag.RELSZ, Tag.ANDROID_REL, Tag.ANDROID_RELSZ)  # for 32-bit CPUs
_HEADER_ALIGNMENT = 8
_ELFOSABI_SYSV = 0
_ELFOSABI_GNU = 3

# The relocation types that Bionic knows. Those for thread-local storage also need API 29.
_PLAIN_RELOCATIONS = {
    # NONE, ABS64, GLOB_DAT, JUMP_SLOT, RELATIVE and IRELATIVE
    EM_AARCH64: {0, 257, 1025, 1026, 1027, 1032},
    # NONE, 64, PC32, GLOB_DAT, JUMP_SLOT, RELATIVE, 32 and IRELATIVE
    EM_X86_64: {0, 1, 2, 6, 7, 8, 10, 37},
}
_TLS_RELOCATIONS = {  # the module, the offset in it, the offset from the thread, and a descriptor
    EM_AARCH64: {1028, 1029, 1030, 1031},
    EM_X86_64: {16, 17, 18, 36},
}


def _check_pages(image: Image, target: Target) -> Iterator[Finding]:
    for rule, message in sorted(page_faults(image, target).items()):
        if rule is RuleId.RELRO_OVERRUN and relro_past_the_end(image, target):
            remedy = (
                "lld 16 does this to a library that has no writable data. Link it with a newer "
                "lld, such as 19, or put `-Wl,-z,common-page-size=4096` after the page-size flags."
            )
            yield Finding.of(rule, image.path.name, message, remedy)
        elif rule in (RuleId.PAGE_ALIGNMENT, RuleId.RELRO_OVERRUN):
            link = link_for_pages(target.page_size)
            yield Finding.of(
                rule, image.path.name, message, f"{link} {BUILD_IT}", audit_remedy=link
            )
        else:
            yield Finding.of(rule, image.path.name, message)


def check_dsp_file(image: Image, target: Target) -> Iterator[Finding]:
    if loads := google_play.underaligned(image, target):
        yield Finding.of(
            RuleId.PAGE_ALIGNMENT,
            image.path.name,
            f"A PT_LOAD of this Hexagon file is aligned to {loads[0].align} bytes; "
            f"Google Play asks for {google_play.required_alignment(target)}.",
            "The patch step raises p_align where the file's offsets and addresses allow it. "
            "Otherwise link it again with that `max-page-size`, or ship it under assets/.",
        )


def check_library(library: Library, target: Target, readelf: Path) -> Iterator[Finding]:
    # Only the first defect is reported, because the later ones tend to follow from it.
    problem = next(_defects(library, target), None)
    if not problem:
        problem = disagreement(readelf, library.image, library.dynamic)
    if problem:
        yield Finding.of(RuleId.MALFORMED_ELF, library.name, sentence(problem))
    yield from _check_pages(library.image, target)
    yield from _check_code_is_read_only(library)
    yield from _check_stack(library, target)


def _check_code_is_read_only(library: Library) -> Iterator[Finding]:
    dynamic = library.dynamic
    if Tag.TEXTREL in dynamic.values or dynamic.has_flag(Tag.FLAGS, DF_TEXTREL):
        message = "It has relocations in a read-only segment (TEXTREL)."
        yield Finding.of(RuleId.TEXT_RELOCATIONS, library.name, message)
    for load in library.image.loads:
        if load.flags & PF_W and load.flags & PF_X:
            message = f"The PT_LOAD at {load.address:#x} is writable and executable."
            yield Finding.of(RuleId.WRITABLE_CODE, library.name, message)


def _check_stack(library: Library, target: Target) -> Iterator[Finding]:
    stack = library.image.segment(PT_GNU_STACK)
    if stack and stack.flags & PF_X:
        yield Finding.of(RuleId.EXECUTABLE_STACK, library.name, "Its PT_GNU_STACK is executable.")
    elif not stack and not target.android and target.cpu == "x86_64":
        message = "It has no PT_GNU_STACK, which on x86-64 asks for an executable stack."
        yield Finding.of(RuleId.EXECUTABLE_STACK, library.name, message)


def _defects(library: Library, target: Target) -> Iterator[str]:
    """The reasons to call a library malformed, each as a clause."""
    yield from _segment_defects(library)
    yield from _table_defects(library)
    yield from _relocation_defects(library)
    if library.image.sections:  # Bionic requires section headers, and on Linux strip relies on them
        yield from _section_defects(library)
    if target.android:
        yield from _bionic_defects(library.image)
        yield from _bionic_relocation_defects(library)
    else:
        yield from _glibc_defects(library)


def _segment_defects(library: Library) -> Iterator[str]:
    dynamic_segments = [each for each in library.image.segments if each.type == PT_DYNAMIC]
    if len(dynamic_segments) > 1 or library.dynamic.segment.file_size % _DYNAMIC_ENTRY_SIZE:
        yield "its PT_DYNAMIC is not one whole table"
    for load in library.image.loads:
        if load.file_size > load.size:
            yield f"the PT_LOAD at {load.address:#x} is larger in the file than in memory"


def _table_defects(library: Library) -> Iterator[str]:
    values = library.dynamic.values
    wrong_value = any(values.get(tag, fixed) != fixed for tag, fixed in _FIXED_VALUES.items())
    if wrong_value or any(tag in values for tag in _REL_TAGS):
        yield "its symbols or relocations are not in the 64-bit format"
    for tag in (Tag.INIT, Tag.FINI):
        address = values.get(tag)
        if address and not _is_code(library.image, address):
            yield f"its DT_{tag.name} does not point at code"
    if lost := library.symbols.unreachable():
        yield f"its hash table does not lead to its export {lost[0]}"


def _relocation_defects(library: Library) -> Iterator[str]:
    symbols = library.symbols
    if not library.image.section(SHT_DYNSYM) and not any(symbols.exports()):
        return  # nothing in such a file says where its symbol table ends
    index = highest_symbol_index(library)
    if index and index >= symbols.count:
        yield f"a relocation names symbol {index}, and its table has only {symbols.count} symbols"


def _is_code(image: Image, address: int) -> bool:
    return any(load.flags & PF_X and load.address <= address < load.end for load in image.loads)


def _section_defects(library: Library) -> Iterator[str]:
    sections = library.image.sections
    segment = library.dynamic.segment
    candidates = [each for each in sections if each.type == SHT_DYNAMIC or each.name == ".dynamic"]
    if len(candidates) != 1 or candidates[0].type != SHT_DYNAMIC:
        yield "it has no .dynamic section header, or more than one"
        return
    section = candidates[0]
    if section.offset != segment.offset or section.size != segment.file_size:
        yield "the offset or size of its .dynamic section differs from PT_DYNAMIC's"
    elif section.link >= len(sections) or sections[section.link].type != SHT_STRTAB:
        yield "its .dynamic section is not linked to a string table"
    else:
        yield from _string_section_defects(library, section.link)


def _string_section_defects(library: Library, index: int) -> Iterator[str]:
    image, dynamic = library.image, library.dynamic
    strings = image.sections[index]
    if any(each.name == ".dynstr" and each is not strings for each in image.sections):
        yield "its .dynamic section is not linked to .dynstr"
    offset = image.offset_of(dynamic.values[Tag.STRTAB], 0, "the string table")
    size_fits = len(dynamic.strings) <= strings.size <= image.size - offset
    if strings.offset != offset or not size_fits:
        yield "its .dynstr section is not where DT_STRTAB and DT_STRSZ say"


def _bionic_defects(image: Image) -> Iterator[str]:
    if not image.sections:
        yield "it has no section headers, which Android requires"
    elif not image.names_index:
        yield "its e_shstrndx is 0, which Android refuses"
    if image.segments_offset % _HEADER_ALIGNMENT or image.sections_offset % _HEADER_ALIGNMENT:
        yield "its header tables are not aligned to 8 bytes, which Android refuses"
    if not _program_headers_are_loaded(image):
        yield "its program headers lie outside every PT_LOAD, which Android refuses"
    tls = image.segment(PT_TLS)
    if tls and tls.align.bit_count() > 1:
        yield f"its PT_TLS is aligned to {tls.align} bytes, which is not a power of two"


def _bionic_relocation_defects(library: Library) -> Iterator[str]:
    machine = library.image.machine
    known = _PLAIN_RELOCATIONS[machine] | _TLS_RELOCATIONS[machine]
    if unknown := relocation_types(library) - known:
        yield f"it has a relocation of type {min(unknown)}, which Android refuses"
    symbols = library.symbols
    for index in sorted(symbols_relocated_by(library, _TLS_RELOCATIONS[machine])):
        if index >= symbols.count:
            return  # nothing in this file says where its symbol table ends
        is_own = index == 0 or symbols.entry(index).st_shndx != SHN_UNDEF
        if is_own and not library.image.segment(PT_TLS):
            yield "it relocates a thread-local variable of its own, and has no PT_TLS"
        elif is_own and index and not symbols.export(index):
            yield "a thread-local relocation names a local symbol, which Android refuses"


def _program_headers_are_loaded(image: Image) -> bool:
    """Whether Bionic finds them in memory: at PT_PHDR, or else in a first PT_LOAD at offset 0."""
    first_load = image.loads[0]
    if phdr := image.segment(PT_PHDR):
        start = phdr.address
    elif first_load.offset == 0:
        start = first_load.address + image.segments_offset
    else:
        return False
    end = start + SEGMENT_HEADER * len(image.segments)
    for load in image.loads:
        contains_them = load.address <= start and end <= load.address + load.file_size
        file_offset = load.offset + (start - load.address)
        if contains_them and file_offset == image.segments_offset:
            return True
    return False


def _glibc_defects(library: Library) -> Iterator[str]:
    if library.image.os_abi not in (_ELFOSABI_SYSV, _ELFOSABI_GNU):
        yield f"it is marked as being for another system (OS ABI {library.image.os_abi})"
    if library.dynamic.has_flag(Tag.FLAGS_1, DF_1_PIE | DF_1_NOOPEN):
        yield "it is a program, or was linked with `-z nodlopen`, so glibc will not open it"


def check_file_names(bundle: Bundle) -> Iterator[Finding]:
    # Where nothing is extracted, the loader finds a file of any name inside the APK.
    if not bundle.target.android or not bundle.extracted:
        return
    for name in [*bundle.libraries, *bundle.dsp_files]:
        if not (name.startswith("lib") and name.endswith(".so")):
            message = "It is not named lib*.so, so it will not be installed with the app."
            yield Finding.of(RuleId.ANDROID_FILE_NAME, name, message)


def check_cpu_features(library: Library, target: Target) -> Iterator[Finding]:
    if target.cpu_features is None:
        return
    allowed = targets.guaranteed(target.cpu_features, target)
    if excess := needed_features(library) - allowed:
        message = (
            f"It needs a CPU with {', '.join(sorted(excess))}, "
            f"beyond `cpu_features: [{', '.join(target.cpu_features)}]`.\n"
            "On any other CPU, the app crashes or cannot load it."
        )
        yield Finding.of(RuleId.CPU_FEATURES, library.name, message)


def bundle_features(libraries: Iterable[Library]) -> list[str]:
    features: set[str] = set()
    for library in libraries:
        features |= needed_features(library)
    return sorted(features)
