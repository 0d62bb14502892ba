import os
import subprocess
import sys

import pytest
from litert_bundler.errors import BundlerError
from litert_bundler.host import process
from workspace import wait_for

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


def test_what_a_finished_child_left_in_the_background_is_its_own_business(tmp_path):
    script = "(until [ -e go ]; do sleep .01; done; touch lived) >/dev/null 2>&1 &"
    process.run(["sh", "-c", script], cwd=tmp_path)
    (tmp_path / "go").touch()
    assert wait_for((tmp_path / "lived").exists, 20)
