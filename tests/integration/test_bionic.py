"""Bionic and `fetch-bionic`, with a stand-in sysroot. test_real_bionic.py has real ones."""

import json
import os
import shutil
from dataclasses import replace

import pytest
from bionic import NATIVE, stand_in_sysroot
from elfkit import ANDROID, SAMPLER, build, calling, needs_linux, program, run, stub
from engine import fake_runtime
from fake_adb import FakeAdb
from litert_bundler.host import android_sysroots, files
from litert_bundler.loader.android_api import PUBLIC_LIBRARIES
from litert_bundler.smoke.environments.qemu import oldest_cpu_model
from litert_bundler.targets import TARGETS
from workspace import digest

pytestmark = needs_linux
VARIABLE = "LITERT_BUNDLER_BIONIC"
AT_LOAD = "__attribute__((constructor)) static void start(void) {{ {}; }}"
DOT_PRODUCT = AT_LOAD.format('__asm__(".inst 0x4e809400" ::: "v0")')


@pytest.fixture(scope="module")
def sysroot(tmp_path_factory):
    return stand_in_sysroot(tmp_path_factory.mktemp("a sysroot, 'mine'"))


@pytest.fixture(scope="module")
def arm_sysroot(tmp_path_factory):
    return stand_in_sysroot(tmp_path_factory.mktemp("arm"), ANDROID, api=35, page=16384)


def pin(
    project, target=NATIVE, code=None, needs=(), link=(), name="libmore.so", runtime=None, **keys
):
    """A runtime that generates, and another library if there is `code` for it."""
    folder = project.root / "vendor"
    found = [fake_runtime(folder, target, **(runtime or {}))]
    if code:
        found.append(build(folder / name, code, target, needs=needs, link=link))
    project.write({target: {"sources": [project.source(file) for file in found], **keys}})


def verify(project, *sysroots, ok=True, **env):
    env[VARIABLE] = os.pathsep.join(map(str, sysroots))
    report = json.loads(project.run("verify", "--json", env=env, ok=ok).stdout)
    report["findings"] = [each for each in report["findings"] if each["severity"] == "error"]
    return report


def reasons(report, rule):
    return " ".join(each["reason"] for each in report["skipped"] if each["rule"] == rule)


def test_without_a_sysroot_the_report_names_the_command(project):
    pin(project)
    report = verify(project)
    assert report["runs"] == []
    for rule in ("load-failed", "generate-failed"):
        assert "run `litert-bundler fetch-bionic`" in reasons(report, rule)


def test_every_sysroot_that_fits_is_run(project, sysroot, arm_sysroot, tmp_path):
    pin(project)
    plain = stand_in_sysroot(tmp_path / "plain", api=24, namespaces=False)
    report = verify(project, sysroot, arm_sysroot, plain, sysroot)
    assert [(run["on"], run["ok"], run["page_size"]) for run in report["runs"]] == [
        ("bionic", True, 4096)
    ] * 2
    assert [run["machine"] for run in report["runs"]] == [
        f"{sysroot}, API 28",
        f"{plain}, API 24, where it could reach more than an app can",
    ]
    assert not reasons(report, "load-failed")
    assert "on gpu" in reasons(report, "sampler-fallback")


def test_a_crash_at_load_is_one_finding_that_names_its_sysroot(project, sysroot, tmp_path):
    pin(project, code=AT_LOAD.format("*(volatile int *)0 = 0"))
    other = shutil.copytree(sysroot, tmp_path / "other")
    [finding] = verify(project, sysroot, other, ok=False)["findings"]
    assert (finding["rule"], finding["file"]) == ("load-failed", "libmore.so")
    assert "signal 11" in finding["message"]
    assert finding["message"].endswith(f"That was on {sysroot}, API 28.")


def test_each_sysroot_that_fails_to_generate_keeps_its_log(project, sysroot, tmp_path):
    pin(project, runtime={"crash": True})
    other = shutil.copytree(sysroot, tmp_path / "other")
    findings = verify(project, sysroot, other, ok=False)["findings"]
    assert [str(other) in each["message"].splitlines()[0] for each in findings] == [False, True]
    assert len(list(project.root.glob("cache/reports/*.log"))) == 2
    project.run("clean")
    assert not list(project.root.glob("cache/reports/*.log"))


def test_a_plug_in_is_opened_after_the_runtime(project, sysroot):
    code = "void *dlopen(const char *, int);" + AT_LOAD.format(
        'if (!dlopen("libLiteRtLm.so", 1 | 4)) __builtin_trap()'
    )
    libdl = stub(project.root / "system", "libdl.so", "dlopen", NATIVE)
    for name, failed in ((SAMPLER, False), ("libmore.so", True)):
        pin(project, code=code, needs=[libdl], name=name)
        findings = verify(project, sysroot, ok=None)["findings"]
        assert ("load-failed" in [each["rule"] for each in findings]) == failed


@pytest.mark.parametrize(
    ("library", "function", "is_skipped"),
    [
        ("libandroid.so", "AAsset_close", True),
        ("libvendor.so", "vendor_start", True),
        ("liblog.so", "__android_log_write", False),
    ],
)
def test_a_stub_that_is_called_names_itself(project, sysroot, library, function, is_skipped):
    needs = [stub(project.root / "system", library, function, NATIVE)]
    code = f"void {function}(void);" + AT_LOAD.format(f"{function}()")
    pin(project, code=code, needs=needs, system_libraries=["libvendor.so"])
    report = verify(project, sysroot)
    assert (
        f"libmore.so was not opened: it calls {function}," in reasons(report, "load-failed")
    ) == is_skipped
    assert [run["ok"] for run in report["runs"]] == [True]


def test_a_stub_has_no_function_that_android_lacks(project, sysroot):
    needs = [stub(project.root / "system", "libandroid.so", "AAsset_invented", NATIVE)]
    pin(project, code=calling("AAsset_invented"), needs=needs)
    rules = {each["rule"] for each in verify(project, sysroot, ok=False)["findings"]}
    assert rules == {"unresolved-symbol", "load-failed"}


def test_the_stubs_have_what_every_device_has(project, sysroot):
    system = project.root / "system"
    needs = [
        stub(system, "libc++_shared.so", "_Znwm", NATIVE),
        stub(system, "libandroid.so", "ALooper_forThread AThermal_acquireManager", NATIVE),
        stub(system, "libdl.so", "dlopen", NATIVE),
    ]
    code = calling("_Znwm") + calling("ALooper_forThread", "AThermal_acquireManager", weak=True)
    code += "void *dlopen(const char *, int);" + AT_LOAD.format(
        'if (!ALooper_forThread || AThermal_acquireManager || !dlopen("liblog.so", 2))'
        "__builtin_trap()"
    )
    pin(project, code=code, needs=needs, system_libraries=["libc++_shared.so"])
    assert not reasons(verify(project, sysroot), "load-failed")


def test_a_device_that_was_not_used_is_named_though_a_sysroot_ran(
    project, sysroot, tmp_path, monkeypatch
):
    FakeAdb(tmp_path / "adb", monkeypatch).attach("R58", state="unauthorized")
    pin(project, smoke=["cpu"])
    assert "device R58 is not ready" in reasons(verify(project, sysroot), "generate-failed")


def test_only_public_and_declared_libraries_are_linked(project, sysroot):
    needs = [stub(project.root / "system", name, "", NATIVE) for name in ("libz.so", "libv.so")]
    pin(project, code="int x;", needs=needs, runtime={"crash": True}, system_libraries=["libv.so"])
    verify(project, sysroot, ok=False)
    [log] = project.root.glob("cache/reports/*.log")
    linked = log.read_text().partition("linked ")[2].splitlines()[0]
    expected = {"libc.so", "libdl.so", "libm.so", "libv.so", "libz.so"}
    assert expected <= set(linked.split(":")) <= {*PUBLIC_LIBRARIES, "libv.so"}
    assert "libandroid.so" not in linked  # The sysroot has none, and nothing needs a stub.


def test_a_sysroot_that_is_too_old_is_a_skip(project, sysroot):
    pin(project, runtime={"more_code": "__thread int t; int get(void) { return t; }"}, min_api=29)
    report = verify(project, sysroot, ok=None)
    assert report["runs"] == []
    for rule in ("load-failed", "generate-failed"):
        assert "has API 28, and API 29 is needed" in reasons(report, rule)


def test_a_sysroot_on_which_the_runner_cannot_start_is_an_error(project, sysroot, tmp_path):
    pin(project)
    broken = shutil.copytree(sysroot, tmp_path / "broken")
    build(broken / "lib64" / "libdl.so", target=NATIVE)
    said = project.run(env={VARIABLE: f"{sysroot}:{broken}"}, ok=False).stderr
    assert f"On {broken}, API 28, the runner does not start" in said
    assert project.published() == {}


def test_a_qemu_that_fails_changes_nothing_and_is_not_remembered(project, arm_sysroot, tmp_path):
    """It fails only for the pinned CPU, so a second try on a newer one would hide that."""
    qemu = tmp_path / "bin" / "qemu-aarch64"
    fails = f'[ -e "{tmp_path}/busy" ] && [ "$2" != max ] && exit 1'
    files.write(qemu, f'#!/bin/sh\n{fails}\nexec {program("qemu-aarch64")} "$@"\n'.encode())
    qemu.chmod(0o755)
    project.env = {VARIABLE: arm_sysroot, "PATH": f"{qemu.parent}:{os.environ['PATH']}"}
    pin(project, ANDROID, cpu_features=[])
    project.run()
    good = project.published()

    (tmp_path / "busy").touch()
    pin(project, ANDROID, DOT_PRODUCT, cpu_features=[])
    for command in ("package", "accept"):
        assert f"under {qemu}, does not start" in project.run(command, ok=False).stderr
    assert (project.published(), (project.root / "interface").exists()) == (good, False)
    (tmp_path / "busy").unlink()
    project.run(ok=False)
    assert (project.rules(), project.published()) == (["load-failed", "sampler-missing"], {})


def test_a_library_that_no_sysroot_can_open_is_named_in_the_table(project, sysroot, tmp_path):
    libandroid = stub(project.root / "system", "libandroid.so", "AThermal_acquireManager", NATIVE)
    needs_api_30 = {
        "code": calling("AThermal_acquireManager"),
        "needs": [libandroid],
        "min_api": 30,
    }
    pin(project, **needs_api_30)
    project.env[VARIABLE] = sysroot
    project.run("accept")
    assert "checked, libmore.so not loaded" in project.run("-q").stdout
    assert "libmore.so was not opened" in project.run("--strict", ok=False).stderr
    newer = stand_in_sysroot(tmp_path / "newer", api=30)
    assert " passed" in project.run("--strict", env={VARIABLE: f"{sysroot}:{newer}"}).stdout

    waiver = {"rule": "load-failed", "file": "libmore.so", "reason": "tried on a phone"}
    pin(project, **needs_api_30, waive=[waiver])
    assert "checked, libmore.so not loaded" in project.run("--strict").stdout


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("bin/linker64", None, "bin/linker64 is missing"),
        ("lib64/libm.so", "text", "lib64/libm.so: "),
        ("lib64/libm.so", "linux-arm64", "its files are for"),
        ("lib64/libc.so", NATIVE, "has no note with an API level"),
    ],
)
def test_a_folder_that_is_no_sysroot_is_an_error(project, sysroot, tmp_path, file, content, cause):
    pin(project)
    path = shutil.copytree(sysroot, tmp_path / "mine") / file
    path.unlink()
    if content in TARGETS:
        build(path, target=content)
    elif content:
        path.write_text(content)
    said = project.run("verify", env={VARIABLE: tmp_path / "mine"}, ok=False).stderr
    assert f"{VARIABLE} names {tmp_path / 'mine'}, which is not an Android sysroot" in said
    assert cause in said


def test_a_new_sysroot_makes_package_check_again(project, sysroot, tmp_path):
    pin(project)
    project.run()
    archives = project.published()
    mine = shutil.copytree(sysroot, tmp_path / "mine")
    project.env[VARIABLE] = mine
    assert project.steps() == [f"package:{NATIVE}"]
    assert project.steps() == []
    build(mine / "lib64" / "libm.so", target=NATIVE)
    assert project.steps() == [f"package:{NATIVE}"]
    assert project.published() == archives


def test_a_pinned_cpu_run_is_met_by_a_sysroot(project, sysroot, tmp_path, monkeypatch):
    FakeAdb(tmp_path / "adb", monkeypatch)
    pin(project, smoke=["cpu"])
    said = project.run("verify", ok=False).stderr
    assert "fetch-bionic" in said
    assert "device is attached" in said
    assert [run["on"] for run in verify(project, sysroot)["runs"]] == ["bionic"]


def test_an_instruction_that_the_pins_do_not_allow_fails(project, arm_sysroot):
    pin(project, ANDROID, DOT_PRODUCT, cpu_features=[])
    [finding] = verify(project, arm_sysroot, ok=False)["findings"]
    assert "signal 4" in finding["message"]
    assert "CPU model cortex-a53" in finding["message"]
    pin(project, ANDROID, DOT_PRODUCT, cpu_features=["dotprod"])
    assert "cortex-a76" in verify(project, arm_sysroot)["runs"][0]["machine"]
    project.run()
    assert "CPU: not stated" in project.run("show").stdout
    # The manifest has only the features that a library names, and none does.
    for command in (["smoke"], ["audit", "--load"]):
        project.run(*command, *project.dist.glob("*.tar.gz"), env={VARIABLE: arm_sysroot})


def test_a_sysroot_for_a_newer_cpu_is_run_on_one(project, tmp_path):
    pin(project, ANDROID, cpu_features=[])
    stand_in_sysroot(tmp_path / "other", ANDROID, more_libc=DOT_PRODUCT)
    [run] = verify(project, tmp_path / "other")["runs"]
    assert "CPU model max" in run["machine"]


@pytest.mark.parametrize(
    ("on_page_option", "page_size"), [(":", 16384), ("shift 2; continue", 4096), ("exit 1", 4096)]
)
def test_the_page_size_is_the_one_that_the_runner_had(
    project, arm_sysroot, tmp_path, on_page_option, page_size
):
    """qemu up to 8.2 obeys -p, 9 and 10.0 ignore it, and 10.2 refuses it."""
    real = program("qemu-aarch64")
    if page_size != 4096 and int(run(real, "--version").split()[2].split(".")[0]) > 8:
        pytest.skip("needs qemu 8.2 or older")
    qemu = tmp_path / "bin" / "qemu-aarch64"
    qemu.parent.mkdir()
    qemu.write_text(
        f'#!/bin/bash\nwords=()\nwhile [ $# != 0 ]; do [ "$1" != -p ] || {{ {on_page_option}; }}\n'
        f'words+=("$1"); shift; done\nexec {real} "${{words[@]}}"\n'
    )
    qemu.chmod(0o755)
    pin(project, ANDROID)
    [made] = verify(project, arm_sysroot, PATH=f"{qemu.parent}:{os.environ['PATH']}")["runs"]
    assert made["page_size"] == page_size
    assert ("but run with 4 KB pages" in made["machine"]) == (page_size == 4096)


@pytest.mark.parametrize(
    ("target", "features", "model"),
    [
        ("android-arm64", None, "max"),
        ("android-arm64", ["aes", "crc"], "cortex-a53"),
        ("linux-arm64", ["lse"], "cortex-a76"),
        ("linux-arm64", ["i8mm"], "max"),
        ("linux-x86_64", [], "qemu64"),
        ("android-x86_64", [], "Nehalem"),
        ("linux-x86_64", ["aes", "avx"], "SandyBridge"),
        ("linux-x86_64", ["avx2"], "Haswell"),
    ],
)
def test_the_cpu_is_the_oldest_that_has_the_features(target, features, model):
    assert oldest_cpu_model(replace(TARGETS[target], cpu_features=features)) == model


@pytest.fixture
def built_in(sysroot, server, monkeypatch):
    """The built-in sysroots, pinned to the stand-in on a local server."""
    pins = {}
    for name in android_sysroots.SYSROOT_FILES:
        content = (sysroot / name).read_bytes()
        server.routes[f"/{name}"] = content
        pins[name] = android_sysroots.PinnedFile(
            f"{server.url}/{name}", len(content), digest(content)
        )
    for cpu in list(android_sysroots.BUILT_IN):
        monkeypatch.setitem(android_sysroots.BUILT_IN, cpu, pins)
    return pins


def test_only_fetch_bionic_downloads_and_then_the_sysroot_is_used(project, server, built_in):
    pin(project)
    project.run()
    assert server.requests == []
    project.pins.rename(project.root / "away")
    assert "Termux project" in project.run("fetch-bionic").stdout
    (project.root / "away").rename(project.pins)
    assert "generated on cpu" in project.run().stdout
    assert "Termux's Android 9" in project.run("smoke", *project.dist.glob("*.tar.gz")).stdout
    project.run("fetch-bionic")
    assert len(server.requests) == 4

    libm = project.root / "cache" / "downloads" / built_in["lib64/libm.so"].sha256
    published = project.published()
    for damage in (lambda: os.truncate(libm, 100), libm.unlink):
        damage()
        assert "has a damaged or missing file" in project.run(ok=False).stderr
        assert project.published() == published
        project.run("fetch-bionic")
        assert verify(project)["runs"]


def test_a_changed_file_is_refused(project, server, built_in):
    server.routes["/lib64/libc.so"] = b"something else"
    said = project.run("fetch-bionic", ok=False).stderr
    assert "libc.so is not what is pinned" in said
    assert VARIABLE in said
    cached = [path.name for path in (project.root / "cache" / "downloads").iterdir()]
    assert cached == [built_in["bin/linker64"].sha256]
