"""The ELF64 numbers that the cases need to damage a file. They share nothing with our reader."""

from elfkit import peek, poke

# Offsets of fields in the file header, a program header and a section header.
E_PHOFF, E_SHOFF, E_PHNUM, E_SHNUM, E_SHSTRNDX = 32, 40, 56, 60, 62
P_OFFSET, P_VADDR, P_FILESZ, P_MEMSZ, P_ALIGN = 8, 16, 32, 40, 48
SH_OFFSET, SH_SIZE, SH_LINK = 24, 32, 40

PROGRAM_HEADER_SIZE = 56
DYNAMIC_ENTRY_SIZE = 16
GNU_HASH_HEADER_SIZE = 16

PT_LOAD, PT_DYNAMIC, PT_GNU_STACK, PT_GNU_RELRO = 1, 2, 0x6474E551, 0x6474E552
SHT_DYNAMIC, SHT_DYNSYM, SHT_GNU_HASH = 6, 11, 0x6FFFFFF6
PT_TLS = 7
DT_PLTREL, DT_JMPREL, DT_RELRENT, DT_ANDROID_REL = 20, 23, 37, 0x6000000F
DT_HASH, DT_DEBUG, DT_GNU_HASH = 4, 21, 0x6FFFFEF5


def add(path, offset, amount):
    """Add to the 64-bit field at `offset`."""
    poke(path, offset, "Q", peek(path, offset, "Q") + amount)
