"""The tasks as doit's users meet them: from a dodo.py of their own, and under doit's commands."""

import re
import shutil
import sys

import pytest
from elfkit import ANDROID, SAMPLER, program
from workspace import CHECKOUT, COMMAND

DOIT = [sys.executable, "-m", "doit"]
ARCHIVE = f"litert-lm-1.0.0-{ANDROID}.tar.gz"
ONE_LINE = "from litert_bundler.graph import task_pipeline\n"
WITH_OUR_CONFIG = (CHECKOUT / "dodo.py").read_text()
OWN_TASKS = """
from doit import get_var

def task_lint():
    action = f"echo {get_var('mode', 'lax')} >> linted"
    return {"file_dep": ["dodo.py"], "actions": [action]}

def task_broken():
    return {"actions": ["echo the cause >&2; exit 3"]}

def task_copy():
    for name in ("litert-lm-1.0.0.aar", "SHA256SUMS"):
        yield {"name": name, "file_dep": [f"dist/{name}"], "actions": ["cp %(dependencies)s ."]}
"""


@pytest.fixture
def user(project):
    project.targets = {ANDROID: project.sound_pair() | {"build": ["preflight"]}}
    project.write(project.targets, package={"aar": True, "sbom": True})
    project.dodo = project.root / "dodo.py"
    project.dodo.write_text(ONE_LINE)
    project.doit = lambda *arguments, **options: project.run(*arguments, command=DOIT, **options)
    return project


@pytest.mark.parametrize("start", [ONE_LINE, WITH_OUR_CONFIG], ids=["one line", "our config"])
def test_the_users_tasks_are_ordinary_doit_tasks(user, start):
    user.dodo.write_text(start + OWN_TASKS)
    for _ in range(2):
        user.doit("lint", "mode=strict")
    assert (user.root / "linted").read_text() == "strict\n"  # once: the database remembers
    assert not (user.root / "cache").exists()
    failed = user.doit("broken", ok=False)
    assert "returned 3" in failed.stdout
    assert "the cause" in failed.stdout + failed.stderr

    user.doit("copy")
    for name in ("litert-lm-1.0.0.aar", "SHA256SUMS"):
        assert (user.root / name).read_bytes() == (user.dist / name).read_bytes()

    user.pins.write_text("version: [")
    user.doit("lint")
    assert "pins.yaml:1" in str(user.doit("copy", ok=False))


@pytest.mark.parametrize(
    ("asked_for", "built_before"),
    [("package:extra", False), ("package:checksums", False), ("package:extra", True)],
)
def test_an_extra_file_that_a_task_writes_during_the_run_is_published(
    user, asked_for, built_before
):
    user.write(user.targets, package={"extra": ["notes.txt"]})
    (user.root / "notes.txt").write_text("old\n")
    task = {"file_dep": [f"dist/{ARCHIVE}"], "actions": ["echo new > notes.txt"]}
    user.dodo.write_text(f"{ONE_LINE}def task_notes(): return {task!r}")
    if built_before:
        user.doit("package")
    user.doit("notes", asked_for)
    assert (user.dist / "notes.txt").read_text() == "new\n"


def test_strace_runs_a_task_of_the_users(user):
    program("strace")
    user.dodo.write_text(WITH_OUR_CONFIG + OWN_TASKS)
    user.doit("strace", "lint")
    assert (user.root / "linted").read_text() == "lax\n"


def test_the_manuals_dodo_runs_with_worker_processes_too(user):
    page = (CHECKOUT / "docs" / "commands.md").read_text()
    code = re.search(r"```python\n(.*?task_upload.*?)```", page, re.DOTALL)[1]
    user.dodo.write_text(code.replace("0.20.1", "1.0.0"))
    (user.root / "upload.sh").write_text('#!/bin/sh\necho "$@" >> uploaded')
    (user.root / "upload.sh").chmod(0o755)
    user.doit("-n", "3", "upload")
    user.doit()
    assert (user.root / "uploaded").read_text() == f"dist/{ARCHIVE}\n"


def test_a_task_of_the_users_can_start_litert_bundler(user):
    action = [sys.executable, "-m", "litert_bundler", "show"]
    task = {"task_dep": ["package"], "actions": [action], "verbosity": 2}
    user.dodo.write_text(f"{ONE_LINE}def task_tree(): return {task!r}")
    assert "findings: none" in user.doit("tree").stdout


def test_importing_the_tasks_has_no_effect(user):
    script = """
import signal, sys, threading
before = signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGINT)
sys.argv = ["doit", "init"]
from litert_bundler.graph import task_pipeline
assert before == (signal.getsignal(signal.SIGTERM), signal.getsignal(signal.SIGINT))
print(threading.active_count())
"""
    assert user.run("-c", script, "init", command=[sys.executable]).stdout == "1\n"


def test_verify_looks_under_doits_own_reporter_and_database(user):
    user.write({ANDROID: {"build": ["preflight"]}})
    for arguments in (["verify"], [f"verify:{ANDROID}"], ["_ready"]):
        user.doit("ignore", *arguments)
    assert "error runtime-exports" in user.doit("verify", ok=False).stdout
    for arguments in (["verify:ios*"], ["-s", "verify:arm64-v8a"], ["-n", "-1", "verify"]):
        user.doit(*arguments, ok=False)


def statuses(user):
    lines = user.doit("list", "--all", "--status", "--quiet").stdout.splitlines()
    return {name: status for status, name in map(str.split, lines)}


def test_status_and_info_tell_the_truth(user):
    assert set(statuses(user).values()) == {"R"}
    user.doit("package")
    to_run = {name for name, status in statuses(user).items() if status != "U"}
    assert to_run == {"verify", f"verify:{ANDROID}"}

    def reason(task):
        return user.doit("info", task, ok=False).stdout

    assert "verify repeats its checks on every run" in reason("verify")
    clean = user.published()
    for name in ("SHA256SUMS", "manifest.json", "litert-lm-1.0.0.aar", "litert-lm-1.0.0.cdx.json"):
        (user.dist / name).unlink()
        assert f"dist/{name} is missing" in reason(f"package:{ANDROID}")
        user.doit(f"package:{ANDROID}")
        assert user.published() == clean
    (user.root / "cache" / "work" / ANDROID / "bundle" / SAMPLER).write_text("other")
    assert f"bundle/{SAMPLER} was edited" in reason(f"patch:{ANDROID}")
    user.write({ANDROID: user.sound_pair(extra="int more;")})
    assert "pins changed" in reason(f"package:{ANDROID}")


def test_a_file_that_cannot_be_made_alone_is_a_failure(user):
    assert "SHA256SUMS cannot be made" in str(user.doit("-s", "package:checksums", ok=False))


def test_a_run_with_no_work_checks_each_archive_once(user):
    script = """
from litert_bundler import cli
from litert_bundler.pipeline.receipts import Step
why_stale = Step.why_stale
Step.why_stale = lambda step: print("checked", step.name) or why_stale(step)
cli.main([])
"""
    user.run()
    said = user.run("-c", script, command=[sys.executable]).stdout
    assert said.count(f"checked package:{ANDROID}") == 1


def test_always_reruns_every_build_when_only_one_is_stale(user):
    (user.root / "b.c").write_text("int one;")
    user.targets[ANDROID]["build"].append("b")
    user.write(user.targets, builds={"b": {"cc": {"sources": ["b.c"]}, "output": "libB.so"}}).run()
    (user.root / "b.c").write_text("int two;")
    assert {f"rebuild:{ANDROID} b", f"rebuild:{ANDROID} preflight"} < {*user.steps("-a", "rebuild")}


def test_the_aar_follows_an_upgrade_of_the_program(user, tmp_path):
    package = shutil.copytree(CHECKOUT / "tasks", tmp_path / "site" / "litert_bundler")
    user.env = {"PYTHONPATH": str(package.parent)}
    user.run(command=COMMAND)
    before = user.published()
    module = package / "package" / "aar.py"
    module.write_text(module.read_text().replace("litertlm.bundle", "litertlm.upgraded"))
    user.run(command=COMMAND)
    changed = {name for name, digest in user.published().items() if digest != before[name]}
    assert changed == {"litert-lm-1.0.0.aar", "SHA256SUMS", "manifest.json"}
