"""Files that Bionic refuses for their relocations or their TLS segment, and files that it loads."""

from dataclasses import replace

import pytest
from elfkit import ANDROID, build, calling, peek, poke, program, run, segment_at, stub
from litert_bundler.loader.bundle import read_bundle
from litert_bundler.targets import TARGETS
from litert_bundler.verify import Tools, verify_bundle
from rule_cases.fields import (
    DT_ANDROID_REL,
    DT_JMPREL,
    DT_PLTREL,
    DT_RELRENT,
    DYNAMIC_ENTRY_SIZE,
    P_ALIGN,
    P_OFFSET,
    PT_DYNAMIC,
    PT_TLS,
)
from tampering import change_symbol

X86 = "android-x86_64"
CODE = calling("puts") + "static int s; int *p = &s; __thread int t = 1; int f(void) { return t; }"


def library(folder, target=ANDROID, code=CODE):
    needs = [stub(folder, "libc.so", "puts __tls_get_addr", target)]
    link = ["-z", "pack-relative-relocs"]
    return build(folder / "bundle" / "liba.so", code, target, needs=needs, link=link)


def verdict(path, target=ANDROID):
    bundle = read_bundle(path.parent, replace(TARGETS[target], floor=(30,)))
    findings = verify_bundle(bundle, Tools(program("readelf"))).findings
    return "\n".join(f"{finding.rule}: {finding.message}" for finding in findings)


def entry_at(path, tag):
    """The file offset of a dynamic entry."""
    offset = peek(path, segment_at(path, PT_DYNAMIC) + P_OFFSET, "Q")
    while peek(path, offset, "Q") != tag:
        offset += DYNAMIC_ENTRY_SIZE
    return offset


def retype_relocation(path, kind):
    poke(path, peek(path, entry_at(path, DT_JMPREL) + 8, "Q") + 8, "I", kind)


DAMAGE = {
    "pltrel": (lambda path: poke(path, entry_at(path, DT_PLTREL) + 8, "Q", 17), "64-bit format"),
    "relrent": (lambda path: poke(path, entry_at(path, DT_RELRENT) + 8, "Q", 4), "64-bit format"),
    "android_rel": (
        lambda path: poke(path, entry_at(path, DT_RELRENT), "Q", DT_ANDROID_REL),
        "64-bit format",
    ),
    "tls_align": (lambda path: poke(path, segment_at(path, PT_TLS) + P_ALIGN, "Q", 3), "3 bytes"),
    "no_tls_segment": (lambda path: poke(path, segment_at(path, PT_TLS), "I", 0), "no PT_TLS"),
    "local_tls_symbol": (lambda path: change_symbol(path, "t", st_info=6), "a local symbol"),
    "unknown_type": (lambda path: retype_relocation(path, 999), "type 999"),
}


@pytest.mark.parametrize("target", [ANDROID, X86])
@pytest.mark.parametrize("name", DAMAGE)
def test_damage_that_bionic_refuses_is_malformed(tmp_path, name, target):
    path = library(tmp_path, target)
    assert verdict(path, target) == ""
    damage, words = DAMAGE[name]
    damage(path)
    assert verdict(path, target).startswith("malformed-elf")
    assert words in verdict(path, target)


@pytest.mark.parametrize(
    ("target", "kind", "refused"),
    [
        (ANDROID, 1024, True),  # COPY
        (ANDROID, 7, True),  # x86-64's JUMP_SLOT
        (ANDROID, 1032, False),  # IRELATIVE
        (X86, 5, True),  # COPY
        (X86, 2, False),  # PC32
    ],
)
def test_each_cpu_has_its_own_relocation_types(tmp_path, target, kind, refused):
    path = library(tmp_path, target)
    retype_relocation(path, kind)
    expected = f"malformed-elf: It has a relocation of type {kind}, which Android refuses."
    assert verdict(path, target) == (expected if refused else "")


def test_a_static_variable_needs_the_segment_too(tmp_path):
    path = library(tmp_path, code="static __thread int t; int *f(void) { return &t; }")
    assert verdict(path) == ""
    poke(path, segment_at(path, PT_TLS), "I", 0)
    assert "no PT_TLS" in verdict(path)


def test_another_librarys_variable_needs_no_segment(tmp_path):
    code = "extern __thread int t; int g(void) { return t; }"
    path = build(tmp_path / "bundle" / "libb.so", code, needs=[library(tmp_path)])
    assert verdict(path) == ""


def test_x86_64_has_no_tls_descriptors(tmp_path):
    code = """
    __thread int t;
    __asm__(".globl f; f: leaq t@tlsdesc(%rip), %rax; call *t@tlscall(%rax); ret");
    """
    path = library(tmp_path, X86, code)
    assert "R_X86_64_TLSDESC" in run(program("readelf"), "-rW", path)
    assert verdict(path, X86).startswith("api-level: It uses TLS descriptors on x86-64")
