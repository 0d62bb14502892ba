"""What the terminal shows: for a healthy run, for a mistake, and for a program that reads it."""

import json
import os
import pty
import re
import shutil
import signal
import sys
import termios
import threading
import zipfile
from contextlib import suppress
from pathlib import Path

import pyte
import pytest
from elfkit import ANDROID, BUILT_IN_CODE, SAMPLER, build, calling, runtime
from litert_bundler import cli
from litert_bundler.graph.usage import COMMANDS, STAGES
from litert_bundler.host import log
from litert_bundler.patch import lief_process
from workspace import CHECKOUT, Workspace, processes_in, zip_of

OTHER = "android-x86_64"
DOIT = [sys.executable, "-m", "doit", "-f", str(CHECKOUT / "dodo.py"), "--dir", "."]


@pytest.fixture
def pair(project):
    project.targets = {name: project.sound_pair(name) for name in (ANDROID, OTHER)}
    return project.write(project.targets)


def test_a_healthy_run_prints_a_line_a_step_and_the_table(pair):
    pair.write(pair.targets | {ANDROID: pair.faulty_pair()})
    done = pair.run(f"package:{ANDROID}")
    assert done.stderr.splitlines() == [
        f"fetch:{ANDROID}",
        f"patch:{ANDROID}",
        f"{ANDROID}: {SAMPLER} uses libLiteRtLm.so without linking it, "
        "so a DT_NEEDED entry is added.",
        f"package:{ANDROID}",
    ]
    *table, empty, not_run, no_baseline, partly = pair.run().stdout.splitlines()
    assert not_run.startswith(f"{ANDROID}, {OTHER}: not run here: ")
    assert not_run.endswith("(run `litert-bundler fetch-bionic`).")
    assert "run `litert-bundler accept`" in no_baseline
    assert (partly.endswith("cache/reports/."), empty, len(table)) == (True, "", 4)


@pytest.mark.parametrize(("target", "page"), [(ANDROID, 16384), ("linux-arm64", 65536)])
def test_a_library_for_small_pages_prints_one_error(project, target, page):
    entry = project.sound_pair(target)
    entry["sources"].append(
        project.source(build(project.root / "libsmall.so", target=target, page=4096))
    )
    said = project.write({target: entry}).run(ok=False).stdout
    assert (said.count("error page-"), said.count("error relro"), "(1 error)" in said) == (
        1,
        0,
        True,
    )
    assert f"max-page-size={page} -Wl,-z,common-page-size={page}`" in said
    assert len(project.rules(target)) >= 3
    assert all(rule in said for rule in project.rules(target))


@pytest.mark.parametrize(
    ("arguments", "rule"),
    [
        (["SIGILL"], "cpu-features"),
        (["16", "KB"], "page-alignment"),
        (["slow"], "sampler-exports"),
        (["no gpu"], "vendor-undeclared"),
        (["dlopen", "failed:"], "missing-dependency"),
    ],
)
def test_explain_takes_a_symptom(project, arguments, rule):
    assert rule in project.run("explain", *arguments).stdout


def test_explain_takes_a_mistyped_rule_for_no_symptom(project):
    assert "sampler-exports" in project.run("explain", "sampler-export", ok=False).stderr
    assert "SIGILL" in project.run("explain", "weather", ok=False).stderr


def test_quiet_and_another_folder(pair, tmp_path):
    elsewhere = Workspace(tmp_path / "elsewhere")
    done = elsewhere.run("-C", "../project", "package", "-q", "-a")
    assert (done.stderr, len(done.stdout.splitlines())) == ("", 4)
    for arguments in (["-C", "../project", "audit", "dist"], ["audit", "dist", "-C", "../project"]):
        assert "passed" in elsewhere.run(*arguments).stdout
    assert "absent: No such file" in elsewhere.run("-C", "absent", ok=False).stderr
    assert list(elsewhere.root.iterdir()) == []


def test_a_long_list_is_cut_and_shown_once_and_the_json_has_all_of_it(pair):
    names = [f"gone{number:02}" for number in range(30)]
    for target, entry in pair.targets.items():
        library = build(pair.root / target / "libuser.so", calling(*names), target)
        entry["sources"].append(pair.source(library))
    said = pair.write(pair.targets).run("verify", ok=False).stdout
    assert f"error unresolved-symbol  {ANDROID}  libuser.so  (also on {OTHER})" in said
    assert (said.count("gone07 and 22 more"), "gone08" in said) == (1, False)
    done = pair.run("verify", "--json", ok=False, command=DOIT, env={"GITHUB_ACTIONS": "true"})
    report = json.loads(done.stdout)
    found = [(each["target"], each["symbols"]) for each in report["findings"]]
    assert (report["ok"], found) == (False, [(ANDROID, names), (OTHER, names)])


def test_the_json_is_not_ok_when_a_step_fails(pair):
    assert json.loads(pair.run("verify", "--json").stdout)["ok"]
    (pair.root / "vendor" / OTHER / SAMPLER).write_text("edited")
    assert not json.loads(pair.run("verify", "--json", ok=False).stdout)["ok"]
    pair.pins.unlink()
    assert not json.loads(pair.run("--json", "verify", ok=False).stdout)["ok"]


@pytest.fixture
def clone(pair):
    """The same project, with the files that make `doit` work in a clone."""
    for name in ("dodo.py", "doit.cfg"):
        shutil.copy(CHECKOUT / name, pair.root)
    return pair


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--quite"], "Did you mean '--quiet'?"),
        (["--foo", "verify"], "--help"),
        (["mode=x"], "'mode=x' is not a step"),
        ([""], "'' is not a step"),
        (["clean", "verify*", "nope"], "'nope' is not"),
        (["verify", "-b"], "--help"),
        (["verify", "audit"], "first and alone"),
        (["lsit"], "Did you mean 'list'?"),
        (["list", "fecth"], "Did you mean 'fetch'?"),
        (["verfy"], "Did you mean 'verify'?"),
        (["info", "pakage"], "Did you mean 'package'?"),
        (["verify", "--jsno"], "Did you mean '--json'?"),
        (["-n"], "expected one argument"),
        (["bump", "--dryrun"], "Did you mean '--dry-run'?"),
        (["fetch", "--json"], "verify --json"),
        (["verify:android-arm"], f"Did you mean 'verify:{ANDROID}'?"),
        (["verify:ios-arm64"], "`package.extra`"),
        (["audit", "--target", "macos_arm64", "x"], "Only Android and Linux"),
    ],
)
def test_a_mistake_gets_one_line_and_a_suggestion(pair, arguments, advice):
    said = pair.run(*arguments, ok=False).stderr
    assert advice in said
    assert len(said.splitlines()) <= 2


@pytest.mark.parametrize(
    "arguments", [["run", "fetch"], ["-n", "1", "fetch"], ["fetch", "rebuild"]]
)
def test_under_doit_an_option_may_follow_the_steps(pair, arguments):
    done = pair.run(*arguments, "-q", command=DOIT)
    assert (done.stderr, done.stdout.count("done")) == ("", 2)


def test_under_doit_an_option_may_come_first(clone):
    doit = [sys.executable, "-m", "doit"]
    done = clone.run("-q", "fetch", command=doit)
    assert (done.stderr, done.stdout.count("done")) == ("", 2)
    assert json.loads(clone.run("--json", "verify", command=doit).stdout)["ok"]
    audited = clone.run("-C", "cache/work", "audit", f"{OTHER}/bundle", command=doit)
    assert "passed" in audited.stdout
    (clone.root / "dodo.py").rename(clone.root / "other.py")
    assert clone.run("-q", "-f", "other.py", "fetch", command=doit).stderr == ""


def test_main_leaves_the_process_as_it_was(pair, monkeypatch, tmp_path):
    pair.write({ANDROID: pair.faulty_pair()})
    monkeypatch.setattr(lief_process, "_child", None)  # so that the edit starts another

    def state():
        wakeup = signal.set_wakeup_fd(-1)
        signal.set_wakeup_fd(wakeup)
        handlers = [signal.getsignal(number) for number in signal.Signals]
        streams = sys.stdout, sys.stderr, sys.stdout.errors
        return Path.cwd(), dict(os.environ), log.is_quiet(), wakeup, handlers, streams

    monkeypatch.chdir(tmp_path)
    before, threads = state(), set(threading.enumerate())
    runs = [(["package"], 0), (["list"], 0), (["show"], 0), (["audit"], 2), (["nosuch"], 1)]
    for arguments, status in runs:
        assert cli.main(["-q", "-C", "project", *arguments]) == status
        assert (state(), processes_in(pair.root)) == (before, [])
        assert set(threading.enumerate()) <= threads


def test_under_doit_the_users_own_tasks_keep_their_options(clone):
    task = {"actions": ["echo %(mode)s > linted"]}
    task["params"] = [{"name": "mode", "long": "mode", "default": "lax"}]
    with (clone.root / "dodo.py").open("a") as dodo:
        dodo.write(f"def task_lint(): return {task!r}")
    doit = [sys.executable, "-m", "doit"]
    clone.run("-n", "1", "lint", "--mode", "strict", command=doit)
    assert (clone.root / "linted").read_text() == "strict\n"


def test_another_system_in_the_pins(pair):
    said = pair.write({"ios-arm64": pair.targets[ANDROID]}).run(ok=False).stderr
    assert ("package.extra" in said, ANDROID in said) == (True, False)


def test_each_step_has_its_own_help(project):
    said = project.run("verify", "--help").stdout
    assert ("The checks run every time" in said, "--json" in said, "audit" in said) == (
        True,
        True,
        False,
    )
    assert "warm cache" in project.run(f"fetch:{ANDROID}", "-h", command=DOIT).stdout
    assert "--dry-run" in project.run("bump", "--help").stdout
    assert "--status" in project.run("list", "--help").stdout


def test_a_bump_says_whose_steps_run_and_invents_no_history(project):
    functions = "".join(f"void litert_lm_old{number}(void) {{}}" for number in range(20))
    runtime(project.root / "1", code=BUILT_IN_CODE + functions)
    runtime(project.root / "2", code=BUILT_IN_CODE)
    project.write({ANDROID: {"sources": [{"path": "{version}/libLiteRtLm.so"}]}}, "1")
    log = project.log("bump", "1")
    assert project.changes() == {"NOTES": ["digest filled in: 1/libLiteRtLm.so"]}
    assert {entry["pins"] for entry in log if "pins" in entry} == {"new"}
    done = project.run("bump", "2", ok=False)
    assert f"patch:{ANDROID} (new pins)" in done.stderr
    assert "20 functions are gone" in done.stdout
    assert len(project.report("bump")["findings"][0]["symbols"]) == 20
    project.run("clean")  # so that the old bundle has to be made
    assert f"patch:{ANDROID} (old pins)" in project.run("bump", "2", ok=False).stderr


def test_a_mistyped_step_is_reported_like_any_other_error(pair):
    done = pair.run("verfy", ok=False, env={"GITHUB_ACTIONS": "true"})
    assert done.returncode == 1 and "::error" in done.stderr


def test_it_runs_from_a_folder_that_is_gone(pair, monkeypatch, tmp_path):
    (tmp_path / "gone").mkdir()
    monkeypatch.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    assert cli.main(["-C", str(pair.root), "fetch"]) == 0


def test_a_librarys_offset_in_an_apk_is_a_fault_of_its_own(project):
    library = build(project.root / "libsmall.so", page=4096)
    apk = zip_of({"lib/arm64-v8a/libsmall.so": library}, zipfile.ZIP_STORED)
    (project.root / "a.apk").write_bytes(apk)
    relink, offset = project.run("audit", "a.apk", ok=False).stdout.split("error page-")[1:]
    assert ("It also fails" in relink, "max-page-size" in relink) == (True, True)
    assert ("It also fails" in offset, "zipalign" in offset) == (False, True)


def test_on_a_terminal_the_steps_are_shown_live_and_only_the_result_stays(pair):
    pair.write(pair.targets | {ANDROID: pair.faulty_pair()})
    master, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (50, 100))
    screen = pyte.Screen(100, 50)
    feed = pyte.ByteStream(screen).feed
    drawn = b""
    with pair.start(stdout=terminal, stderr=terminal, env={"COLUMNS": "100"}):
        os.close(terminal)
        with suppress(OSError):  # the end of the output
            while chunk := os.read(master, 4096):
                drawn += chunk
    os.close(master)
    feed(drawn)
    assert all(f"patch:{target}".encode() in drawn for target in (ANDROID, OTHER))
    repair, table, next_steps = "\n".join(map(str.rstrip, screen.display)).strip().split("\n\n")
    assert repair.split()[:2] == [f"{ANDROID}:", SAMPLER]
    assert [row.split(" ")[0] for row in table.splitlines() if row[0] != " "] == [
        "target",
        ANDROID,
        OTHER,
    ]
    assert not re.search(r"(fetch|patch|package):", repair + table + next_steps)


@pytest.mark.parametrize(("columns", "widest"), [(60, 60), (80, 80), (None, 120)])
def test_no_line_is_wider_than_the_terminal(pair, monkeypatch, columns, widest):
    monkeypatch.delenv("COLUMNS")
    monkeypatch.setattr(sys, "__stdout__", None)  # as in a pipe, even under `pytest -s`
    small = pair.source(build(pair.root / "libsmall.so", page=4096))
    pair.targets[ANDROID]["sources"].append(small)
    pair.write(pair.targets)
    lines = [[], ["show"], ["audit", "vendor"], ["accept"], ["explain"], ["explain", "slow"]]
    lines += [["bump", "1.0.0"], ["--help"], ["list"], ["verfy"]]
    lines += [[name, "--help"] for name in (*STAGES, *COMMANDS)]
    for arguments in lines:
        done = pair.run(*arguments, ok=None, env={"COLUMNS": columns} if columns else {})
        for line in (done.stdout + done.stderr).splitlines():
            is_one_piece = re.fullmatch(r" *(\S*`[^`]+`\S*|\S+)", line)
            assert len(line) <= widest or is_one_piece, (arguments, line)


def test_what_a_program_reads_or_wrote_is_not_wrapped(pair, tmp_path):
    pair.run()
    sums = (pair.dist / "SHA256SUMS").read_text()
    part = shutil.copytree(pair.dist, tmp_path / "part")
    assert pair.run("merge", part, env={"COLUMNS": 60}).stdout == sums

    diagnostic = "12 | " + "argument, " * 10 + "^"
    run = [sys.executable, "-c", f"raise SystemExit({diagnostic!r})"]
    pair.targets[ANDROID]["build"] = ["a"]
    pair.write(pair.targets, builds={"a": {"command": {"run": run}, "output": "liba.so"}})
    assert diagnostic in pair.run(ok=False, env={"COLUMNS": 60}).stderr


def test_a_log_that_nobody_reads_does_not_stop_the_run(pair):
    reader, writer = os.pipe()
    os.close(reader)
    with pair.start(stdout=writer, stderr=writer) as child:
        os.close(writer)
        assert child.wait() == 0
    assert len(pair.published()) == 4


def test_ctrl_c_erases_the_live_lines(pair):
    for entry in pair.targets.values():
        entry["checks"] = [[sys.executable, "-c", "import time; time.sleep(60)"]]
    pair.write(pair.targets)
    master, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (50, 100))
    screen = pyte.Screen(100, 50)
    feed = pyte.ByteStream(screen).feed
    with pair.start(stdout=terminal, stderr=terminal) as child:
        os.close(terminal)
        while "".join(screen.display).count("package:") < 2:
            feed(os.read(master, 4096))
        child.send_signal(signal.SIGINT)
        with suppress(OSError):  # the end of the output
            while chunk := os.read(master, 4096):
                feed(chunk)
    os.close(master)
    assert "".join(screen.display).strip() == "interrupted"
