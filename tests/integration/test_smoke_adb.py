"""Choosing a device, and what can go wrong with one. adb is always the stand-in."""

import re

import pytest
from engine import find_environment, why_no_environment
from fake_adb import FakeAdb
from litert_bundler.errors import BundlerError
from litert_bundler.smoke.environments import Job
from litert_bundler.targets import TARGETS

ARM = TARGETS["android-arm64"]
NO_PERMISSIONS = "no permissions (missing udev rules? user is in the plugdev group); see [a page]"


@pytest.fixture
def adb(tmp_path, monkeypatch):
    return FakeAdb(tmp_path / "sdk", monkeypatch)


@pytest.fixture
def job(tmp_path):
    (tmp_path / "runner").write_text('#!/bin/sh\neval "$1"\n')
    (tmp_path / "bundle").mkdir()
    (tmp_path / "model").touch()

    def running(command):
        return Job(tmp_path / "runner", tmp_path / "bundle", tmp_path / "model", [command], 60)

    return running


def test_the_device_is_chosen_by_abi_and_described(adb):
    adb.attach("R5CT")
    adb.attach("emulator-5554", "x86_64", model="sdk gphone", api=24, page_size=None)
    adb.attach("locked", state="unauthorized")
    phone, emulator = find_environment(ARM), find_environment(TARGETS["android-x86_64"])
    assert (phone.name, phone.description) == ("R5CT", "Pixel 9, API 35, 16 KB pages")
    assert emulator.description == "sdk gphone, API 24, 4 KB pages"
    assert phone.has_gpu
    assert phone.missing_libraries(["libOpenCL.so"]) == []


def test_usual_only_never_calls_adb(adb):
    adb.attach("R5CT")
    assert "fetch-bionic" in why_no_environment(ARM, usual_only=True, serial="R5CT")
    assert adb.calls == []


def test_adb_is_found_in_the_sdk(adb, tmp_path, monkeypatch):
    adb.attach("R5CT")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "adb is not on PATH" in why_no_environment(ARM)
    with pytest.raises(BundlerError, match="R5CT cannot be reached"):
        find_environment(ARM, serial="R5CT")
    monkeypatch.setenv("ANDROID_HOME", str(adb.folder))
    assert find_environment(ARM).name == "R5CT"


def test_no_device_of_the_abi_is_unavailable(adb):
    assert "no arm64-v8a device is attached" in why_no_environment(ARM)
    adb.attach("emulator-5554", "x86_64")
    assert "no arm64-v8a device is attached" in why_no_environment(ARM)
    assert "emulator-5554 is x86_64" in why_no_environment(ARM, serial="emulator-5554")


def test_a_device_older_than_the_bundle_supports_is_unavailable(adb):
    adb.attach("R5CT", api=23)
    assert why_no_environment(ARM) == "device R5CT has API 23 (use one with API 24 or newer)"


def test_two_devices_need_a_serial(adb, monkeypatch):
    adb.attach("one")
    adb.attach("two", model="Tab S9")
    with pytest.raises(BundlerError, match=r"one \(Pixel 9\), two \(Tab S9\)\.\n.*--serial"):
        find_environment(ARM)
    monkeypatch.setenv("ANDROID_SERIAL", "two")
    assert find_environment(ARM).name == "two"
    assert find_environment(ARM, serial="one").name == "one"


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ("unauthorized", "unauthorized.*USB debugging prompt"),
        ("offline", "offline.*reconnect"),
        (NO_PERMISSIONS, "no permissions.*with a udev rule"),
    ],
)
def test_a_device_that_is_not_ready_is_an_error_only_if_named(adb, state, words):
    adb.attach("R5CT", state=state)
    assert re.search(words, why_no_environment(ARM))
    with pytest.raises(BundlerError, match=f"(?s){words}"):
        find_environment(ARM, serial="R5CT")


def test_a_named_device_must_be_attached(adb):
    adb.attach("R5CT")
    with pytest.raises(BundlerError, match=r"R5CX is not attached\. Attached devices: R5CT"):
        find_environment(ARM, serial="R5CX")


def test_a_device_without_properties_is_an_error(adb):
    adb.attach("R5CT", api="")
    with pytest.raises(BundlerError, match="R5CT does not describe itself"):
        find_environment(ARM)


@pytest.mark.parametrize(("command", "status"), [("true", 0), ("exit 3", 3), ("kill -9 $$", -9)])
def test_a_run_removes_its_own_files_and_no_others(adb, job, command, status):
    device = adb.attach("R5CT")
    (device / "theirs").touch()
    result = find_environment(ARM).run(job(f"pwd; {command}"))
    assert result.status == status
    assert result.stdout.startswith(f"{device}/litert-smoke-")
    assert list(device.iterdir()) == [device / "theirs"]


@pytest.mark.parametrize("step", ["mkdir", "run.sh", "/stderr", "rm -rf"])
def test_a_lost_device_is_an_error_that_names_what_may_be_left(adb, job, step):
    adb.attach("R5CT", lost_during=step)
    with pytest.raises(BundlerError, match=r"(?s)device R5CT.*remove /data/local/tmp/litert-"):
        find_environment(ARM).run(job("true"))


def test_a_failed_push_is_an_error_and_is_cleaned_up(adb, job):
    device = adb.attach("R5CT", full=True)
    with pytest.raises(BundlerError, match="No space left on device"):
        find_environment(ARM).run(job("true"))
    assert list(device.iterdir()) == []


def test_a_runner_that_cannot_start_is_an_error(adb, job, tmp_path):
    (tmp_path / "foreign").write_text("#!/system/bin/absent\n")
    device = adb.attach("R5CT", substitutes={"runner": tmp_path / "foreign"})
    with pytest.raises(BundlerError, match="R5CT could not start the runner"):
        find_environment(ARM).run(job("true"))
    assert list(device.iterdir()) == []
