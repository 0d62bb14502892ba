"""The rules that run a model: decides which backends to try and where, and keeps the logs."""

import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from .. import engine
from ..errors import BundlerError
from ..findings import Finding, Report, Skipped
from ..findings.rules import RuleId
from ..host import files
from ..loader.bundle import Bundle
from ..pins.model import BACKENDS
from ..smoke.dialogue import UsersModel, prompts_for
from ..smoke.environments import CannotRunError, find_environments
from ..smoke.generation import Generation, Trial, generate

_PINS_KEY = "`smoke` in pins.yaml"


@dataclass(frozen=True)
class SmokePlan:
    backends: tuple[str, ...] = BACKENDS
    required: bool = False  # a backend that cannot be run is an error, and not a skip
    usual_only: bool = False  # see `find_environments`
    serial: str | None = None
    users_model: UsersModel | None = None
    is_extra: bool = False  # The bundle has another plan, so it is no gap if this runs nowhere.
    chosen_by: str = "--backend"  # where the user asks for other backends

    def for_pinned_model(self, model: UsersModel) -> "SmokePlan":
        """It is run wherever it can be, which is never under qemu."""
        return replace(self, users_model=model, required=False, is_extra=True)

    @classmethod
    def for_pins(cls, smoke: tuple[str, ...] | None) -> "SmokePlan":
        """By default, the CPU, in the run environments that every `verify` uses."""
        if smoke is None:
            return cls(("cpu",), usual_only=True, chosen_by=_PINS_KEY)
        return cls(smoke, required=True, chosen_by=_PINS_KEY)


def check_generation(
    bundle: Bundle,
    plan: SmokePlan,
    cache: Path | None = None,
    logs: Path | None = None,
    downloads: Path | None = None,
) -> Report:
    """Generate on each backend of the plan. A failure's log goes to `logs`, or else TMPDIR."""
    name, report = bundle.target.name, Report()
    not_run: dict[str, str] = {}  # the reason, by backend
    left_out: list[str] = []
    with files.scratch() as private:
        for backend in plan.backends:
            attempts = _try_everywhere(bundle, plan, backend, cache or private, downloads)
            for generation in attempts.made:
                report.runs.append(generation.run)
                report.add(name, _with_log(generation, plan, logs))
                left_out += generation.left_out
            if attempts.made:
                left_out += [
                    f"{backend} ran, but not everywhere: {why}" for why in attempts.not_made
                ]
            else:
                not_run[backend] = "; ".join(attempts.not_made)
    report.add(name, [Skipped.of(RuleId.GENERATE_FAILED, reason) for reason in left_out])
    if not_run and plan.required:
        backend, reason = next(iter(not_run.items()))
        raise BundlerError(
            f"pins.yaml: `smoke` of {name} names {backend}, which cannot be run: {reason}.",
            "Run this target on a host that can, or take that backend out of `smoke`.",
        )
    if {run.backend for run in report.runs} != set(BACKENDS):
        report.add(name, [_what_was_not_run(report, plan, not_run)])
    return report


@dataclass
class _Attempts:
    """What came of one backend, in all the run environments."""

    made: list[Generation] = field(default_factory=list)
    not_made: list[str] = field(default_factory=list)  # why, for each other environment


def _try_everywhere(
    bundle: Bundle, plan: SmokePlan, backend: str, cache: Path, downloads: Path | None
) -> _Attempts:
    runtime = engine.find_runtime(bundle.libraries.values())
    if not runtime:
        return _Attempts(not_made=["there is no runtime"])
    prompts = prompts_for(runtime, plan.users_model)
    if not prompts:
        return _Attempts(not_made=[f"{runtime.name} has no generation API that this release knows"])
    environments = find_environments(
        bundle.target, downloads, usual_only=plan.usual_only, serial=plan.serial, backend=backend
    )
    attempts = _Attempts(not_made=environments.lacking)
    for environment in environments.found:
        try:
            trial = Trial(bundle, runtime, prompts, environment, cache, plan.users_model)
            attempts.made.append(generate(trial, backend))
        except CannotRunError as error:
            attempts.not_made.append(str(error))
    return attempts


def _with_log(generation: Generation, plan: SmokePlan, logs: Path | None) -> list[Finding]:
    """The findings. Those of a run that failed get the path of its log."""
    name = f"{generation.run.target}-{generation.run.backend}"
    particulars = []
    if generation.run.on == "bionic":  # There can be several sysroots.
        particulars.append(generation.run.machine)
    if model := plan.users_model:
        particulars += [model.name, model.prompt]
    if particulars:
        name += f"-{files.fingerprint(*particulars)[:8]}"
    name += ".log"
    if generation.run.ok:
        if logs:
            (logs / name).unlink(missing_ok=True)
        return generation.findings
    path = (logs or Path(tempfile.mkdtemp(prefix="litert-bundler-log-"))) / name
    files.write(path, generation.log.encode())
    return [
        replace(finding, message=f"{finding.message}\nThe full log is {path}.")
        for finding in generation.findings
    ]


def _what_was_not_run(report: Report, plan: SmokePlan, not_run: dict[str, str]) -> Skipped:
    ran = {run.backend for run in report.runs}
    backends = [backend for backend in BACKENDS if backend not in ran]
    reasons = "; ".join(dict.fromkeys(not_run.values())) or f"not asked for (see {plan.chosen_by})"
    rule = RuleId.SAMPLER_FALLBACK if ran == {"cpu"} else RuleId.GENERATE_FAILED
    with_model = f" with {plan.users_model.name}" if plan.users_model else ""
    reason = f"no generation{with_model} on {' or '.join(backends)}: {reasons}"
    return Skipped.of(rule, reason, gap=not ran and not plan.is_extra)
