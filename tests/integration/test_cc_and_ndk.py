import json

import pytest
from elfkit import (
    ANDROID,
    BUILT_IN_CODE,
    HOST,
    build,
    calling,
    dlopen,
    dynamic,
    needs_linux,
    program,
    runtime,
    stub,
)
from litert_bundler.errors import BundlerError
from litert_bundler.examine.audit import audit
from litert_bundler.host.toolchain import programs
from ndk import fake_ndk, ndk_with_clang
from workspace import Workspace

BRIDGE = '#include "value.h"\nint LiteRtCreateEnvironment(void); const char *where = __FILE__;\n'
BRIDGE += "int bridge(void) { return LiteRtCreateEnvironment() + VALUE + EXTRA; }"


def with_bridge(project, target=ANDROID, code=BRIDGE, top=None, **cc):
    (project.root / "my include").mkdir(exist_ok=True)
    (project.root / "my include" / "value.h").write_text("#define VALUE 100\n")
    (project.root / "bridge.c").write_text(code)
    cc = {
        "sources": ["bridge.c"],
        "include": ["my include"],
        "flags": ["-DEXTRA=1000"],
        "link": ["libLiteRtLm.so"],
    } | cc
    entry = {
        "sources": [project.source(runtime(project.root, target, BUILT_IN_CODE, soname=False))],
        "build": ["bridge", "preflight"],
    }
    return project.write(
        {target: entry}, builds={"bridge": {"cc": cc, "output": "libBridge.so"}}, **(top or {})
    )


def test_a_build_links_against_the_bundle_and_follows_its_headers(project):
    with_bridge(project, flags=["-DEXTRA=1", "-Wl,-z,max-page-size=4096"]).run()
    bridge = project.unpack() / "libBridge.so"
    assert (dynamic(bridge, "NEEDED"), dynamic(bridge, "SONAME")) == (
        ["libLiteRtLm.so"],
        ["libBridge.so"],
    )
    (project.root / "my include" / "notes.txt").write_text("")
    assert project.steps() == []
    (project.root / "my include" / "value.h").write_text("#define VALUE 200\n")
    assert project.steps() == [
        f"package:{ANDROID}",
        f"patch:{ANDROID}",
        f"rebuild:{ANDROID} bridge",
    ]
    (project.root / "value.h").write_text("#error this one is found first\n")
    assert "found first" in project.run(ok=False).stderr
    assert project.published() == {}


def test_a_file_that_a_flag_names_is_an_input(project):
    (project.root / "exports.map").write_text("{ local: *; };")
    with_bridge(project, flags=["-DEXTRA=1", "-Wl,--version-script=exports.map"]).run()
    before = project.published()
    (project.root / "exports.map").write_text("{ global: bridge; local: *; };")
    project.run()
    assert project.published() != before


@needs_linux
def test_a_linux_build_has_libc_and_gives_the_same_bytes_in_any_folder(project, tmp_path):
    code = "#include <stdlib.h>\n" + BRIDGE.replace(
        "EXTRA", 'EXTRA + atoi(getenv("NOT_SET") ?: "0")'
    )
    other = Workspace(tmp_path / "années folles; $(true)")
    for each in (project, other):
        with_bridge(each, HOST, code).run()
    assert project.published() == other.published()
    assert dlopen(project.unpack(HOST) / "libBridge.so", "bridge").stdout == "1142\n"


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"code": "#include <android/log.h>"}, "set `toolchain: ndk`"),
        ({"code": "#include <stdio.h>"}, "set `toolchain: ndk`"),
        ({"code": "int broken("}, "bridge.c:1:"),
        ({"link": ["libabsent.so"]}, "links against libabsent.so"),
        ({"sources": ["absent.c"]}, "names absent.c, which does not exist"),
    ],
)
def test_a_build_that_cannot_work_says_why(project, options, words):
    assert words in with_bridge(project, **options).run(ok=False).stderr


def test_a_build_cannot_take_a_sources_name(project):
    with_bridge(project).pins.write_text(
        project.pins.read_text().replace("libBridge.so", "libLiteRtLm.so")
    )
    assert "from build bridge, and from a source" in project.run(ok=False).stderr


@pytest.mark.parametrize(
    ("variable", "value", "location"),
    [
        ("ANDROID_NDK_HOME", "ndk", "ndk"),
        ("ANDROID_NDK_ROOT", "ndk", "ndk"),
        ("ANDROID_HOME", "sdk", "sdk/ndk/27.2.12479018"),
        ("ANDROID_HOME", "sdk", "sdk/ndk-bundle"),
        ("HOME", "", "Android/Sdk/ndk/27.2.12479018"),
        ("HOME", "", "Library/Android/sdk/ndk/27.2.12479018"),
    ],
)
def test_the_ndk_is_found_in_its_usual_locations(tmp_path, monkeypatch, variable, value, location):
    monkeypatch.setenv(variable, str(tmp_path / value))
    ndk = fake_ndk(tmp_path / location)
    assert programs.require_ndk(None) == programs.require_ndk("27") == ndk


def test_it_never_chooses_between_ndks(tmp_path, monkeypatch):
    monkeypatch.setenv("ANDROID_HOME", str(tmp_path))
    old, _ = (fake_ndk(tmp_path / "ndk" / version, version) for version in ("9.0.1", "28.0.1"))
    assert programs.require_ndk("9.0.1") == old
    with pytest.raises(BundlerError, match=r"(?s)several NDKs.*ndk: 28\.0\.1"):
        programs.require_ndk(None)
    with pytest.raises(BundlerError, match=r"NDK 2; found 9\.0\.1"):
        programs.require_ndk("2")
    monkeypatch.setenv("ANDROID_NDK_HOME", str(tmp_path))
    with pytest.raises(BundlerError, match=r"ANDROID_NDK_HOME is .* not an NDK"):
        programs.require_ndk("9")


def test_sdkmanager_is_given_only_a_full_version():
    with pytest.raises(BundlerError, match=r'`sdkmanager "ndk;28\.2\.13676358"`'):
        programs.require_ndk("28.2.13676358")
    for prefix in ("28", "28.2"):
        with pytest.raises(BundlerError, match=rf"`sdkmanager --list` .* ndk;{prefix}\.\*"):
            programs.require_ndk(prefix)


def test_the_ndk_builds_only_what_asks_for_it(project, tmp_path):
    with_bridge(project, toolchain="ndk", flags=["-DEXTRA=1", "-llog"], top={"ndk": "27.2"})
    assert "sdkmanager" in project.run(ok=False).stderr
    assert not (project.root / "cache" / "downloads").exists()
    ndk = fake_ndk(tmp_path / "ndk")
    project.env = {"ANDROID_NDK_HOME": str(ndk.root)}
    project.run()
    compiling, linking = map(json.loads, (ndk.root / "calls").read_text().splitlines())
    assert compiling[0] == linking[0] == "--target=aarch64-linux-android24"
    assert {
        "-llog",
        "-Wl,-z,max-page-size=16384",
        "-Wl,-z,common-page-size=16384",
        "-Wl,-soname,libBridge.so",
    } < {*linking}
    tools = {
        record["name"]: record["source"].get("toolchain") for record in project.manifest()["files"]
    }
    assert (tools["libBridge.so"], tools["libLiteRtLmPreflight.so"][:7]) == (
        "ndk 27.2.12479018",
        "ziglang",
    )
    (ndk.root / "source.properties").write_text("Pkg.Revision = 27.2.99\n")
    assert f"rebuild:{ANDROID} bridge" in project.steps()


def test_an_ndk_lends_its_programs_and_changes_no_verdict(tmp_path, monkeypatch):
    ndk = fake_ndk(tmp_path / "ndk")
    stubs = ndk.llvm / "sysroot/usr/lib/aarch64-linux-android/21"
    needs = [stub(stubs, "libandroid.so", "ATrace_setCounter AAsset_invented")]
    code = calling("ATrace_setCounter", "AAsset_invented")
    library = build(tmp_path / "bundle" / "liba.so", code, needs=needs)
    without = audit([library])
    assert [finding.symbols for finding in without.findings] == [("AAsset_invented",)]
    assert without.bundles[0].floor == {"min_api": 29}
    assert [skipped.rule for skipped in without.skipped] == ["load-failed"]

    for name in ("llvm-readelf", "llvm-strip"):
        ndk.tool(name).symlink_to(program(name))
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    monkeypatch.setenv("ANDROID_NDK_HOME", str(ndk.root))
    assert audit([library]) == without


USES_SYSTEM = """
double sin(double); int __android_log_write(int, const char *, const char *);
double bridge(double x) { return sin(x) + __android_log_write(3, "a", "b"); }
"""


@pytest.mark.parametrize(
    ("toolchain", "remedy"), [("ndk", "Add -llog -lm to"), ("embedded", "set `toolchain: ndk`")]
)
def test_werror_goes_with_system_libraries(project, tmp_path, toolchain, remedy):
    project.env = {"ANDROID_NDK_HOME": ndk_with_clang(tmp_path / "ndk").root}
    flags = ["-std=c11", "-Wall", "-Werror", "-llog", "-lm", "-Wl,--gc-sections"]
    with_bridge(project, code=USES_SYSTEM, toolchain=toolchain, flags=flags).run()
    assert {"liblog.so", "libm.so"} <= set(dynamic(project.unpack() / "libBridge.so", "NEEDED"))
    with_bridge(project, code=USES_SYSTEM, toolchain=toolchain, flags=["-Wl,--no-undefined"])
    assert remedy in project.run(ok=False).stderr
    with_bridge(project, code=USES_SYSTEM, toolchain=toolchain, flags=["-lm"])
    assert "Add `-llog` to its build's `flags`" in project.run(ok=False).stdout


def test_an_ndk_behind_a_link_gives_the_same_bytes(project, tmp_path):
    program("llvm-strip")
    real = ndk_with_clang(tmp_path / "ndk").root
    (tmp_path / "latest").symlink_to(real)
    code = "#include <math.h>\ndouble bridge(double x) { return half(sin(x)); }"
    other = Workspace(tmp_path / "other")
    for each, ndk in ((project, real), (other, tmp_path / "latest")):
        with_bridge(
            each, code=code, toolchain="ndk", flags=["-lm"], top={"package": {"symbols": True}}
        )
        each.run(env={"ANDROID_NDK_HOME": ndk})
    assert project.published() == other.published()


def test_a_command_gets_the_pinned_ndk_and_min_api(project, tmp_path):
    default, pinned = (fake_ndk(tmp_path / "ndk" / each, each) for each in ("27.0.1", "28.0.1"))
    script = 'echo "$ANDROID_NDK_HOME $LITERT_BUNDLER_MIN_API" > "$LITERT_BUNDLER_OUT/seen"'
    builds = {"note": {"command": {"run": ["sh", "-c", script]}, "output": "seen"}}
    entry = project.sound_pair() | {"min_api": 26, "build": ["note"]}
    project.write({ANDROID: entry}, builds=builds, ndk="28")
    project.run(env={"ANDROID_NDK_HOME": default.root})
    assert (project.unpack() / "seen").read_text() == f"{pinned.root} 26\n"


def test_symbols_of_a_library_that_its_build_stripped_are_an_error(project):
    program("llvm-strip")
    build(project.root / "libBare.so", link=["--build-id", "--strip-all"])
    command = {"run": ["sh", "-c", "cp libBare.so $LITERT_BUNDLER_OUT"]}
    entry = project.sound_pair() | {"build": ["bare"]}
    builds = {"bare": {"command": command, "output": "libBare.so"}}
    project.write({ANDROID: entry}, builds=builds, package={"symbols": True})
    assert "keep_litertlm_symbols=true" in project.run(ok=False).stderr
