"""Finding adb, and choosing among the devices that it lists."""

from dataclasses import dataclass
from pathlib import Path

from ...errors import BundlerError
from ...host import process
from ...host.toolchains import find_adb
from ...targets import Target
from .place import CannotRunError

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


@dataclass(frozen=True)
class AdbDevice:
    adb: Path
    serial: str
    abi: str  # the primary one; others may be translated, which proves little
    model: str
    api_level: int
    page_size: int


def call(adb: Path, *arguments: str, seconds: int = ANSWER_SECONDS) -> process.Completed:
    return process.run([adb, *arguments], timeout=seconds)


def choose(target: Target, serial: str | None) -> AdbDevice:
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
    listing = call(adb, "devices").check("`adb devices`", "Run `adb kill-server`, and try again.")
    states = {}
    for line in listing.splitlines():
        serial, tab, state = line.partition("\t")
        if tab:  # the heading and the server's messages have none
            states[serial] = state.partition(" (")[0].partition(";")[0].strip()
    return states


def _describe(adb: Path, serial: str) -> AdbDevice:
    remedy = "Wait until it has booted, or name another device with --serial."
    answer = call(adb, "-s", serial, "shell", _FACTS_SCRIPT)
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
