"""The four page rules. The verifier reports them, and the patcher may not break one."""

from collections.abc import Iterator
from itertools import pairwise

from ..findings.rules import RuleId
from ..targets import Target
from .image import PF_W, PF_X, PT_GNU_RELRO, Image, Segment

# Before this release, glibc checks a segment against its p_align, even if that exceeds a page.
_GLIBC_CHECKS_PAGES_ONLY = (2, 35)

_SMALLEST_PAGE = 4096  # A library for larger pages has to load with these too.

_Fault = tuple[RuleId, str]


def page_faults(image: Image, target: Target) -> dict[RuleId, str]:
    """Each rule that fails, with the message for its first case."""
    faults = [
        *_alignment_faults(image, target),
        *_overlap_faults(image, target.page_size),
        *_relro_faults(image, target),
    ]
    return dict(reversed(faults))  # reversed, so that a rule's first case replaces its later ones


def _page_start(address: int, page: int) -> int:
    return address - address % page


def _page_end(address: int, page: int) -> int:
    return _page_start(address + page - 1, page)


def _nonempty_loads(image: Image) -> list[Segment]:
    return [load for load in image.loads if load.size]


def _alignment_faults(image: Image, target: Target) -> Iterator[_Fault]:
    page = target.page_size
    old_glibc = (
        not target.android and target.floor is not None and target.floor < _GLIBC_CHECKS_PAGES_ONLY
    )
    for load in image.loads:
        is_power_of_two = load.align.bit_count() == 1
        if load.align < page or not is_power_of_two:
            message = f"A PT_LOAD is aligned to {load.align} bytes, and a page has {page}."
            yield RuleId.PAGE_ALIGNMENT, message
        modulus = max(page, load.align) if old_glibc else page
        if load.address % modulus != load.offset % modulus:
            yield (
                RuleId.PAGE_OFFSET,
                f"The PT_LOAD at {load.address:#x} has file offset {load.offset:#x}; "
                f"the two must agree modulo {modulus}.",
            )


def _overlap_faults(image: Image, page: int) -> Iterator[_Fault]:
    for first, second in pairwise(_nonempty_loads(image)):
        if _page_end(first.end, page) > _page_start(second.address, page):
            yield (
                RuleId.PAGE_OVERLAP,
                f"One PT_LOAD ends at {first.end:#x} and the next starts at {second.address:#x}, "
                f"within one page of {page} bytes.",
            )


def _protected_end(relro: Segment, page: int, target: Target) -> int:
    """The loader protects whole pages. Bionic rounds the end up, and glibc rounds it down."""
    return _page_end(relro.end, page) if target.android else _page_start(relro.end, page)


def relro_past_the_end(image: Image, target: Target) -> str | None:
    """A library is mapped only to the end of its last page, so the smallest pages are the worst."""
    last = max((load.end for load in image.loads), default=0)
    for relro in image.segments:
        for page in (_SMALLEST_PAGE, target.page_size) if relro.type == PT_GNU_RELRO else ():
            if _protected_end(relro, page, target) > _page_end(last, page):
                return (
                    f"RELRO ends at {relro.end:#x}. With {page // 1024} KB pages the library is "
                    f"mapped only up to {_page_end(last, page):#x}, so it cannot be opened."
                )
    return None


def _relro_faults(image: Image, target: Target) -> Iterator[_Fault]:
    page = target.page_size
    if message := relro_past_the_end(image, target):
        yield RuleId.RELRO_OVERRUN, message
    for relro in image.segments:
        if relro.type != PT_GNU_RELRO:
            continue
        start, end = _page_start(relro.address, page), _protected_end(relro, page, target)
        for load in _nonempty_loads(image):
            if content := _wrongly_protected(load, relro, start, end):
                yield (
                    RuleId.RELRO_OVERRUN,
                    f"RELRO is {relro.address:#x} to {relro.end:#x}, so {start:#x} to {end:#x} "
                    f"becomes read-only; that takes in {content}.",
                )


def _wrongly_protected(load: Segment, relro: Segment, start: int, end: int) -> str | None:
    """What the segment has between two addresses that must not become read-only."""
    overlap_start, overlap_end = max(start, load.address), min(end, load.end)
    if overlap_start >= overlap_end:
        return None
    if load.flags & PF_X:
        return "code"
    beyond_relro = overlap_start < relro.address or overlap_end > relro.end
    if load.flags & PF_W and beyond_relro:
        return "writable data"
    return None
