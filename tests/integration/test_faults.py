"""After each fault, the next run gives a clean build's bytes, and dist/ has no half archive."""

import gzip
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from elfkit import ANDROID, HOST, build, need, needs_linux, program
from server import stalling
from workspace import COMMAND, Workspace, digest, processes_in, wait_for

OTHER = "android-x86_64"


def fill(project, extra=""):
    (project.root / "data.bin").write_bytes(random.Random(0).randbytes(3_000_000))
    targets = {name: project.faulty_pair(name, extra) for name in (ANDROID, OTHER)}
    targets[ANDROID] |= {"build": ["preflight"]}
    targets[OTHER]["sources"].append(project.source(project.root / "data.bin"))
    return project.write(targets, package={"aar": True})


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    project = fill(Workspace(tmp_path_factory.mktemp("clean")))
    project.run()
    return project.published()


def assert_no_half_archive(project):
    for path in project.dist.glob("*.tar.gz"):
        with suppress(FileNotFoundError):
            assert gzip.decompress(path.read_bytes())


def kill_at_random(project, rng):
    """Kill a run just after a random line of its log, which suits a machine of any speed."""
    with project.start() as child:
        for _ in range(rng.randint(1, 10)):
            child.stderr.readline()
        time.sleep(rng.choice([0, 0.003, 0.03]) * rng.random())
        child.kill()
    assert_no_half_archive(project)
    return child.returncode == -signal.SIGKILL


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 2))])
@pytest.mark.slow
def test_sigkill_at_random_moments(project, clean, seed):
    rng, kills = random.Random(seed), 0
    fill(project)
    while kills < 4:
        for name in ("cache", "dist"):
            shutil.rmtree(project.root / name, ignore_errors=True)
        kills += kill_at_random(project, rng)
        project.run()
        assert project.published() == clean


@pytest.mark.slow
def test_sigkill_during_a_pin_change_that_is_then_reverted(project, clean):
    rng = random.Random(9)
    fill(project).run()
    for round_number in range(6):
        fill(project, f"int change = {round_number};")
        if round_number % 2:
            project.pins.write_text(project.pins.read_text().replace("1.0.0", "2.0.0"))
        kill_at_random(project, rng)
        fill(project).run()
        assert project.published() == clean


@needs_linux
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("thread", [0, -1], ids=["main", "worker"])
def test_a_signal_ends_the_run_at_once_with_no_child_left(project, server, clean, number, thread):
    """One target hangs in a download, and the other in a child process.

    Any thread may take a signal. Linux offers it first to the thread whose id was named.
    """
    code = "int pause(void); __attribute__((constructor)) static void hang(void) { pause(); }"
    hanging = build(project.root / "libLiteRtLm.so", code, HOST)
    server.routes["/a"] = stalling(bytes(100), 10)
    project.write(
        {
            HOST: {"sources": [project.source(hanging)]},
            ANDROID: {"sources": [{"url": f"{server.url}/a", "sha256": "0" * 64}]},
        }
    )
    with project.start() as child:
        wait_for(
            lambda: (
                server.requests and processes_in(project.root / "cache" / "work" / HOST / "bundle")
            )
        )
        os.kill(int(os.listdir(f"/proc/{child.pid}/task")[thread]), number)
        said = child.communicate(timeout=25)[1]  # before the download or the child would time out
    assert (child.returncode, said.splitlines()[-1], "Traceback" in said) == (
        128 + number,
        "interrupted",
        False,
    )
    assert processes_in(project.root) == []
    fill(project).run()
    assert project.published() == clean


@needs_linux
@pytest.mark.parametrize("child", [["sleep", "20"], ["true"]], ids=["slow", "quick"])
def test_a_signal_at_the_worst_moment_stops_the_child_and_blames_nothing_else(project, child):
    script = """
import signal, subprocess, sys
from litert_bundler.host import cleanup, log, process, signals

class Interrupted(subprocess.Popen):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        signal.raise_signal(signal.SIGTERM)

subprocess.Popen = Interrupted
undo_pending = cleanup.undo_pending
cleanup.undo_pending = lambda: undo_pending() or log.error("a thread misses its temporary file")
with signals.exit_on_signals():
    process.run(sys.argv[1:])
"""
    done = project.run(*child, ok=False, command=[sys.executable, "-c", script])
    assert (done.returncode, done.stderr, processes_in(project.root)) == (
        128 + signal.SIGTERM,
        "interrupted\n",
        [],
    )


@pytest.mark.parametrize(
    "code",
    [
        "signal.signal(signal.SIGTERM, lambda *_: print('once'));"
        "signal.raise_signal(signal.SIGTERM)",
        "os.wait() if os.fork() else signal.raise_signal(signal.SIGTERM); print('once')",
    ],
    ids=["own handler", "forked child"],
)
def test_a_signal_that_is_not_for_us_is_left_alone(project, code):
    """As in a dodo.py that has tasks of its own beside litert-bundler's."""
    start = "import os, signal, time; from litert_bundler import cli; cli.take_over_from_doit([])"
    assert (
        project.run(command=[sys.executable, "-c", f"{start}; {code}; time.sleep(0.2)"]).stdout
        == "once\n"
    )


def test_two_runs_at_once_do_the_work_once(project, clean):
    fill(project)
    children = [project.start() for _ in range(2)]
    said = "".join(child.communicate()[1] for child in children)
    assert [child.returncode for child in children] == [0, 0]
    assert (said.count(f"patch:{ANDROID}"), project.published()) == (1, clean)


def test_two_projects_share_one_download(tmp_path, server):
    def slowly(handler):
        time.sleep(1)
        handler.serve(b"content")

    server.routes["/a"] = slowly
    pins = {ANDROID: {"sources": [{"url": f"{server.url}/a", "sha256": digest(b"content")}]}}
    env = {"LITERT_BUNDLER_DOWNLOADS": str(tmp_path / "common")}
    children = [Workspace(tmp_path / name).write(pins).start("fetch", env=env) for name in "ab"]
    assert [child.communicate() and child.returncode for child in children] == [0, 0]
    assert (len(server.requests), os.listdir(tmp_path / "common")) == (1, [digest(b"content")])


def with_mount(folder, mount, afterwards="true"):
    """A command line that sees `folder` through a mount of its own, which ends with it."""
    unshare = [program("unshare"), "--map-root-user", "--mount"]
    need(subprocess.run([*unshare, "true"], capture_output=True).returncode == 0, "user namespaces")
    folder.mkdir(exist_ok=True, parents=True)
    script = f'mount {mount} "$0" || exit; "$@"; status=$?; {afterwards}; exit $status'
    return [*unshare, "sh", "-c", script, folder, *COMMAND]


@needs_linux
@pytest.mark.parametrize(
    ("folder", "size"), [("cache", "1m"), ("cache", "7m"), ("cache", "10m"), ("dist", "1m")]
)
@pytest.mark.slow
def test_a_full_disk(project, clean, folder, size):
    path = project.root / folder
    command = with_mount(path, f"-t tmpfs -o size={size} none", afterwards='cp -a "$0" "$0.kept"')
    done = fill(project).run(ok=False, command=command)
    path.with_suffix(".kept").replace(path)  # the same files, on a disk with room
    assert "No space left on device" in done.stderr
    assert "Free some disk space" in done.stderr
    assert_no_half_archive(project)
    project.run()
    assert project.published() == clean


def test_a_write_that_fails_half_way_leaves_no_part_behind(project, clean):
    fill(project).run()
    shutil.rmtree(project.dist)
    said = project.run(
        ok=False, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    ).stderr
    assert f"{OTHER}.tar.gz: File too large" in said
    assert sorted(project.published()) == [
        "SHA256SUMS",
        f"litert-lm-1.0.0-{ANDROID}.tar.gz",
        "manifest.json",
    ]
    project.run()
    assert project.published() == clean


@needs_linux
def test_a_read_only_cache(project, clean):
    cache = fill(project).root / "cache"
    for folder in (cache, cache / "downloads"):
        assert (
            "Read-only file system"
            in project.run(ok=False, command=with_mount(folder, '--bind -o ro "$0"')).stderr
        )
    project.run("fetch")
    shutil.rmtree(cache / "work")
    project.run(
        command=with_mount(cache / "downloads", '--bind -o ro "$0"')
    )  # a whole one needs no writing
    assert project.published() == clean


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"[]",
        lambda data: b'{"result": 1, "also_read": 2, "artifacts": [3, {}]}',
        lambda data: data.replace(b"added", b"other").replace(b'"size": ', b'"size": 1'),
    ],
)
def test_corrupt_records(project, clean, damage):
    fill(project).run()
    for records in (list(project.root.glob("cache/**/*.json")), [project.dist / "manifest.json"]):
        for path in records:
            path.write_bytes(damage(path.read_bytes()))
        project.run()
        assert project.published() == clean


@pytest.mark.parametrize("name", ["readelf", "llvm-strip"])
def test_a_child_that_dies(project, clean, name):
    (project.root / "bin").mkdir()
    (project.root / "bin" / name).write_text("#!/bin/sh\nkill -KILL $$\n")
    (project.root / "bin" / name).chmod(0o755)
    said = (
        fill(project).run(ok=False, env={"PATH": f"{project.root}/bin:{os.environ['PATH']}"}).stderr
    )
    assert "killed by signal 9" in said
    assert project.published() == {}
    project.run()
    assert project.published() == clean


def test_under_nohup_a_hangup_is_ignored(project):
    code = (
        "import signal; from litert_bundler import cli; cli.take_over_from_doit([]);"
        "signal.raise_signal(signal.SIGHUP); print('still here')"
    )
    assert project.run(command=["nohup", sys.executable, "-c", code]).stdout == "still here\n"
    assert project.run(command=[sys.executable, "-c", code], ok=False).stdout == ""


@needs_linux
def test_after_a_signal_all_children_are_told_at_once_and_nothing_more_is_started(project):
    """Each child ends only once both have been told, and the main thread would go on after that."""
    script = """
import os, signal, threading, time
from litert_bundler.host import process, signals

CHILD = "trap 'touch told-$0; until [ -e told-a -a -e told-b ]; do sleep .02; done;" \\
    "sleep .2; touch ended-$0; exit' TERM; touch ready-$0; while :; do sleep .02; done"
with signals.exit_on_signals():
    for name in "ab":
        threading.Thread(target=process.run, args=[["sh", "-c", CHILD, name]]).start()
        while not os.path.exists(f"ready-{name}"):
            time.sleep(0.01)
    signal.raise_signal(signal.SIGTERM)
    open("published", "w")
"""
    project.run(ok=False, command=[sys.executable, "-c", script])
    assert sorted(path.name for path in project.root.glob("[ep]*")) == ["ended-a", "ended-b"]
