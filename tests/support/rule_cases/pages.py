"""Cases for the page rules, and for damage by stripping."""

import re
import sys

from elfkit import (
    ANDROID,
    PLAIN_CODE,
    build,
    calling,
    need,
    peek,
    poke,
    program,
    run,
    segment_at,
)
from litert_bundler.patch import patch_folder
from litert_bundler.pins import Edits
from litert_bundler.targets import TARGETS

from .fields import (
    P_ALIGN,
    P_MEMSZ,
    P_OFFSET,
    P_VADDR,
    PT_GNU_RELRO,
    PT_LOAD,
    add,
)
from .registry import case, damaged

damaged(
    "one_small_alignment",
    "page-alignment",
    "4096 bytes",
    lambda p: poke(p, segment_at(p, PT_LOAD, 1) + P_ALIGN, "Q", 4096),
)
damaged(
    "offset_off",
    "page-offset",
    "modulo 16384",
    lambda p: add(p, segment_at(p, PT_LOAD, -1) + P_OFFSET, 8),
)
damaged(
    "shared_page",
    "page-overlap",
    "within one page",
    lambda p: add(p, segment_at(p, PT_LOAD) + P_MEMSZ, 0x4000),
)


@case("page-alignment", "4096 bytes")
def dsp_file(folder, bad):
    build(
        folder / "libQnnHtpV75Skel.so",
        calling("qurt_thread"),
        triple="hexagon",
        soname=False,
        page=4096 if bad else 16384,
        link=["-z", "norelro"],
    )


@case("page-overlap", "within one page", also=["page-alignment", "page-offset", "relro-overrun"])
def lief_by_default(folder, bad):
    path = build(
        folder / "liba.so", PLAIN_CODE + 'asm(".text; .space 13000");', link=["-z", "separate-code"]
    )
    if bad:
        script = (
            "import lief, sys; b = lief.parse(sys.argv[1]); "
            "b.add_library('libm.so'); b.write(sys.argv[1])"
        )
        run(sys.executable, "-c", script, path)
    else:
        patch_folder(folder, TARGETS[ANDROID], [Edits("liba.so", add_needed=("libm.so",))])


@case("strip-damage", "After llvm-strip")
def by_old_patchelf(folder, bad):
    patchelf = program("patchelf")
    need(re.search(r" 0\.1[4-7]\.", run(patchelf, "--version")), "patchelf 0.14 to 0.17")
    path = build(folder / "liba.so", cflags=["-g"], link=["--build-id"])
    if bad:
        run(patchelf, "--page-size", "16384", "--add-needed", "libm.so", path)
    else:
        patch_folder(folder, TARGETS[ANDROID], [Edits("liba.so", add_needed=("libm.so",))])
    return path, program("llvm-strip")


@case("page-offset", "modulo 16384")
def by_old_patchelf_and_stripped(folder, bad):
    path, strip = by_old_patchelf(folder, bad)
    run(strip, "--strip-unneeded", path)


@case("relro-overrun", "writable data")
def relro_that_ends_off_a_boundary(folder, bad):
    """Both end within a page. In the neighbour, as in Google's files, that page holds no data."""
    path = build(folder / "liba.so", link=["-z", "common-page-size=4096"])
    relro = segment_at(path, PT_GNU_RELRO)
    assert (peek(path, relro + P_VADDR, "Q") + peek(path, relro + P_MEMSZ, "Q")) % 16384
    if bad:
        add(path, relro + P_MEMSZ, -64)


@case("relro-overrun", "With 4 KB pages the library is mapped only up to")
def relro_past_the_end_from_lld_16(folder, bad):
    code = "static int one(void) { return 1; } int (*const table[])(void) = {one};"
    remedy = [] if bad else ["-z", "common-page-size=4096"]
    build(folder / "liba.so", code, linker="ld.lld-16", link=remedy)
