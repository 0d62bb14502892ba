"""Generation in the pipeline and the `smoke` command, with stand-in runtimes that misbehave."""

import json
import re
import signal
from pathlib import Path

import pytest
from elfkit import ANDROID, HOST, build, need, needs_linux, program
from engine import fake_runtime
from fake_adb import FakeAdb
from litert_bundler.loader.bundle import read_bundle
from litert_bundler.patch import patch_folder
from litert_bundler.pins import Edits
from litert_bundler.smoke import generation, model
from litert_bundler.smoke.dialogue import UsersModel
from litert_bundler.smoke.runner import build_runner
from litert_bundler.targets import TARGETS
from litert_bundler.verify.generating import SmokePlan, check_generation
from workspace import processes_in, wait_for

pytestmark = needs_linux

RIGHT = model.expected_text(model.PROMPT)
PLUG_IN = "libLiteRtTopKWebGpuSampler.so"
CREATE = "void LiteRtTopKWebGpuSampler_Create(void) {}"
ADAPTER = "Selected adapter: Big, Fast GPU, arch=x, vendor=y, backend=Vulkan\n"


def check(folder, **behaviour):
    fake_runtime(folder, **{"text": RIGHT, "gpu_log": ADAPTER} | behaviour)
    return check_generation(read_bundle(folder, TARGETS[HOST]), SmokePlan(), None, folder)


@pytest.mark.parametrize(
    ("behaviour", "rule", "words"),
    [
        ({"text": "42"}, "generate-failed", f"expected '{RIGHT}'\nactual   '42'"),
        (
            {"crash_on_gpu": True},
            "generate-failed",
            "(host), in the session, it was killed by signal 11",
        ),
        ({"fail_create_on_gpu": True}, "generate-failed", "engine_create"),
        ({"gpu_log": "Validation error: two usages"}, "generate-failed", "dropped work"),
        ({"gpu_log": "Falling back to CPU sampling."}, "sampler-fallback", "on the CPU"),
        ({"hang": True}, "generate-failed", "it hung"),
    ],
)
def test_each_fault_is_a_finding_with_its_log(tmp_path, monkeypatch, behaviour, rule, words):
    if "hang" in behaviour:
        monkeypatch.setattr(generation, "TINY_MODEL_SECONDS", 2)
    report = check(tmp_path, log="from the engine", **behaviour)
    finding = report.findings[-1]
    assert (finding.rule, report.runs[-1].ok) == (rule, False)
    assert words in finding.message
    assert "from the engine" in Path(re.search("log is (.+).$", finding.message)[1]).read_text()


@pytest.mark.parametrize(
    ("plan", "setting"),
    [(SmokePlan(("cpu",)), "--backend"), (SmokePlan.for_pins(None), "`smoke` in pins.yaml")],
)
def test_a_backend_that_is_left_out_names_where_to_ask_for_it(tmp_path, plan, setting):
    fake_runtime(tmp_path, text=RIGHT)
    report = check_generation(read_bundle(tmp_path, TARGETS[HOST]), plan, None, tmp_path)
    assert report.skipped[-1].reason == f"no generation on gpu: not asked for (see {setting})"


@pytest.mark.parametrize(
    ("file", "code", "opened", "sampler", "rules"),
    [
        (PLUG_IN, CREATE, True, "plug-in", []),
        (PLUG_IN, CREATE, False, "built in", ["sampler-fallback"]),
        (PLUG_IN, "", True, "built in", ["sampler-fallback"]),
        ("libLiteRtTopKOpenClSampler.so", "", False, "built in", []),  # for the other GPU route
    ],
)
def test_a_plug_in_must_be_used_on_its_own_route(tmp_path, file, code, opened, sampler, rules):
    build(tmp_path / file, code, HOST)
    report = check(tmp_path, plug_in=file if opened else "")
    assert (report.runs[1].adapter, report.runs[1].sampler) == ("Big, Fast GPU", sampler)
    assert [finding.rule for finding in report.findings] == rules


@pytest.mark.parametrize(("needed", "is_finding"), [("libz.so.1", False), ("libmine.so", True)])
def test_a_library_that_only_the_sysroot_lacks_is_no_finding(tmp_path, needed, is_finding):
    target = TARGETS["linux-arm64"]
    need(target.name != HOST and Path("/usr/aarch64-linux-gnu/lib").is_dir(), "an arm64 sysroot")
    program("qemu-aarch64")
    runtime = fake_runtime(tmp_path, target=target.name, text=RIGHT)
    patch_folder(tmp_path, target, [Edits(runtime.name, add_needed=(needed,))])
    report = check_generation(read_bundle(tmp_path, target), SmokePlan(("cpu",)), None, tmp_path)
    if is_finding:
        assert [finding.rule for finding in report.findings] == ["generate-failed"]
    else:
        assert not report.findings and "qemu lacks libz.so.1" in report.skipped[0].reason


def pin(project, smoke=None, **behaviour):
    library = fake_runtime(project.root, **{"text": RIGHT} | behaviour)
    return project.write({HOST: {"sources": [project.source(library)], "smoke": smoke}})


def test_the_smoke_key_says_what_must_run_and_changes_no_byte(project):
    said = pin(project, crash_on_gpu=True).run().stdout
    assert "generated on cpu" in said
    assert "no generation on gpu" in str(project.report(HOST)["skipped"])
    archive = next(project.dist.glob("*.gz"))
    passed = archive.read_bytes()
    pin(project, [], crash_on_gpu=True).run()
    assert (project.report(HOST)["runs"], archive.read_bytes()) == ([], passed)
    pin(project, ["cpu", "gpu"], crash_on_gpu=True).run(ok=False)
    assert ("generate-failed" in project.rules(HOST), project.published()) == (True, {})


def test_wrong_text_stops_verify_package_and_bump(project):
    pin(project, text="wrong")
    for arguments in (["verify"], ["package"], ["bump", "2.0"]):
        assert "error generate-failed" in project.run(*arguments, ok=False).stdout
    assert project.published() == {}


def test_what_cannot_run_is_skipped_unless_the_pins_ask_for_it(project):
    entry = {"sources": [project.source(fake_runtime(project.root, ANDROID))]}
    project.write({ANDROID: entry, HOST: project.sound_pair(HOST)}).run()
    assert "no generation API" in str(project.report(HOST)["skipped"])
    (project.root / "bin").mkdir()
    (project.root / "bin" / "readelf").symlink_to(program("readelf"))
    project.env = {"PATH": str(project.root / "bin")}
    done = project.run("smoke", "--json", ok=False)
    assert (json.loads(done.stdout)["ok"], "Nothing could be run" in done.stderr) == (False, True)
    said = project.write({ANDROID: entry | {"smoke": ["cpu"]}}).run(ok=False).stderr
    assert "`smoke` of android-arm64 names cpu, which cannot be run" in said
    assert "litert-bundler fetch-bionic" in said


def test_one_good_run_does_not_speak_for_a_damaged_bundle_or_an_unused_device(project):
    good, damaged = project.root / "good", project.root / "damaged"
    good.mkdir()
    damaged.mkdir()
    library = fake_runtime(good, text=RIGHT)
    (damaged / library.name).write_bytes(library.read_bytes()[:3000])
    assert "error malformed-elf" in project.run("smoke", "good", "damaged", ok=False).stdout
    done = project.run("smoke", "good", "--json", "--serial", "R5C", ok=False)
    assert "Nothing was run on device R5C" in done.stderr
    assert json.loads(done.stdout)["ok"] is False


def test_an_android_bundle_generates_on_the_device_that_adb_has(project, tmp_path, monkeypatch):
    """The stand-in device runs the host's runner and runtime in place of Android's."""
    substitutes = {
        "runner": str(build_runner(TARGETS[HOST], tmp_path)),
        "libLiteRtLm.so": str(fake_runtime(tmp_path, text=RIGHT)),
    }
    device = FakeAdb(tmp_path / "sdk", monkeypatch).attach("R5C", substitutes=substitutes)
    entry = {"sources": [project.source(fake_runtime(project.root, ANDROID))], "smoke": ["cpu"]}
    project.write({ANDROID: entry}).run()
    assert [(run["on"], run["text"]) for run in project.report()["runs"]] == [("R5C", RIGHT)]
    assert "R5C (Pixel 9, API 35" in project.run("smoke", "--serial", "R5C", "dist").stdout
    assert list(device.iterdir()) == []


@pytest.mark.parametrize("target", [HOST, ANDROID])
def test_ctrl_c_leaves_nothing_on_the_device_or_the_host(project, tmp_path, monkeypatch, target):
    substitutes = {
        "runner": str(build_runner(TARGETS[HOST], tmp_path)),
        "libLiteRtLm.so": str(fake_runtime(tmp_path, hang=True)),
    }
    device = FakeAdb(tmp_path / "sdk", monkeypatch).attach("R5C", substitutes=substitutes)
    fake_runtime(project.root, target, hang=True)
    temporary = tmp_path / "tmp"
    temporary.mkdir()

    def runners():
        return processes_in(tmp_path, named="runner")

    with project.start("smoke", "libLiteRtLm.so", env={"TMPDIR": str(temporary)}) as child:
        wait_for(runners)
        child.send_signal(signal.SIGINT)
        said = child.communicate(timeout=60)[1]
    assert (child.returncode, said) == (128 + signal.SIGINT, "interrupted\n")
    assert (runners(), list(device.iterdir()), list(temporary.iterdir())) == ([], [], [])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--prompt", "x"], "are for --model"),
        (["--model", "absent"], "absent is not a file"),
        (["--model", "pins.yaml"], "needs a prompt"),
        (["--model", "pins.yaml", "--prompt", "caf\udce9"], "not valid text"),
        (["--model", "pins.yaml", "--prompt", "x", "--expect", "("], "not a regular expression"),
    ],
)
def test_options_that_do_not_fit(project, arguments, message):
    project.pins.touch()
    assert message in project.run("smoke", *arguments, ok=False).stderr


def test_a_real_model_is_not_tried_under_qemu(tmp_path):
    target = TARGETS["linux-arm64"]
    need(target.name != HOST and Path("/usr/aarch64-linux-gnu/lib").is_dir(), "an arm64 sysroot")
    program("qemu-aarch64")
    fake_runtime(tmp_path, target=target.name, text=RIGHT)
    plan = SmokePlan(("cpu",), users_model=UsersModel("big", pytest.fail, "Hi"))
    report = check_generation(read_bundle(tmp_path, target), plan, None, tmp_path)
    assert "too slow under qemu" in report.skipped[0].reason and not report.runs


def test_a_runtime_with_only_sessions_passes_and_its_conversation_is_listed_as_skipped(tmp_path):
    report = check(tmp_path)
    assert [(run.text, run.ok, run.model) for run in report.runs] == [(RIGHT, True, None)] * 2
    [skipped] = report.skipped
    assert "no conversation: libLiteRtLm.so lacks litert_lm_conversation_config" in skipped.reason
