"""Conversations with Google's real runtimes: every API revision, and a fault in each step."""

import json
import re
import shutil
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import pytest
import yaml
from elfkit import HOST, LINUX, program, run
from litert_bundler.elf.library import read_library
from litert_bundler.engine.c_api import revision_of
from litert_bundler.loader.bundle import read_bundle
from litert_bundler.patch import patch_folder
from litert_bundler.pins import Edits
from litert_bundler.smoke.dialogue import UsersModel, prompts_for, text_of, wrong_answer
from litert_bundler.smoke.model import chat, write_model
from litert_bundler.smoke.runner import RunnerOutput, Step
from litert_bundler.targets import TARGETS
from litert_bundler.verify.generating import SmokePlan, check_generation
from vulkan import swiftshader
from workspace import CHECKOUT, REAL_DOWNLOADS, digest

pytestmark = pytest.mark.skipif(HOST != LINUX, reason="these runtimes are for linux-x86_64")

PLATFORM = "manylinux_2_27_x86_64"
DEFAULT = yaml.safe_load((CHECKOUT / "pins.yaml").read_text())
RELEASES = {
    "0.11.0": "1e58702a5e81636007fa19044fe0c6973277b1cbd4f713fe6d22df43b3baa7f8",
    "0.12.0": "b346f0f2c39eee06fd7069db3690e748a662e9ca302b2f0fd65a6250f15a58e5",
    "0.14.0": "e772afc3f71ccd9d1511dd52017076d9671807dc47c619d1ea82149701cf6312",
    "0.15.0": "eccb6aeec9068a54b3395a585865ca4c456f79bb445d0ab1493f3685e8c5089a",
    "0.17.1": "4e52fa3a57bd54c399302d4237dd7d5b2235d92040922acc6e259f55b8732979",
    "0.19.0.dev20261026": "f9e0f9a9d3f5e3811ec81ab1bc410eec37057d1d7352fa99bbf5053b9b70c665",
}
ADDS_STRINGS = (
    "{% for message in messages %}{{ '" + chat.OPENING + "' + message.content }}{% endfor %}"
)
TRAP = b"\x0f\x0b"  # ud2
DO_NOTHING = b"\xc3"  # ret


def pin(project, version, **top):
    source = {
        "wheel": "litert-lm-api-nightly" if "dev" in version else "litert-lm-api",
        "platform": PLATFORM,
        "sha256": RELEASES[version],
        "files": {"litert_lm/liblitert-lm.so": "libLiteRtLm.so"},
    }
    project.env = {"LITERT_BUNDLER_DOWNLOADS": str(REAL_DOWNLOADS), **swiftshader()}
    entry = DEFAULT["targets"][LINUX] | {"sources": [source], "build": []}
    return project.write({LINUX: entry}, version, **top)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory, google_wheel):
    folder = tmp_path_factory.mktemp("wheel")
    shutil.unpack_archive(google_wheel(PLATFORM), folder, "zip")
    return read_bundle(folder / "litert_lm", TARGETS[LINUX])


@pytest.fixture(scope="module")
def replaced(bundle):
    """Puts other code at the start of one function, for the time of a block."""
    library = bundle.libraries["liblitert-lm.so"]
    symbols = run(program("readelf"), "-W", "--dyn-syms", library.path)

    @contextmanager
    def replace(function, code):
        address = re.search(rf": (\w+) .* litert_lm_{function}\b", symbols)[1]
        offset = library.image.offset_of(int(address, 16), len(code), function)
        with library.path.open("r+b", buffering=0) as file:
            file.seek(offset)
            original = file.read(len(code))
            file.seek(offset)
            file.write(code)
        yield
        with library.path.open("r+b") as file:
            file.seek(offset)
            file.write(original)

    return replace


def on_cpu(bundle, folder, template=None, expect=None):
    """With a template, the tiny model is run as if it were the user's."""
    model = None
    if template:
        write_model(folder / "mine", template=template)
        expect = expect and re.compile(expect)
        model = UsersModel("mine", lambda: folder / "mine", chat.FIRST_MESSAGE, expect)
    return check_generation(bundle, SmokePlan(("cpu",), users_model=model), None, folder)


@pytest.mark.slow
@pytest.mark.parametrize("version", [version for version in RELEASES if version != "0.17.1"])
def test_each_api_revision_holds_the_conversation_on_both_backends(project, version):
    report = json.loads(pin(project, version).run("smoke", "--json").stdout)
    assert ([run["ok"] for run in report["runs"]], report["skipped"]) == ([True, True], [])
    runtime = read_library(project.root / f"cache/work/{LINUX}/bundle/libLiteRtLm.so")
    assert version.startswith(revision_of(runtime).since)


@pytest.mark.parametrize(
    ("function", "code", "words"),
    [
        ("engine_create", TRAP, "in starting the engine, it was killed"),
        ("session_generate_content", TRAP, "in the session, it was killed"),
        ("conversation_send_message_stream", TRAP, "in the streamed turn, it was killed"),
        ("stream_chunk_get_text", TRAP, "in the streamed turn, it was killed"),
        ("conversation_send_message", TRAP, "in the second turn, it was killed"),
        ("conversation_config_set_tools", TRAP, "in the tool call, it was killed"),
        ("conversation_config_set_tools", DO_NOTHING, "in the tool call, the tool call is wrong"),
        ("conversation_cancel_process", TRAP, "in the cancel, it was killed"),
        ("conversation_cancel_process", DO_NOTHING, "in the cancel, the stream was not cancelled"),
    ],
)
@pytest.mark.slow
def test_a_fault_is_refused_and_its_step_is_named(
    bundle, replaced, tmp_path, function, code, words
):
    with replaced(function, code):
        report = on_cpu(bundle, tmp_path)
    finding = report.findings[0]
    assert (finding.rule, report.runs[0].ok) == ("generate-failed", False)
    assert words in finding.message


def test_the_sampler_types_that_0_18_refuses_are_a_warning(bundle, tmp_path):
    report = on_cpu(bundle, tmp_path)
    [finding] = report.findings
    assert (finding.rule, report.ok, report.runs[0].ok) == ("sampler-type", True, True)
    assert "greedy and top-k" in finding.message


@pytest.mark.parametrize("step", [Step.SECOND_CONVERSATION, Step.RESTART])
def test_a_users_model_must_answer_again_as_it_did_first(bundle, step):
    model = UsersModel("mine", Path, "Hi")
    assert step in prompts_for(bundle.libraries["liblitert-lm.so"], model)
    for again, is_wrong in (("Paris", False), ("Rome", True)):
        replies = {Step.STREAM: ['{"content": "Paris"}'], step: [json.dumps({"content": again})]}
        assert bool(wrong_answer(step, RunnerOutput(replies=replies), model)) == is_wrong


def test_a_users_model_gets_its_template_and_its_speed_is_reported(bundle, tmp_path):
    report = on_cpu(bundle, tmp_path, chat.TEMPLATE, expect=f"^{chat.FIRST_ANSWER}$")
    [passed] = report.runs
    assert (passed.ok, passed.model, passed.tokens) == (True, "mine", len(chat.FIRST_ANSWER) + 1)
    assert passed.tokens_per_second > 0 < passed.prefill_tokens_per_second
    assert 0 < passed.seconds_to_first_token < 60

    report = on_cpu(bundle, tmp_path, chat.TEMPLATE, expect="^9")
    assert "with mine, in the streamed turn, the text does not match" in report.findings[0].message
    assert not any(value for key, value in asdict(report.runs[0]).items() if "token" in key)


def test_a_template_that_adds_strings_is_explained(bundle, tmp_path):
    [finding] = on_cpu(bundle, tmp_path, ADDS_STRINGS).findings
    assert "unsupported types string and sequence" in finding.message
    assert "From 0.18.0 a chat template gets `content` as a list" in finding.remedy


def test_a_file_that_is_no_model_is_not_blamed_on_the_bundle(bundle, tmp_path):
    plan = SmokePlan(
        ("cpu",), users_model=UsersModel("notes", lambda: CHECKOUT / "README.md", "Hi")
    )
    [finding] = check_generation(bundle, plan, None, tmp_path).findings
    assert "with notes, in starting the engine, it failed" in finding.message
    assert "check the model's file" in finding.remedy


def test_with_constraints_a_crash_fails_and_a_refusal_does_not(bundle, replaced, tmp_path):
    with replaced("conversation_config_set_enable_constrained_decoding", TRAP):
        [finding] = on_cpu(bundle, tmp_path, chat.TEMPLATE).findings
    assert "in the turn with constrained decoding, it was killed" in finding.message
    refuses_tools = "{% if tools %}{{ 1 + tools }}{% endif %}" + chat.TEMPLATE
    report = on_cpu(bundle, tmp_path, refuses_tools)
    assert report.ok and "no turn with constrained decoding with mine" in report.skipped[0].reason


@pytest.mark.slow
def test_a_pinned_model_stops_the_bump_that_breaks_it(project):
    def pin_model(template):
        path = project.root / "mine.litertlm"
        write_model(path, template=template)
        model = {"path": path.name, "sha256": digest(path), "prompt": chat.FIRST_MESSAGE}
        return pin(project, "0.17.1", models=[model | {"expect": chat.FIRST_ANSWER}])

    pin_model(ADDS_STRINGS).run("smoke", "--backend=cpu")
    before = project.pins.read_bytes()
    assert "gets `content` as a list" in project.run("bump", "0.18.1", ok=False).stdout
    assert (project.pins.read_bytes(), project.published()) == (before, {})
    said = pin_model(chat.TEMPLATE).run("bump", "0.18.1", "--dry-run").stdout
    assert re.search(rf"mine.litertlm on {LINUX}, cpu: [\d.]+ -> [\d.]+ tokens/s", said)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("version", "dropped"),
    [("0.12.0", "optional_args"), ("0.15.0", "chunk")],
)
def test_a_runtime_that_is_trimmed_of_its_markers_is_not_taken_for_an_older_one(
    project, version, dropped
):
    pin(project, version).run("patch")
    whole = shutil.copytree(project.root / f"cache/work/{LINUX}/bundle", project.root / "whole")
    trimmed = shutil.copytree(whole, project.root / "trimmed")
    names = re.findall(r"litert_lm_\w+", run(program("readelf"), "-Ws", whole / "libLiteRtLm.so"))
    kept = tuple(name for name in names if dropped not in name)
    patch_folder(trimmed, TARGETS[LINUX], [Edits("libLiteRtLm.so", keep_exports=kept)])
    assert "do not tell how to call it" in project.run("smoke", "--backend=cpu", trimmed).stdout
    compared = json.loads(project.run("diff", "--check", "--json", whole, trimmed, ok=False).stdout)
    rules = {each["rule"] for each in compared["findings"]}
    assert "dropped-file" in rules
    assert "abi-break" not in rules


@pytest.mark.slow
def test_a_bump_that_changes_only_the_stream_callback_is_an_abi_break(project):
    project = pin(project, "0.14.0")
    project.run("bump", "0.15.0", "--dry-run", ok=False)
    [finding] = [each for each in project.report("bump")["findings"] if each["rule"] == "abi-break"]
    assert finding["symbols"] == [
        "litert_lm_conversation_send_message_stream",
        "litert_lm_session_generate_content_stream",
        "litert_lm_session_run_decode_async",
    ]


def test_thoughts_stand_in_only_where_there_is_no_answer():
    thought = json.dumps({"role": "assistant", "channels": {"thought": "Hmm."}})
    answer = json.dumps({"role": "assistant", "content": [{"type": "text", "text": "Paris"}]})
    for chunks, text in (([thought, answer], "Paris"), ([thought], "Hmm."), (["{"], None)):
        assert text_of(Step.STREAM, RunnerOutput(replies={Step.STREAM: chunks})) == text
