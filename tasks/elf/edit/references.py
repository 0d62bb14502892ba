"""Finds out whether a library's own code or data refers to a range of its addresses.

A linker resolves such references itself and leaves no record of those in code, so the instructions
that compilers use to take an address are searched for. Nothing is disassembled.
"""

import re
from collections.abc import Iterator

from ...host.files import CHUNK
from ..image import EM_AARCH64, EM_X86_64, PF_X, SHF_EXECINSTR, Image
from ..library import Library
from ..relocations import pointer_targets

# `lea` or `mov` to a 64-bit register from a distance to the next instruction. The bytes are the
# REX prefix, the opcode and the ModRM byte, and then the distance.
_X86_RIP_RELATIVE = re.compile(
    rb"[\x48\x4c][\x8b\x8d][\x05\x0d\x15\x1d\x25\x2d\x35\x3d](?=(?s:....))"
)
_X86_DISTANCE_SIZE = 4

_ARM_INSTRUCTION_SIZE = 4
_ARM_ADR_OR_ADRP = re.compile(rb"[\x10\x30\x50\x70\x90\xb0\xd0\xf0]")  # an instruction's top byte
_ARM_PAGE = 4096  # the unit of ADRP, whatever the system's page size
_ARM_DISTANCE_BITS = 21
_ARM_ADRP_MASK, _ARM_ADRP = 0x9F000000, 0x90000000
_ARM_ADD_MASK, _ARM_ADD = 0xFFC00000, 0x91000000  # with an immediate operand
_ARM_ACCESS_MASK, _ARM_ACCESS = 0x3B000000, 0x39000000  # a load or store at an immediate offset
_ARM_LOOKAHEAD = 64  # how many instructions after an ADRP are searched for the one that uses it

_OVERLAP = _ARM_LOOKAHEAD * _ARM_INSTRUCTION_SIZE  # of one chunk of code with the next


def refers_to(library: Library, addresses: range) -> bool:
    if any(target in addresses for target in pointer_targets(library)):
        return True
    find_targets = _TARGET_FINDERS[library.image.machine]
    for address, code in _code_chunks(library.image):
        if any(target in addresses for target in find_targets(code, address)):
            return True
    return False


def _code_chunks(image: Image) -> Iterator[tuple[int, bytes]]:
    """Sections are preferred, because an executable segment may hold constants too."""
    spans = [(each.address, each.size) for each in image.sections if each.flags & SHF_EXECINSTR]
    if not spans:
        spans = [(load.address, load.file_size) for load in image.loads if load.flags & PF_X]
    for start, size in spans:
        end = start + size
        for address in range(start, end, CHUNK):
            yield address, image.read(address, min(CHUNK + _OVERLAP, end - address), "its code")


def _x86_targets(code: bytes, address: int) -> Iterator[int]:
    for match in _X86_RIP_RELATIVE.finditer(code):
        end = match.end() + _X86_DISTANCE_SIZE
        yield address + end + int.from_bytes(code[match.end() : end], "little", signed=True)


def _arm_targets(code: bytes, address: int) -> Iterator[int]:
    """ADR gives an address. ADRP gives a page, to which a later instruction adds the rest."""
    whole_size = len(code) - len(code) % _ARM_INSTRUCTION_SIZE
    instructions = memoryview(code)[:whole_size].cast("I")
    top_bytes = code[_ARM_INSTRUCTION_SIZE - 1 :: _ARM_INSTRUCTION_SIZE]
    for match in _ARM_ADR_OR_ADRP.finditer(top_bytes):
        index = match.start()
        instruction = instructions[index]
        here = address + index * _ARM_INSTRUCTION_SIZE
        distance = _arm_distance(instruction)
        if instruction & _ARM_ADRP_MASK != _ARM_ADRP:
            yield here + distance
            continue
        following = instructions[index + 1 : index + _ARM_LOOKAHEAD]
        offset = _arm_offset_in_page(following, _arm_destination(instruction))
        if offset is not None:
            yield (here // _ARM_PAGE + distance) * _ARM_PAGE + offset


def _arm_offset_in_page(following: memoryview, register: int) -> int | None:
    """What the first instruction that uses the page in `register` adds to it."""
    for instruction in following:
        if instruction & _ARM_ADRP_MASK == _ARM_ADRP and _arm_destination(instruction) == register:
            return None
        source = _bits(instruction, low=5, count=5)
        if source != register:
            continue
        immediate = _bits(instruction, low=10, count=12)
        if instruction & _ARM_ADD_MASK == _ARM_ADD:
            return immediate
        if instruction & _ARM_ACCESS_MASK == _ARM_ACCESS:
            return immediate * _arm_access_size(instruction)
    return None


def _arm_access_size(instruction: int) -> int:
    is_whole_vector = _bits(instruction, low=26, count=1) and _bits(instruction, low=23, count=1)
    log_size = 4 if is_whole_vector else _bits(instruction, low=30, count=2)
    return 1 << log_size


def _arm_destination(instruction: int) -> int:
    return _bits(instruction, low=0, count=5)


def _arm_distance(instruction: int) -> int:
    """The signed operand of ADR or ADRP, which is stored in two parts."""
    high, low = _bits(instruction, low=5, count=19), _bits(instruction, low=29, count=2)
    distance = high << 2 | low
    is_negative = distance >> (_ARM_DISTANCE_BITS - 1)
    return distance - (1 << _ARM_DISTANCE_BITS) if is_negative else distance


def _bits(value: int, *, low: int, count: int) -> int:
    return (value >> low) & ((1 << count) - 1)


_TARGET_FINDERS = {EM_X86_64: _x86_targets, EM_AARCH64: _arm_targets}
