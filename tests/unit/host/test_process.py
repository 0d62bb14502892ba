import os
import subprocess
import sys

import pytest
from elfkit import program
from litert_bundler.errors import BundlerError
from litert_bundler.host import process
from workspace import processes_in, wait_for

LEAVES_A_CHILD_RUNNING = """
import threading
from litert_bundler.host import process

def work():
    with process.started(["sleep", "60"]) as child:
        print(child.pid, flush=True)
        child_started.set()
        threading.Event().wait()

child_started = threading.Event()
threading.Thread(target=work, daemon=True).start()
child_started.wait()
"""


def test_children_are_stopped_when_a_program_without_our_signal_handlers_exits():
    command = [sys.executable, "-c", LEAVES_A_CHILD_RUNNING]
    child_pid = int(subprocess.check_output(command, timeout=30))
    with pytest.raises(ProcessLookupError):
        os.kill(child_pid, 0)


def test_a_failure_quotes_the_status_and_the_output():
    completed = process.run([sys.executable, "-c", "print('no luck'); raise SystemExit(3)"])
    with pytest.raises(BundlerError) as caught:
        completed.check("The tool", "Try again.")
    assert caught.value.problem == "The tool exited with status 3:\n  no luck"


def test_a_variable_set_to_none_is_removed(monkeypatch):
    monkeypatch.setenv("UNWANTED", "1")
    assert "UNWANTED=" in process.run(["env"]).stdout
    assert "UNWANTED=" not in process.run(["env"], env={"UNWANTED": None}).stdout


@pytest.mark.parametrize("redirection", ["", ">/dev/null 2>&1"])
def test_a_run_ends_with_its_child_and_stops_the_rest(tmp_path, redirection):
    ended = process.run(["sh", "-c", f"sleep 600 {redirection} & echo done"], cwd=tmp_path)
    assert (ended.status, ended.stdout) == (0, "done\n")
    assert wait_for(lambda: not processes_in(tmp_path), 20)


@pytest.mark.parametrize("script", ["sleep 600 & wait", "timeout 600 sleep 600 & wait"])
def test_children_do_not_outlive_our_sigkill(tmp_path, script):
    program("pkill")
    code = f"from litert_bundler.host import process; process.run(['sh', '-c', {script!r}])"
    with subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path) as parent:
        wait_for(lambda: processes_in(tmp_path, "sleep"))
        parent.kill()
    assert wait_for(lambda: not processes_in(tmp_path), 20)


def test_only_the_start_and_the_end_of_a_long_output_are_kept():
    script = "echo first; yes | head -c 30000000; echo last"
    output = process.run(["sh", "-c", script], limit=1000).stdout
    assert len(output) < 3_000_000
    assert output.startswith("first\n")
    assert output.endswith("y\nlast\n")
    assert "bytes are left out here" in output


def test_a_child_that_never_stops_printing_meets_its_time_limit():
    assert process.run(["yes"], timeout=0.2).status is None
