"""Has a bundle generate text once, and checks the result."""

import signal
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..elf.library import Library
from ..engine.c_api import API_REVISIONS, revision_of
from ..engine.runtime import SAMPLERS, sampler_function, unused_plug_ins
from ..findings import Finding, Run
from ..findings.rules import RuleId
from ..host import files
from ..loader.bundle import Bundle
from ..loader.resolver import Resolver
from . import model
from .dialogue import UsersModel, text_of, why_no_conversation, wrong_answer
from .engine_log import EngineLog, read_engine_log
from .environments import BUNDLE, MODEL, CannotRunError, Job, RunEnvironment, app_for, cache_bytes
from .model import chat
from .model.graph import DataType
from .runner import (
    GRACE_SECONDS,
    Outcome,
    RunnerOutput,
    Speed,
    Step,
    build_runner,
    encode_request,
    generate_arguments,
    run_job,
)
from .shortfalls import check_machine_suffices

TINY_MODEL_SECONDS = 120  # SwiftShader on a busy machine takes about ten
USERS_MODEL_SECONDS = 1800

_WEBGPU_IS_SET = "wgpu::Instance already set"
_TEMPLATE_ADDS_STRINGS = "+ operator on unsupported types string and sequence"

_STEP_NAMES = {
    Step.START: "starting the engine",
    Step.SESSION: "the session",
    Step.STREAM: "the streamed turn",
    Step.SECOND_TURN: "the second turn",
    Step.SECOND_CONVERSATION: "the engine's second conversation",
    Step.RESTART: "deleting the engine and using a second one with its weight cache",
    Step.SAMPLERS: "the sessions with the greedy and top-k samplers",
    Step.TOOL_CALL: "the tool call",
    Step.CONSTRAINED: "the turn with constrained decoding",
    Step.CANCEL: "the cancel",
    Step.END: "deleting the engine",
}
_MODEL_REMEDY = (
    "Read the log. If the tiny model passes on this bundle, check the model's file, that it suits "
    "this release and this backend, and that the prompt fits its context."
)
_ANSWER_REMEDY = "Check the prompt and `expect`, and that the model's template keeps the prompt."
_TEMPLATE_REMEDY = (
    "From 0.18.0 a chat template gets `content` as a list, but this model's template treats it as "
    "a string. Use a model whose template accepts both forms, or stay at 0.17.1."
)
_PROVIDER_REMEDY = "Read the log. Build the constraint provider and the runtime from one commit."


@dataclass(frozen=True)
class Trial:
    """A bundle that can generate, and an environment in which it can run."""

    bundle: Bundle
    runtime: Library
    prompts: dict[Step, str]
    environment: RunEnvironment
    cache: Path  # for the runner
    users_model: UsersModel | None = None  # without one, our tiny model


@dataclass(frozen=True)
class Generation:
    run: Run
    findings: list[Finding]
    log: str
    left_out: list[str]  # steps that were not tried, and why


@dataclass(frozen=True)
class _Failure:
    step: Step | None
    problem: str  # a clause
    remedy: str | None = None  # without one, the rule's own


def generate(trial: Trial, backend: str) -> Generation:
    """Raises CannotRunError if the environment or the runner cannot try the bundle."""
    if backend == "gpu":
        if not trial.environment.has_gpu:
            raise CannotRunError(f"there is no GPU under {trial.environment.name}")
        if lacking := trial.environment.missing_libraries(trial.bundle.target.system_libraries):
            raise trial.environment.lacks(lacking)  # The engine may open a driver only at start.
    if trial.environment.is_emulated and trial.users_model:
        raise CannotRunError("a real model is too slow under qemu")
    outcome = _start_runner(trial, backend)
    ended, output, machine = outcome
    log = read_engine_log(ended.stderr)
    if reason := _why_not_tried(trial, backend, output, log):
        raise CannotRunError(reason)

    findings = []
    if failure := _early_end(trial, outcome, log) or _bad_result(trial, output, log):
        findings.append(_finding(trial, backend, failure))
    text = text_of(next(iter(trial.prompts)), output)
    sampler = None
    if text is not None:
        sampler = _sampler_used(trial, backend, output, log)
        if backend == "gpu":
            findings += _check_sampler(trial, sampler, log)
    speed = output.speed if trial.users_model and not findings else Speed()
    run = Run(
        target=trial.bundle.target.name,
        backend=backend,
        on=trial.environment.name,
        adapter=log.adapter,
        sampler=sampler,
        text=text,
        ok=not findings,
        machine=machine,
        page_size=output.page_size,
        model=trial.users_model.name if trial.users_model else None,
        tokens=speed.tokens,
        tokens_per_second=speed.tokens_per_second,
        prefill_tokens_per_second=speed.prefill_tokens_per_second,
        seconds_to_first_token=speed.seconds_to_first_token,
        peak_memory_bytes=speed.peak_memory_bytes,
    )
    findings += _warnings(trial, backend, output, log)
    return Generation(run, findings, ended.stderr + ended.stdout, list(_left_out(trial, output)))


def _serves_one_engine(output: RunnerOutput, log: EngineLog) -> bool:
    """Google's WebGPU sampler plug-in has that limit, and no wrapper can lift it."""
    is_refused = output.step is Step.RESTART and output.error is not None
    return is_refused and bool(output.plug_ins) and _WEBGPU_IS_SET in log.last_error


def _warnings(
    trial: Trial, backend: str, output: RunnerOutput, log: EngineLog
) -> Iterator[Finding]:
    if _serves_one_engine(output, log):
        message = f"It serves only the first engine of a process. A second fails: {log.last_error}"
        remedy = (
            "Keep one engine for the life of the app, or use a runtime with a built-in sampler."
        )
        yield Finding.of(RuleId.GENERATE_FAILED, SAMPLERS[log.route], message, remedy, "warning")
    if output.refused_samplers:
        types = " and ".join(output.refused_samplers)
        message = f"On the {backend} backend, it refuses to sample with {types}."
        if log.last_error:
            message += f"\nThe engine's last error: {log.last_error}"
        yield Finding.of(RuleId.SAMPLER_TYPE, trial.runtime.name, message)


def _left_out(trial: Trial, output: RunnerOutput) -> Iterator[str]:
    if reason := why_no_conversation(trial.runtime):
        yield f"no conversation: {reason}"
    if output.no_cache:
        yield f"no weight cache: the temporary folder on {trial.environment.name} is too small"
    if trial.users_model and output.step is Step.CONSTRAINED and output.error:
        error = output.error.partition("\n")[0]
        yield f"no turn with constrained decoding with {trial.users_model.name}: {error}"


def _start_runner(trial: Trial, backend: str) -> Outcome:
    revision = revision_of(trial.runtime)
    resolver = Resolver(trial.bundle.libraries.values(), trial.bundle.target)
    with files.scratch() as private:
        if trial.users_model:
            path, seconds = trial.users_model.locate(), USERS_MODEL_SECONDS
        else:
            path, seconds = private / MODEL, TINY_MODEL_SECONDS
            # Google's own 0.11 gets a quantized embedding wrong on the GPU.
            needs_floats = revision is API_REVISIONS[0] and backend == "gpu"
            model.write_model(path, DataType.FLOAT32 if needs_floats else DataType.INT8)
        request = encode_request(
            revision=revision,
            model=MODEL,
            backend=backend,
            prompts=trial.prompts,
            tools=chat.TOOLS,
            apply_affixes=bool(trial.users_model),
            cache_bytes=cache_bytes(path),
        )
        job = Job(
            runner=build_runner(trial.bundle.target, trial.cache),
            bundle=trial.runtime.path.parent,
            model=path,
            arguments=generate_arguments(runtime=f"{BUNDLE}/{trial.runtime.name}", seconds=seconds),
            request=request,
            seconds=seconds + GRACE_SECONDS,
            app=app_for(resolver, [trial.runtime]),
            cache=trial.cache,
        )
        outcome = run_job(trial.environment, job)
    check_machine_suffices(trial.environment, resolver, [trial.runtime], outcome)
    return outcome


def _why_not_tried(trial: Trial, backend: str, output: RunnerOutput, log: EngineLog) -> str | None:
    if output.unknown_abi:
        return f"the runtime has a C ABI that this release does not know ({output.unknown_abi})"
    if backend == "gpu" and output.error and not output.replies:
        if trial.bundle.target.android and log.found_no_opencl:
            return f"{trial.environment.name} has no OpenCL driver"
        if log.found_no_vulkan_adapter:
            return "there is no Vulkan driver that the engine accepts (SwiftShader would do)"
    return None


def _early_end(trial: Trial, outcome: Outcome, log: EngineLog) -> _Failure | None:
    """A hang, a crash or a call that failed."""
    ended, output, machine = outcome
    step = output.step
    remedy = _PROVIDER_REMEDY if step is Step.CONSTRAINED else None
    if ended.status is None or ended.status == -signal.SIGALRM:
        return _Failure(step, "it hung, and was stopped at its time limit.", remedy)
    if ended.status == -signal.SIGILL:
        problem = (
            f"it {ended.ending}. That CPU ({machine}) may lack a feature that "
            "the runtime was compiled for."
        )
        return _Failure(step, problem)
    if output.error and ended.status >= 0:
        if step is Step.CONSTRAINED:  # some models cannot be constrained, or call a tool badly
            return None
        if _serves_one_engine(output, log):
            return None
        return _refusal(trial, step, output.error, log)
    if ended.status != 0 or not output.finished:
        return _Failure(step, f"it {ended.ending}.", remedy)
    return None


def _refusal(trial: Trial, step: Step | None, error: str, log: EngineLog) -> _Failure:
    problem = f"it failed: {error.replace(f'{BUNDLE}/', '').strip().rstrip('.')}."
    if log.last_error.rpartition(": ")[2] not in error:  # each layer puts its own words first
        problem += f"\nThe engine's last error: {log.last_error}"
    if _TEMPLATE_ADDS_STRINGS in error + log.last_error:  # Only the engine's text tells.
        return _Failure(step, problem, _TEMPLATE_REMEDY)
    return _Failure(step, problem, _MODEL_REMEDY if trial.users_model and step else None)


def _bad_result(trial: Trial, output: RunnerOutput, log: EngineLog) -> _Failure | None:
    if log.validation_error:
        return _Failure(None, f"the GPU dropped work: {log.validation_error}")
    for step in output.replies:
        if problem := wrong_answer(step, output, trial.users_model):
            is_the_models = trial.users_model and step in (Step.SESSION, Step.STREAM)
            return _Failure(step, problem, _ANSWER_REMEDY if is_the_models else None)
    return None


def _finding(trial: Trial, backend: str, failure: _Failure) -> Finding:
    clauses = [f"On the {backend} backend ({trial.environment.label})"]
    if trial.users_model:
        clauses.append(f"with {trial.users_model.name}")
    if failure.step:
        clauses.append(f"in {_STEP_NAMES[failure.step]}")
    message = ", ".join([*clauses, failure.problem])
    return Finding.of(RuleId.GENERATE_FAILED, trial.runtime.name, message, failure.remedy)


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
    plug_in, libraries = SAMPLERS[log.route], trial.bundle.libraries
    has_plug_in = plug_in in libraries and plug_in not in unused_plug_ins(libraries)
    if sampler == "cpu":
        file = plug_in if has_plug_in else trial.runtime.name
        message = "On the gpu backend, the engine fell back to sampling on the CPU."
        return [Finding.of(RuleId.SAMPLER_FALLBACK, file, message)]
    if has_plug_in and sampler != "plug-in":
        message = "The engine ignored this plug-in, and used its built-in sampler."
        return [Finding.of(RuleId.SAMPLER_FALLBACK, plug_in, message)]
    return []
