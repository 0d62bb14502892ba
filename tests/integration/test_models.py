"""`models` in pins.yaml: when they are fetched, and what a bump makes of them."""

import json
import re
import shutil
import sys

import pytest
from elfkit import ANDROID, HOST, needs_linux, program
from engine import fake_runtime
from litert_bundler.pins import load_pins
from litert_bundler.smoke import model
from workspace import digest

pytestmark = needs_linux

RIGHT = model.expected_text(model.PROMPT)
CI_STEP = [sys.executable, "-m", "litert_bundler.ci"]
WEIGHTS = bytes(range(256)) * 400


def release(project, version, answer="Paris", rate="12.5"):
    """The stand-in tells a user's model from the tiny one by the affixes that it is asked for."""
    text = f'apply_template ? "{answer}" : "{RIGHT}"'
    (project.root / version).mkdir(exist_ok=True)
    return fake_runtime(project.root / version, text_expression=text, rate=rate)


def pin(project, **keys):
    source = {"path": "{version}/libLiteRtLm.so", "sha256": digest(release(project, "1.0"))}
    entry = {"sha256": digest(WEIGHTS), "prompt": "The capital?", "expect": "Par"} | keys
    return project.write({HOST: {"sources": [source]}}, "1.0", models=[entry])


@pytest.fixture
def local(project):
    (project.root / "my model.bin").write_bytes(WEIGHTS)
    return pin(project, path="my model.bin")


def test_only_smoke_fetches_a_model_and_a_stated_size_lifts_the_limit(project, server):
    server.routes["/m"] = WEIGHTS
    project.env = {"LITERT_BUNDLER_MAX_BYTES": len(WEIGHTS) - 1}
    pin(project, url=f"{server.url}/m").run("verify", "package")
    published = project.published()
    assert not server.requests
    assert "LITERT_BUNDLER_MAX_BYTES" in project.run("smoke", ok=False).stderr

    server.requests.clear()
    pin(project, url=f"{server.url}/m", size=len(WEIGHTS))
    runs = json.loads(project.run("smoke", "--json", "--backend=cpu").stdout)["runs"]
    assert [(run["model"], run["text"], run["tokens_per_second"]) for run in runs] == [
        (None, RIGHT, None),
        (f"{server.url}/m", "Paris", 12.5),
    ]
    assert "decode 12.5 tokens/s" in project.run("smoke").stdout
    assert len(server.requests) == 1
    project.run()
    assert project.published() == published


def test_a_local_model_is_checked_and_never_copied(local):
    local.run("smoke")
    assert not list(local.root.glob(f"cache/**/{digest(WEIGHTS)}*"))
    (local.root / "my model.bin").write_bytes(b"other")
    assert "my model.bin is not what is pinned" in local.run("smoke", ok=False).stderr
    (local.root / "my model.bin").unlink()
    assert "my model.bin is not a file" in local.run("smoke", ok=False).stderr


def test_a_bump_is_refused_if_a_model_fails(local):
    release(local, "1.1", answer="Rome")
    before = local.pins.read_bytes()
    said = local.run("bump", "1.1", ok=False).stdout
    assert "with my model.bin" in said and "actual   'Rome'" in said
    assert (local.pins.read_bytes(), local.published()) == (before, {})
    local.run("clean")
    assert not list(local.root.glob("cache/reports/*"))


@pytest.mark.parametrize(("rate", "warns"), [("6.3", False), ("6.2", True)])
def test_a_bump_shows_both_rates_and_warns_below_half(local, rate, warns):
    release(local, "1.1", rate=rate)
    said = local.run("bump", "1.1").stdout
    assert f"my model.bin on {HOST}, cpu: 12.5 -> {rate} tokens/s" in said
    assert ("less than half of the old rate" in str(local.changes()["MODELS"])) == warns


@pytest.mark.parametrize("answer", ["Paris", "Paris, France"])
def test_a_bump_warns_of_another_answer_and_shows_time_and_memory(local, answer):
    release(local, "1.1", answer=answer)
    local.run("bump", "1.1")
    figures, *warnings = local.changes()["MODELS"]
    assert re.search(r"peak memory \d+ -> \d+ MB", figures)
    difference = ["  old: 'Paris'", f"  new: '{answer}'"]
    assert [text.splitlines()[1:] for text in warnings] == [difference] * (answer != "Paris")
    assert local.report("bump")["runs"][-1]["peak_memory_bytes"] > 100_000


def test_the_old_rate_can_come_from_the_archive_in_dist(local):
    local.run()
    shutil.rmtree(local.root / "1.0")
    shutil.rmtree(local.root / "cache")
    release(local, "1.1", rate="20")
    assert "12.5 -> 20.0 tokens/s" in local.run("bump", "1.1").stdout


def test_a_model_that_can_run_nowhere_is_not_fetched_and_the_bump_says_so(project, server):
    entry = {"url": f"{server.url}/m", "sha256": digest(WEIGHTS), "prompt": "Hi"}
    said = project.write({ANDROID: project.sound_pair()}, models=[entry]).run("bump", "2.0").stdout
    assert re.search("WARNING.*/m was not run on any target", said)
    assert not server.requests


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"path": "m", "expect": "("}, "`expect` is not a regular expression"),
        ({"path": "m", "expect": "a{99999999999}"}, "`expect` is not a regular expression"),
        ({"path": "{version}/m"}, "takes no placeholder"),
        ({"path": "m", "url": "https://example.org/m"}, "url"),
        ({"path": "m", "sha256": None}, "sha256"),
        ({"path": "m", "promt": "Hi"}, "prompt"),
    ],
)
def test_a_mistake_names_its_line(project, keys, words):
    said = pin(project, **keys).run("smoke", ok=False).stderr
    assert re.search(r"pins\.yaml:\d+", said) and words in said


def test_smoke_fails_if_a_model_was_run_nowhere_and_a_workflow_says_so(project):
    program("qemu-aarch64")
    entry = {"sources": [project.source(fake_runtime(project.root, "linux-arm64"))]}
    models = [{"path": "absent.bin", "sha256": digest(WEIGHTS), "prompt": "Hi"}]
    project.write({"linux-arm64": entry}, models=models)
    assert "absent.bin under `models` was run nowhere" in project.run("smoke", ok=False).stderr
    assert "did not run absent.bin" in project.run("smoke", "linux-arm64", command=CI_STEP).stdout
    project.run("accept")
    assert "absent.bin was not run" in project.run("bump", "--strict", "2", ok=False).stderr


def test_a_workflow_runs_the_pinned_models(local):
    local.run("smoke", HOST, command=CI_STEP)
    local.pins.write_text(local.pins.read_text().replace("expect: Par", "expect: Rome"))
    assert "with my model.bin" in local.run("smoke", HOST, command=CI_STEP, ok=False).stdout


def test_a_bump_that_is_refused_for_its_api_still_compares_the_models(local):
    local.run("accept")
    baseline = local.root / "interface" / f"{HOST}.json"
    baseline.write_text(baseline.read_text().replace("litert_lm_session_delete", "litert_lm_gone"))
    release(local, "1.1", rate="3")
    local.run("bump", "1.1", ok=False)
    assert "12.5 -> 3.0 tokens/s" in local.changes()["MODELS"][0]


@pytest.mark.parametrize(
    ("fault", "words"),
    [("engines == 2", "second one with its weight cache"), ("sampler == 1", "top-k samplers")],
)
def test_another_text_from_a_later_engine_fails(project, fault, words):
    library = fake_runtime(project.root, text_expression=f'{fault} ? "0" : "{RIGHT}"')
    assert words in project.run("smoke", "--backend=cpu", library, ok=False).stdout


@pytest.mark.parametrize("kind", ["path", "url"])
def test_a_bump_fills_in_a_models_digest(local, server, kind):
    server.routes["/m"] = WEIGHTS
    pin(local, sha256=None, **{kind: "my model.bin" if kind == "path" else f"{server.url}/m"})
    assert "bump 1.0" in local.run("smoke", ok=False).stderr
    local.run("bump", "1.0")
    assert load_pins(local.pins).models[0].source.sha256 == digest(WEIGHTS)
    assert len(server.requests) == (kind == "url")


def test_a_prompt_can_be_longer_than_an_argument(local):
    pin(local, path="my model.bin", prompt="long " * 40_000).run("smoke", "--backend=cpu")


def test_a_workflow_fetches_the_models_before_a_bump(project, server):
    server.routes["/m"] = WEIGHTS
    pin(project, url=f"{server.url}/m").run("models", command=CI_STEP)
    assert len(server.requests) == 1
    release(project, "1.1")
    project.run("bump", "1.1")
    assert len(server.requests) == 1
