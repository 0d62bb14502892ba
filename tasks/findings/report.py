"""Findings, and the report that holds them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from .rules import RULES, RUNNING_RULES, RuleId, Severity

Describe = Callable[[Sequence[str]], str]


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    target: str
    file: str
    message: str
    remedy: str
    bundle: str = ""  # which one, in an audit
    audit_remedy: str = field(default="", compare=False)  # see `Rule`; not part of the JSON
    symbols: tuple[str, ...] = ()  # those that it is about, for a waiver's `symbol`
    # Writes the message for a part of `symbols`. It is not part of the JSON either.
    describe: Describe | None = field(default=None, compare=False, repr=False)
    # The fault is in how an APK stores the file, and not in the file. Not part of the JSON.
    is_about_packing: bool = False

    @classmethod
    def of(
        cls,
        rule: RuleId,
        file: str,
        message: str,
        remedy: str | None = None,
        severity: Severity | None = None,
        *,
        audit_remedy: str = "",
    ) -> "Finding":
        """A finding with the rule's own remedy and severity, unless others are given.

        `Report.add` fills in the target.
        """
        defaults = RULES[rule]
        severity = severity or defaults.severity
        if not remedy:
            remedy, audit_remedy = defaults.remedy, defaults.audit_remedy
        return cls(rule.value, severity, "", file, message, remedy, audit_remedy=audit_remedy)

    @classmethod
    def about(
        cls,
        rule: RuleId,
        file: str,
        symbols: Sequence[str],
        describe: Describe,
        remedy: str | None = None,
        *,
        audit_remedy: str = "",
    ) -> "Finding":
        """A finding about symbols, which a waiver can cover in part."""
        finding = cls.of(rule, file, describe(symbols), remedy, audit_remedy=audit_remedy)
        return replace(finding, symbols=tuple(symbols), describe=describe)

    def limited_to(self, symbols: Sequence[str]) -> "Finding":
        message = self.describe(symbols) if self.describe else self.message
        return replace(self, symbols=tuple(symbols), message=message)

    def for_audit(self) -> "Finding":
        return replace(self, remedy=self.audit_remedy or self.remedy)


class Outcome(StrEnum):
    """How the checks of a report came out. A tool that is broken gives none: it raises."""

    PASSED = "passed"
    FAILED = "failed"
    NOT_CHECKED = "not checked"  # nothing failed, but there is a gap


@dataclass(frozen=True)
class Skipped:
    """A check that could not be made, or only in part."""

    rule: str
    target: str
    reason: str
    file: str = ""  # the library or the model, where it is about one
    # A gap keeps the bundle from passing: a library that was loaded nowhere, no text generated, or
    # no current API baseline. `--strict` fails on it, unless the pins have accepted it.
    gap: bool = False
    accepted: bool = False

    @classmethod
    def of(cls, rule: RuleId, reason: str, file: str = "", *, gap: bool = False) -> "Skipped":
        """`Report.add` fills in the target."""
        return cls(rule.value, "", reason, file, gap)


@dataclass(frozen=True)
class Waiver:
    rule: str
    file: str | None  # None: any file
    reason: str
    symbol: str | None = None  # a glob; None: the whole finding


@dataclass(frozen=True)
class Summary:
    """What was found out about one bundle."""

    target: str
    floor: dict[str, int | str]  # the minimum OS version on which it loads
    floor_set_by: str | None  # the symbol, library or ELF feature that needs that version
    samplers: dict[str, str]  # kind -> "plug-in" or "built in"
    bundle: str = ""
    cpu_features: list[str] = field(default_factory=list)  # all that its libraries name
    gpu_backends: list[str] = field(default_factory=list)  # "OpenCL", "OpenGL" and "WebGPU"


@dataclass(frozen=True)
class Run:
    """One generation of text with a bundle."""

    target: str
    backend: str  # "cpu" or "gpu"
    on: str  # "host", "qemu", "bionic", or a device's serial
    adapter: str | None  # the GPU, where the engine names it
    sampler: str | None  # "plug-in", "built in" or "cpu"; None if it did not get that far
    text: str | None
    ok: bool
    machine: str = ""  # a device's model, API level and page size, or the CPU that qemu emulates
    tokens_per_second: float | None = None  # of decoding; only where a user's model has passed
    bundle: str = ""
    model: str | None = None  # a user's, as they named it; None for the tiny model
    page_size: int | None = None  # as the runner found it
    # Only where there is a `tokens_per_second`:
    tokens: int | None = None
    prefill_tokens_per_second: float | None = None
    seconds_to_first_token: float | None = None
    peak_memory_bytes: int | None = None  # resident, of the whole process


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    waived: list[tuple[Finding, str]] = field(default_factory=list)  # with the reasons
    bundles: list[Summary] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    @property
    def gaps(self) -> list[Skipped]:
        return [skipped for skipped in self.skipped if skipped.gap]

    @property
    def outcome(self) -> Outcome:
        if not self.ok:
            return Outcome.FAILED
        return Outcome.NOT_CHECKED if self.gaps else Outcome.PASSED

    @property
    def fails_strict(self) -> bool:
        return not self.ok or not all(gap.accepted for gap in self.gaps)

    def add(self, target: str, results: Iterable[Finding | Skipped]) -> None:
        """Add the results for one target, each only once."""
        for result in dict.fromkeys(results):
            if isinstance(result, Finding):
                self.findings.append(replace(result, target=target))
            else:
                self.skipped.append(replace(result, target=target))

    def extend(self, other: "Report", bundle: str = "") -> None:
        """Add the report on another bundle, and label its records with that bundle's name."""
        for finding in other.findings:
            self.findings.append(replace(finding, bundle=bundle))
        self.skipped += [skipped for skipped in other.skipped if skipped not in self.skipped]
        for finding, reason in other.waived:
            self.waived.append((replace(finding, bundle=bundle), reason))
        for summary in other.bundles:
            self.bundles.append(replace(summary, bundle=bundle))
        for run in other.runs:
            self.runs.append(replace(run, bundle=bundle))

    def waive(self, waivers: Sequence[Waiver]) -> list[Waiver]:
        """Set aside what the waivers cover, and return the waivers that covered nothing."""
        used = []
        remaining = []
        for finding in self.findings:
            rest: Finding | None = finding
            for waiver in waivers:
                if _split(finding, waiver).covered:  # even if an earlier waiver covers the same
                    used.append(waiver)
                if rest:
                    covered, rest = _split(rest, waiver)
                    if covered:
                        self.waived.append((covered, waiver.reason))
                        self._note_gap(covered)
            if rest:
                remaining.append(rest)
        self.findings = remaining
        return [waiver for waiver in waivers if waiver not in used]

    def _note_gap(self, waived: Finding) -> None:
        """A waiver does not make a library load, or a bundle generate."""
        has_generated = any(run.ok for run in self.runs if run.target == waived.target)
        if waived.rule == RuleId.LOAD_FAILED:
            reason, file = f"{waived.file} did not load, which is waived", waived.file
        elif waived.rule == RuleId.GENERATE_FAILED and not has_generated:
            reason, file = "it generated no text, which is waived", ""
        else:
            return
        gap = Skipped(waived.rule, waived.target, reason, file, gap=True, accepted=True)
        if gap not in self.skipped:
            self.skipped.append(gap)

    def accept_gaps(self, waivers: Sequence[Waiver]) -> None:
        """What may fail to load or to generate may also go untried."""
        for index, skipped in enumerate(self.skipped):
            is_waived = any(
                waiver.rule == skipped.rule
                and waiver.file in (None, skipped.file)
                and waiver.symbol is None
                for waiver in waivers
            )
            if skipped.gap and skipped.rule in RUNNING_RULES and is_waived:
                self.skipped[index] = replace(skipped, accepted=True)

    def as_json(self) -> dict[str, Any]:
        return {
            "schema": 1,
            "ok": self.ok,
            "outcome": self.outcome.value,
            "findings": [_as_json(finding) for finding in self.findings],
            "skipped": [asdict(skipped) for skipped in self.skipped],
            "waived": [_as_json(finding) | {"reason": reason} for finding, reason in self.waived],
            "bundles": [_as_json(summary) for summary in self.bundles],
            "runs": [_as_json(run) for run in self.runs],
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Report":
        waived = []
        for record in data["waived"]:
            fields = dict(record)
            reason = fields.pop("reason")
            waived.append((_finding_from(fields), reason))
        return cls(
            findings=[_finding_from(finding) for finding in data["findings"]],
            skipped=[Skipped(**skipped) for skipped in data["skipped"]],
            waived=waived,
            bundles=[Summary(**summary) for summary in data["bundles"]],
            runs=[Run(**run) for run in data.get("runs", ())],
        )


class _Parts(NamedTuple):
    covered: Finding | None
    rest: Finding | None


def _split(finding: Finding, waiver: Waiver) -> _Parts:
    if waiver.rule != finding.rule or waiver.file not in (None, finding.file):
        return _Parts(None, finding)
    if waiver.symbol is None:
        return _Parts(finding, None)
    covered = [name for name in finding.symbols if fnmatchcase(name, waiver.symbol)]
    rest = [name for name in finding.symbols if not fnmatchcase(name, waiver.symbol)]
    if not covered:
        return _Parts(None, finding)
    if not rest:
        return _Parts(finding, None)
    return _Parts(finding.limited_to(covered), finding.limited_to(rest))


def _finding_from(record: dict[str, Any]) -> Finding:
    return replace(Finding(**record), symbols=tuple(record.get("symbols", ())))


def _as_json(item: Finding | Summary | Run) -> dict[str, Any]:
    record = dict(vars(item))
    for name in ("audit_remedy", "describe", "is_about_packing"):
        record.pop(name, None)
    if symbols := record.pop("symbols", ()):
        record["symbols"] = list(symbols)
    if not item.bundle:
        del record["bundle"]
    return record
