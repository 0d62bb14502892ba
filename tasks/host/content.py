"""Telling what a file is from its first bytes."""

from pathlib import Path

_HEAD_SIZE = 512  # one tar header, which has the furthest magic number that we look for
_LFS_POINTER_START = b"version https://git-lfs"
_OTHER_FORMATS = {
    b"MZ": "Windows",
    b"\xce\xfa\xed\xfe": "Apple's systems",
    b"\xcf\xfa\xed\xfe": "Apple's systems",
    b"\xca\xfe\xba\xbe": "Apple's systems",  # several architectures in one file
    b"\x01\xf7": "AIX",
    b"\0asm": "WebAssembly",
}


def head_of(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_HEAD_SIZE)


def is_lfs_pointer(path: Path) -> bool:
    return head_of(path).startswith(_LFS_POINTER_START)


def system_without_elf(head: bytes) -> str | None:
    """The system whose own format of library this file is in, if that is not ELF."""
    for magic, system in _OTHER_FORMATS.items():
        if head.startswith(magic):
            return system
    return None


def describe_content(head: bytes) -> str | None:
    """Describe a file that is one of the usual results of a failed download. Otherwise None."""
    if not head:
        return "empty"
    if head.startswith(_LFS_POINTER_START):
        return "a Git LFS pointer, not the file that it stands for"
    if head.lstrip().lower().startswith((b"<!doctype html", b"<html", b"<?xml")):
        return "a web page"
    return None
