"""What every run environment does, and what is particular to this machine and to qemu."""

import os
import resource
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import elfkit
import pytest
from elfkit import HOST, ZIG, need, needs_linux, program
from engine import find_environment, why_no_environment
from fake_adb import FakeAdb
from litert_bundler.errors import BundlerError
from litert_bundler.smoke.environments import BUNDLE, MODEL, Job
from litert_bundler.targets import TARGETS
from workspace import CHECKOUT

pytestmark = needs_linux

ARM = TARGETS["linux-arm64"]
SYSROOT = Path("/usr/aarch64-linux-gnu")
RUNNER_CODE = r"""
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>
#define IS(verb) (strcmp(argv[1], verb) == 0)
int main(int argc, char **argv) {
  fputs("the log\n", stderr);
  if (IS("echo")) for (int i = 2; i < argc; i++) printf("[%s]", argv[i]);
  if (IS("exit")) return atoi(argv[2]);
  if (IS("raise")) raise(atoi(argv[2]));
  if (IS("open")) return dlopen(argv[2], RTLD_NOW) == NULL;
  if (IS("write")) fclose(fopen(argv[2], "w"));
  if (IS("hang")) { printf("%d", getpid()); fflush(stdout); sleep(60); }
  if (IS("read")) {
    FILE *file = fopen(argv[2], "r");
    for (int c; (c = getc(file)) != EOF;) putchar(c);
  }
  if (IS("core")) {
    struct rlimit limit;
    getrlimit(RLIMIT_CORE, &limit);
    return limit.rlim_cur != 0;
  }
#ifdef __aarch64__
  if (IS("dotprod")) __asm__(".inst 0x4e809400" ::: "v0"); /* sdot */
#endif
  return 0;
}
"""


@pytest.fixture(scope="module")
def runner_for(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runners")
    source = folder / "runner.c"
    source.write_text(RUNNER_CODE)
    environment = {**os.environ, "ZIG_GLOBAL_CACHE_DIR": str(CHECKOUT / "cache" / "zig-for-tests")}

    def build(cpu):
        if not (folder / cpu).exists():
            flags = ["-target", f"{cpu}-linux-gnu.2.27", "-O2", "-s", "-ldl"]
            elfkit.run(ZIG, "cc", *flags, source, "-o", folder / cpu, env=environment)
        return folder / cpu

    return build


@pytest.fixture
def target(request, tmp_path, monkeypatch):
    """A target that the kind of environment in the parameter can run."""
    monkeypatch.delenv("QEMU_CPU", raising=False)
    monkeypatch.delenv("QEMU_LD_PREFIX", raising=False)
    if request.param == "qemu":
        if ARM.runs_here:
            pytest.skip("needs an x86-64 host")
        program("qemu-aarch64")
        need((SYSROOT / "lib" / "libc.so.6").exists(), "libc6-arm64-cross")
        return ARM
    if request.param == "adb":
        android = TARGETS[HOST.replace("linux", "android")]
        FakeAdb(tmp_path / "adb", monkeypatch).attach("R5CT", android.abi)
        return android
    return TARGETS[HOST]


everywhere = pytest.mark.parametrize("target", ["host", "qemu", "adb"], indirect=True)
on_linux = pytest.mark.parametrize("target", ["host", "qemu"], indirect=True)
on_qemu = pytest.mark.parametrize("target", ["qemu"], indirect=True)


@pytest.fixture
def job(target, runner_for, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bundle, model = Path("my bundle's"), Path("-a model")
    bundle.mkdir()
    model.write_text("weights")
    return Job(runner_for(target.cpu), bundle, model, ["echo"], seconds=60)


@pytest.fixture
def run(target, job):
    def run(*arguments, **changes):
        return find_environment(target).run(replace(job, arguments=arguments, **changes))

    return run


@everywhere
def test_the_bundle_and_the_model_have_the_same_names_everywhere(run, job, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere" / "file").write_text("linked")
    (job.bundle / "lib $x.so").symlink_to("../elsewhere/file")
    (job.bundle / "folder").symlink_to("../elsewhere")
    assert run("read", MODEL).stdout == "weights"
    assert run("read", f"{BUNDLE}/lib $x.so").stdout == "linked"
    assert run("read", f"{BUNDLE}/folder/file").stdout == "linked"


@everywhere
def test_arguments_stay_text(run):
    arguments = ["", "a  b", "it's", '"', "$(echo x)", "`echo x`", "; exit 9", "*", "\\", "a\nb"]
    arguments += ["-L", "{folder}", "日本語", "/data/local/tmp", "long " * 2000]
    result = run("echo", *arguments)
    assert (result.status, result.stderr) == (0, "the log\n")
    assert result.stdout == "".join(f"[{word}]" for word in arguments)


@everywhere
@pytest.mark.parametrize("status", [1, 255])
def test_the_status_is_the_runners(run, status):
    assert run("exit", str(status)).status == status


@everywhere
@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL])
def test_a_signal_gives_a_negative_status(run, number):
    result = run("raise", str(number.value))
    assert result.status == -number
    assert "the log" in result.stderr


@everywhere
@pytest.mark.slow
def test_a_hang_is_ended_and_its_log_is_kept(run):
    result = run("hang", seconds=2)
    assert (result.status, result.stderr) == (None, "the log\n")
    command_line = Path("/proc", str(int(result.stdout)), "cmdline")
    assert not command_line.exists() or command_line.read_bytes() == b""  # empty in a zombie


@everywhere
def test_core_files_are_off_even_if_the_user_has_them_on(run):
    soft, hard = resource.getrlimit(resource.RLIMIT_CORE)
    resource.setrlimit(resource.RLIMIT_CORE, (hard, hard))
    try:
        assert run("core").status == 0
    finally:
        resource.setrlimit(resource.RLIMIT_CORE, (soft, hard))


@everywhere
def test_the_working_directory_is_private(run, job, tmp_path):
    assert run("write", "litter").status == 0
    assert list(tmp_path.rglob("litter")) == []
    assert job.model.read_text() == "weights"


@everywhere
def test_a_missing_model_is_an_error(run):
    with pytest.raises(BundlerError, match=r"absent\.litertlm: No such file"):
        run("echo", model=Path("absent.litertlm"))


@pytest.mark.parametrize("target", ["adb"], indirect=True)
def test_a_device_finds_the_bundles_libraries_by_name(run, job):
    elfkit.build(job.bundle / "libhelper.so", target=HOST)
    assert run("open", "libhelper.so").status == 0


@on_linux
@pytest.mark.parametrize("variable", ["LD_LIBRARY_PATH", "LD_PRELOAD", "QEMU_SET_ENV"])
def test_the_users_environment_supplies_no_library(
    run, job, target, tmp_path, monkeypatch, variable
):
    helper = tmp_path / "outside" / "libhelper.so"
    elfkit.build(helper, target=target.name)
    elfkit.build(job.bundle / "libneedy.so", target=target.name, needs=[helper])
    values = {
        "LD_LIBRARY_PATH": str(helper.parent),
        "LD_PRELOAD": str(helper),
        "QEMU_SET_ENV": f"LD_PRELOAD={helper}",
    }
    monkeypatch.setenv(variable, values[variable])
    assert run("open", str(helper)).status == 0
    assert run("open", f"{BUNDLE}/libneedy.so").status == 1
    assert find_environment(target).missing_libraries(["libm.so.6", helper.name]) == [helper.name]


@on_linux
@pytest.mark.parametrize("fault", ["not executable", "truncated"])
def test_a_runner_that_cannot_start_is_an_error(run, job, tmp_path, fault):
    broken = Path(shutil.copy(job.runner, tmp_path / "broken"))
    if fault == "truncated":
        os.truncate(broken, 40)
    else:
        broken.chmod(0o644)
    with pytest.raises(BundlerError, match="broken could not be started"):
        run("echo", runner=broken)


@on_qemu
def test_a_library_of_the_hosts_cpu_is_missing_under_qemu(target):
    assert find_environment(TARGETS[HOST]).missing_libraries(["libz.so.1"]) == []
    if Path("/usr/lib/aarch64-linux-gnu").exists() or (SYSROOT / "lib" / "libz.so.1").exists():
        pytest.skip("this machine may have an arm64 zlib")
    assert find_environment(target).missing_libraries(["libz.so.1", "libc.so.6"]) == ["libz.so.1"]


def test_the_host_is_native():
    environment = find_environment(TARGETS[HOST], usual_only=True)
    assert (environment.name, environment.has_gpu) == ("host", True)


@on_qemu
def test_qemu_is_not_native(target):
    environment = find_environment(target)
    assert (environment.name, environment.has_gpu) == ("qemu", False)
    assert environment.description == "aarch64, CPU model max"
    assert find_environment(target, usual_only=True) == environment


@on_qemu
def test_qemu_shows_an_arm_cpuinfo_that_promises_no_optional_feature(run):
    cpuinfo = run("read", "/proc/cpuinfo").stdout
    assert cpuinfo.count("CPU part\t: 0xd03") == os.cpu_count()  # a Cortex-A53
    assert "asimddp" not in cpuinfo
    assert not (SYSROOT / "proc").exists()


@on_qemu
@pytest.mark.parametrize(("model", "status"), [("cortex-a76", 0), ("cortex-a72", -signal.SIGILL)])
def test_qemu_cpu_chooses_the_instructions(run, target, monkeypatch, model, status):
    monkeypatch.setenv("QEMU_CPU", model)
    assert model in find_environment(target).description
    assert run("dotprod").status == status


@on_qemu
def test_an_unknown_cpu_model_is_an_error(run, target, monkeypatch):
    monkeypatch.setenv("QEMU_CPU", "cortex-z9")
    with pytest.raises(BundlerError, match=r"lists cortex-z9 \(QEMU_CPU\)"):
        run("echo")
    with pytest.raises(BundlerError, match=r"lists cortex-z9 \(QEMU_CPU\)"):
        find_environment(target).missing_libraries(["libm.so.6"])


@on_qemu
def test_the_sysroot_can_be_anywhere(run, target, tmp_path, monkeypatch):
    monkeypatch.setenv("QEMU_LD_PREFIX", "sysroot")
    assert "sysroot holds no glibc for aarch64" in why_no_environment(target)
    (tmp_path / "sysroot").mkdir()
    (tmp_path / "sysroot" / "lib").symlink_to(SYSROOT / "lib")
    (tmp_path / "sysroot" / "marker").write_text("mine")
    assert run("read", "/marker").stdout == "mine"


@on_qemu
def test_qemu_is_found_under_either_name(run, target, tmp_path, monkeypatch):
    qemu = program("qemu-aarch64")
    monkeypatch.setenv("PATH", str(tmp_path))
    reason = "qemu-aarch64 is not on PATH (apt install qemu-user libc6-arm64-cross)"
    assert why_no_environment(target) == reason
    (tmp_path / "qemu-aarch64-static").symlink_to(qemu)
    assert run("echo", "x").stdout == "[x]"
