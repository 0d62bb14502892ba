"""Google's real wheels, which pip fetches once into the checkout's download cache."""

import ctypes.util
import json
import shutil
import sys
import zipfile

import pytest
from elfkit import ANDROID, HOST, LINUX, SAMPLER, build, dlopen, dynamic, need, program, run
from litert_bundler.examine.audit import audit
from litert_bundler.targets import TARGETS
from workspace import CHECKOUT, GOOGLE_0_18_1, REAL_DOWNLOADS

DOIT = [sys.executable, "-m", "doit"]
MOST_OF_GOOGLES_SIZE = {
    "android-arm64": 0.73,
    "android-x86_64": 0.75,  # it has the same tables to lose, and more code
    "linux-arm64": 0.83,
    "linux-x86_64": 0.83,
}
APP = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
void litert_lm_engine_create(void), zlibVersion(void);
static void print_file_of(void *function) {
  Dl_info found;
  dladdr(function, &found);
  puts(found.dli_fname);
}
int main(void) {
  print_file_of(litert_lm_engine_create);
  print_file_of(strtod);
  print_file_of(zlibVersion);
}
"""


@pytest.fixture
def real(project):
    project.env = {"LITERT_BUNDLER_DOWNLOADS": str(REAL_DOWNLOADS)}
    return project


def assert_an_app_keeps_the_systems_libraries(bundle, app):
    """The runtime comes first on the command line, as in examples/cmake."""
    libraries = [f"-L{bundle}", "-lLiteRtLm", "-lLiteRtLmPreflight", "-l:libz.so.1", "-ldl"]
    flags = ["-fPIE", "-pie", f"-Wl,-rpath,{bundle}", "-o", app]
    run(program("cc"), "-x", "c", "-", *flags, *libraries, input=APP)
    files = [line.rpartition("/")[2] for line in run(app).splitlines()]
    assert files == ["libLiteRtLm.so", "libc.so.6", "libz.so.1"]


@pytest.mark.parametrize("version", [None, pytest.param("0.18.1", marks=pytest.mark.slow)])
def test_the_starter_pins_end_to_end(real, version):
    """Without a version, they are this project's own. The older release is trimmed."""
    shutil.copy(CHECKOUT / "dodo.py", real.root)
    if version:
        assert f"LiteRT-LM {version}" in real.run("init", version).stdout
    else:
        shutil.copy(CHECKOUT / "pins.yaml", real.root)
        shutil.copytree(CHECKOUT / "interface", real.root / "interface")
    real.run(command=DOIT)
    assert len(real.published()) == 6
    for name, target in TARGETS.items():
        assert set(real.rules(name)) <= ({"sampler-type"} if version else set())
        folder = real.unpack(name)
        [record] = [each for each in real.manifest(name)["files"] if "member" in each["source"]]
        assert {"libLiteRtLmPreflight.so", "litertlm_preflight.h"} < {
            path.name for path in folder.iterdir()
        }
        assert dynamic(folder / "libLiteRtLm.so", "SONAME") == ["libLiteRtLm.so"]
        assert dynamic(folder / "libLiteRtLm.so", "RUNPATH") in ([], ["$ORIGIN"])
        assert dynamic(folder / "libLiteRtLmPreflight.so", "NEEDED") == [
            "libdl.so" if target.android else "libdl.so.2"
        ]
        with zipfile.ZipFile(REAL_DOWNLOADS / record["source"]["sha256"]) as wheel:
            googles_size = wheel.getinfo(record["source"]["member"]).file_size
        assert record["size"] / googles_size <= (MOST_OF_GOOGLES_SIZE[name] if version else 1.01)
        assert record["edits"][-1].startswith("trimmed the exported symbols") == bool(version)
        assert record["edits"][-1] in (folder / "NOTICE").read_text()
    if HOST:
        assert_an_app_keeps_the_systems_libraries(real.root / "unpacked" / HOST, real.root / "app")
        assert real.report(HOST)["outcome"] == ("not checked" if version else "passed")
        assert [run["ok"] for run in real.report(HOST)["runs"]] == [True]
        ask = "import ctypes, sys; library = ctypes.CDLL(sys.argv[1]);"
        ask += "print(library.litertlm_preflight_sampler(b'WebGpu', None, None))"
        assert (
            run(
                sys.executable, "-c", ask, real.root / "unpacked" / HOST / "libLiteRtLmPreflight.so"
            )
            == "2\n"
        )
    assert real.steps(command=DOIT) == []
    real.run("verify", command=DOIT)


@pytest.mark.parametrize("platform", GOOGLE_0_18_1)
@pytest.mark.slow
def test_audit_finds_what_is_really_in_googles_wheels(google_wheel, platform):
    findings = {
        finding.rule: finding.message for finding in audit([google_wheel(platform)]).findings
    }
    rule, words = (
        ("api-level", "__write_chk@LIBC_N")
        if "android" in platform
        else ("unsafe-runpath", "swiftshader")
    )
    if "linux" in platform:
        assert "libc (accept, " in findings.pop("shadows-system")
    assert findings.keys() == {"soname", rule}
    assert words in findings[rule]


@pytest.mark.slow
def test_an_android_sampler_beside_the_real_runtime(real, google_wheel):
    functions = "Destroy SampleToIdAndScoreBuffer UpdateConfig CanHandleInput "
    functions += "HandlesInput SetInferenceFuncAndInputTensors"
    code = "int LiteRtCreateEnvironment(void);"
    code += "int LiteRtTopKOpenClSampler_Create(void) { return LiteRtCreateEnvironment(); }"
    code += "".join(f"void LiteRtTopKOpenClSampler_{name}(void) {{}}" for name in functions.split())
    sampler, wheel = build(real.root / SAMPLER, code), google_wheel("android_23_arm64_v8a")
    with zipfile.ZipFile(wheel) as archive:
        before = audit(
            [sampler, real.root / archive.extract("litert_lm/liblitert-lm.so", real.root)]
        )
    assert [(f.rule, f.file) for f in before.findings if f.severity == "error"] == [
        ("unresolved-symbol", SAMPLER)
    ]
    assert before.bundles[0].samplers == {"OpenCl": "built in"}

    real.env = {}
    sources = [
        real.source(wheel, files={"litert_lm/liblitert-lm.so": "libLiteRtLm.so"}),
        real.source(sampler),
    ]
    real.write({ANDROID: {"sources": sources}}).run()
    assert real.report()["bundles"][0]["samplers"]["OpenCl"] == "plug-in"
    assert dynamic(real.unpack() / SAMPLER, "NEEDED") == ["libLiteRtLm.so"]
    assert real.rules() == []


@pytest.mark.skipif(HOST != LINUX, reason="the example is for linux-x86_64")
@pytest.mark.slow
def test_glibc_refuses_googles_sampler_before_the_patch_and_loads_it_after(real):
    need(
        all(map(ctypes.util.find_library, ("vulkan", "EGL", "GLESv2"))),
        "libvulkan1, libegl1 and libgles2",
    )
    shutil.copy(CHECKOUT / "examples" / "linux-sampler" / "pins.yaml", real.root)
    real.run()
    name = "libLiteRtTopKWebGpuSampler.so"
    assert (
        "libLiteRt.so: cannot open"
        in dlopen(real.root / "cache" / "work" / LINUX / "fetched" / name).stderr
    )
    assert dlopen(real.unpack(LINUX) / name).returncode == 0
    assert [each["rule"] for each in real.report(LINUX)["waived"]] == ["mixed-versions"]
    assert json.dumps(real.manifest(LINUX)["samplers"]) == '{"WebGpu": "plug-in"}'


@pytest.fixture
def at_version(real):
    """Pins for an older release, with the digests filled in by a bump."""

    def pin(version, *platforms):
        names = {"android_23_arm64_v8a": ANDROID, "manylinux_2_27_x86_64": LINUX}
        files = {"litert_lm/liblitert-lm.so": "libLiteRtLm.so"}
        targets = {
            names[p]: {"sources": [{"wheel": "litert-lm-api", "platform": p, "files": dict(files)}]}
            for p in platforms
        }
        real.write(targets, version).run("bump", version)
        return real

    return pin


@pytest.mark.slow
def test_a_real_bump_arrives_at_the_known_digests(at_version):
    platforms = ("android_23_arm64_v8a", "manylinux_2_27_x86_64")
    project = at_version("0.17.1", *platforms)
    old = shutil.copy(next(project.dist.glob("*linux*")), project.root)
    project.run("bump", "0.18.1")
    assert "litert_lm_get_last_error_code" in str(project.changes()["ADDED"])
    assert all(GOOGLE_0_18_1[platform] in project.pins.read_text() for platform in platforms)
    changes = project.changes("diff", old, next(project.dist.glob("*0.18.1*linux*")))
    assert "other exports: 212,054 -> 217,625" in changes["SIZE"][0]


@pytest.mark.slow
def test_a_real_bump_to_a_release_without_android_wheels_changes_nothing(at_version):
    project = at_version("0.16.1", "android_23_arm64_v8a")
    before = project.pins.read_bytes(), project.published()
    assert (
        "0.13.1 has no litert-lm-api==0.13.1 (android_23_arm64_v8a)"
        in project.run("bump", "0.13.1", ok=False).stderr
    )
    assert (project.pins.read_bytes(), project.published()) == before


@pytest.mark.slow
def test_a_bump_past_0_19_has_one_note_on_keep_exports(real):
    real.run("init", "0.18.1")
    said = real.run("bump", "--dry-run", "--accept", "0.20.1").stderr
    assert said.count("warning:") == said.count("`keep_exports` has") == 1
