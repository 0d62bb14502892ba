"""The runner, the C program in data/runner/: how it is built, its arguments and its output."""

import math
import re
import shutil
import struct
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from ..engine.c_api import CAbi
from ..engine.runtime import SAMPLERS
from ..errors import BundlerError
from ..host import files, process
from ..host.toolchain.compiler import DL_FUNCTIONS, Compiler, page_size_flags
from ..host.toolchain.faults import check_host
from ..targets import TARGETS, Target
from ..text import last_lines
from .places import Job, Place

GRACE_SECONDS = 5  # added to a job's time limit, so that the runner's own alarm ends a hang
_MAX_OUTPUT_TOKENS = 128
_RECORD = re.compile(r"@runner ([a-z-]+) ((?:[0-9a-f]{2})*);")
_DOUBLE = struct.Struct("<d")

_SOURCES = files.DATA / "runner"
_FLAGS = (
    "-std=gnu11",
    "-O1",
    "-g0",
    "-s",
    "-fPIE",
    "-pie",
    "-dynamic",
    "-nostdlib",
    "-ffreestanding",
    "-fno-stack-protector",
    "-fno-sanitize=all",
    "-Wall",
    "-Wextra",
    "-Werror",
)
_LIBC_FUNCTIONS = ("alarm", "atoi", "_exit", "snprintf", "strcmp", "strlen", "write")
_ANDROID_LOADER = "/system/bin/linker64"
_GLIBC_LOADERS = {"x86_64": "/lib64/ld-linux-x86-64.so.2", "aarch64": "/lib/ld-linux-aarch64.so.1"}


@dataclass(frozen=True)
class RunnerOutput:
    """How far the runner got. After only loading, a finaliser can still crash it."""

    started: bool = False  # if not, the fault is not the library's
    loaded: bool = False
    error: str | None = None  # dlerror's text, or the call that failed
    unknown_abi: str | None = None  # the C API's version, if that kept the runner from generating
    text: str | None = None
    tokens_per_second: float | None = None  # of decoding
    plug_ins: tuple[str, ...] = ()  # the sampler plug-ins that were loaded after generating
    finished: bool = False  # it did all that it was asked to


def run_job(place: Place, job: Job) -> tuple[process.Completed, RunnerOutput]:
    """Raises if the place or the runner is at fault. Any other failure is the bundle's."""
    ended = place.run(job)
    check_host(f"The runner on {place.name}", ended)
    output = parse_output(ended.stdout)
    if not output.started:
        raise BundlerError(
            f"The runner {job.runner} {ended.ending} on {place.name}, "
            f"before it opened the bundle.\n{last_lines(ended.stderr)}".strip(),
            "The bundle is not at fault. Check that machine, delete the runner so that it is "
            "built again, and run again.",
        )
    return ended, output


def load_arguments(*, library: str, seconds: int) -> list[str]:
    """The arguments to open a library and exit. `library` goes to dlopen as it is."""
    return [str(seconds), library]


def generate_arguments(
    *, runtime: str, model: str, backend: str, prompt: str, abi: CAbi, seconds: int, own_model: bool
) -> list[str]:
    """The arguments to generate greedily. SIGALRM ends the runner after `seconds`.

    Our own model takes the prompt as it is. A user's gets it through its prompt template.
    """
    if "/" not in runtime:  # dlopen would search for a bare name
        runtime = f"./{runtime}"
    apply_template = "0" if own_model else "1"
    return [
        *load_arguments(library=runtime, seconds=seconds),
        abi.value,
        model,
        backend,
        prompt,
        apply_template,
        str(_MAX_OUTPUT_TOKENS),
        *SAMPLERS.values(),
    ]


def parse_output(stdout: str) -> RunnerOutput:
    """Pick the runner's records out of whatever else was printed. See data/runner/output.c."""
    records: dict[str, list[bytes]] = defaultdict(list)
    for key, digits in _RECORD.findall(stdout):
        records[key].append(bytes.fromhex(digits))
    return RunnerOutput(
        started="started" in records,
        loaded="loaded" in records,
        error=_text(records["error"]),
        unknown_abi=_text(records["unknown-abi"]),
        text=_text(records["text"]),
        tokens_per_second=_rate(b"".join(records["tokens-per-second"])),
        plug_ins=tuple(name.decode(errors="replace") for name in records["plug-in"]),
        finished="finished" in records,
    )


def _text(pieces: list[bytes]) -> str | None:
    if not pieces:
        return None
    return b"".join(pieces).decode(errors="replace")


def _rate(value: bytes) -> float | None:
    """None where the engine measured nothing."""
    if len(value) != _DOUBLE.size:
        return None
    rate: float = _DOUBLE.unpack(value)[0]
    return rate if 0 < rate < math.inf else None


def build_runner(target: Target, cache: Path) -> Path:
    """The runner for `target`, built with the embedded toolchain unless its `cache` has it."""
    target = TARGETS[target.name]  # the floor and page size that a bundle claims do not matter
    recipe = [files.sha256(path) for path in [*sorted(_SOURCES.glob("*.[ch]")), Path(__file__)]]
    with files.scratch() as scratch:
        compiler = Compiler(target, root=scratch, private=scratch, cache=cache)
        return compiler.kept(f"runner-{target.name}", recipe, lambda: _compile(compiler))


def _compile(compiler: Compiler) -> Path:
    target = compiler.target
    if target.android:
        loader, start_function = _ANDROID_LOADER, "__libc_init"
    else:
        loader, start_function = _GLIBC_LOADERS[target.cpu], "__libc_start_main"
    for path in _SOURCES.glob("*.[ch]"):
        shutil.copyfile(path, compiler.root / path.name)
    sources = sorted(path.name for path in _SOURCES.glob("*.c"))
    stubs = [
        compiler.stub("libdl", DL_FUNCTIONS),
        compiler.stub("libc", [*_LIBC_FUNCTIONS, start_function]),
    ]
    flags = [*_FLAGS, *page_size_flags(target), f"-Wl,--dynamic-linker={loader}"]
    result = compiler.private / "runner"
    compiler.run(*flags, *sources, *stubs, "-o", result).check(
        f"Building the runner for {target.name}", "Install litert-bundler again with pip."
    )
    return result
