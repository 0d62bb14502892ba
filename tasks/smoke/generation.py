"""Has a bundle generate text once, and judges what came of it."""

import re
import signal
from dataclasses import dataclass
from pathlib import Path

from ..elf.library import Library
from ..engine.c_api import CAbi
from ..engine.runtime import SAMPLERS, sampler_function
from ..findings import Finding, Run
from ..findings.rules import RuleId
from ..host import files, process
from ..loader.bundle import Bundle
from ..loader.linux import Linux
from . import model
from .places import BUNDLE, MODEL, CannotRunError, Job, Place
from .runner import GRACE_SECONDS, RunnerOutput, build_runner, generate_arguments, run_job

_ADAPTER = re.compile(r"Selected adapter: (.+?), arch=")  # the name can hold commas
_NO_VULKAN_ADAPTER = "No adapters found"
_NO_OPENCL = "Can not find OpenCL library"
_CPU_SAMPLING = "Falling back to CPU sampling"
_PLUG_IN_PASSED_OVER = "sampler not available, falling back to statically linked"
_DROPPED_WORK = re.compile(r"Validation error:.*")

TINY_MODEL_SECONDS = 120  # SwiftShader on a busy machine takes about ten
USERS_MODEL_SECONDS = 900

_GLIBC_TOO_OLD = re.compile(r"version `(GLIBC|GLIBCXX|CXXABI)_[\d.]+' not found")
_GLIBC_FINDS_NO_FILE = re.compile(r"(\S+): cannot open shared object file: No such file")


@dataclass(frozen=True)
class EngineLog:
    adapter: str | None  # only the WebGPU route names its GPU
    found_no_vulkan_adapter: bool
    found_no_opencl: bool
    fell_back_to_cpu_sampling: bool
    passed_plug_in_over: bool
    validation_error: str | None  # Dawn dropped some of the work

    @property
    def route(self) -> str:
        """The kind of sampler that goes with the GPU API that the engine chose."""
        return "WebGpu" if self.adapter else "OpenCl"


def _read_engine_log(text: str) -> EngineLog:
    adapter = _ADAPTER.search(text)
    dropped_work = _DROPPED_WORK.search(text)
    return EngineLog(
        adapter=adapter[1] if adapter else None,
        found_no_vulkan_adapter=_NO_VULKAN_ADAPTER in text,
        found_no_opencl=_NO_OPENCL in text,
        fell_back_to_cpu_sampling=_CPU_SAMPLING in text,
        passed_plug_in_over=_PLUG_IN_PASSED_OVER in text,
        validation_error=dropped_work[0] if dropped_work else None,
    )


@dataclass(frozen=True)
class UsersModel:
    path: Path
    prompt: str
    expect: re.Pattern[str] | None = None  # without it, any text will do


@dataclass(frozen=True)
class Trial:
    """A bundle that can generate, and a place where it can run."""

    bundle: Bundle
    runtime: Library
    abi: CAbi
    place: Place
    cache: Path  # for the runner
    users_model: UsersModel | None = None  # without one, our tiny model


@dataclass(frozen=True)
class Generation:
    run: Run
    findings: list[Finding]
    log: str


def generate(trial: Trial, backend: str) -> Generation:
    """Raises CannotRunError if it turns out that the place or the runner cannot try the bundle."""
    if not trial.place.has_gpu and backend == "gpu":
        raise CannotRunError(f"there is no GPU under {trial.place.name}")
    if not trial.place.has_gpu and trial.users_model:
        raise CannotRunError(f"a real model is too slow under {trial.place.name}")
    ended, output = _start_runner(trial, backend)
    log = _read_engine_log(ended.stderr)
    if reason := _why_not_tried(trial, backend, output, log):
        raise CannotRunError(reason)

    findings = []
    if failure := _failure(trial, ended, output, log):
        message = f"On the {backend} backend ({trial.place.name}), {failure}"
        findings.append(Finding.of(RuleId.GENERATE_FAILED, trial.runtime.name, message))
    sampler = None
    if output.text is not None:
        sampler = _sampler_used(trial, backend, output, log)
        if backend == "gpu":
            findings += _check_sampler(trial, sampler, log)
    run = Run(
        target=trial.bundle.target.name,
        backend=backend,
        on=trial.place.name,
        adapter=log.adapter,
        sampler=sampler,
        text=output.text,
        ok=not findings,
        machine=trial.place.description,
        tokens_per_second=output.tokens_per_second if trial.users_model else None,
    )
    return Generation(run, findings, ended.stderr + ended.stdout)


def _start_runner(trial: Trial, backend: str) -> tuple[process.Completed, RunnerOutput]:
    with files.scratch() as private:
        if trial.users_model:
            path, prompt = trial.users_model.path, trial.users_model.prompt
            seconds = USERS_MODEL_SECONDS
        else:
            path, prompt = private / MODEL, model.PROMPT
            seconds = TINY_MODEL_SECONDS
            model.write_model(path)
        arguments = generate_arguments(
            runtime=f"{BUNDLE}/{trial.runtime.name}",
            model=MODEL,
            backend=backend,
            prompt=prompt,
            abi=trial.abi,
            seconds=seconds,
            own_model=not trial.users_model,
        )
        job = Job(
            runner=build_runner(trial.bundle.target, trial.cache),
            bundle=trial.runtime.path.parent,
            model=path,
            arguments=arguments,
            seconds=seconds + GRACE_SECONDS,
        )
        return run_job(trial.place, job)


def _why_not_tried(trial: Trial, backend: str, output: RunnerOutput, log: EngineLog) -> str | None:
    if output.unknown_abi:
        return f"the runtime has a C ABI that this release does not know ({output.unknown_abi})"
    if not output.loaded and _GLIBC_TOO_OLD.search(output.error or ""):
        return f"the system libraries of {trial.place.name} are older than the bundle needs"
    if not output.loaded and (library := _absent_system_library(trial, output.error or "")):
        return f"{trial.place.name} lacks {library}"
    if backend == "gpu" and output.error:
        if trial.bundle.target.android and log.found_no_opencl:
            return f"{trial.place.name} has no OpenCL driver"
        if log.found_no_vulkan_adapter:
            return "there is no Vulkan driver that the engine accepts (SwiftShader would do)"
    return None


def _absent_system_library(trial: Trial, error: str) -> str | None:
    """One that every distribution has, but a bare sysroot or a slim container may not."""
    absent = _GLIBC_FINDS_NO_FILE.search(error)
    if not absent or absent[1] in trial.bundle.libraries:
        return None
    return absent[1] if Linux(trial.bundle.target).has(absent[1]) else None


def _failure(
    trial: Trial, ended: process.Completed, output: RunnerOutput, log: EngineLog
) -> str | None:
    """The rest of a sentence that says what went wrong. None if nothing did."""
    if ended.status is None or ended.status == -signal.SIGALRM:
        return "it hung, and was stopped at its time limit."
    if ended.status == -signal.SIGILL:
        return (
            f"it {ended.ending}. That CPU ({trial.place.description}) may lack a feature that "
            "the runtime was compiled for."
        )
    if output.error and ended.status >= 0:
        return f"it failed: {output.error.replace(f'{BUNDLE}/', '')}."
    if ended.status != 0 or not output.finished or output.text is None:
        return f"it {ended.ending}."
    if log.validation_error:
        return f"the GPU dropped work: {log.validation_error}"
    return _wrong_text(trial.users_model, output.text)


def _wrong_text(users_model: UsersModel | None, text: str) -> str | None:
    if not users_model:
        expected = model.expected_text(model.PROMPT)
        if text != expected:
            return f"the text is wrong.\nexpected {expected!r}\nactual   {text!r}"
    elif users_model.expect and not users_model.expect.search(text):
        return f"the text does not match.\nexpected {users_model.expect.pattern}\nactual   {text!r}"
    elif not text:
        return "it gave no text."
    return None


def _sampler_used(trial: Trial, backend: str, output: RunnerOutput, log: EngineLog) -> str:
    if backend == "cpu" or log.fell_back_to_cpu_sampling:
        return "cpu"
    plug_in = trial.bundle.libraries.get(SAMPLERS[log.route])
    if not plug_in or plug_in.name not in output.plug_ins or log.passed_plug_in_over:
        return "built in"
    # `dlsym` also searches a plug-in's dependencies, where it finds the runtime's own functions.
    return "plug-in" if plug_in.exports(sampler_function(log.route, "Create")) else "built in"


def _check_sampler(trial: Trial, sampler: str, log: EngineLog) -> list[Finding]:
    """Only the plug-in of the GPU route in use counts: a bundle may have one for each route."""
    plug_in = SAMPLERS[log.route]
    has_plug_in = plug_in in trial.bundle.libraries
    if sampler == "cpu":
        file = plug_in if has_plug_in else trial.runtime.name
        message = "On the gpu backend, the engine fell back to sampling on the CPU."
        return [Finding.of(RuleId.SAMPLER_FALLBACK, file, message)]
    if has_plug_in and sampler != "plug-in":
        message = "The engine passed this plug-in over, and used its built-in sampler."
        return [Finding.of(RuleId.SAMPLER_FALLBACK, plug_in, message)]
    return []
