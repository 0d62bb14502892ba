"""A pinned nightly of 0.19, which exports its C API and nothing else."""

import sys

import pytest
from elfkit import HOST, build, dynamic, needs_linux, run
from litert_bundler.elf.library import read_library
from litert_bundler.examine.audit import audit
from litert_bundler.targets import TARGETS
from vulkan import swiftshader
from workspace import REAL_DOWNLOADS, Workspace

VERSION = "0.19.0.dev20261026"
WHEELS = {
    "android-arm64": (
        "android_23_arm64_v8a",
        "8d3d67002fae452ec4c710e56a6673ded6778a915e2016f9a54a3cc487c5ebac",
    ),
    "linux-arm64": (
        "manylinux_2_27_aarch64",
        "492fed83e51193d722fd138e9fb90d78212fcf82c6d44f9a30d171cd12a43885",
    ),
    "linux-x86_64": (
        "manylinux_2_27_x86_64",
        "f9e0f9a9d3f5e3811ec81ab1bc410eec37057d1d7352fa99bbf5053b9b70c665",
    ),
}
# What docs/pins.md tells users to write.
CPU_FEATURES = {
    "android-arm64": [],
    "linux-arm64": ["aes", "dotprod", "fp16", "rcpc", "sha2"],
    "linux-x86_64": ["aes", "avx"],
}
UNUSABLE, BUILT_IN = 0, 2


@pytest.fixture(scope="module")
def nightly(tmp_path_factory):
    project = Workspace(tmp_path_factory.mktemp("nightly"))
    project.env = {"LITERT_BUNDLER_DOWNLOADS": str(REAL_DOWNLOADS)}
    targets = {}
    for name, (platform, sha256) in WHEELS.items():
        source = {
            "wheel": "litert-lm-api-nightly",
            "platform": platform,
            "sha256": sha256,
            "files": {"litert_lm/liblitert-lm.so": "libLiteRtLm.so"},
        }
        targets[name] = {
            "sources": [source],
            "build": ["preflight"],
            "cpu_features": CPU_FEATURES[name],
        }
    project.write(targets, VERSION).run()
    return project


@pytest.mark.parametrize("name", WHEELS)
@pytest.mark.slow
def test_the_sampler_is_found_though_it_is_not_exported(nightly, name):
    android = TARGETS[name].android
    kind = "OpenCl" if android else "WebGpu"
    folder = nightly.unpack(name)
    assert not read_library(folder / "libLiteRtLm.so").exports(f"LiteRtTopK{kind}Sampler_Create")
    assert set(nightly.rules(name)) <= {"sampler-type"}  # where it was run
    assert nightly.manifest(name)["samplers"] == {kind: "built in"}
    libdl = "libdl.so" if android else "libdl.so.2"
    assert dynamic(folder / "libLiteRtLmPreflight.so", "NEEDED") == [libdl]


@needs_linux
@pytest.mark.parametrize(("kind", "answer"), [("WebGpu", BUILT_IN), ("OpenCl", UNUSABLE)])
@pytest.mark.slow
def test_the_preflight_library_answers_for_the_samplers_that_are_there(nightly, kind, answer):
    """The runtime passes over a WebGPU plug-in, and `verify`, `smoke` and preflight all say so."""
    folder = nightly.unpack(HOST)
    actions = "Create Destroy SampleToIdAndScoreBuffer UpdateConfig CanHandleInput HandlesInput"
    code = "".join(
        f"void LiteRtTopKWebGpuSampler_{action}(void) {{ __builtin_trap(); }}"
        for action in [*actions.split(), "SetInferenceFuncAndInputTensors"]
    )
    plug_in = build(folder / "libLiteRtTopKWebGpuSampler.so", code, HOST)
    ask = "import ctypes, sys; library = ctypes.CDLL(sys.argv[1]);"
    ask += "print(library.litertlm_preflight_sampler(sys.argv[2].encode(), None, None))"
    assert int(run(sys.executable, "-c", ask, folder / "libLiteRtLmPreflight.so", kind)) == answer
    if answer == BUILT_IN:
        report = audit([folder / "libLiteRtLm.so", plug_in])
        assert [finding.rule for finding in report.findings] == ["plugin-unused"]
        assert report.bundles[0].samplers == {kind: "built in"}
        nightly.run("smoke", "--backend=gpu", folder, env=swiftshader())
    plug_in.unlink()


@pytest.mark.slow
def test_the_manifests_name_every_cpu_feature(nightly):
    found = {name: " ".join(nightly.manifest(name)["floors"]["cpu_features"]) for name in WHEELS}
    assert found == {
        "android-arm64": "",
        "linux-arm64": "aes crc dotprod fp16 lse rcpc rdm sha2",
        "linux-x86_64": "aes avx cmpxchg16b mmx pclmul popcnt sse sse2 sse3 sse4.1 sse4.2 ssse3",
    }
