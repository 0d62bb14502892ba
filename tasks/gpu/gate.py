"""The software-Vulkan gate for Python programs. The rule itself is in libLiteRtLmPreflight.so."""

import functools
import json
import os
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..errors import BundlerError
from ..host import files, process
from ..targets import TARGETS, Target

Backend = Literal["gpu", "auto", "cpu"]
_Answer = dict[str, Any] | str  # the child's, or a message that says why there is none

PROBE_SECONDS = 20
_ORPHAN_SECONDS = 5  # after this much longer the child ends itself, in case we have been killed
_CHILD = Path(__file__).with_name("probe_child.py")
_lock = threading.Lock()


@dataclass(frozen=True)
class Device:
    name: str
    type: str  # cpu, discrete_gpu, integrated_gpu, virtual_gpu or other


@dataclass(frozen=True)
class Decision:
    backend: Literal["gpu", "cpu"] | None  # None: refused
    devices: tuple[Device, ...]
    message: str

    @property
    def refused(self) -> bool:
        return self.backend is None


class SoftwareGpuError(BundlerError):
    """The GPU was asked for, and every Vulkan device is a software rasterizer."""

    def __init__(self, decision: Decision) -> None:
        super().__init__(decision.message, "Ask for `auto` to get the CPU on such hosts.")
        self.decision = decision


def choose_backend(requested: Backend = "gpu", *, library: Path | None = None) -> Decision:
    """The backend to create the engine with. Raises SoftwareGpuError if the request is refused.

    `library` is a bundle's libLiteRtLmPreflight.so. By default, one is compiled for this host.
    The probe runs once for each process, and in a child, so that a driver that crashes or hangs
    cannot harm the caller.
    """
    with _lock:
        return decide(requested, lambda: _probe_once(library))


def decide(requested: Backend, answer_of_probe: Callable[[], _Answer]) -> Decision:
    if requested not in ("gpu", "auto", "cpu"):
        raise BundlerError(f"{requested!r} is not a backend.", "Use gpu, auto or cpu.")
    if requested == "cpu":
        return Decision("cpu", (), "The CPU was asked for, so Vulkan was not probed.")
    answer = answer_of_probe()
    if isinstance(answer, str):
        return Decision("gpu", (), answer)
    devices = tuple(Device(**device) for device in answer["devices"])
    decision = Decision(answer[requested]["backend"], devices, answer[requested]["message"])
    if decision.refused:
        raise SoftwareGpuError(decision)
    return decision


def probe(library: Path | None = None) -> _Answer:
    target = next((target for target in TARGETS.values() if target.runs_here), None)
    if not target:
        host = os.uname()
        return (
            f"The gate does not apply on {host.sysname} {host.machine}: it is for Linux. "
            "The request goes ahead."
        )
    with files.scratch() as scratch:
        return _ask_child(library or _compile_library(target, scratch), scratch)


_probe_once = functools.cache(probe)


def _compile_library(target: Target, scratch: Path) -> Path:
    # These are imported late, so that a caller who brings a library does not load the build stage.
    from ..host.toolchain.compiler import Compiler
    from ..pins import PreflightBuild
    from ..rebuild.preflight import build_preflight

    (scratch / "built").mkdir()
    build_preflight(Compiler(target, scratch, scratch, scratch / "cache"), scratch / "built")
    return scratch / "built" / PreflightBuild().output


def _ask_child(library: Path, scratch: Path) -> _Answer:
    answer_file = scratch / "answer.json"  # not stdout, where drivers print too
    isolated_python = [sys.executable, "-I", "-S"]
    lifetime = str(PROBE_SECONDS + _ORPHAN_SECONDS)
    child = process.run(
        [*isolated_python, _CHILD, library.absolute(), answer_file, lifetime], timeout=PROBE_SECONDS
    )
    if not answer_file.exists():  # the child creates it once the library has loaded
        child.check(f"Loading {library}", "Use the libLiteRtLmPreflight.so of this host's bundle.")
    try:
        return dict(json.loads(answer_file.read_bytes()))
    except ValueError:
        return f"Vulkan cannot be queried: the probe {child.ending}. The request goes ahead."
