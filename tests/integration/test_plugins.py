"""Plug-ins through the whole pipeline: Google's real accelerator, the AAR, and versions."""

import re
import shutil
import zipfile

import pytest
from elfkit import (
    ANDROID,
    BUILT_IN_CODE,
    HOST,
    LINUX,
    build,
    dlopen,
    dynamic,
    program,
    run,
    runtime,
)
from vulkan import swiftshader
from workspace import REAL_DOWNLOADS

LITERT = "libLiteRt.so"
ACCELERATOR = "libLiteRtWebGpuAccelerator.so"
GOOGLE_0_10_1 = {
    "wheel": "litert-lm-api",
    "platform": "manylinux_2_35_x86_64",
    "sha256": "ab8451bd0280ef4181dc5609522edcd7f033303ca472ad93ae6e617db1b5b065",
    "files": {f"litert_lm/{name}": name for name in (LITERT, ACCELERATOR)},
}
# That release has no C API, so this stands in for the runtime. LiteRT registers its accelerators
# as it creates an environment.
STARTS_LITERT = """
int LiteRtCreateEnvironment(int, void *, void **);
int litert_lm_engine_create(void) { void *made; return LiteRtCreateEnvironment(0, 0, &made); }
"""
GOOGLES_RPATH = ["--disable-new-dtags", "-rpath", "$ORIGIN:third_party/swiftshader"]


def gpu_registers(folder):
    started = dlopen(folder / "libLiteRtLm.so", "litert_lm_engine_create")
    assert started.stdout == "0\n", started.stderr
    return f"GPU accelerator({ACCELERATOR}) registered" in started.stderr


@pytest.mark.skipif(HOST != LINUX, reason="these files are for linux-x86_64")
@pytest.mark.slow
def test_googles_accelerator_registers_after_the_pipeline(project, monkeypatch):
    """Google's libLiteRt.so has a RUNPATH. Without it, it lives on the runtime's RPATH."""
    for name, value in swiftshader().items():
        monkeypatch.setenv(name, value)
    project.env = {"LITERT_BUNDLER_DOWNLOADS": str(REAL_DOWNLOADS)}
    project.write({LINUX: {"sources": [GOOGLE_0_10_1]}}, "0.10.1").run("fetch")
    project.env = {}
    vendor = project.root / "vendor"
    vendor.mkdir()
    for name in (LITERT, ACCELERATOR):
        shutil.copyfile(project.root / "cache" / "work" / LINUX / "fetched" / name, vendor / name)
    run(program("patchelf"), "--remove-rpath", vendor / LITERT)

    runtime(vendor, LINUX, STARTS_LITERT, needs=[vendor / LITERT], link=["-rpath", "$ORIGIN"])
    assert not gpu_registers(vendor)
    assert "error plugin-unreachable" in project.run("audit", "vendor", ok=False).stdout

    runtime(vendor, LINUX, STARTS_LITERT, needs=[vendor / LITERT], link=GOOGLES_RPATH)
    assert gpu_registers(vendor)
    sources = [project.source(path) for path in sorted(vendor.iterdir())]
    waiver = {"rule": "strip-damage", "file": LITERT, "reason": "Google's file has this as shipped"}
    entry = {"sources": sources, "smoke": [], "waive": [waiver]}
    project.write({LINUX: entry}, "0.10.1").run()
    assert project.rules(LINUX) == ["sampler-missing"]
    bundle = project.unpack(LINUX)
    assert dynamic(bundle / "libLiteRtLm.so", "RPATH") == ["$ORIGIN"]
    assert gpu_registers(bundle)


def test_the_aar_declares_system_libraries_and_the_vendor_libraries_that_are_named(project):
    vendor = project.root / "vendor"
    names = 'const char *opened[] = {"libOpenCL-pixel.so", "libcutils.so", "libvulkan.so"};'
    files = [
        runtime(vendor, code=BUILT_IN_CODE + names),
        build(vendor / "libnpu.so", 'const char *driver = "/vendor/lib64/libcdsprpc.so";'),
    ]
    entry = {"sources": list(map(project.source, files)), "system_libraries": ["libmine.so"]}
    project.write({ANDROID: entry}, package={"aar": True}).run()
    with zipfile.ZipFile(project.dist / "litert-lm-1.0.0.aar") as aar:
        manifest = aar.read("AndroidManifest.xml").decode()
    assert re.findall('uses-native-library android:name="(.*?)"', manifest) == [
        "libOpenCL-pixel.so",
        "libOpenCL.so",
        "libcdsprpc.so",
        "libmine.so",
        "libvndksupport.so",
    ]


@pytest.mark.parametrize(("version", "rules"), [("0.9", ["mixed-versions"]), ("1.0.0", [])])
def test_a_runtime_without_a_version_has_the_top_level_one(project, version, rules):
    entry = project.sound_pair()
    entry["sources"][1]["version"] = version
    project.write({ANDROID: entry}, "1.0.0").run(ok=not rules)
    assert project.rules() == rules
    waivers = [{"rule": rule, "reason": "tried"} for rule in rules]
    project.write({ANDROID: entry | {"waive": waivers}}, "1.0.0").run()
    assert "mixed-versions" not in [each["rule"] for each in project.report()["skipped"]]
    said = project.run("audit", next(project.dist.glob("*.tar.gz"))).stdout
    assert re.findall(r"^waived (\S+)", said, re.MULTILINE) == rules
