"""Random edits to varied libraries, checked by readelf, llvm-strip and the real loader."""

import random
import shutil
from dataclasses import replace

import pytest
from elfkit import HOST, PLAIN_CODE, build, dlopen, dynamic, needs_linux, program, run
from litert_bundler.loader.bundle import read_bundle
from litert_bundler.patch import patch_folder
from litert_bundler.pins import Edits
from litert_bundler.targets import TARGETS
from litert_bundler.verify import Tools, verify_bundle

CODE = """
int provided(void);
static int first(void) {{ return 1; }}
int (*table[])(void) = {{first, provided, first}};
int numbers[{data}] = {{ {value} }}, *inside = &numbers[0], zeros[{bss}], *far = &zeros[{bss} - 1];
static const char *const words[] = {{"zero", "one", "two"}};
static int started, which = 2;
{local} int tls = 5;
__attribute__((constructor)) static void start(void) {{ started = 100; which += zeros[0]; }}
int answer(void) {{
    return table[0]() + table[1]() + *inside + *far + started + tls + words[which][1];
}}
"""
EXPECTED = 1 + 1000 + 100 + 5 + ord("w")
# Without the constant, GNU ld starts a segment with .interp, and llvm-strip 14 breaks even that.
INTERP = """
const char constant[] = "read-only";
const char interpreter[] __attribute__((section(".interp"))) = "/lib/ld.so";
"""
LINKERS = [(name, None) for name in TARGETS]  # None stands for lld
if HOST:
    LINKERS += [(HOST, "ld.bfd"), (HOST, "mold")]
ON_EVERY_HOST = [
    "libm.so.6",
    "libdl.so.2",
    "librt.so.1",
    "libutil.so.1",
    "libpthread.so.0",
    "libc.so.6",
]


def assert_answers_even_when_stripped(library, expected):
    assert dlopen(library, "answer").stdout == f"{expected}\n"
    for strip in ("strip", "llvm-strip"):
        copy = library.with_name("stripped.so")
        run(program(strip), "--strip-unneeded", library, "-o", copy)
        loaded = dlopen(copy, "answer")
        assert loaded.stdout == f"{expected}\n", f"{strip}: {loaded.stderr}"
        copy.unlink()


def layout(rng, name, linkers=(None, "ld.bfd", "mold")):
    target = TARGETS[name]
    linker = rng.choice(linkers) if name == HOST else None
    choices = [
        [[], ["-z", "now"]],
        [["-z", "relro"], ["-z", "norelro"]],
        [[], ["--build-id=sha1"]],
        [[], ["-s"]],
        [["-z", "separate-code"], ["-z", "noseparate-code"]],
        [[f"--hash-style={style}"] for style in ("gnu", "sysv", "both")],
        [[], ["-Bsymbolic"]],
        [
            [],
            ["-rpath", "build/out"],
            ["--disable-new-dtags", "-rpath", "/home/someone/a/long/way/down"],
        ],
    ]
    if not linker:
        choices.append([[], ["--no-rosegment"], ["-z", "separate-loadable-segments"]])
    if target.android:
        choices.append(
            [[], *([f"--pack-dyn-relocs={kind}"] for kind in ("android", "relr", "android+relr"))]
        )
    return {
        "link": [flag for options in choices for flag in rng.choice(options)],
        "linker": linker,
        "page": rng.choice([target.page_size, 65536]),
        "soname": rng.choice([True, False, "libold.so"]),
        "versions": rng.choice([None, "OWN { global: *; };"]),
        "cflags": rng.choice([[], ["-g"]]),
    }


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("name", TARGETS)
def test_random_edits_are_sound(tmp_path, name, seed):
    rng, folder = random.Random(f"{name} {seed}"), tmp_path / "bundle"
    target = replace(TARGETS[name], floor=None)
    versions = rng.choice([None, "V1 { global: *; };"])
    provider = build(
        folder / f"lib{'p' * rng.randint(1, 60)}.so",
        "int provided(void) { return 1000; }",
        name,
        versions=versions,
    )
    gone = build(
        tmp_path / "libgone.so", "int provided(void) { return 0; }", name, versions=versions
    )
    needs, edits = rng.choice(
        [
            ([], Edits("liba.so")),
            (
                [provider],
                Edits("liba.so", add_needed=("libm.so" if target.android else "libm.so.6",)),
            ),
            ([gone], Edits("liba.so", replace_needed=((gone.name, provider.name),))),
            ([gone], Edits("liba.so", remove_needed=(gone.name,))),
        ]
    )
    value, local = rng.randrange(1000), "" if target.android else rng.choice(["", "__thread"])
    code = CODE.format(
        data=rng.randint(1, 9000), bss=rng.randint(1, 900_000), value=value, local=local
    )
    code += rng.choice(["", INTERP])
    library = build(folder / "liba.so", code, name, needs=needs, **layout(rng, name))
    before = shutil.copy(library, tmp_path / "before.so")

    assert "liba.so" in patch_folder(folder, target, [edits])

    def code_and_symbols(path):
        text = run(program("readelf"), "-x", ".text", path, env={"LC_ALL": "C"}).splitlines()
        rows = [
            line.split()
            for line in run(
                program("readelf"), "-W", "--dyn-syms", path, env={"LC_ALL": "C"}
            ).splitlines()
        ]
        symbols = sorted((row[7].partition("@")[0], *row[2:6]) for row in rows if len(row) > 7)
        return [line[13:48] for line in text if line.startswith("  0x")], symbols

    assert code_and_symbols(library) == code_and_symbols(before)
    assert library.stat().st_size - before.stat().st_size <= 256 << 10
    assert dynamic(library, "SONAME") == ["liba.so"]
    assert provider.name in dynamic(library, "NEEDED")
    report = verify_bundle(read_bundle(folder, target), Tools.find(), edited=["liba.so"])
    assert report.findings == []
    once = library.read_bytes()
    assert patch_folder(folder, target, [edits]) == {}
    assert library.read_bytes() == once
    if name == HOST:
        assert_answers_even_when_stripped(library, EXPECTED + value)


def symbols_and_relocations(path):
    """As llvm-readelf reads them, packed ones too: the symbols by name, and no index of any."""
    said = run(program("llvm-readelf"), "-W", "--dyn-syms", "-r", path, env={"LC_ALL": "C"})
    symbols, relocations = {}, []
    for row in map(str.split, said.splitlines()):
        if len(row) > 7 and row[0].rstrip(":").isdigit():
            symbols[row[7]] = row[1:7]
        elif len(row) > 2 and row[2].startswith("R_"):
            relocations.append([row[0], *row[2:]])
    return symbols, relocations


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("name", "linker"), LINKERS)
def test_random_trimming_is_sound(tmp_path, name, linker, seed):
    rng, folder = random.Random(f"trim {name} {linker} {seed}"), tmp_path / "bundle"
    target = replace(TARGETS[name], floor=None)
    versions = rng.choice([None, "V1 { global: *; };"])
    provider = build(
        folder / "libp.so", "int provided(void) { return 1000; }", name, versions=versions
    )
    stray_count = rng.choice([1, 40]) if seed == 0 else 700
    code = CODE.format(data=rng.randint(1, 9000), bss=rng.randint(1, 900_000), value=7, local="")
    code += "".join(f"char stray_{number}_{'x' * 200};" for number in range(stray_count))
    code += "".join(f"char api_{number};" for number in range(rng.randint(1, 600)))
    code += rng.choice(["", INTERP])
    options = layout(rng, name, [linker])
    library = build(folder / "liba.so", code, name, needs=rng.choice([[], [provider]]), **options)
    before = shutil.copy(library, tmp_path / "before.so")
    edits = [Edits("liba.so", keep_exports=("answer", "api_*"))]

    assert "trimmed" in patch_folder(folder, target, edits)["liba.so"][-1]

    old_symbols, old_relocations = symbols_and_relocations(before)
    symbols, relocations = symbols_and_relocations(library)
    assert relocations == old_relocations
    assert symbols.items() <= old_symbols.items()
    assert not any(each.startswith("stray_") for each in symbols)
    assert all(each in symbols for each in old_symbols if each.startswith(("api_", "answer")))
    if seed:
        assert before.stat().st_size - library.stat().st_size > 100_000
    assert dynamic(library, "SONAME") == ["liba.so"]
    once = library.read_bytes()
    assert patch_folder(folder, target, edits) == {}
    assert library.read_bytes() == once
    if name == HOST:
        assert_answers_even_when_stripped(library, EXPECTED + 7)
    run(program("llvm-strip"), "--strip-unneeded", library, "-o", tmp_path / "stripped.so")
    assert symbols_and_relocations(tmp_path / "stripped.so") == (symbols, relocations)
    report = verify_bundle(read_bundle(folder, target), Tools.find(), edited=["liba.so"])
    assert report.findings == []


@needs_linux
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("interp", ["", INTERP], ids=["plain", "interp"])
@pytest.mark.parametrize("linker", [None, "ld.bfd", "mold"])
def test_a_chain_of_edits_survives_both_strips(tmp_path, linker, interp, seed):
    rng = random.Random(f"{linker} {interp} {seed}")
    link = ["--build-id", *rng.choice([[], ["-z", "now"]])]
    library = build(tmp_path / "liba.so", PLAIN_CODE + interp, HOST, link=link, linker=linker)
    waiting = rng.sample(ON_EVERY_HOST, len(ON_EVERY_HOST))
    needed = []
    while waiting:
        count = rng.randint(1, 2)
        added, waiting = waiting[:count], waiting[count:]
        patch_folder(tmp_path, TARGETS[HOST], [Edits("liba.so", add_needed=tuple(added))])
        needed += added
        assert dynamic(library, "NEEDED") == needed
        assert_answers_even_when_stripped(library, 42)
