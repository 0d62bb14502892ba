"""APKs, AARs and packages of them, and the folders in them that are for other platforms."""

import random
import re
import zipfile

import pytest
from apps import compiled, manifest_text
from elfkit import ANDROID, LINUX, build, calling, stub
from litert_bundler.errors import BundlerError
from litert_bundler.examine.audit import audit
from litert_bundler.examine.inputs.app_manifest import read_app_manifest
from litert_bundler.examine.inputs.bundles import open_inputs
from litert_bundler.findings.rules import RULES

MANIFEST = "AndroidManifest.xml"
MACH_O = b"\xcf\xfa\xed\xfe" + bytes(60)
NOT_EXTRACTED = '<application android:extractNativeLibs="false"/>'


def pack(path, members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            is_path = hasattr(content, "read_bytes")
            archive.writestr(name, content.read_bytes() if is_path else content)
    return path


def found(*paths, **options):
    return [(finding.rule, finding.file) for finding in audit(paths, **options).findings]


def skipped(path, rule):
    return "\n".join(each.reason for each in audit([path]).skipped if each.rule == rule)


@pytest.fixture(scope="module")
def libs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libs")
    libc = stub(folder, "libc.so", "getrandom", ANDROID, "LIBC_P")
    vendor = stub(folder, "libvendor.so", "f")
    musl = stub(folder, "libc.musl-x86_64.so.1", "f", LINUX)
    made = {
        "plain": {},
        "api28": {"code": calling("getrandom"), "needs": [libc]},
        "vendor": {"code": calling("f"), "needs": [vendor]},
        "x64": {"target": "android-x86_64"},
        "arm32": {"triple": "armv7a-linux-androideabi"},
        "linux": {"target": LINUX},
        "musl": {"code": calling("f"), "target": LINUX, "needs": [musl]},
    }
    return {name: build(folder / name / "liba.so", **options) for name, options in made.items()}


@pytest.mark.parametrize(("level", "expected"), [(27, [("api-level", "liba.so")]), (28, [])])
def test_an_apk_is_held_to_its_min_sdk_and_so_is_its_split(tmp_path, libs, level, expected):
    manifest = compiled(tmp_path, manifest_text(level))
    library = {"lib/arm64-v8a/liba.so": libs["api28"]}
    assert found(pack(tmp_path / "a.apk", {MANIFEST: manifest, **library})) == expected

    of_split = compiled(tmp_path, manifest_text(attributes='split="config.arm64_v8a"'))
    split = pack(tmp_path / "config.apk", {MANIFEST: of_split, **library})
    base = pack(tmp_path / "base.apk", {MANIFEST: manifest})
    assert found(pack(tmp_path / "a.xapk", {"config.apk": split, "x.y.apk": base})) == expected
    assert "it is a split APK" in skipped(split, "api-level")


@pytest.mark.parametrize(
    ("min_sdk", "words"),
    [("Q", "is Q,"), ("@android:integer/config_shortAnimTime", "is @0x"), (None, "has no minSdk")],
)
def test_a_minimum_sdk_that_cannot_be_read_is_reported(tmp_path, libs, min_sdk, words):
    manifest = compiled(tmp_path, manifest_text(min_sdk))
    apk = pack(tmp_path / "a.apk", {MANIFEST: manifest, "lib/arm64-v8a/liba.so": libs["api28"]})
    assert words in skipped(apk, "api-level")


def test_an_app_bundle_says_that_it_has_no_known_minimum_sdk(tmp_path, libs):
    members = {f"base/manifest/{MANIFEST}": b"\n", "base/lib/arm64-v8a/liba.so": libs["api28"]}
    assert "app bundle's manifest" in skipped(pack(tmp_path / "a.aab", members), "api-level")


def test_a_damaged_manifest_never_raises(tmp_path):
    good, rng, unread = compiled(tmp_path, manifest_text(26, NOT_EXTRACTED)), random.Random(1), 0
    for _ in range(1000):
        data = bytearray(good)
        for _ in range(3):
            data[rng.randrange(len(data))] = rng.choice([0, 1, 0x7F, 0xFF])
        (tmp_path / MANIFEST).write_bytes(data)
        manifest = read_app_manifest(tmp_path)
        assert manifest.min_os_version or manifest.why_no_minimum
        unread += not manifest.min_os_version
    assert 100 < unread < 900


@pytest.mark.parametrize(("kind", "folder"), [("aar", "jni"), ("apk", "lib")])
def test_a_declared_vendor_library_is_a_system_library(tmp_path, libs, kind, folder):
    def package(inside):
        manifest = manifest_text(31, f"<application>{inside}</application>")
        if kind == "apk":
            manifest = compiled(tmp_path, manifest)
        members = {MANIFEST: manifest, f"{folder}/arm64-v8a/liba.so": libs["vendor"]}
        return pack(tmp_path / f"a.{kind}", members)

    declaration = "<uses-native-library android:name='libvendor.so'/>"
    assert found(package(declaration)) == []
    undeclared = package(f"<!-- {declaration} -->")
    assert "uses-native-library" in audit([undeclared]).findings[0].remedy
    assert found(undeclared, system_libraries=["libvendor.so"]) == []


def test_no_remedy_of_an_audit_names_a_key_of_pins():
    keys = r"pins\.yaml|`(\w+:|min_api|glibc|cpu_features|system_libraries|\w+_needed)`"
    for rule in RULES.values():
        if rule.id not in ("stale-waiver", "dropped-file", "abi-break"):  # an audit finds none
            assert not re.search(keys, rule.audit_remedy or rule.remedy), rule.id


@pytest.mark.parametrize(
    ("name", "relative_path", "expected"),
    [
        ("a.aar", "jni/arm64-v8a/liba.so.0", True),
        ("a.apk", "lib/arm64-v8a/a.so", True),
        ("a.aar", "jni/arm64-v8a/liba.so", False),
        ("a.apk", "assets/lib/arm64-v8a/a.so", False),
        ("a-1-py3-none-android_24_arm64_v8a.whl", "a/jni/arm64-v8a/a.so", False),
    ],
)
def test_only_what_gradle_installs_must_be_named_lib_so(
    tmp_path, libs, name, relative_path, expected
):
    rules = dict(found(pack(tmp_path / name, {relative_path: libs["plain"]})))
    assert ("android-file-name" in rules) == expected


@pytest.mark.parametrize("extracted", [True, False])
def test_extract_native_libs(tmp_path, libs, extracted):
    manifest = compiled(tmp_path, manifest_text(24, "" if extracted else NOT_EXTRACTED))
    apk = pack(tmp_path / "a.apk", {MANIFEST: manifest, "lib/arm64-v8a/a.so": libs["plain"]})
    with open_inputs([apk]) as (audited,):
        assert audited.bundle.extracted == extracted
    assert ("android-file-name" in dict(found(apk))) == extracted


@pytest.mark.parametrize(
    ("extracted", "compression", "rules"),
    [
        (False, zipfile.ZIP_DEFLATED, ["apk-packing"]),
        (False, zipfile.ZIP_STORED, ["page-alignment"]),
        (True, zipfile.ZIP_DEFLATED, []),
        (True, zipfile.ZIP_STORED, []),
    ],
)
def test_packing_goes_by_the_base_apks_setting(tmp_path, libs, extracted, compression, rules):
    manifest = compiled(tmp_path, manifest_text(24, "" if extracted else NOT_EXTRACTED))
    library = {
        "lib/arm64-v8a/liba.so": libs["plain"],
        "assets/libb.so": build(tmp_path / "libb.so"),
    }
    expected = [(rule, "liba.so") for rule in rules]
    assert found(pack(tmp_path / "a.apk", {MANIFEST: manifest, **library}, compression)) == expected
    of_split = compiled(tmp_path, manifest_text(attributes='split="config.arm64_v8a"'))
    split = pack(tmp_path / "config.apk", {MANIFEST: of_split, **library}, compression)
    base = pack(tmp_path / "base.apk", {MANIFEST: manifest})
    assert found(pack(tmp_path / "a.xapk", {"config.apk": split, "x.y.apk": base})) == expected


def declaring(tmp_path, kind, target_sdk, declared, opener="libLiteRt.so"):
    names = '{"libOpenCL.so", "libOpenCL-pixel.so", "libcdsprpc.so"}'
    library = build(tmp_path / opener, f"const char *names[] = {names};")
    manifest = manifest_text(24, f"<application>{declared}</application>", target_sdk=target_sdk)
    if kind == "apk":
        manifest = compiled(tmp_path, manifest)
    relative_path = f"{'lib' if kind == 'apk' else 'jni'}/arm64-v8a/{opener}"
    return pack(tmp_path / f"a.{kind}", {MANIFEST: manifest, relative_path: library})


@pytest.mark.parametrize(("kind", "target_sdk"), [("apk", 31), ("aar", None)])
@pytest.mark.parametrize(
    ("opener", "more"), [("libLiteRt.so", []), ("libLiteRtDispatch_Qualcomm.so", ["libcdsprpc.so"])]
)
def test_the_lines_to_paste_end_the_warning(tmp_path, kind, target_sdk, opener, more):
    (finding,) = audit([declaring(tmp_path, kind, target_sdk, "", opener)]).findings
    assert (finding.rule, finding.severity) == ("vendor-undeclared", "warning")
    _advice, lines = finding.remedy.split("\n", 1)
    assert re.findall('name="(.*?)"', lines) == ["libOpenCL.so", "libvndksupport.so", *more]
    assert found(declaring(tmp_path, kind, target_sdk, lines, opener)) == []


def test_an_app_for_an_older_or_unknown_level_need_not_declare(tmp_path):
    assert found(declaring(tmp_path, "apk", 30, "")) == []
    assert found(declaring(tmp_path, "apk", None, "")) == []
    assert "libOpenCL.so" in skipped(declaring(tmp_path, "apk", "Baklava", ""), "vendor-undeclared")


def test_abi_gap_counts_a_32_bit_folder_once(tmp_path, libs):
    members = {"lib/arm64-v8a/liba.so": libs["plain"], "lib/x86_64/liba.so": libs["x64"]}
    members["lib/armeabi-v7a/libapp.so"] = libs["arm32"]
    gaps = [each.message for each in audit([pack(tmp_path / "a.apk", members)]).findings]
    assert gaps.count("It is in arm64-v8a, x86_64, but not in armeabi-v7a.") == 1
    members["lib/armeabi-v7a/liba.so"] = members.pop("lib/armeabi-v7a/libapp.so")
    assert found(pack(tmp_path / "a.apk", members)) == []


@pytest.mark.parametrize(("package", "count"), [("x.y", 0), ("x.other", 2)])
def test_flavours_of_one_aar_do_not_collide(tmp_path, libs, package, count):
    def aar(name, library, manifest):
        return pack(tmp_path / name, {MANIFEST: manifest, "jni/arm64-v8a/liba.so": libs[library]})

    one = aar("rt-regular.aar", "plain", manifest_text(28))
    other = aar("rt-optimized.aar", "api28", manifest_text(28).replace("x.y", package))
    assert found(one, other) == [("name-collision", "liba.so")] * count


def test_abi_gap(tmp_path, libs):
    members = {"lib/arm64-v8a/liba.so": libs["plain"], "lib/x86_64/liba.so": libs["x64"]}
    assert found(pack(tmp_path / "a.apk", members)) == []
    members["lib/arm64-v8a/libb.so"] = build(tmp_path / "libb.so")
    (gap,) = audit([pack(tmp_path / "a.apk", members)]).findings
    assert (gap.rule, gap.target, gap.file) == ("abi-gap", "android-x86_64", "libb.so")


def test_name_collision_is_between_aars_for_one_app(tmp_path, libs):
    def aar(name, library):
        return pack(tmp_path / name, {"jni/arm64-v8a/liba.so": libs[library]})

    one, other = aar("one-1.0.aar", "plain"), aar("other.aar", "api28")
    collision = [("name-collision", "liba.so")] * 2
    assert found(one, other) == collision
    assert found(pack(tmp_path / "both.zip", {"a/one.aar": one, "b/other.aar": other})) == collision
    assert found(one, aar("same.aar", "plain")) == []
    assert found(one, aar("one-1.1.aar", "api28")) == []
    (tmp_path / "releases").mkdir()
    pack(tmp_path / "releases" / "old.zip", {"one.aar": one})
    pack(tmp_path / "releases" / "new.zip", {"other.aar": other})
    assert found(tmp_path / "releases") == []


@pytest.mark.parametrize(
    ("relative_path", "content"),
    [
        ("jni/armeabi-v7a/liba.so", "arm32"),
        ("anywhere/liba.so", "arm32"),
        ("anywhere/liba.so", "musl"),
        ("linux-x64/liba.musl.so", "musl"),
        ("freebsd-x64/liba.so", "linux"),
        ("darwin-arm64/liba.so", MACH_O),
        ("darwin-arm64/a.node", MACH_O),
        ("win32-x64/liba.so", b"MZ" + bytes(60)),
    ],
)
def test_other_platforms_are_skipped_but_alone_they_fail(tmp_path, libs, relative_path, content):
    foreign = {relative_path: libs.get(content, content)}
    package = pack(tmp_path / "a.zip", {"linux-x64/liba.so": libs["linux"], **foreign})
    assert found(package) == []
    assert relative_path.partition("/")[0] in skipped(package, "wrong-machine")
    with pytest.raises(BundlerError, match="is not a target"):
        audit([pack(tmp_path / "b.zip", foreign)])


def test_a_wrong_file_in_a_supported_folder_is_an_error(tmp_path, libs):
    alone = pack(tmp_path / "a.aar", {"jni/arm64-v8a/liba.so": libs["arm32"]})
    mixed = pack(tmp_path / "a.zip", {"x/liba.so": libs["plain"], "x/libb.so": libs["arm32"]})
    assert found(alone) == [("wrong-machine", "liba.so")]
    assert found(mixed) == [("wrong-machine", "libb.so")]
