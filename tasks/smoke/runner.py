"""The runner, the C program in data/runner/: how it is built, its arguments and its output."""

import json
import math
import os
import re
import shutil
import struct
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from ..engine.c_api import ApiRevision
from ..engine.runtime import SAMPLERS
from ..errors import ToolError
from ..host import files, process
from ..host.run_environments import GLIBC_LOADERS
from ..host.toolchain.compiler import DL_FUNCTIONS, Compiler, page_size_flags
from ..host.toolchain.faults import check_host
from ..targets import TARGETS, Target
from ..text import last_lines
from .environments import ANDROID_LOADER, REQUEST, Job, NotStartedError, RunEnvironment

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
_LIBC_FUNCTIONS = (
    "alarm",
    "atoi",
    "_exit",
    "getenv",
    "lseek",
    "malloc",
    "open",
    "read",
    "snprintf",
    "strcmp",
    "strlen",
    "strstr",
    "usleep",
    "write",
)


class Step(StrEnum):
    """What the runner does once the runtime is open, in order."""

    START = "start"  # creates the engine
    SESSION = "session"
    STREAM = "stream"
    SECOND_TURN = "second-turn"  # of the same conversation; each later step has one of its own
    SECOND_CONVERSATION = "second-conversation"  # repeats STREAM
    TOOL_CALL = "tool-call"
    CANCEL = "cancel"
    RESTART = "restart"  # creates the engine again, from its cache, and repeats the first answer
    SAMPLERS = "samplers"  # a session with each other type of sampler
    CONSTRAINED = "constrained"
    END = "end"  # deletes the engine

    def uses_a_session(self, steps: Collection["Step"]) -> bool:
        """If not, it uses a conversation. `steps` are all those of the run."""
        if self is Step.RESTART:
            return Step.SESSION in steps
        return self in (Step.SESSION, Step.SAMPLERS)


_PROMPTED_STEPS = list(Step)[1:-1]


@dataclass(frozen=True)
class Speed:
    """The engine's own figures for the first answer. None where it measured nothing."""

    tokens: int | None = None
    tokens_per_second: float | None = None  # of decoding
    prefill_tokens_per_second: float | None = None
    seconds_to_first_token: float | None = None
    peak_memory_bytes: int | None = field(default=None, compare=False)  # the kernel's figure


@dataclass(frozen=True)
class RunnerOutput:
    """How far the runner got. After only loading, a finaliser can still crash it."""

    started: bool = False  # if not, the fault is not the library's
    no_namespace: bool = False  # it stopped, since the system cannot isolate it as it does an app
    isolated: bool = False
    page_size: int | None = field(default=None, compare=False)
    cpu_registers: bytes = field(default=b"", compare=False)  # for cpu.py
    loaded: int = 0  # how many of the libraries
    error: str | None = None  # dlerror's text, or the call that failed
    unknown_abi: str | None = None  # the C API's version, if that kept the runner from generating
    step: Step | None = None  # the last that it began
    # Of each step that it came through: the session's text, or else each reply or chunk as JSON.
    replies: dict[Step, list[str]] = field(default_factory=dict)
    cancelled: str | None = None  # the error with which the cancelled stream ended
    refused_samplers: tuple[str, ...] = ()  # types, such as "greedy"
    no_cache: bool = False  # there was no room for the weight cache
    speed: Speed = Speed()
    plug_ins: tuple[str, ...] = ()  # the sampler plug-ins that were loaded after the first answer
    finished: bool = False  # it did all that it was asked to


class Outcome(NamedTuple):
    ended: process.Completed
    output: RunnerOutput
    machine: str  # where it ran, and how that fell short of what an app meets


def run_job(environment: RunEnvironment, job: Job) -> Outcome:
    """Raises if the environment or the runner is at fault. Any other failure is the bundle's."""
    try:
        ended = environment.run(job)
    except NotStartedError as error:
        if error.fallback:
            return run_job(error.fallback, job)
        raise
    check_host(f"The runner on {environment.name}", ended)
    output = parse_output(ended.stdout)
    if output.no_namespace and job.isolated:
        return run_job(environment, replace(job, isolated=False))
    if not output.started:
        raise ToolError(
            f"The runner {job.runner} {ended.ending} on {environment.name}, "
            f"before it opened the bundle.\n{last_lines(ended.stderr)}".strip(),
            "The bundle is not at fault. Check that machine, delete the runner so that it is "
            "built again, and run again.",
        )
    return Outcome(ended, output, _describe(environment, job, output))


def _describe(environment: RunEnvironment, job: Job, output: RunnerOutput) -> str:
    clauses = [environment.description]
    if environment.page_size and output.page_size and output.page_size != environment.page_size:
        had, wanted = output.page_size // 1024, environment.page_size // 1024
        clauses.append(f"but run with {had} KB pages, as no qemu here gives {wanted} KB")
    if job.app and not output.isolated:
        clauses.append("where it could reach more than an app can")
    return ", ".join(clauses)


def load_arguments(*, libraries: Sequence[str], seconds: int) -> list[str]:
    """The arguments to open libraries in order, and exit. Each goes to dlopen as it is."""
    return [str(seconds), *libraries]


def generate_arguments(*, runtime: str, seconds: int) -> list[str]:
    """The arguments to carry out the job's request. SIGALRM comes after `seconds`."""
    if "/" not in runtime:  # dlopen would search for a bare name
        runtime = f"./{runtime}"
    return [*load_arguments(libraries=[runtime], seconds=seconds), "--", REQUEST]


def encode_request(
    *,
    revision: ApiRevision,
    model: str,
    backend: str,
    prompts: Mapping[Step, str],
    tools: object,
    apply_affixes: bool,
    cache_bytes: int,
) -> bytes:
    """The request to go through the steps of `prompts`, greedily. See data/runner/main.c.

    A session has no chat template. It can only put a model's affixes around the prompt.
    """
    fields = [
        f",{','.join(revision.traits)},",
        str(max(each.major_version for each in revision.with_earlier)),
        model,
        backend,
        str(int(apply_affixes)),
        str(_MAX_OUTPUT_TOKENS),
        str(math.ceil(cache_bytes / 2**20)),
        json.dumps(tools),
        *(_as_sent(step, prompts) for step in _PROMPTED_STEPS),
        *SAMPLERS.values(),
        "",
    ]
    return b"".join(os.fsencode(each) + b"\0" for each in fields)


def _as_sent(step: Step, prompts: Mapping[Step, str]) -> str:
    prompt = prompts.get(step, "")
    if step.uses_a_session(prompts) or not prompt:
        return prompt
    message = {"role": "user", "content": [{"type": "text", "text": prompt}]}
    return json.dumps(message, ensure_ascii=False)


def parse_output(stdout: str) -> RunnerOutput:
    """Pick the runner's records out of whatever else was printed. See data/runner/output.c."""
    records: dict[str, bytes] = defaultdict(bytes)
    for key, digits in _RECORD.findall(stdout):
        records[key] += bytes.fromhex(digits)
    steps = [Step(name) for name in _texts(records["step"])]
    tokens, page_size = _figure(records["tokens"]), _figure(records["page-size"])
    return RunnerOutput(
        started=bool(records["started"]),
        no_namespace=bool(records["no-namespace"]),
        isolated=bool(records["isolated"]),
        page_size=int(page_size) if page_size else None,
        cpu_registers=records["cpu"],
        loaded=len(_texts(records["loaded"])),
        error=_first_text(records["error"]),
        unknown_abi=_first_text(records["unknown-abi"]),
        step=steps[-1] if steps else None,
        replies={step: _texts(records[step]) for step in steps[:-1] if step in _PROMPTED_STEPS},
        cancelled=_first_text(records["cancelled"]),
        refused_samplers=tuple(_texts(records["refused-sampler"])),
        no_cache=bool(records["no-cache"]),
        speed=Speed(
            tokens=int(tokens) if tokens else None,
            tokens_per_second=_figure(records["decode-rate"]),
            prefill_tokens_per_second=_figure(records["prefill-rate"]),
            seconds_to_first_token=_figure(records["first-token"]),
            peak_memory_bytes=int(_figure(records["peak-memory"]) or 0) or None,
        ),
        plug_ins=tuple(_texts(records["plug-in"])),
        finished=bool(records["finished"]),
    )


def _texts(value: bytes) -> list[str]:
    """Each text ends with a NUL."""
    return value.decode(errors="replace").split("\0")[:-1]


def _first_text(value: bytes) -> str | None:
    return next(iter(_texts(value)), None)


def _figure(value: bytes) -> float | None:
    if len(value) != _DOUBLE.size:
        return None
    figure: float = _DOUBLE.unpack(value)[0]
    return figure if 0 < figure < math.inf else None


def build_runner(target: Target, cache: Path) -> Path:
    """The runner for `target`, built with the embedded toolchain unless its `cache` has it."""
    target = TARGETS[target.name]  # a bundle's own OS version and page size do not matter
    recipe = [files.sha256(path) for path in [*sorted(_SOURCES.glob("*.[ch]")), Path(__file__)]]
    with files.scratch() as scratch:
        compiler = Compiler(target, root=scratch, private=scratch, cache=cache)
        return compiler.kept(f"runner-{target.name}", recipe, lambda: _compile(compiler))


def _compile(compiler: Compiler) -> Path:
    target = compiler.target
    if target.android:
        loader, start_function = ANDROID_LOADER, "__libc_init"
    else:
        loader, start_function = f"/{GLIBC_LOADERS[target.cpu]}", "__libc_start_main"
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
