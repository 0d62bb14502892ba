"""Android's own linker. No package has it, so without a sysroot these skip, in CI too."""

import json
import random
import re
import shutil
from dataclasses import replace

import pytest
from bionic import REAL_SYSROOTS
from elfkit import SAMPLER, build, calling, poke, program, runtime, stub
from litert_bundler.examine.audit import audit
from litert_bundler.findings.rules import BUMP_RULES
from litert_bundler.host import files
from litert_bundler.loader.bundle import read_bundle
from litert_bundler.targets import TARGETS
from litert_bundler.verify import Tools, verify_bundle
from random_bundles import random_bundle
from workspace import REAL_DOWNLOADS

AT_LOAD = "__attribute__((constructor)) static void start(void) {{ {}; }}"


@pytest.fixture(params=REAL_SYSROOTS)
def sysroot(request, tmp_path, monkeypatch):
    """The only sysroot that the test's runs find."""
    for name, path in request.param.files.paths.items():
        files.copy(path, tmp_path / "sysroot" / name)
    monkeypatch.setenv("LITERT_BUNDLER_BIONIC", str(tmp_path / "sysroot"))
    monkeypatch.chdir(tmp_path)
    return request.param


@pytest.fixture
def target(sysroot):
    [found] = [
        each for each in TARGETS.values() if each.android and each.machine == sysroot.machine
    ]
    if not replace(found, abi=None).runs_here:
        program(f"qemu-{found.cpu}")
    return found.name


def refusals(folder, **options):
    report = audit([folder], load=True, **options)
    assert [each.reason for each in report.skipped if each.rule == "load-failed"] == []
    return {each.file: each.message for each in report.findings if each.rule == "load-failed"}


def test_the_default_bundle_generates(project, sysroot, target):
    project.run("init")
    project.env["LITERT_BUNDLER_DOWNLOADS"] = REAL_DOWNLOADS
    report = json.loads(project.run(f"verify:{target}", "--json").stdout)
    assert {each["rule"] for each in report["skipped"]} == {"sampler-fallback", *BUMP_RULES}
    run = report["runs"][-1]
    assert (run["on"], run["text"], run["ok"]) == ("bionic", "4156178538", True)
    # A run that was not isolated like an app would have a further clause.
    assert re.search(r"(API \d+|CPU model \S+|KB pages|KB)$", run["machine"])
    if "no qemu here" not in run["machine"]:
        assert run["page_size"] == (16384 if sysroot.has_large_pages else 4096)


def test_a_sampler_is_refused_as_shipped_and_loads_once_patched(project, target):
    project.write({target: project.faulty_pair(target)})
    [(file, message)] = refusals(project.root / "vendor" / target).items()
    assert file == SAMPLER
    assert f'cannot locate symbol "LiteRtCreateEnvironment" referenced by "{SAMPLER}"' in message
    project.run()
    assert refusals(project.unpack(target)) == {}


def test_a_library_for_small_pages_is_refused_on_large_ones(sysroot, target, tmp_path):
    build(tmp_path / "b" / "libsmall.so", target=target, page=4096)
    assert list(refusals(tmp_path / "b")) == (["libsmall.so"] if sysroot.has_large_pages else [])


def test_a_crashing_initialiser_is_a_finding(target, tmp_path):
    build(tmp_path / "b" / "libcrash.so", AT_LOAD.format("*(volatile int *)0 = 0"), target)
    assert "was killed by signal 11" in refusals(tmp_path / "b")["libcrash.so"]


def test_a_private_library_of_the_system_is_out_of_reach(sysroot, target, tmp_path):
    if sysroot.api_level < 26:
        pytest.skip("Android 7's linker is no library")
    needs = [stub(tmp_path / "system", "ld-android.so", target=target)]
    build(tmp_path / "b" / "libnosy.so", target=target, needs=needs)
    assert '"ld-android.so" not found' in refusals(tmp_path / "b")["libnosy.so"]
    assert refusals(tmp_path / "b", system_libraries=["ld-android.so"]) == {}


def test_the_rules_are_those_for_a_new_app(sysroot, target, tmp_path):
    poke(build(tmp_path / "b" / "libold.so", target=target, needs=[]), 62, "H", 0)  # e_shstrndx
    assert bool(refusals(tmp_path / "b")) == (sysroot.api_level >= 26)


def test_a_public_library_wins_over_the_bundles(target, tmp_path):
    own = stub(tmp_path / "b", "libz.so", "inflate own_extra", target)
    build(tmp_path / "b" / "libuser.so", calling("inflate", "own_extra"), target, needs=[own])
    assert 'cannot locate symbol "own_extra"' in refusals(tmp_path / "b")["libuser.so"]


def test_a_global_runtime_serves_the_libraries_after_it(target, tmp_path):
    runtime(tmp_path / "b", target, link=["-z", "global"])
    build(tmp_path / "b" / "libuser.so", calling("LiteRtCreateEnvironment"), target)
    assert refusals(tmp_path / "b") == {}


def test_a_bundle_of_links_loads(target, tmp_path):
    helper = build(tmp_path / "elsewhere" / "libhelper.so", target=target)
    build(tmp_path / "b" / "libuser.so", calling("answer"), target, needs=[helper])
    (tmp_path / "b" / helper.name).symlink_to(helper)
    assert refusals(tmp_path / "b") == {}


@pytest.mark.parametrize(("has_opencl", "backend"), [(False, 0), (True, 1)])
def test_preflight_on_googles_runtime(project, target, has_opencl, backend):
    project.run("init")
    project.run(f"patch:{target}", env={"LITERT_BUNDLER_DOWNLOADS": REAL_DOWNLOADS})
    folder = shutil.copytree(project.root / "cache/work" / target / "bundle", project.root / "b")
    if has_opencl:
        build(folder / "libOpenCL.so", target=target)
    code = "int litertlm_preflight_backend(int, char *, long);" + AT_LOAD.format(
        f"if (litertlm_preflight_backend(2, 0, 0) != {backend}) __builtin_trap()"
    )
    build(folder / "libapp.so", code, target, needs=[folder / "libLiteRtLmPreflight.so"])
    assert refusals(folder) == {}


@pytest.mark.parametrize(
    "batch", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2, 3))]
)
def test_the_models_verdict_equals_the_linkers(target, tmp_path, batch):
    verdicts = []
    for seed in range(15 * batch, 15 * batch + 15):
        folder = random_bundle(random.Random(seed), tmp_path / str(seed), target)
        report = verify_bundle(read_bundle(folder, TARGETS[target]), Tools.find(), load=True)
        assert report.skipped == []
        refused = {each.file for each in report.findings if each.rule == "load-failed"}
        predicted = {each.file for each in report.findings if each.rule != "load-failed"}
        assert bool(predicted) == bool(refused), (seed, report.findings)
        assert predicted <= refused, (seed, report.findings)
        verdicts.append(not refused)
    assert 2 <= sum(verdicts) <= 14  # the generator makes both kinds
