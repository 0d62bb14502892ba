import os
import random
import zipfile

import pytest
from apps import manifest_text
from elfkit import (
    ANDROID,
    LINUX,
    build,
    calling,
    program,
    stub,
)
from litert_bundler.errors import BundlerError
from litert_bundler.examine.audit import audit
from litert_bundler.targets import TARGETS
from workspace import tar_of, zip_of


def found(report):
    return sorted((finding.target, finding.file, finding.rule) for finding in report.findings)


def library(folder, target, symbol="malloc", version=None, **options):
    """One that shows its platform by its libc, as real ones do."""
    libc = stub(
        folder.parent / "stubs",
        "libc.so" if TARGETS[target].android else "libc.so.6",
        symbol,
        target,
        version,
    )
    return build(folder / "liba.so", calling(symbol), target, needs=[libc], **options)


@pytest.mark.parametrize("target", TARGETS)
def test_the_target_comes_from_the_files(tmp_path, target):
    report = audit([library(tmp_path / "x", target, page=65536)])
    assert (report.bundles[0].target, report.findings) == (target, [])


def test_loose_libraries_are_one_bundle_wherever_they_lie(tmp_path):
    provider = stub(tmp_path / "one", "libb.so", "f", LINUX)
    user = build(
        tmp_path / "two" / "liba.so",
        calling("f"),
        LINUX,
        needs=[provider],
        link=["-rpath", "$ORIGIN"],
    )
    assert audit([user, provider]).findings == []
    assert {rule for *_, rule in found(audit([user]))} == {
        "missing-dependency",
        "unresolved-symbol",
    }


@pytest.mark.parametrize("kind", ["folder", "x.tar.gz", "x.zip", "x.aar", "x.apk"])
def test_each_abi_folder_is_one_bundle(tmp_path, kind):
    root = tmp_path / "folder"
    for abi, target in (("arm64-v8a", ANDROID), ("x86_64", "android-x86_64")):
        build(
            root / "jni" / abi / "liba.so",
            calling("f"),
            target,
            needs=[stub(root / "jni" / abi, "libb.so", "f", target)],
        )
    (root / "jni" / "x86_64" / "libb.so").unlink()
    build(root / "jni" / "armeabi-v7a" / "liba.so", triple="armv7a-linux-androideabi")
    members = {str(path.relative_to(root)): path.read_bytes() for path in root.rglob("*.so")}
    if kind != "folder":
        (tmp_path / kind).write_bytes(tar_of(members.items()) if "tar" in kind else zip_of(members))
    rules = ["missing-dependency"] + ["unresolved-symbol"] * (kind != "x.aar")
    assert found(audit([tmp_path / kind])) == [
        ("android-x86_64", "liba.so", rule) for rule in rules
    ]
    assert audit([tmp_path / kind], TARGETS[ANDROID]).findings == []


def test_with_no_minimum_os_version_stated_it_reports_the_one_it_found(tmp_path):
    path = library(tmp_path / "x", ANDROID, "getrandom", "LIBC_P")
    report = audit([path])
    assert (report.ok, report.bundles[0].floor, report.bundles[0].floor_set_by) == (
        True,
        {"min_api": 28},
        "getrandom@LIBC_P in liba.so",
    )
    for level, ok in ((27, False), (28, True)):
        wheel, aar = tmp_path / f"x-1-py3-none-android_{level}_arm64_v8a.whl", tmp_path / "x.aar"
        wheel.write_bytes(zip_of({"x/liba.so": path}))
        aar.write_bytes(
            zip_of(
                {
                    "jni/arm64-v8a/liba.so": path,
                    "AndroidManifest.xml": manifest_text(level),
                }
            )
        )
        assert audit([wheel]).ok == audit([aar]).ok == ok


def test_an_ordinary_repaired_wheel_passes(tmp_path):
    vendored = stub(tmp_path, "libb-1a2b.so.1", "f", LINUX)
    code = calling("f", "PyLong_FromLong", "cos", "pthread_key_create") + "void PyInit_ext(void) {}"
    extension = build(
        tmp_path / "ext.abi3.so",
        code,
        LINUX,
        needs=[vendored],
        link=["-rpath", "$ORIGIN/../x.libs"],
    )
    wheel = tmp_path / "x-1-cp311-abi3-manylinux2014_x86_64.whl"
    wheel.write_bytes(zip_of({"x/ext.abi3.so": extension, "x.libs/libb-1a2b.so.1": vendored}))
    assert audit([wheel]).findings == []


@pytest.mark.parametrize(
    ("padding", "compression", "ok"),
    [(0, 0, False), (16384 - 51, 0, True), (0, zipfile.ZIP_DEFLATED, True)],
)
def test_a_stored_library_in_an_apk_must_start_on_a_page(tmp_path, padding, compression, ok):
    entry = zipfile.ZipInfo("lib/arm64-v8a/liba.so")
    entry.extra, entry.compress_type = bytes(padding), compression
    with zipfile.ZipFile(tmp_path / "app.apk", "w") as apk:
        apk.writestr(entry, build(tmp_path / "liba.so").read_bytes())
    assert found(audit([tmp_path / "app.apk"])) == (
        [] if ok else [(ANDROID, "liba.so", "page-alignment")]
    )


def test_what_is_not_a_library_gets_a_finding_or_an_error(tmp_path):
    (tmp_path / "x").mkdir()
    (tmp_path / "x" / "notes.txt").write_text("words")
    with pytest.raises(BundlerError, match="holds no shared library"):
        audit([tmp_path / "x"])
    with pytest.raises(BundlerError, match="not a file or a folder"):
        audit([tmp_path / "absent.so"])
    assert [finding.rule for finding in audit([tmp_path / "x" / "notes.txt"]).findings] == [
        "not-elf"
    ]
    os.mkfifo(tmp_path / "x" / "libpipe.so")
    (tmp_path / "x" / "liblink.so").symlink_to("nowhere")
    assert [finding.rule for finding in audit([tmp_path / "x"]).findings] == ["not-elf", "not-elf"]


def test_random_damage_never_raises_and_both_readelfs_agree(tmp_path, monkeypatch):
    rng = random.Random(1)
    good = library(
        tmp_path / "x", ANDROID, version="LIBC", link=["-s", "--pack-dyn-relocs=android"]
    ).read_bytes()
    for name in ("readelf", "llvm-readelf"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "readelf").symlink_to(program(name))
    rejected = 0
    for round_number in range(120):
        data = bytearray(good[: rng.randrange(len(good))] if round_number % 10 == 0 else good)
        for _ in range(2 * bool(data)):
            data[rng.randrange(len(data))] = rng.choice([0, 1, 0x7F, 0xFF])
        (tmp_path / "liba.so").write_bytes(data)
        verdicts = []
        for name in ("readelf", "llvm-readelf"):
            monkeypatch.setenv("PATH", str(tmp_path / name))
            verdicts.append(found(audit([tmp_path / "liba.so"], TARGETS[ANDROID])))
        assert verdicts[0] == verdicts[1], round_number
        rejected += bool(verdicts[0])
    assert 20 < rejected < 110


@pytest.mark.parametrize(
    ("tags", "stray", "is_sound"),
    [
        ("--disable-new-dtags", False, True),
        ("--enable-new-dtags", False, False),
        ("--disable-new-dtags", True, False),
    ],
)
def test_a_library_inherits_the_rpath_of_all_that_reach_it(tmp_path, tags, stray, is_sound):
    libs = tmp_path / "pkg.libs"
    low = stub(libs, "liblow.so", "low", LINUX)
    middle = build(libs / "libmiddle.so", calling("low"), LINUX, needs=[low])
    rpath = ["-rpath", "$ORIGIN/../pkg.libs"]
    build(tmp_path / "pkg/libapi.so", target=LINUX, needs=[middle], link=[tags, *rpath])
    if stray:
        build(tmp_path / "pkg/libother.so", target=LINUX, needs=[middle], link=rpath)
    assert audit([tmp_path], load=True).ok == is_sound


@pytest.mark.parametrize(
    ("parent", "target"), [("linux", "linux-arm64"), ("jniLibs", ANDROID), ("jni", ANDROID)]
)
def test_a_glibc_library_in_arm64_v8a_is_for_linux_unless_gradle_takes_it(tmp_path, parent, target):
    path = library(tmp_path / "x", "linux-arm64", version="GLIBC_2.17")
    folder = tmp_path / "pkg" / parent / "arm64-v8a"
    folder.mkdir(parents=True)
    path = path.rename(folder / path.name)
    for given in (tmp_path / "pkg", folder, path):
        report = audit([given])
        assert (report.bundles[0].target, report.ok) == (target, target != ANDROID)


def test_a_library_that_is_named_for_one_cpu_leaves_no_gap(tmp_path):
    for name in ("libcore.so", "libcpu-armv8.2_1.so", "libarm_compute.so"):
        build(tmp_path / "jni/arm64-v8a" / name)
    build(tmp_path / "jni/x86_64/libcore.so", target="android-x86_64")
    assert found(audit([tmp_path])) == [("android-x86_64", "libarm_compute.so", "abi-gap")]
