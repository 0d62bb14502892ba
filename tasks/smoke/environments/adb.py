"""An Android device or emulator, through adb: choose one, push, run, read, and clean up."""

import os
import secrets
import shlex
import signal
from dataclasses import dataclass
from pathlib import Path

from ...errors import BundlerError, os_errors
from ...host import cleanup, files, process
from ...host.process import Completed
from ...host.toolchain.programs import find_adb
from ...targets import Target
from ...text import last_lines
from .base import BUNDLE, MODEL, REQUEST, CannotRunError, Job, RunEnvironment, cache_bytes

ANSWER_SECONDS = 60  # for a command that does next to nothing

_READY = "device"
_STATE_REMEDIES = {
    "unauthorized": "accept the USB debugging prompt on its screen",
    "no permissions": "give your user access to it with a udev rule",
}
_DEFAULT_REMEDY = "reconnect it, and check `adb devices`"
# One line each. A device too old to have getconf is too old to have larger pages.
_FACTS_SCRIPT = (
    "getprop ro.product.cpu.abi; getprop ro.product.model; getprop ro.build.version.sdk; "
    "getconf PAGE_SIZE 2>/dev/null || echo 4096"
)

_TEMPORARY_FOLDER = "/data/local/tmp"  # where adb's user may both write and execute
_LARGEST_LOG = 32 * 2**20
_PUSH_SECONDS = 1800  # a user's model can have gigabytes
_CLEAN_UP_SECONDS = 20  # Ctrl-C waits for this
# How a shell reports a child that it could not start, and one that a signal killed.
_NOT_STARTED = (126, 127)
_SIGNAL_BASE = 128

# The arguments travel in a pushed script, since old versions of adb limit a command's length.
# The output goes to files of bounded size, so that it can still be read after a hang.
_RUN_SCRIPT = """\
ulimit -c 0
ulimit -f {blocks}
trap '' XFSZ
echo $$ >pid
exec >stdout 2>stderr
chmod 700 runner
export {variables}
exec ./runner {arguments}
"""
# adb's own status cannot tell a lost device from a runner that failed, so the device prints it.
_RUN = "cd {folder} && {{ sh run.sh; echo $?; rm -f pid; }}"
# Ending adb on this side does not end the runner.
_CLEAN_UP = "if [ -f {folder}/pid ]; then kill -9 $(cat {folder}/pid); fi; rm -rf {folder}"


@dataclass(frozen=True)
class AdbDevice:
    adb: Path
    serial: str
    abi: str  # the primary one; others may be translated, which proves little
    model: str
    api_level: int
    page_size: int


def _call(adb: Path, *arguments: str, seconds: int = ANSWER_SECONDS) -> process.Completed:
    return process.run([adb, *arguments], timeout=seconds)


def _choose_device(target: Target, serial: str | None) -> AdbDevice:
    """The named device, or else the only one that has the target's ABI."""
    adb = find_adb()
    if adb is None:
        if serial:
            raise BundlerError(
                f"Device {serial} cannot be reached, because adb is not on PATH.",
                "Install Android's platform-tools, or set ANDROID_HOME.",
            )
        raise CannotRunError("adb is not on PATH (install platform-tools, or set ANDROID_HOME)")
    if serial:
        return _named_device(adb, target, serial)
    return _only_device(adb, target)


def _states(adb: Path) -> dict[str, str]:
    """The state of each attached device, by serial."""
    listing = _call(adb, "devices").check("`adb devices`", "Run `adb kill-server`, and try again.")
    states = {}
    for line in listing.splitlines():
        serial, tab, state = line.partition("\t")
        if tab:  # the heading and the server's messages have none
            states[serial] = state.partition(" (")[0].partition(";")[0].strip()
    return states


def _describe(adb: Path, serial: str) -> AdbDevice:
    remedy = "Wait until it has booted, or name another device with --serial."
    answer = _call(adb, "-s", serial, "shell", _FACTS_SCRIPT)
    facts = answer.check(f"Asking device {serial} for its properties, adb", remedy)
    try:
        abi, model, api_level, page_size = facts.splitlines()
        return AdbDevice(adb, serial, abi, model, int(api_level), int(page_size))
    except ValueError as error:
        problem = f"Device {serial} does not describe itself as Android does: {facts!r}."
        raise BundlerError(problem, remedy) from error


def _named_device(adb: Path, target: Target, serial: str) -> AdbDevice:
    states = _states(adb)
    if serial not in states:
        attached = ", ".join(states) or "none"
        raise BundlerError(
            f"Device {serial} is not attached. Attached devices: {attached}.",
            "Connect it, or correct --serial or ANDROID_SERIAL.",
        )
    if states[serial] != _READY:
        remedy = _STATE_REMEDIES.get(states[serial], _DEFAULT_REMEDY)
        raise BundlerError(f"Device {serial} is not ready: {states[serial]}.", f"Please {remedy}.")
    device = _describe(adb, serial)
    if device.abi != target.abi:
        raise CannotRunError(f"device {serial} is {device.abi} (name one that is {target.abi})")
    return device


def _only_device(adb: Path, target: Target) -> AdbDevice:
    matching = []
    not_ready = []
    for serial, state in _states(adb).items():
        if state != _READY:
            remedy = _STATE_REMEDIES.get(state, _DEFAULT_REMEDY)
            not_ready.append(f"device {serial} is not ready: {state} ({remedy})")
            continue
        device = _describe(adb, serial)
        if device.abi == target.abi:
            matching.append(device)
    if len(matching) > 1:
        listed = ", ".join(f"{device.serial} ({device.model})" for device in matching)
        raise BundlerError(
            f"More than one device can run {target.name}: {listed}.", "Choose one with --serial."
        )
    if matching:
        return matching[0]
    if not_ready:
        raise CannotRunError("; ".join(not_ready))
    raise CannotRunError(f"no {target.abi} device is attached (connect one, or start an emulator)")


@dataclass(frozen=True)
class Android(RunEnvironment):
    device: AdbDevice
    has_gpu = True

    @property
    def name(self) -> str:
        return self.device.serial

    @property
    def description(self) -> str:
        device = self.device
        return f"{device.model}, API {device.api_level}, {device.page_size // 1024} KB pages"

    def run(self, job: Job) -> Completed:
        folder = f"{_TEMPORARY_FOLDER}/litert-smoke-{secrets.token_hex(8)}"
        cleaned: list[Completed] = []

        def clean_up() -> None:
            command = _CLEAN_UP.format(folder=folder)
            cleaned.append(self._adb("shell", command, seconds=_CLEAN_UP_SECONDS))

        with cleanup.afterwards(clean_up):
            self._push(job, folder)
            result = self._execute(job, folder)
        self._check(cleaned[0], "Cleaning up", folder)  # An earlier failure is the one to report.
        return result

    def _push(self, job: Job, folder: str) -> None:
        variables = [f"LD_LIBRARY_PATH={BUNDLE}"]
        if job.app and job.isolated:
            variables = [f"APP_PUBLIC={':'.join(job.app.public)}", "APP_PERMITTED=/data"]
        largest_file = _LARGEST_LOG + (cache_bytes(job.model) if job.model else 0)
        script = _RUN_SCRIPT.format(
            blocks=largest_file // 512,
            variables=shlex.join(variables),
            arguments=shlex.join(job.arguments),
        )
        with os_errors(job.bundle), files.scratch() as local:
            (local / "run.sh").write_bytes(os.fsencode(script))
            paths = {"run.sh": local / "run.sh", "runner": job.runner}
            if job.request:
                paths[REQUEST] = local / REQUEST
                paths[REQUEST].write_bytes(job.request)
            if job.model:
                paths[MODEL] = job.model
            for name in files.names_under(job.bundle):
                paths[f"{BUNDLE}/{name}"] = job.bundle / name
            parents = {os.path.dirname(f"{folder}/{name}") for name in paths}
            created = self._adb("shell", shlex.join(["mkdir", "-p", *sorted(parents)]))
            self._check(created, "Making a folder", folder)
            # One file at a time: in a folder, adb would push a symbolic link and not its file.
            for name, path in paths.items():
                source = str(path.resolve(strict=True))
                pushed = self._adb("push", source, f"{folder}/{name}", seconds=_PUSH_SECONDS)
                self._check(pushed, f"Pushing {name}", folder)

    def _execute(self, job: Job, folder: str) -> Completed:
        ended = self._adb("shell", _RUN.format(folder=folder), seconds=job.seconds)
        status = None
        if ended.status is not None:
            status = self._runner_status(self._check(ended, "Running", folder))
        stdout = self._check(self._adb("shell", f"cat {folder}/stdout"), "Reading output", folder)
        stderr = self._check(self._adb("shell", f"cat {folder}/stderr"), "Reading the log", folder)
        if status in _NOT_STARTED:
            raise BundlerError(
                f"Device {self.name} could not start the runner:\n{last_lines(stderr)}",
                f"Use a device that lets adb run programs from {_TEMPORARY_FOLDER}.",
            )
        return Completed(status, stdout, stderr)

    def _runner_status(self, printed: str) -> int:
        if not printed.strip().isdecimal():
            raise BundlerError(
                f"Device {self.name} did not say how the runner ended.",
                "Check its connection, and run again.",
            )
        status = int(printed)
        if _SIGNAL_BASE < status < _SIGNAL_BASE + signal.NSIG:
            return _SIGNAL_BASE - status
        return status

    def _adb(self, *arguments: str, seconds: int = ANSWER_SECONDS) -> Completed:
        return _call(self.device.adb, "-s", self.name, *arguments, seconds=seconds)

    def _check(self, result: Completed, action: str, folder: str) -> str:
        return result.check(
            f"{action} on device {self.name} failed: adb",
            "Check the device's connection and free space, and run again. "
            f"If it was disconnected, remove {folder} from it.",
        )


def find_android(target: Target, serial: str | None) -> RunEnvironment:
    device = _choose_device(target, serial or os.environ.get("ANDROID_SERIAL"))
    if target.floor is not None and (device.api_level,) < target.floor:
        raise CannotRunError(
            f"device {device.serial} has API {device.api_level} "
            f"(use one with {target.os_version_text(target.floor)} or newer)"
        )
    return Android(device)
