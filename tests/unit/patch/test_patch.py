import lief
import pytest
from elfkit import (
    ANDROID,
    HOST,
    LINUX,
    RUNTIME_CODE,
    SAMPLER,
    SAMPLER_CODE,
    build,
    calling,
    dlopen,
    dynamic,
    needs_linux,
    poke,
    program,
    run,
    runtime,
    stub,
)
from litert_bundler.elf.image import PT_NOTE, read_image
from litert_bundler.elf.library import read_library
from litert_bundler.errors import BundlerError
from litert_bundler.examine.audit import audit
from litert_bundler.patch import patch_folder, write
from litert_bundler.patch.byte_check import check_bytes_unchanged
from litert_bundler.patch.lief_check import check_with_lief
from litert_bundler.pins import Edits
from litert_bundler.targets import TARGETS


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "bundle"


def patch(folder, target=ANDROID, *edits, **options):
    """Patch, and see that a second patch changes nothing."""
    made = patch_folder(folder, TARGETS[target], edits, **options)
    once = {path: path.read_bytes() for path in folder.iterdir()}
    assert patch_folder(folder, TARGETS[target], edits, **options) == {}
    assert once == {path: path.read_bytes() for path in folder.iterdir()}
    return made


@pytest.mark.parametrize(
    "code", [SAMPLER_CODE, "extern int kLiteRtRuntimeBuiltin; int *p = &kLiteRtRuntimeBuiltin;"]
)
def test_the_provider_of_a_function_or_of_data_is_added_last(folder, tmp_path, code, capsys):
    untouched = runtime(folder).read_bytes()
    sampler = build(
        folder / SAMPLER, code, needs=[stub(tmp_path, "libm.so"), stub(tmp_path, "libc.so")]
    )
    assert patch(folder) == {SAMPLER: ["added DT_NEEDED libLiteRtLm.so"]}
    assert dynamic(sampler, "NEEDED") == ["libm.so", "libc.so", "libLiteRtLm.so"]
    assert (folder / "libLiteRtLm.so").read_bytes() == untouched
    assert capsys.readouterr().err.count("uses libLiteRtLm.so without linking it") == 1


def test_a_separate_litert_is_the_provider(folder):
    litert = build(folder / "libLiteRt.so", "int LiteRtCreateEnvironment(void) { return 0; }")
    runtime(folder, code="void litert_lm_engine_create(void) {}", needs=[litert])
    build(folder / SAMPLER, SAMPLER_CODE)
    assert patch(folder) == {SAMPLER: ["added DT_NEEDED libLiteRt.so"]}


def test_a_sampler_that_upstream_has_fixed_is_left_alone(folder):
    build(folder / SAMPLER, SAMPLER_CODE, needs=[runtime(folder)])
    assert patch(folder) == {}


def test_a_global_runtime_needs_no_edit(folder):
    runtime(folder, link=["-z", "global"])
    build(folder / SAMPLER, SAMPLER_CODE)
    assert patch(folder) == {}


def test_two_providers_need_a_choice(folder):
    runtime(folder)
    build(folder / "libLiteRt.so", RUNTIME_CODE)
    sampler = build(folder / SAMPLER, SAMPLER_CODE)
    with pytest.raises(BundlerError, match=r"(?s)libLiteRt.so, libLiteRtLm.so.*patch:"):
        patch(folder)
    patch(folder, ANDROID, Edits(SAMPLER, add_needed=("libLiteRt.so",)))
    assert dynamic(sampler, "NEEDED") == ["libLiteRt.so"]


@pytest.mark.parametrize("soname", [False, "liblitert-lm.so"])
def test_a_rename_is_followed_by_the_soname_and_by_dependants(folder, tmp_path, soname):
    options = {"soname": soname, "versions": "V1 { global: *; };"}
    old = build(tmp_path / "liblitert-lm.so", RUNTIME_CODE, **options)
    sampler = build(folder / SAMPLER, SAMPLER_CODE, needs=[old])
    renamed = old.rename(folder / "libLiteRtLm.so")
    patch(folder, former_names={"liblitert-lm.so": "libLiteRtLm.so"})
    assert dynamic(renamed, "SONAME") == dynamic(sampler, "NEEDED") == ["libLiteRtLm.so"]
    assert audit([folder]).findings == []


@pytest.mark.parametrize(
    ("link", "runpath"),
    [
        (["--disable-new-dtags", "-rpath", "$ORIGIN:third_party/swiftshader"], "$ORIGIN"),
        (["-rpath", "/home/build/out"], "$ORIGIN"),
        (["-rpath", "$ORIGIN/../../_solib_k8/x:/opt/vendor/lib"], "$ORIGIN:/opt/vendor/lib"),
        (["-rpath", "$ORIGIN/../lib"], "$ORIGIN/../lib"),
    ],
)
def test_an_unsafe_search_path_becomes_origin(folder, link, runpath):
    library = build(folder / "liba.so", target=LINUX, link=link)
    patch(folder, LINUX)
    assert (dynamic(library, "RPATH"), dynamic(library, "RUNPATH")) == ([], [runpath])


@needs_linux
def test_a_replacement_covers_the_version_needs_and_both_sides_find_their_sibling(folder, tmp_path):
    absent = build(tmp_path / "libLiteRt.so", RUNTIME_CODE, HOST, versions="V1 { global: *; };")
    engine = runtime(folder, HOST, link=[], versions="V1 { global: *; };")
    sampler = build(folder / SAMPLER, SAMPLER_CODE, HOST, needs=[absent])
    assert "libLiteRt.so" in dlopen(sampler).stderr
    patch(folder, HOST, Edits(SAMPLER, replace_needed=(("libLiteRt.so", "libLiteRtLm.so"),)))
    assert "File: libLiteRtLm.so" in run(program("readelf"), "-V", sampler, env={"LC_ALL": "C"})
    assert dlopen(sampler, "LiteRtTopKOpenClSampler_Create").stdout == "42\n"
    assert dynamic(engine, "RUNPATH") == ["$ORIGIN"]


@needs_linux
def test_removing_a_dependency_removes_its_version_needs(folder, tmp_path):
    absent = build(tmp_path / "libLiteRt.so", RUNTIME_CODE, HOST, versions="V1 { global: *; };")
    runtime(folder, HOST)
    sampler = build(folder / SAMPLER, SAMPLER_CODE, HOST, needs=[absent])
    patch(folder, HOST, Edits(SAMPLER, remove_needed=("libLiteRt.so",)))
    assert dlopen(sampler, "LiteRtTopKOpenClSampler_Create").stdout == "42\n"


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        (Edits("libb.so"), "Did you mean 'liba.so'"),
        (Edits("liba.so", replace_needed=(("x", "y"),)), "does not need"),
    ],
)
def test_an_entry_that_cannot_apply_is_an_error(folder, edits, words):
    build(folder / "liba.so")
    with pytest.raises(BundlerError, match=words):
        patch(folder, ANDROID, edits)


def test_a_weak_import_gets_its_system_library_if_every_device_has_it(folder):
    library = build(
        folder / "liba.so",
        calling("AHardwareBuffer_allocate", "AAudio_createStreamBuilder", "__gcov_dump", weak=True),
    )
    patch(folder)
    assert dynamic(library, "NEEDED") == ["libandroid.so"]


def test_a_full_string_table_finds_room_in_a_shared_tail(folder):
    names = ["a_name_that_is_long_enough", "and_a_name_that_is_long_enough"]
    code = "".join(f"int {name}(void) {{ return {value}; }}" for value, name in enumerate(names))
    library = build(folder / "liba.so", code, HOST or LINUX, soname=False, link=["-z", "now"])
    size = library.stat().st_size
    patch(folder, HOST or LINUX)
    assert (library.stat().st_size, dynamic(library, "SONAME")) == (size, ["liba.so"])
    assert not HOST or [dlopen(library, name).stdout for name in names] == ["0\n", "1\n"]


@needs_linux
@pytest.mark.parametrize("linker", [None, "ld.bfd"])
def test_the_build_id_stays_where_a_crash_reporter_finds_it(folder, linker):
    note = 'asm(".section .note.first,\\"a\\",@note; .balign 4;'
    note += ' .long 4, 0, 1; .asciz \\"abc\\"; .text");'
    library = build(
        folder / "liba.so",
        note + "int f(void) { return 1; }",
        HOST,
        soname=False,
        link=["--build-id=0x0123abcd"],
        linker=linker,
    )
    patch(folder, HOST)
    image = read_image(library)
    assert any(
        bytes.fromhex("0123abcd") in image.read(s.address, s.size, "")
        for s in image.segments
        if s.type == PT_NOTE
    )


def test_a_write_that_goes_wrong_is_not_kept(folder, monkeypatch):
    """The real LIEF, left to its defaults, stands in for an editor with a fault."""

    def by_lief(stream, library, wanted, page_size):
        binary = lief.parse(str(library.path))
        binary.add(lief.ELF.DynamicSharedObject(wanted.soname))
        binary.write(stream.name)

    monkeypatch.setattr(write, "set_linkage", by_lief)
    library = build(folder / "liba.so", soname=False)
    before = library.read_bytes()
    with pytest.raises(BundlerError, match=r"would break (page-|relro-)"):
        patch(folder)
    assert library.read_bytes() == before


@pytest.mark.parametrize(
    ("section", "at", "words"),
    [
        (".text", 0, "code or data"),
        (".data", 0, "code or data"),
        (".rela.dyn", 16, "code or data"),
        (".dynsym", 24 + 8, "LIEF finds that symbol"),
        (".dynstr", 2, "hash table"),
        (".dynamic", 16 * 2 + 8, "dynamic entries"),
        (None, 0, "grow by"),
    ],
)
def test_the_checks_notice_each_kind_of_damage(tmp_path, section, at, words):
    old, path = read_library(build(tmp_path / "old" / "liba.so")), build(tmp_path / "liba.so")
    assert check_bytes_unchanged(old, read_library(path), old.linkage, TARGETS[ANDROID]) is None
    if section:
        poke(path, next(s.offset for s in old.image.sections if s.name == section) + at, "B", 0x18)
    else:
        path.write_bytes(path.read_bytes() + bytes(262_145))
    problem = check_bytes_unchanged(old, read_library(path), old.linkage, TARGETS[ANDROID])
    assert words in (problem or check_with_lief(old, path, old.linkage, None))


@needs_linux
@pytest.mark.parametrize("linker", [None, "ld.bfd"])
@pytest.mark.parametrize("strip_between", [False, True])
def test_a_patched_file_can_be_patched_further(folder, linker, strip_between):
    library = build(
        folder / "liba.so",
        target=HOST,
        soname=False,
        link=["--build-id", "-z", "now"],
        linker=linker,
    )
    names = [
        "libm.so.6",
        "libdl.so.2",
        "librt.so.1",
        "libutil.so.1",
        "libpthread.so.0",
        "libc.so.6",
    ]
    for count, name in enumerate(names, 1):
        patch(folder, HOST, Edits("liba.so", add_needed=(name,)))
        stripped = library if strip_between else folder.parent / "stripped.so"
        run(program("strip"), "--strip-unneeded", library, "-o", stripped)
        assert dynamic(stripped, "NEEDED") == names[:count]
        assert dlopen(library, "answer").stdout == dlopen(stripped, "answer").stdout == "42\n"


def test_two_needed_providers_of_one_symbol_need_a_choice(folder):
    for name in "ab":
        stub(folder, f"lib{name}.so", f"only_{name} both")
    build(folder / "libuser.so", calling("only_a", "only_b", "both"))
    with pytest.raises(BundlerError, match="imports both"):
        patch(folder)


@needs_linux
def test_code_right_after_the_program_headers(folder, tmp_path):
    """Red Hat's ld, and so manylinux, lays libraries out like this."""
    (tmp_path / "script").write_text(
        "SECTIONS { . = SIZEOF_HEADERS; .note.gnu.build-id : { *(.note.gnu.build-id) }"
        " .text : { *(.text*) }"
        " . = ALIGN(0x10000); .dynsym : { *(.dynsym) } .eh_frame : { *(.eh_frame) }"
        " . = ALIGN(0x10000); .data : { *(.data*) } }"
    )
    link = ["--build-id=0x0123abcd", "-z", "noseparate-code", "-T", tmp_path / "script"]
    library = build(folder / "liba.so", target=HOST, soname=False, link=link, linker="ld.bfd")
    patch(folder, HOST)
    assert read_image(library).segment(PT_NOTE) is None
    run(program("strip"), library)
    assert dlopen(library, "answer").stdout == "42\n"
    assert "0123abcd" in run(program("readelf"), "-n", library)
