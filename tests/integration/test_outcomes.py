"""Passed, failed and not checked: what the table says, what --strict does, and what is kept."""

import json
import os
import shutil
from pathlib import Path

import pytest
from elfkit import ANDROID, HOST, build, checking_cpu, need, needs_linux, program, stub
from engine import fake_runtime
from litert_bundler.host import process
from litert_bundler.smoke.cpu import absent_features
from litert_bundler.smoke.environments import local
from litert_bundler.smoke.runner import build_runner, load_arguments, parse_output
from litert_bundler.targets import TARGETS

pytestmark = needs_linux

SAMPLER_BUILT_IN = "void LiteRtTopKOpenClSampler_Create(void) {}"
ARM = "linux-arm64"
SYSROOT = Path("/usr/aarch64-linux-gnu")


def entry(project, target=HOST, more=(), more_code="", **behaviour):
    code = f"{SAMPLER_BUILT_IN} {more_code}"
    libraries = [fake_runtime(project.root / target, target, more_code=code, **behaviour), *more]
    return {"sources": list(map(project.source, libraries))}


def result(done):
    """The last cell of the table's last row."""
    table = done.stdout.partition("\ntarget ")[2].partition("\n\n")[0]
    return table.splitlines()[-1].rpartition("  ")[2]


@pytest.fixture
def sysroot(project, tmp_path):
    """An empty folder for qemu's sysroot."""
    need(HOST != ARM and (SYSROOT / "lib").is_dir(), "libc6-arm64-cross on x86-64")
    program("qemu-aarch64")
    project.env["QEMU_LD_PREFIX"] = tmp_path / "sysroot"
    return tmp_path / "sysroot"


def test_only_a_bundle_that_ran_and_has_a_baseline_satisfies_strict(project):
    project.write({HOST: entry(project)})
    for arguments in (["verify"], ["package"], ["bump", "2.0"]):
        assert "litert-bundler accept" in project.run(*arguments, "--strict", ok=False).stderr
    assert (project.published(), "2.0" in project.pins.read_text()) == ({}, False)
    assert result(project.run()) == "passed (generated on cpu, API not checked)"
    gaps = [each["rule"] for each in project.report(HOST)["skipped"] if each["gap"]]
    assert (project.report(HOST)["outcome"], gaps) == ("not checked", ["dropped-file", "abi-break"])

    published = project.published()
    report = json.loads(project.run("package", "--strict", "--json", ok=False).stdout)
    assert (report["ok"], project.published()) == (False, published)

    project.run("accept")
    assert result(project.run("--strict")) == "passed (generated on cpu)"
    assert (project.report(HOST)["outcome"], project.steps("--strict")) == ("passed", [])
    project.run("bump", "--strict", "2.0")
    assert project.steps("--strict") == []


@pytest.mark.parametrize("arguments", [["verify"], ["package"], ["smoke"], ["bump", "2.0"]])
def test_a_target_that_ran_nowhere_fails_strict_unless_it_opts_out(project, arguments):
    targets = {HOST: entry(project), ANDROID: entry(project, ANDROID)}
    project.write(targets).run("accept")
    said = project.run(*arguments, "--strict", ok=False).stderr
    assert ANDROID in said and "litert-bundler fetch-bionic" in said
    targets[ANDROID]["smoke"] = []
    project.write(targets).run(*arguments, "--strict")


def test_an_empty_smoke_is_not_run_and_still_needs_a_baseline(project):
    project.write({HOST: entry(project) | {"smoke": []}}).run("--strict", ok=False)
    project.run("accept")
    assert result(project.run("verify", "--strict")) == "checked, not run"


def test_strict_needs_a_report(project):
    assert "verify --strict" in project.run("fetch", "--strict", ok=False).stderr


def test_a_waived_crash_is_no_pass(project):
    waivers = [{"rule": "generate-failed", "reason": "only here"}]
    project.write({HOST: entry(project, crash=True) | {"waive": waivers}})
    assert result(project.run()).startswith("checked, not run (1 waived")
    project.run("accept")
    assert (
        json.loads(project.run("verify", "--strict", "--json").stdout)["outcome"] == "not checked"
    )


def test_the_other_cpu_is_run_as_soon_as_its_sysroot_is_there(project, sysroot):
    project.write({ARM: entry(project, ARM, crash=True)})
    said = project.run()
    assert result(said).startswith("checked, not run")
    assert "apt install libc6-arm64-cross" in said.stdout
    assert project.steps() == []
    shutil.copytree(SYSROOT / "lib", sysroot / "lib")
    project.run(ok=False)
    assert (project.rules(ARM), project.published()) == (["generate-failed"], {})


@pytest.mark.parametrize("size", [None, 0, 3000])
@pytest.mark.parametrize("file", ["ld-linux-aarch64.so.1", "libc.so.6", "libm.so.6"])
def test_a_damaged_sysroot_is_an_error_and_no_finding(project, sysroot, file, size):
    shutil.copytree(SYSROOT / "lib", sysroot / "lib")
    libm = stub(project.root / "system", "libm.so.6", "sqrtf", ARM)
    more = build(project.root / "libmore.so", target=ARM, needs=[libm])
    project.write({ARM: entry(project, ARM, [more])}).run()
    published = project.published()
    path = sysroot / "lib" / file
    path.unlink() if size is None else os.truncate(path, size)
    assert "QEMU_LD_PREFIX" in project.run("-a", ok=False).stderr
    assert project.published() == published


def test_a_library_that_the_sysroot_lacks_is_a_gap(project, sysroot):
    shutil.copytree(SYSROOT / "lib", sysroot / "lib")
    (sysroot / "lib" / "libz.so.1").unlink(missing_ok=True)
    zlib = stub(project.root / "system", "libz.so.1", "inflate", ARM)
    more = build(project.root / "libmore.so", target=ARM, needs=[zlib])
    done = project.write({ARM: entry(project, ARM, [more])}).run()
    assert result(done).startswith("checked, libmore.so not loaded")


@pytest.mark.parametrize(
    ("named", "pinned", "is_excused"),
    [(["avx"], None, True), ([], ["avx2"], True), ([], None, False), (["aes"], ["aes"], False)],
)
def test_a_feature_that_the_host_lacks_excuses_only_a_bundle_that_is_known_to_need_it(
    project, monkeypatch, named, pinned, is_excused
):
    """The host is a Westmere, which has AES and no AVX."""
    need(HOST == "linux-x86_64", "an x86-64 host")
    old_cpu, start = [program("qemu-x86_64"), "-cpu", "Westmere"], local.start
    monkeypatch.setattr(local, "start", lambda command, *more: start([*old_cpu, *command], *more))
    code = '__attribute__((constructor)) static void use(void) { __asm__("vzeroupper"); }'
    keys = entry(project, more_code=code + checking_cpu(*named)) | {"cpu_features": pinned}
    done = project.write({HOST: keys}).run(ok=is_excused)
    assert ("CPU lacks avx" in done.stdout, bool(project.published())) == (is_excused, is_excused)


@pytest.mark.parametrize(
    ("target", "model", "present", "absent"),
    [
        ("linux-x86_64", "Nehalem", "sse3 ssse3 sse4.1 sse4.2 popcnt", "aes pclmul avx lzcnt"),
        ("linux-x86_64", "Haswell", "aes avx avx2 bmi bmi2 f16c fma lzcnt movbe", "adx avx512f"),
        (ARM, "cortex-a53", "aes sha2 crc", "lse rdm fp16 dotprod rcpc"),
        (ARM, "cortex-a76", "lse rdm fp16 dotprod rcpc", "sha3 sve sve2 i8mm bf16 fp16fml"),
        (ARM, "max", "sha3 sve sve2 i8mm bf16 fp16fml", ""),
    ],
)
def test_the_runner_reads_a_cpus_features(tmp_path, sysroot, target, model, present, absent):
    cpu = TARGETS[target].cpu
    qemu = [program(f"qemu-{cpu}"), "-cpu", model, "-L", SYSROOT if target == ARM else "/"]
    arguments = load_arguments(libraries=["libc.so.6"], seconds=60)
    ended = process.run([*qemu, build_runner(TARGETS[target], tmp_path), *arguments])
    found = absent_features(cpu, parse_output(ended.stdout).cpu_registers)
    assert found & {*present.split(), *absent.split()} == set(absent.split())


@pytest.mark.parametrize(("smoke", "severity"), [(None, "error"), (["cpu", "gpu"], "warning")])
def test_mixed_versions_need_a_run_on_the_gpu(project, smoke, severity):
    keys = entry(project, more=[build(project.root / "libmore.so", target=HOST)])
    keys["sources"][1]["version"] = "0.9"
    project.write({HOST: keys | {"smoke": smoke}}).run(ok=severity == "warning")
    severities = {each["rule"]: each["severity"] for each in project.report(HOST)["findings"]}
    assert severities["mixed-versions"] == severity
