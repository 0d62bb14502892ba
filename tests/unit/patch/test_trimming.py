"""`keep_exports`: what stays, what is refused, and what the checks notice."""

import shutil
import sys

import pytest
from elfkit import ANDROID, HOST, build, calling, dlopen, needs_linux, poke, program, run, stub
from litert_bundler.elf.library import read_library
from litert_bundler.errors import BundlerError
from litert_bundler.patch import patch_folder
from litert_bundler.patch.byte_check import check_bytes_unchanged
from litert_bundler.patch.lief_check import check_with_lief
from litert_bundler.pins import Edits
from litert_bundler.targets import TARGETS

E_SHNUM, E_SHSTRNDX = 60, 62
STRAYS = "".join(f"char stray_{number}_{'x' * 100};" for number in range(400))
POINTING = "int used = 42, *pointer = &used; int answer(void) { return *pointer; }" + STRAYS


def trim(folder, *patterns, target=ANDROID, **options):
    edits = [Edits("liba.so", keep_exports=patterns)]
    return patch_folder(folder, TARGETS[target], edits, **options)


def exports(path):
    rows = run(program("nm"), "-D", "--defined-only", path).splitlines()
    return {row.split()[-1] for row in rows}


def test_names_and_globs(tmp_path):
    library = stub(tmp_path, "liba.so", "one two api_a api_b my_api_a x_end y1 yy")
    made = trim(tmp_path, "one", "api_*", "*_end", "y[0-9]")
    assert made == {"liba.so": ["trimmed the exported symbols from 8 to 5"]}
    assert exports(library) == {"one", "api_a", "api_b", "x_end", "y1"}
    assert b"my_api_a" not in read_library(library).dynamic.strings


@pytest.mark.parametrize("pattern", ["typo", "typo*", "import*", "LiteRt*"])
def test_a_pattern_that_matches_no_export_is_an_error(tmp_path, pattern):
    library = build(tmp_path / "liba.so", calling("imported") + "char stray;")
    before = library.read_bytes()
    with pytest.raises(BundlerError, match="matches none of that file's exports"):
        trim(tmp_path, "use_*", pattern)
    assert library.read_bytes() == before


def test_the_default_patterns_suit_a_runtime_that_hides_litert(tmp_path):
    library = stub(tmp_path, "liba.so", "litert_lm_engine_create stray")
    trim(tmp_path, "litert_lm_*", "LiteRt*")
    assert exports(library) == {"litert_lm_engine_create"}


def test_what_the_bundle_uses_is_kept(tmp_path):
    kept = "api imported weakly looked_up mentioned required_1"
    kept += " JNI_OnLoad Java_a_B_c LiteRtTopKXSampler_Y"
    folder = tmp_path / "bundle"
    library = stub(folder, "liba.so", kept + " stray free read")
    libc = stub(tmp_path, "libc.so", "read dlsym", version="LIBC")
    code = calling("imported", "read", "dlsym") + calling("weakly", weak=True)
    build(
        folder / "libuser.so", code + 'const char *names[] = {"looked_up", "free"};', needs=[libc]
    )
    build(folder / "libquiet.so", 'const char *name = "mentioned";')
    trim(folder, "api", required_exports={"liba.so": ["required_*"]})
    assert exports(library) == set(kept.split())


@pytest.mark.parametrize(
    "code",
    [
        "int shared;",
        "__attribute__((weak)) int shared(void) { return 0; }",
        'void *slot; const struct { char name[32]; void **slot; } table[] = {{"shared", &slot}};',
        'char writable[] = "shared";',
        'const char *names[] = {"plug_shared"};',
    ],
)
def test_a_name_that_a_sibling_defines_or_holds_is_kept(tmp_path, code):
    library = stub(tmp_path, "liba.so", "api shared stray")
    build(tmp_path / "libsibling.so", code)
    trim(tmp_path, "api")
    assert exports(library) == {"api", "shared"}


def test_a_systems_name_or_a_forbidden_one_goes_though_a_sibling_defines_it(tmp_path):
    names = "read inflate _ZN6google8protobuf8internal26fixed_address_empty_stringE"
    library = stub(tmp_path, "liba.so", f"api {names}")
    stub(tmp_path, "libsibling.so", names)
    trim(tmp_path, "api")
    assert exports(library) == {"api"}


@needs_linux
@pytest.mark.parametrize("kind", ["-pie", "-no-pie"])
def test_a_program_of_the_bundle_still_starts(tmp_path, kind):
    code = "int level = 4, api, stray; int two(void) { return 2; }"
    library = build(tmp_path / "liba.so", code, HOST, link=["-Bsymbolic"])
    main = "extern int level; int two(void); int main(void) { return level + two() - 6; }"
    link = [f"-L{tmp_path}", "-la", "-Wl,-rpath,$ORIGIN", kind]
    run(program("gcc"), "-xc", "-", *link, "-o", tmp_path / "tool", input=main)
    trim(tmp_path, "api", target=HOST)
    assert exports(library) == {"api", "level", "two"}
    run(tmp_path / "tool")


@needs_linux
@pytest.mark.parametrize("linker", [None, "ld.bfd", "mold"])
def test_every_version_of_a_name_stays(tmp_path, linker):
    code = """
    int old(void) { return 1; } int new(void) { return 2; }
    __asm__(".symver old, answer@V1"); __asm__(".symver new, answer@@V2");"""
    versions = "V1 { global: stray_*; }; V2 { global: old; new; } V1;"
    library = build(tmp_path / "liba.so", code + STRAYS, HOST, versions=versions, linker=linker)
    trim(tmp_path, "answer", target=HOST)
    assert exports(library) == {"answer@V1", "answer@@V2"}
    assert dlopen(library, "answer").stdout == "2\n"


@needs_linux
@pytest.mark.parametrize("linker", [None, "ld.bfd", "mold"])
def test_trimming_composes_with_earlier_and_later_edits(tmp_path, linker):
    library = build(tmp_path / "liba.so", POINTING, HOST, link=["--build-id"], linker=linker)
    steps = [
        Edits("liba.so", add_needed=("libm.so.6",)),
        Edits("liba.so", keep_exports=("answer", "stray_1*"), add_needed=("libdl.so.2",)),
        Edits("liba.so", keep_exports=("answer",)),
        Edits("liba.so", add_needed=("librt.so.1", "libutil.so.1")),
    ]
    for edits in steps:
        assert patch_folder(tmp_path, TARGETS[HOST], [edits])
        for strip in ("strip", "llvm-strip"):
            run(program(strip), library, "-o", tmp_path / "stripped")
            assert dlopen(tmp_path / "stripped", "answer").stdout == "42\n"
        (tmp_path / "stripped").unlink()
        assert dlopen(library, "answer").stdout == "42\n"
    assert exports(library) == {"answer", "pointer", "used"}


def test_packed_relocations_follow_their_symbols(tmp_path):
    """lld stores the symbol once for `many`, and with each relocation for the others."""
    code = "".join(f"char more_{number};" for number in range(3000))
    code += "".join(f"char used_{number}, *to_{number} = &used_{number};" for number in range(9))
    code += "char shared, *many[] = {&shared, &shared, &shared, &shared}, answer;"
    library = build(tmp_path / "liba.so", code, link=["--pack-dyn-relocs=android"])

    def relocations():
        rows = map(str.split, run(program("llvm-readelf"), "-rW", library).splitlines())
        return {(row[0], row[4]): row[1] for row in rows if "R_AARCH64_ABS64" in row}

    before = relocations()
    trim(tmp_path, "answer")
    assert len(before) == 13
    assert relocations().keys() == before.keys()
    assert relocations() != before


def test_a_library_without_section_headers_is_refused(tmp_path):
    library = build(tmp_path / "liba.so", POINTING)
    before = poke(poke(library, E_SHNUM, "H", 0), E_SHSTRNDX, "H", 0).read_bytes()
    with pytest.raises(BundlerError, match="no section headers"):
        trim(tmp_path, "answer")
    assert library.read_bytes() == before


def test_relocations_of_another_format_are_refused(tmp_path):
    build(tmp_path / "liba.so", POINTING, link=["-z", "rel"])
    with pytest.raises(BundlerError, match="DT_REL table"):
        trim(tmp_path, "answer")


@pytest.mark.parametrize(
    ("section", "at", "words"),
    [
        (".text", 0, "code or data would change in .text"),
        (".data", 0, "code or data would change in .data"),
        (".rela.dyn", 12, "LIEF does not find the relocation"),
        (".rela.dyn", 16, "relocations"),
        (".dynsym", 24 + 8, "LIEF finds that symbol"),
        (".dynstr", 2, "hash table"),
        (".gnu.hash", 12, "hash table"),
        (".hash", 8, "hash table"),
    ],
)
def test_the_checks_notice_each_kind_of_damage(tmp_path, section, at, words):
    path = build(tmp_path / "bundle" / "liba.so", POINTING)
    old = read_library(shutil.copy(path, tmp_path / "liba.so"))
    trim(path.parent, "answer")
    kept = {0}
    for name in ("answer", "pointer", "used"):
        kept.update(old.symbols.definitions_by_index(name))
    new = read_library(path)
    assert check_bytes_unchanged(old, new, old.linkage, TARGETS[ANDROID], trimmed=True) is None
    assert check_with_lief(old, path, old.linkage, kept) is None
    offset = next(each.offset for each in new.image.sections if each.name == section) + at
    if section == ".hash":
        poke(path, offset, "4I", 0, 0, 0, 0)  # all its buckets: a loop would be found on reading
    else:
        poke(path, offset, "B", path.read_bytes()[offset] ^ 1)
    problem = check_bytes_unchanged(
        old, read_library(path), old.linkage, TARGETS[ANDROID], trimmed=True
    )
    assert words in (problem or check_with_lief(old, path, old.linkage, kept))


@needs_linux
def test_a_note_that_code_reads_keeps_its_address(tmp_path):
    """GNU ld puts notes before the tables, where the second program header would go."""
    code = """
    __attribute__((section(".note.mine"))) static const int note[] = {0, 4, 1, 42};
    static const int *volatile held = note;
    int answer(void) { return held[3]; }"""
    library = build(tmp_path / "liba.so", code + STRAYS, HOST, link=["--build-id"], linker="ld.bfd")
    trim(tmp_path, "answer", target=HOST)
    assert dlopen(library, "answer").stdout == "42\n"


@needs_linux
def test_a_variable_that_two_libraries_define_stays_one_variable(tmp_path):
    """C++ defines the static variables of an inline function like this, in each of its users."""
    shared = "__attribute__((weak)) int counter;"
    code = shared + "void bump(void) { counter = 42; } char stray;"
    library = build(tmp_path / "liba.so", code, HOST, link=["-Bsymbolic"])
    code = shared + "void bump(void); int answer(void) { bump(); return counter; }"
    user = build(tmp_path / "libuser.so", code, HOST, needs=[library])
    trim(tmp_path, "bump", target=HOST)
    assert exports(library) == {"bump", "counter"}
    script = f"import ctypes; ctypes.CDLL('{library}', ctypes.RTLD_GLOBAL)"
    script += f"; print(ctypes.CDLL('{user}').answer())"
    assert run(sys.executable, "-I", "-S", "-c", script) == "42\n"
