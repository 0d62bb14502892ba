"""LIEF against edits that are broken on purpose, and against a machine on which it cannot run."""

import os
import re
import shutil
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from elfkit import ANDROID, LINUX, build, dynamic, needs_linux, poke, program, segment_at, stub
from litert_bundler.elf.dynamic import Tag
from litert_bundler.elf.image import PF_W, PF_X, PT_GNU_RELRO, PT_LOAD, SHF_ALLOC, read_image
from litert_bundler.elf.library import read_library
from litert_bundler.elf.readelf import disagreement
from litert_bundler.elf.records import RELA, SYMBOL
from litert_bundler.errors import BundlerError
from litert_bundler.loader.bundle import read_bundle
from litert_bundler.patch import lief_process, patch_folder, write
from litert_bundler.patch.lief_check import check_segments_with_lief, check_with_lief
from litert_bundler.targets import TARGETS
from litert_bundler.verify import Tools, verify_bundle
from tampering import change_symbol, change_version, renumber_relocation, symbol_index, table_offset

CODE = """
int first = 1, second = 2;
int *pointer = &first;
void malloc(void), free(void), abort(void);
void call(void) { malloc(); free(); abort(); }
"""
VERSIONS = "V1 { global: first; pointer; call; }; V2 { global: second; } V1;"
V2 = 3  # its index
PACKED = ["--pack-dyn-relocs=android"]


def library(folder, target=ANDROID, link=(), **options):
    name, version = ("libc.so", "LIBC") if target == ANDROID else ("libc.so.6", "GLIBC_2.2.5")
    libc = stub(folder / "system", name, "malloc free abort", target, version)
    path = folder / "bundle" / "liba.so"
    return build(path, CODE, target, needs=[libc], versions=VERSIONS, link=link, **options)


def original_of(path):
    return read_library(Path(shutil.copy(path, path.parent.parent)))


def swap_symbol(path):
    renumber_relocation(path, "first", symbol_index(path, "second"))


BROKEN = {
    "plain relocation": (LINUX, [], swap_symbol, "relocation at .* 'second'.*and not .*'first'"),
    "packed relocation": (ANDROID, PACKED, swap_symbol, "relocation at .* 'second'.*not .*'first'"),
    "call": (
        ANDROID,
        PACKED,
        lambda path: renumber_relocation(path, "malloc", symbol_index(path, "free")),
        "relocation at .* 'free'.*and not .*'malloc' with version 'LIBC' of 'libc.so'",
    ),
    "relocation without its symbol": (
        LINUX,
        [],
        lambda path: renumber_relocation(path, "first", 0),
        "does not find the relocation",
    ),
    "version": (
        LINUX,
        [],
        lambda path: change_version(path, "call", V2),
        "'call' with version 'V2'.*not planned",
    ),
    "hidden version": (
        LINUX,
        [],
        lambda path: change_version(path, "second", 0x8000 | V2),
        "'second' with hidden version",
    ),
    "local version": (LINUX, [], lambda p: change_version(p, "second", 0), "with version 0"),
    "hidden, with no version": (
        LINUX,
        [],
        lambda path: change_version(path, "second", 0x8001),
        "'second' with hidden version 1",
    ),
    "value": (ANDROID, [], lambda p: change_symbol(p, "second", st_value=8), "has value 0x8, "),
    "size": (ANDROID, [], lambda p: change_symbol(p, "second", st_size=2), "size 2, .*size 4"),
    "section": (ANDROID, [], lambda p: change_symbol(p, "second", st_shndx=1), "st_shndx 1, and"),
    "type": (ANDROID, [], lambda p: change_symbol(p, "second", st_info=0x12), "0x12, .*0x11"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_it_catches_what_readelf_and_the_rules_pass(tmp_path, name):
    target, link, damage, words = BROKEN[name]
    path = library(tmp_path, target, link)
    old = original_of(path)
    assert check_with_lief(old, path, old.linkage, None) is None
    damage(path)

    readelf, new = program("readelf"), read_library(path)
    assert disagreement(readelf, new.image, new.dynamic) is None
    assert verify_bundle(read_bundle(path.parent, TARGETS[target]), Tools(readelf)).findings == []
    assert re.search(words, check_with_lief(old, path, old.linkage, None))


def test_it_wants_the_planned_linkage_and_only_the_kept_symbols(tmp_path):
    path = library(tmp_path)
    old = read_library(path)
    wanted = replace(old.linkage, needed=("libc.so", "libm.so"))
    assert "has ['libc.so'], and not ['libc.so', 'libm.so']" in check_with_lief(
        old, path, wanted, None
    )
    needs = tuple(replace(need, file="libm.so") for need in old.linkage.version_needs)
    assert "of 'libm.so'" in check_with_lief(
        old, path, replace(old.linkage, version_needs=needs), None
    )
    kept = set(range(old.symbols.count)) - {symbol_index(path, "second")}
    assert "finds symbol 'second'" in check_with_lief(old, path, old.linkage, kept)


@pytest.mark.parametrize(("tag", "record"), [(Tag.SYMTAB, SYMBOL), (Tag.JMPREL, RELA)])
def test_it_counts_symbols_and_relocations(tmp_path, tag, record):
    """The original has an entry twice. The copy has another entry twice, and the same set."""
    path = library(tmp_path)
    old_path = Path(shutil.copy(path, tmp_path))
    first = table_offset(path, tag)
    if tag == Tag.SYMTAB:
        first += SYMBOL.size  # the three imports follow the null symbol
    for file, repeated in ((old_path, 0), (path, 1)):
        entry = file.read_bytes()[first + repeated * record.size :][: record.size]
        poke(file, first + 2 * record.size, f"{record.size}s", entry)
    old = read_library(old_path)
    assert check_with_lief(old, old_path, old.linkage, None) is None
    assert "more often than was planned" in check_with_lief(old, path, old.linkage, None)


def test_it_counts_as_we_do_where_two_tables_share_relocations(tmp_path):
    path = library(tmp_path)
    dynamic = read_library(path).dynamic
    values = dynamic.values
    assert values[Tag.RELA] + values[Tag.RELASZ] == values[Tag.JMPREL]
    position = [entry.d_tag for entry in dynamic.entries].index(Tag.RELASZ)
    both_sizes = values[Tag.RELASZ] + values[Tag.PLTRELSZ]
    poke(path, dynamic.segment.offset + 16 * position + 8, "Q", both_sizes)
    old = read_library(path)
    assert check_with_lief(old, path, old.linkage, None) is None


def test_it_wants_the_planned_alignment_of_a_hexagon_file(tmp_path):
    path = build(tmp_path / "libskel.so", triple="hexagon", page=4096)
    segments = read_image(path).segments
    assert check_segments_with_lief(path, path, segments) is None
    wanted = [replace(each, align=16384) if each.align == 4096 else each for each in segments]
    assert check_segments_with_lief(path, path, wanted).endswith("p_align 16384")


def test_an_edit_that_only_lief_objects_to_is_not_kept(tmp_path, monkeypatch):
    path = library(tmp_path, link=PACKED, soname=False)
    before = path.read_bytes()
    # Damage that comes after our own checks stands for damage that they are blind to.
    monkeypatch.setattr(
        write, "check_bytes_unchanged", lambda old, new, *_, **__: swap_symbol(new.path)
    )
    with pytest.raises(BundlerError, match=r"liba\.so .* edited safely: LIEF finds .*'second'"):
        patch_folder(path.parent, TARGETS[ANDROID])
    assert path.read_bytes() == before


def test_names_that_are_not_plain_text(tmp_path):
    folder = tmp_path / os.fsdecode(b"a\xff\n")
    folder.mkdir()
    path = build(tmp_path / "liba.so", "int odd_name = 1;", soname=False, link=["--strip-all"])
    poke(path, path.read_bytes().index(b"odd_name"), "4s", b"\xff\t\n'")
    path = path.rename(folder / path.name)
    patch_folder(folder, TARGETS[ANDROID])
    assert dynamic(path, "SONAME") == ["liba.so"]


def test_one_child_serves_every_thread_and_outlives_a_file_that_it_cannot_read(tmp_path):
    path = library(tmp_path)
    old = read_library(path)
    (tmp_path / "text").write_text("no library")
    lief_process.start()
    with lief_process.facts_of(path) as facts:
        assert list(facts)
    child = lief_process._child
    with ThreadPoolExecutor(4) as pool:
        paths = [path, tmp_path / "text"] * 4
        verdicts = list(pool.map(lambda each: check_with_lief(old, each, old.linkage, None), paths))
    assert verdicts[0::2] == [None] * 4
    assert all("LIEF cannot read the result" in verdict for verdict in verdicts[1::2])
    assert lief_process._child is child


def check_while_lief_gets(number, folder):
    """LIEF waits to read a pipe, and gets the signal meanwhile."""
    old = read_library(library(folder))
    assert check_with_lief(old, old.path, old.linkage, None) is None
    pid = lief_process._child.process.pid
    os.mkfifo(folder / "pipe")

    def send():
        children = Path(f"/proc/{pid}/task/{pid}/children")
        while not children.read_text():
            time.sleep(0.01)
        os.kill(int(children.read_text()), number)

    threading.Thread(target=send, daemon=True).start()
    return check_with_lief(old, folder / "pipe", old.linkage, None)


@needs_linux
def test_a_crash_is_the_fault_of_the_file_and_a_kill_that_of_the_host(tmp_path):
    assert "signal 11" in check_while_lief_gets(signal.SIGSEGV, tmp_path / "crash")
    with pytest.raises(BundlerError, match=r"LIEF was killed by signal 9 .* could not be made"):
        check_while_lief_gets(signal.SIGKILL, tmp_path / "kill")


@pytest.mark.parametrize(
    ("python", "words"),
    [("/no/python", "python cannot be started"), ("false", "LIEF exited with status 1")],
)
def test_a_lief_that_cannot_start_is_a_fault_of_the_host(tmp_path, monkeypatch, python, words):
    old = read_library(library(tmp_path))
    monkeypatch.setattr(lief_process, "_child", None)
    monkeypatch.setattr(sys, "executable", python)
    with pytest.raises(BundlerError, match=words):
        check_with_lief(old, old.path, old.linkage, None)


def test_our_own_check_wants_the_planned_linkage_too(tmp_path):
    old = read_library(library(tmp_path))
    wanted = replace(old.linkage, soname="libb.so")
    assert write.check_bytes_unchanged(old, old, old.linkage, TARGETS[ANDROID]) is None
    assert "linkage that was asked for" in write.check_bytes_unchanged(
        old, old, wanted, TARGETS[ANDROID]
    )


def hide_relro(path):
    poke(path, segment_at(path, PT_GNU_RELRO), "I", 0)


def make_code_writable(path):
    index = next(at for at, load in enumerate(read_image(path).loads) if load.flags & PF_X)
    poke(path, segment_at(path, PT_LOAD, index) + 4, "I", PF_X | PF_W)


def drop_last_section(path):
    count = len(read_image(path).sections)
    poke(path, 60, "H", count - 1)  # e_shnum


def change_flags_of_text(path):
    image = read_image(path)
    index = [section.name for section in image.sections].index(".text")
    poke(path, image.sections_offset + 64 * index + 8, "Q", SHF_ALLOC)


@pytest.mark.parametrize(
    ("damage", "trimmed", "words"),
    [
        (make_code_writable, False, "its segments would change"),
        (hide_relro, True, "its segments would change"),
        (drop_last_section, True, "its sections would change"),
        (change_flags_of_text, True, "would change in .text"),
        (make_code_writable, True, "would change in .text"),
    ],
)
def test_our_own_check_sees_segments_sections_and_mappings(tmp_path, damage, trimmed, words):
    path = library(tmp_path)
    old = original_of(path)

    def problem():
        new = read_library(path)
        return write.check_bytes_unchanged(old, new, old.linkage, TARGETS[ANDROID], trimmed=trimmed)

    assert problem() is None
    damage(path)
    assert words in problem()
