"""libLiteRtLmPreflight.so, called for real: the sampler check and the Vulkan gate."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest
from elfkit import (
    BUILT_IN_CODE,
    HIDDEN_CODE,
    HOST,
    RUNTIME_CODE,
    SAMPLER,
    SAMPLER_CODE,
    ZIG,
    build,
    calling,
    dlopen,
    need,
    needs_linux,
    program,
    run,
    runtime,
)
from litert_bundler.gpu import gate as gpu
from litert_bundler.host import files
from litert_bundler.host.toolchain.compiler import Compiler
from litert_bundler.rebuild.preflight import build_preflight
from litert_bundler.targets import TARGETS
from workspace import CHECKOUT

pytestmark = needs_linux
NAME = "libLiteRtLmPreflight.so"

LOADER = r"""
int write(int, const char *, unsigned long), usleep(unsigned);
static const int types[] = {TYPES};
__attribute__((constructor)) static void opened(void) { write(2, "opened\n", 7); }
int vkCreateInstance(const int *info, void *allocator, void **instance) {
  write(2, "created\n", 8); usleep(50000); *instance = (void *)types; CREATE;
  return *info == 1 ? 0 : -3;
}
void vkDestroyInstance(void *instance, void *allocator) {
  if (instance == types) write(2, "destroyed\n", 10);
}
int vkEnumeratePhysicalDevices(void *instance, unsigned *count, const int **devices) {
  if (!devices) { *count = COUNT; return 0; }
  for (unsigned i = 0; i < *count; i++) devices[i] = &types[i];
  return SECOND;
}
void vkGetPhysicalDeviceProperties(const int *device, int *properties) {
  char *bytes = (char *)properties;
  for (int i = 0; i < 824; i++) bytes[i] = 'x';
  properties[4] = *device;
  bytes[20] = '0' + (device - types) % 10;
  if (NAME_LENGTH < 256) bytes[20 + NAME_LENGTH] = 0;
}
"""


def stand_in(folder, types, **changes):
    macros = {
        "TYPES": ",".join(map(str, types)),
        "COUNT": len(types),
        "CREATE": "",
        "SECOND": 0,
        "NAME_LENGTH": 3,
    }
    flags = [f"-D{name}={value}" for name, value in (macros | changes).items()]
    build(folder / "libvulkan.so.1", LOADER, HOST, cflags=flags)
    return str(folder)


def compiled(folder, target):
    (folder / "private").mkdir(parents=True)
    build_preflight(Compiler(target, folder, folder / "private", folder / "private"), folder)
    return folder / NAME


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("preflight"), TARGETS[HOST])


@pytest.fixture
def decide(library, tmp_path, monkeypatch):
    def against(requested, types, **changes):
        monkeypatch.setenv("LD_LIBRARY_PATH", stand_in(tmp_path, types, **changes))
        gpu._probe_once.cache_clear()
        return gpu.choose_backend(requested, library=library)

    return against


@pytest.fixture
def call(project, library):
    """Run Python with the library as `lib` and a buffer as `text`."""

    def python(script, path=library, **env):
        start = "import ctypes as c, sys; lib = c.CDLL(sys.argv[1])\n"
        start += "text = c.create_string_buffer(500); n = c.c_size_t\n"
        return project.run("-c", start + script, path, command=[sys.executable], env=env)

    return python


FOURTH_SLOT = "void *LiteRtTopKOpenClSampler_UpdateConfig_Static;"
FOURTH_NAME = 'const char *fourth = "LiteRtTopKOpenClSampler_UpdateConfig";'
IMPORTED_CLASS = calling("_ZTVN6litert2lm17TopKOpenClSamplerE", weak=True)


@pytest.mark.parametrize(
    ("engine", "plug_in", "result", "words"),
    [
        (BUILT_IN_CODE, "linked", 1, "^$"),
        (BUILT_IN_CODE, None, 2, "cannot open shared object"),
        (BUILT_IN_CODE, "unlinked", 2, "undefined symbol: LiteRtCreateEnvironment"),
        (RUNTIME_CODE, "unlinked", 0, "undefined symbol: LiteRtCreateEnvironment"),
        (
            RUNTIME_CODE + FOURTH_SLOT,
            "linked",
            0,
            "undefined symbol: LiteRtTopKOpenClSampler_UpdateConfig$",
        ),
        (RUNTIME_CODE + "void *LiteRtTopKOpenClSampler_Create_Static;", None, 0, "cannot open"),
        (
            RUNTIME_CODE + "void *LiteRtTopKOpenClSampler_Create_Static = LiteRtCreateEnvironment;",
            None,
            2,
            "cannot open",
        ),
        (None, None, 0, "libLiteRtLm.so: cannot open"),
        (HIDDEN_CODE, None, 2, "libLiteRtTopKOpenClSampler.so: cannot open"),
        (HIDDEN_CODE, "linked", 1, "^$"),
        (HIDDEN_CODE + FOURTH_NAME, "linked", 2, "undefined symbol: .*_UpdateConfig$"),
        (HIDDEN_CODE.replace("17TopKOpenCl", "17TopKWebGpu"), None, 0, "cannot open"),
        (HIDDEN_CODE.replace("SamplerE", "SamplerEE"), None, 0, "cannot open"),
        (HIDDEN_CODE + "void *LiteRtTopKOpenClSampler_Create_Static;", None, 0, "cannot open"),
        (RUNTIME_CODE + IMPORTED_CLASS, None, 0, "cannot open"),
    ],
    ids=range(15),
)
def test_the_sampler_check_follows_the_engines_order(
    call, library, tmp_path, engine, plug_in, result, words
):
    needs = [runtime(tmp_path, HOST, engine)] if engine else []
    if plug_in:
        build(tmp_path / SAMPLER, SAMPLER_CODE, HOST, needs=needs * (plug_in == "linked"))
    script = "answer = lib.litertlm_preflight_sampler(b'OpenCl', text, n(500))\n"
    script += "print(answer, text.value.decode(), sep='|', end='')"
    answer, message = call(script, shutil.copy(library, tmp_path)).stdout.split("|")
    assert int(answer) == result
    assert re.search(words, message)


def test_a_short_buffer_is_not_overrun(call):
    script = "text.raw = b'#' * 500; lib.litertlm_preflight_sampler(b'x' * 999, text, n(5))\n"
    script += "print(text.raw[:7])"
    assert call(script).stdout == "b'libL\\x00##'\n"


@pytest.fixture
def llvmpipe():
    return {
        "VK_DRIVER_FILES": str(
            need(
                next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*"), None), "mesa-vulkan-drivers"
            )
        )
    }


def test_real_llvmpipe_is_refused_and_auto_gives_the_cpu(project, llvmpipe):
    said = project.run("gpu", ok=False, env=llvmpipe).stdout
    assert f"refused on {HOST}: every Vulkan device is software (llvmpipe" in said
    answer = json.loads(project.run("gpu", "--json", ok=False, env=llvmpipe).stdout)
    assert (answer["backend"], answer["refused"], answer["devices"][0]["type"]) == (
        None,
        True,
        "cpu",
    )
    answer = json.loads(project.run("gpu", "--backend", "auto", "--json", env=llvmpipe).stdout)
    assert (answer["backend"], answer["refused"], answer["message"][:7]) == (
        "cpu",
        False,
        "Warning",
    )
    assert not list(project.root.iterdir())


def test_with_no_driver_the_request_goes_ahead(project, llvmpipe):
    answer = json.loads(project.run("gpu", "--json", env={"VK_DRIVER_FILES": "absent.json"}).stdout)
    assert (answer["backend"], answer["devices"]) == ("gpu", [])
    assert "no instance" in answer["message"]


def test_verify_does_not_mind_llvmpipe(project, llvmpipe):
    project.write({HOST: project.sound_pair(HOST) | {"build": ["preflight"]}}).run(
        "verify", env=llvmpipe
    )
    assert project.report(HOST)["findings"] == []


@pytest.mark.parametrize(
    ("kind", "name"), list(enumerate(["other", "integrated_gpu", "discrete_gpu", "virtual_gpu"]))
)
def test_any_other_device_lets_the_request_through(decide, kind, name):
    assert decide("gpu", [kind]).backend == "gpu"
    decision = decide("auto", [4, kind])
    assert (decision.backend, decision.devices) == (
        "gpu",
        (gpu.Device("0xx", "cpu"), gpu.Device("1xx", name)),
    )


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"COUNT": 0}, "no device"),
        ({"SECOND": 5}, "incomplete"),
        ({"CREATE": "return -9"}, "no instance"),
        ({"vkDestroyInstance": "renamed"}, "lacks a function"),
        ({"CREATE": "extern int absent; *instance = &absent"}, "cannot be opened"),
        ({"CREATE": "__builtin_trap()"}, "killed by signal"),
        ({"CREATE": "for (;;) usleep(9999)"}, "time limit"),
    ],
)
def test_a_loader_that_gives_no_whole_list_changes_nothing(decide, monkeypatch, changes, words):
    monkeypatch.setattr(gpu, "PROBE_SECONDS", 2 if words == "time limit" else 60)
    decision = decide("gpu", [4], **changes)
    assert (decision.backend, decision.devices) == ("gpu", ())
    assert words in decision.message


def test_the_last_of_many_devices_counts(decide):
    assert len(decide("gpu", [4] * 2999 + [2]).devices) == 3000
    with pytest.raises(gpu.SoftwareGpuError) as caught:
        decide("gpu", [4] * 3000, NAME_LENGTH=256)
    assert caught.value.decision.devices[-1].name == "9" + "x" * 255
    assert caught.value.decision.message.endswith("ask for the CPU.")


def test_the_probe_runs_once_among_threads_and_never_for_the_cpu(call, tmp_path):
    env = {"LD_LIBRARY_PATH": stand_in(tmp_path, [4])}
    done = call("print(lib.litertlm_preflight_backend(0, text, n(500)))", **env)
    assert (done.stdout, done.stderr) == ("0\n", "")
    script = "from concurrent.futures import ThreadPoolExecutor as Pool\n"
    script += "ask = lambda request: lib.litertlm_preflight_backend(request, None, n(0))\n"
    done = call(
        script + "print(*Pool(16).map(ask, [1, 2] * 8))",
        **env,
    )
    assert (done.stdout.split(), done.stderr.split()) == (
        ["-1", "0"] * 8,
        ["opened", "created", "destroyed"],
    )


def test_python_probes_once_and_never_for_the_cpu(decide, library, tmp_path):
    count = (
        f'int open(const char *, int, int); write(open("{tmp_path}/count", 02101, 0600), "+", 1)'
    )
    assert decide("cpu", [4], CREATE=count).backend == "cpu"
    assert not (tmp_path / "count").exists()
    assert [gpu.choose_backend("auto", library=library).backend for _ in range(2)] == ["cpu", "cpu"]
    assert (tmp_path / "count").read_text() == "+"


def test_the_android_build_never_opens_vulkan(tmp_path):
    assert b"libvulkan" not in compiled(tmp_path / "real", TARGETS["android-arm64"]).read_bytes()


KNOWN_LOADER = 'const char *failure = "Can not find OpenCL library on this device";'
GOOGLES = BUILT_IN_CODE + KNOWN_LOADER
VENDOR_LOADER = "void *android_load_sphal_library(const char *name) { return (void *)(long)(%s); }"


@pytest.fixture(scope="module")
def android_on_host(tmp_path_factory):
    """Android's code, built for the host's loader. test_real_bionic.py runs the real build."""
    source = "".join(f'#include "{path}"\n' for path in files.DATA.glob("preflight_*.c"))
    flags = ["-D__ANDROID__", '-DPREFLIGHT_TARGET="android"', f"-I{ZIG.parent}/lib/include"]
    path = tmp_path_factory.mktemp("android") / NAME
    return build(path, source, HOST, cflags=flags, link=["-rpath", "$ORIGIN"])


@pytest.mark.parametrize(
    ("engine", "others", "is_refused"),
    [
        (GOOGLES, {}, True),
        (GOOGLES, {"libOpenCL.so": ""}, False),
        (GOOGLES, {"libGLES_mali.so": ""}, False),
        (GOOGLES, {"libOpenCL-pixel.so": ""}, False),
        (GOOGLES, {"libOpenCL-car.so": ""}, False),
        (GOOGLES, {"libvndksupport.so": VENDOR_LOADER % "name[9] == '-'"}, False),
        (GOOGLES, {"libvndksupport.so": VENDOR_LOADER % 0}, True),
        (GOOGLES + "void clGetPlatformIDs(void) {}", {}, False),
        (GOOGLES + "void LiteRtTopKWebGpuSampler_Create(void) {}", {}, False),
        (BUILT_IN_CODE, {}, False),  # It may have ways that we do not know.
        (RUNTIME_CODE + KNOWN_LOADER, {}, False),  # It samples on the CPU.
        (RUNTIME_CODE, {SAMPLER: SAMPLER_CODE + KNOWN_LOADER}, True),
        (GOOGLES, {SAMPLER: SAMPLER_CODE}, False),
        (None, {}, False),
    ],
    ids=lambda value: "" if isinstance(value, str) else None,
)
def test_android_refuses_the_gpu_only_where_opencl_is_needed_and_absent(
    call, android_on_host, tmp_path, engine, others, is_refused
):
    if is_refused and dlopen("libOpenCL.so").returncode == 0:
        pytest.skip("this machine has a libOpenCL.so")
    needs = [runtime(tmp_path, HOST, engine)] if engine else []
    for name, code in others.items():
        build(tmp_path / name, code, HOST, needs=needs, link=["-rpath", "$ORIGIN"])
    script = (
        "print([lib.litertlm_preflight_backend(i, text, n(500)) for i in (0, 2, 1)], text.value)"
    )
    said = call(script, shutil.copy(android_on_host, tmp_path)).stdout
    if is_refused:
        assert re.match(r"\[0, 0, -1\] .*refused on android: OpenCL .*uses-native-library", said)
    else:
        assert re.match(r"\[0, 1, 1\] .*The request goes ahead", said)


def test_on_another_system_the_gate_does_not_apply(monkeypatch):
    monkeypatch.setattr(
        gpu.os, "uname", lambda: gpu.os.uname_result(("Darwin", "", "", "", "arm64"))
    )
    gpu._probe_once.cache_clear()
    assert "does not apply on Darwin" in gpu.choose_backend().message


def test_our_declarations_match_vulkans_header(tmp_path):
    need(Path("/usr/include/vulkan/vulkan_core.h").exists(), "libvulkan-dev")
    facts = [
        "RESULT_SUCCESS == (int)VK_SUCCESS",
        "TYPE_INSTANCE_CREATE_INFO == (int)VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO",
    ]
    kinds = ("OTHER", "INTEGRATED_GPU", "DISCRETE_GPU", "VIRTUAL_GPU", "CPU")
    facts += [f"LITERTLM_DEVICE_{kind} == (int)VK_PHYSICAL_DEVICE_TYPE_{kind}" for kind in kinds]
    for ours, theirs, fields in (
        (
            "InstanceCreateInfo",
            "VkInstanceCreateInfo",
            "sType pNext flags pApplicationInfo enabledLayerCount ppEnabledLayerNames "
            "enabledExtensionCount ppEnabledExtensionNames",
        ),
        (
            "DeviceProperties",
            "VkPhysicalDeviceProperties",
            "deviceType deviceName limits sparseProperties",
        ),
    ):
        facts += [f"{measure}({ours}) == {measure}({theirs})" for measure in ("sizeof", "_Alignof")]
        facts += [
            f"offsetof({ours}, {field}) == offsetof({theirs}, {field})" for field in fields.split()
        ]
        facts += [
            f"sizeof((({ours} *)0)->{field}) == sizeof((({theirs} *)0)->{field})"
            for field in fields.split()
        ]
    source = "#include <vulkan/vulkan_core.h>\n"
    source += '#include "litertlm_preflight.h"\n#include "preflight_vulkan.h"\n'
    source += "".join(f'_Static_assert({fact}, "");\n' for fact in facts)
    for target in ("linux-x86_64", "linux-arm64"):
        flags = [
            "-ffreestanding",
            f"-I{files.DATA}",
            f"-I{ZIG.parent}/lib/include",
            "-idirafter",
            "/usr/include",
        ]
        assert build(tmp_path / "liba.so", source, target, cflags=flags).exists()


def example(language):
    return re.search(
        rf"```{language}\n(.*?)```", (CHECKOUT / "docs" / "using.md").read_text(), re.DOTALL
    )[1]


def test_the_c_example_of_the_docs_runs(project, library, llvmpipe):
    shutil.copy(library, project.root)
    runtime(project.root, HOST, RUNTIME_CODE + "void LiteRtTopKWebGpuSampler_Create(void) {}")
    (project.root / "app.c").write_text(example("c"))
    run(
        program("cc"),
        "app.c",
        f"-I{library.parent}",
        "-L.",
        "-lLiteRtLmPreflight",
        "-Wl,-rpath,$ORIGIN",
        "-o",
        "app",
        cwd=project.root,
    )
    done = project.run(command=["./app"], env=llvmpipe)
    assert (done.stdout, "llvmpipe" in done.stderr) == ("backend: cpu\n", True)


def test_the_python_example_of_the_docs_runs(project, llvmpipe):
    assert (
        "llvmpipe"
        in project.run("-c", example("python"), command=[sys.executable], env=llvmpipe).stdout
    )
