"""A wrapper's own gates, and a runtime under upstream's name."""

import sys

import pytest
from elfkit import ANDROID, HOST, SAMPLER, needs_linux, run
from engine import fake_runtime
from litert_bundler.smoke import model

CHECK = """
import os, pathlib, sys
bundle = pathlib.Path(sys.argv[-1])
print(os.environ["LITERT_BUNDLER_TARGET"], sys.argv[1], file=open("calls", "a"))
(bundle / "libLiteRtLm.so").unlink()
"""


def gated(project, **gates):
    return project.write({ANDROID: project.sound_pair() | gates})


def findings(project):
    return [(each["file"], each["message"]) for each in project.report()["findings"]]


def test_what_is_required_or_forbidden(project):
    names = project.root / "names.txt"
    names.write_text("# used by the wrapper\r\nlitert_lm_engine_create\r\n", encoding="utf-16")
    exports = {"libLiteRtLm.so": "names.txt", SAMPLER: ["*_Destroy"]}
    gated(
        project, require={"files": ["libLiteRtTopK*"], "exports": exports}, forbid="libQnn*"
    ).run()
    names.write_text("litert_lm_engine_create\nlitert_lm_gone\n")
    project.run(ok=False)
    assert findings(project) == [
        ("libLiteRtLm.so", "It does not export the required litert_lm_gone.")
    ]
    assert project.published() == {}

    require = {"files": ["libShim.so"], "exports": {"libOther.so": ["f"], SAMPLER: ["*_Gone"]}}
    gated(project, require=require, forbid=["*OpenCl*"])
    assert project.run("bump", "2", ok=False).stdout.count("error unmet-requirement") == 4


def test_a_check_gets_a_copy_and_runs_again_when_it_changes(project):
    script = project.root / "check.py"
    script.write_text(CHECK)
    gated(project, checks=[[sys.executable, "check.py", "$(a); b"]] * 2).run()
    assert project.steps() == []
    assert (project.root / "calls").read_text() == f"{ANDROID} $(a); b\n" * 2
    assert (project.unpack() / "libLiteRtLm.so").exists()

    script.write_text("import sys; print('first', flush=True); sys.exit('the provider is stale')")
    for arguments in (["package"], ["verify"], ["bump", "2"]):
        said = project.run(*arguments, ok=False).stdout
        assert f"error check-failed  {ANDROID}  check.py" in said
        assert "first the provider is stale" in " ".join(said.split())
    assert project.published() == {}


def test_a_failed_check_shows_no_credentials(project):
    check = [sys.executable, "-c", "import sys; sys.exit(sys.argv[1])", "https://me:secret@host/"]
    check.append("--key=secret")
    said = gated(project, checks=[check]).run("verify", ok=False).stdout
    assert "https://host/" in said
    assert "secret" not in str(project.report())


def test_a_check_runs_again_when_a_folder_that_it_names_changes(project):
    (project.root / "check").mkdir()
    (project.root / "check" / "__main__.py").write_text("import verdict")
    (project.root / "check" / "verdict.py").write_text("")
    gated(project, checks=[[sys.executable, "check", ".", "cache"]]).run()
    assert project.steps() == []
    (project.root / "check" / "verdict.py").write_text("raise SystemExit(1)")
    assert "error check-failed" in project.run(ok=False).stdout


@pytest.mark.parametrize(
    ("gates", "words"),
    [
        ({"checks": ["python3 check.py"]}, "no shell is involved"),
        ({"checks": [["./absent.sh"]]}, "./absent.sh cannot be started"),
        ({"require": {"exports": {SAMPLER: "one_name"}}}, "write [one_name]"),
        ({"require": {"exports": {SAMPLER: "empty.txt"}}}, "lists no name"),
    ],
)
def test_a_gate_that_cannot_work_says_why(project, gates, words):
    (project.root / "empty.txt").write_text("# nothing yet")
    assert words in gated(project, **gates).run(ok=False).stderr


@needs_linux
def test_the_runtime_may_keep_upstreams_name(project):
    built_in = "void LiteRtTopKWebGpuSampler_Create(void) {}"
    library = fake_runtime(project.root, text=model.expected_text(model.PROMPT), more_code=built_in)
    source = project.source(library, name="liblitert-lm.so")
    project.write({HOST: {"sources": [source], "build": ["preflight"], "smoke": ["cpu"]}}).run()
    assert (project.rules(HOST), project.report(HOST)["runs"][0]["ok"]) == ([], True)
    ask = "import ctypes as c, sys; text = c.create_string_buffer(999);"
    ask += "answer = c.CDLL(sys.argv[1]).litertlm_preflight_sampler(b'WebGpu', text, 999);"
    ask += "print(answer, b'libLiteRtLm.so' in text.value)"
    preflight = project.unpack(HOST) / "libLiteRtLmPreflight.so"
    assert run(sys.executable, "-c", ask, preflight) == "2 False\n"


def test_a_check_may_write_a_file_that_it_names(project):
    gated(project, checks=[["sh", "-c", "echo $$ >>check.log"]])
    for _ in range(2):
        project.run()
        assert project.published()
