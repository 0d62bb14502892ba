"""What a report amounts to, in words. "passed" is only for a bundle that loaded and generated."""

from collections.abc import Iterable, Iterator

from ..errors import NotCheckedError
from ..text import listing, one_line
from .report import Report, Skipped
from .rules import BUMP_RULES, RuleId

_API_NOT_CHECKED = "API not checked"


def verdict(report: Report, details: Iterable[str], *, strict: bool) -> str:
    """For example "passed", "checked, not run" or "FAILED", and then the `details`."""
    left_out = _left_out(report)
    api = [_API_NOT_CHECKED] if any(gap.rule in BUMP_RULES for gap in report.gaps) else []
    if not report.ok:
        text, api = "FAILED", []
    elif strict and report.fails_strict:
        text, api = f"FAILED under --strict: {'; '.join(left_out + api)}", []
    elif left_out:
        text = f"checked, {'; '.join(left_out)}"
    else:
        text = "passed"
    notes = ", ".join([*details, *api])
    return f"{text} ({notes})" if notes else text


def _left_out(report: Report) -> list[str]:
    """Where the report is on several targets, a phrase that is not for all names its targets."""
    named = [summary.target for summary in report.bundles] + [gap.target for gap in report.gaps]
    everywhere = list(dict.fromkeys(named))
    targets: dict[str, list[str]] = {}
    for target in everywhere:
        for phrase in _left_out_of(report, target):
            targets.setdefault(phrase, []).append(target)
    return [
        phrase if names == everywhere else f"{phrase} on {', '.join(names)}"
        for phrase, names in targets.items()
    ]


def _left_out_of(report: Report, target: str) -> Iterator[str]:
    gaps = [gap for gap in report.gaps if gap.target == target]
    not_run = [gap.file for gap in gaps if gap.rule == RuleId.GENERATE_FAILED]
    not_loaded = [gap.file for gap in gaps if gap.rule == RuleId.LOAD_FAILED]
    if "" in not_run:  # not even the tiny model
        yield "not run"
        return
    if not_run:
        yield f"{listing(not_run, 2)} not run"
    if not_loaded:
        yield f"{listing(dict.fromkeys(filter(None, not_loaded)), 2) or 'libraries'} not loaded"


def gap_lines(gaps: Iterable[Skipped]) -> list[str]:
    """A line for each gap, with the step that closes it. Targets with the same gap share a line."""
    gaps = list(gaps)
    targets: dict[str, dict[str, None]] = {}
    for gap in gaps:
        if gap.rule in BUMP_RULES:
            text = f"{_API_NOT_CHECKED}: {gap.reason}"
        elif gap.rule == RuleId.LOAD_FAILED and not gap.file:
            text = f"not run here: {gap.reason}"
        elif _follows_from_loading(gap, gaps):
            continue
        else:
            text = gap.reason
        targets.setdefault(text, {})[gap.target] = None
    return [one_line(f"{', '.join(names)}: {text}.") for text, names in targets.items()]


def _follows_from_loading(gap: Skipped, gaps: Iterable[Skipped]) -> bool:
    """Where no library can be loaded, it goes without saying that no text was generated."""
    return gap.rule == RuleId.GENERATE_FAILED and any(
        (other.rule, other.target, other.file) == (RuleId.LOAD_FAILED, gap.target, "")
        for other in gaps
    )


def require_checked(report: Report) -> None:
    """For --strict: raise if the report has a gap that the pins do not accept."""
    if lines := gap_lines(gap for gap in report.gaps if not gap.accepted):
        raise NotCheckedError(
            "\n".join(["--strict fails, because some checks could not be made.", *lines]),
            "Supply what is missing. To allow a bundle that is not run, waive `load-failed` for "
            "that library, or set `smoke: []` for the target.",
        )
