"""Telling what a file is from its first bytes."""

from pathlib import Path

_HEAD_SIZE = 512  # one tar header, which has the furthest magic number that we look for
_LFS_POINTER_START = b"version https://git-lfs"
_APPLE_DOUBLE_MAGIC = b"\0\x05\x16\x07"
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


def is_macos_sidecar(path: Path) -> bool:
    """Whether it is the `._NAME` in which macOS's tar and zip keep the attributes of NAME."""
    if not path.name.startswith("._") or not path.is_file():
        return False
    return head_of(path).startswith(_APPLE_DOUBLE_MAGIC)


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
