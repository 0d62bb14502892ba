"""Google's real runtimes generate text: on the CPU, on SwiftShader, and under qemu."""

import json
import shutil

import pytest
import yaml
from elfkit import HOST, LINUX, build, program
from litert_bundler.smoke import model
from vulkan import swiftshader
from workspace import CHECKOUT, REAL_DOWNLOADS

pytestmark = pytest.mark.skipif(HOST != LINUX, reason="these runtimes are for linux-x86_64")

PLUG_IN = "libLiteRtTopKWebGpuSampler.so"
TEXT = model.expected_text(model.PROMPT)
DEFAULT = yaml.safe_load((CHECKOUT / "pins.yaml").read_text())
EXAMPLE = (CHECKOUT / "examples" / "linux-sampler" / "pins.yaml").read_text()
GOOGLE_0_12_0 = "b346f0f2c39eee06fd7069db3690e748a662e9ca302b2f0fd65a6250f15a58e5"
NIGHTLY = "f9e0f9a9d3f5e3811ec81ab1bc410eec37057d1d7352fa99bbf5053b9b70c665"


@pytest.fixture
def real(project):
    project.env = {"LITERT_BUNDLER_DOWNLOADS": str(REAL_DOWNLOADS), **swiftshader()}
    return project


def default(project, target, **more):
    pinned = DEFAULT["targets"][target]
    entry = {"sources": pinned["sources"], **more}
    return project.write({target: entry}, DEFAULT["version"])


def smoke(project, *arguments, **options):
    return json.loads(project.run("smoke", "--json", *arguments, **options).stdout)


def summary(report):
    return [(run["backend"], run["on"], run["sampler"], run["text"]) for run in report["runs"]]


@pytest.mark.slow
def test_the_default_runtime_generates_on_the_cpu_and_the_gpu(real):
    default(real, LINUX).run("verify")
    assert summary(real.report(LINUX)) == [("cpu", "host", "cpu", TEXT)]
    report = smoke(real)
    assert summary(report) == [("cpu", "host", "cpu", TEXT), ("gpu", "host", "built in", TEXT)]
    assert "SwiftShader" in report["runs"][1]["adapter"]

    no_driver = {"VK_DRIVER_FILES": "absent.json"}
    assert "no Vulkan driver" in smoke(real, env=no_driver)["skipped"][0]["reason"]
    assert (
        "Nothing could be run" in real.run("smoke", "--backend=gpu", env=no_driver, ok=False).stderr
    )
    said = default(real, LINUX, smoke=["gpu"]).run("verify", env=no_driver, ok=False).stderr
    assert "names gpu, which cannot be run" in said


def test_under_qemu_a_raspberry_pi_5_passes_and_a_4_does_not(real):
    program("qemu-aarch64")
    default(real, "linux-arm64", smoke=["cpu"]).run("verify", env={"QEMU_CPU": "cortex-a76"})
    assert summary(real.report("linux-arm64")) == [("cpu", "qemu", "cpu", TEXT)]
    said = real.run(ok=False, env={"QEMU_CPU": "cortex-a72"}).stdout
    assert (real.rules("linux-arm64"), real.published()) == (["generate-failed", "load-failed"], {})
    assert "Illegal instruction" in said


@pytest.mark.slow
def test_the_first_runtime_with_status_codes(real):
    source = {
        "wheel": "litert-lm-api-nightly",
        "platform": "manylinux_2_27_x86_64",
        "sha256": NIGHTLY,
    }
    source["files"] = {"litert_lm/liblitert-lm.so": "libLiteRtLm.so"}
    entry = DEFAULT["targets"][LINUX] | {"sources": [source], "smoke": ["cpu", "gpu"], "build": []}
    real.write({LINUX: entry}, "0.19.0.dev20261026").run("verify")
    assert summary(real.report(LINUX)) == [
        ("cpu", "host", "cpu", TEXT),
        ("gpu", "host", "built in", TEXT),
    ]


@pytest.mark.slow
def test_the_engine_uses_the_plug_in_only_after_the_patch(real):
    """This runtime has the oldest C ABI."""
    real.pins.write_text(EXAMPLE)
    real.run("patch")
    before = smoke(real, "--backend=gpu", f"cache/work/{LINUX}/fetched", ok=False)
    assert summary(before) == [("gpu", "host", "built in", TEXT)]
    assert [(f["rule"], f["file"]) for f in before["findings"]] == [("sampler-fallback", PLUG_IN)]
    after = smoke(real)
    assert summary(after) == [("cpu", "host", "cpu", TEXT), ("gpu", "host", "plug-in", TEXT)]
    warnings = {(each["rule"], each["file"]) for each in after["findings"]}
    assert ("generate-failed", PLUG_IN) in warnings  # It serves one engine only.


@pytest.mark.slow
def test_a_pair_that_links_and_then_crashes_is_refused(real):
    entry = yaml.safe_load(EXAMPLE)["targets"][LINUX] | {"smoke": ["cpu", "gpu"], "build": []}
    entry["sources"][0] |= {"sha256": GOOGLE_0_12_0, "size": None}
    said = real.write({LINUX: entry}, "0.12.0").run(ok=False).stdout
    assert [run["ok"] for run in real.report(LINUX)["runs"]] == [True, False]
    assert "Segmentation fault" in said
    assert real.published() == {}


def test_a_real_fall_back_to_cpu_sampling(real, google_wheel):
    """This plug-in has no functions, and clears the pointers to the built-in samplers."""
    folder = real.root / "wheel" / "litert_lm"
    shutil.unpack_archive(google_wheel("manylinux_2_27_x86_64"), folder.parent, "zip")
    code = """
    void *dlopen(const char *, int), **dlsym(void *, const char *);
    __attribute__((constructor)) static void clear(void) {
      void *runtime = dlopen("$ORIGIN/liblitert-lm.so", 2);
      *dlsym(runtime, "LiteRtTopKWebGpuSampler_Create_Static") = 0;
      *dlsym(runtime, "LiteRtTopKOpenClSampler_Create_Static") = 0;
    }"""
    build(folder / PLUG_IN, code, LINUX)
    report = smoke(real, "--backend=gpu", "wheel", ok=False)
    assert summary(report) == [("gpu", "host", "cpu", TEXT)]
    assert "fell back to sampling on the CPU" in report["findings"][0]["message"]
