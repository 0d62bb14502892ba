"""The strings among a library's constants, and the CPU features that it names."""

import pytest
from elfkit import LINUX, build, calling, checking_cpu, peek, poke, program, run, segment_at
from litert_bundler.elf.library import read_library
from litert_bundler.engine import constants
from litert_bundler.engine.constants import Prefix, strings_with
from litert_bundler.engine.cpu_features import needed_features

PT_GNU_PROPERTY = 0x6474E553


def test_no_string_is_lost_or_cut_between_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "_CHUNK_SIZE", 100)
    names = {f"LiteRtTopK{number}_{'x' * number}" for number in range(200)}
    strings = ", ".join(f'"{name}"' for name in sorted(names))
    path = build(tmp_path / "liba.so", f"const char *const names[] = {{{strings}}};")
    assert strings_with(Prefix.SAMPLER, read_library(path)) == names


@pytest.mark.parametrize("sections", [True, False])
def test_symbols_and_variables_are_not_constants(tmp_path, sections):
    code = 'const char *a = "libLiteRtTopKa.so"; char b[] = "LiteRtTopKb";' + calling("LiteRtTopKc")
    path = build(tmp_path / "liba.so", code)
    if not sections:
        poke(path, 60, "HH", 0, 0)  # e_shnum and e_shstrndx
    assert strings_with(Prefix.SAMPLER, read_library(path)) == {"LiteRtTopKa.so"}


def test_a_file_is_read_once_for_all_prefixes(tmp_path):
    path = build(tmp_path / "liba.so", checking_cpu("lse"))
    library = read_library(path)
    assert not strings_with(Prefix.SAMPLER, library)
    path.unlink()
    assert needed_features(library) == {"lse"}


def test_a_format_string_names_no_feature(tmp_path):
    path = build(tmp_path / "liba.so", checking_cpu("%s", "sse4.1"), LINUX)
    assert needed_features(read_library(path)) == {"sse4.1"}


@pytest.mark.parametrize("level", ["x86-64-baseline", "x86-64-v2", "x86-64-v3", "x86-64-v4"])
def test_the_isa_note_is_read_as_readelf_reads_it(tmp_path, level):
    link = ["-z", level, "-z", "ibt", "--build-id"]  # with another property and another note
    path = build(tmp_path / "liba.so", target=LINUX, linker="ld", link=link)
    assert f"x86 ISA needed: {level}" in run(program("readelf"), "-nW", path)
    assert needed_features(read_library(path)) == {level} - {"x86-64-baseline"}


@pytest.mark.parametrize("field", [0, 4, 20], ids=["n_namesz", "n_descsz", "pr_datasz"])
def test_a_damaged_note_does_not_stop_the_reading(tmp_path, field):
    code = checking_cpu("aes")
    path = build(tmp_path / "liba.so", code, LINUX, linker="ld", link=["-z", "x86-64-v2"])
    note = peek(path, segment_at(path, PT_GNU_PROPERTY) + 8, "Q")
    poke(path, note + field, "I", 0xFFFFFFFF)
    assert needed_features(read_library(path)) - {"x86-64-v2"} == {"aes"}
