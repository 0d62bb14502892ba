"""A comparison and its checks as text for a terminal, or as Markdown for a pull request."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ...findings import Finding, Report, render
from ...findings.rules import BUMP_RULES
from ...host import terminal
from ...text import listing, one_line
from .comparing import Change, Comparison, Topic

_MOST_LINES = 40
_LONGEST_BODY = 65_536  # of a pull request on GitHub
_URGENT = (
    Topic.USED,
    Topic.MINIMUM_OS,
    Topic.CPU,
    Topic.SAMPLERS,
    Topic.GPU,
    Topic.MODELS,
    Topic.NOTES,
)
_TURNS_AHEAD = 4  # items that the checks and the urgent sections get before any other gets one


@dataclass(frozen=True)
class Section:
    heading: str
    items: list[str]  # each of one line or several
    is_code: bool = False
    is_urgent: bool = False

    def title(self, shown: int) -> str:
        if shown == 0:
            return f"{self.heading} ({len(self.items)}, not shown)"
        if shown < len(self.items):
            return f"{self.heading} ({shown} of {len(self.items)} shown)"
        return f"{self.heading} ({shown})" if self.is_code else self.heading


def sections_of(comparison: Comparison, report: Report) -> list[Section]:
    """What all bundles share is said once. Anything else names its bundles."""
    bundles: dict[Change, list[str]] = {}
    for title, changes in comparison.items():
        for change in dict.fromkeys(changes):
            bundles.setdefault(change, []).append(title)
    partly = [each for each in report.skipped if each.rule in BUMP_RULES and not each.gap]
    for each in dict.fromkeys(replace(each, rule="") for each in partly):
        bundles.setdefault(Change(Topic.NOT_COMPARED, each.reason), []).append(each.target)
    everywhere = set(filter(None, comparison))
    items: dict[Topic, list[str]] = {topic: [] for topic in Topic}
    for change, titles in bundles.items():
        is_general = titles == [""] or set(titles) == everywhere
        items[change.topic].append(
            change.text if is_general else f"{', '.join(titles)}: {change.text}"
        )
    sections = [
        Section(topic.value, texts, topic.is_code, topic in _URGENT)
        for topic, texts in items.items()
    ]
    sections.append(Section("Checks", _checks(report), is_urgent=True))
    return [section for section in sections if section.items]


def _checks(report: Report) -> list[str]:
    """Errors first. The sections have the details of a break."""

    def brief(finding: Finding) -> Finding:
        if finding.rule not in BUMP_RULES or not finding.symbols:
            return finding
        message = finding.message.partition("\n")[0]
        if finding.rule in {waived.rule for waived, _reason in report.waived}:
            message += f"\nAffected: {listing(finding.symbols)}."  # The sections do not tell which.
        return replace(finding, message=message, symbols=())

    findings = sorted(map(brief, report.findings), key=lambda each: each.severity != "error")
    waived = [(brief(finding), reason) for finding, reason in report.waived]
    blocks = render.finding_blocks(replace(report, findings=findings, waived=waived))
    return [*blocks, *render.what_was_run_text(report).splitlines()]


def as_text(sections: Sequence[Section], closing: Callable[[bool], str]) -> str:
    """At most 40 lines. `closing` gives the last ones, and is told whether anything is left out."""
    width = terminal.width()

    def lines_of(section: Section, shown: int) -> list[str]:
        items = section.items[:shown]
        if len(section.items) == shown == 1 and not section.is_code and "\n" not in items[0]:
            return _wrapped(f"{section.heading}: {items[0]}", width)
        body = [line for item in items for line in _wrapped(textwrap.indent(item, "  "), width)]
        return [*_wrapped(section.title(shown), width), *body]

    room = _MOST_LINES - len(_wrapped(closing(False), width))
    counts = _counts_that_fit(sections, lambda *part: len(lines_of(*part)), room)
    is_cut = counts != [len(section.items) for section in sections]
    last_lines = _wrapped(closing(is_cut), width)
    if is_cut:
        room = _MOST_LINES - len(last_lines)
        counts = _counts_that_fit(sections, lambda *part: len(lines_of(*part)), room)
    lines = [line for part in zip(sections, counts, strict=True) for line in lines_of(*part)]
    return "\n".join([*lines[:room], *last_lines])


def _wrapped(text: str, width: int) -> list[str]:
    lines = []
    for line in map(one_line, text.splitlines()):
        indent = " " * (len(line) - len(line.lstrip()) + 4)
        lines += terminal.wrapped(line, width, indent) if line else []
    return lines


def as_markdown(title: str, sections: Sequence[Section], *, whole: bool = True) -> str:
    """Unless it has to be `whole`, it is cut to fit the body of a pull request."""
    heading = f"## {render.markdown_escape(title)}\n"
    counts = [len(section.items) for section in sections]
    room = _LONGEST_BODY - len(heading.encode())
    if not whole and sum(map(_markdown_size, sections, counts)) > room:
        counts = _counts_that_fit(sections, _markdown_size, room)
    return heading + "".join(map(_markdown, sections, counts))


def _markdown(section: Section, shown: int) -> str:
    items = section.items[:shown]
    if section.is_code:
        lines = [one_line(line).replace("`", "'") for item in items for line in item.split("\n")]
        lines = ["```", *lines, "```"]
    else:
        lines = [f"- {render.markdown_escape(' '.join(item.split()))}" for item in items]
    return "\n".join(["", f"### {render.markdown_escape(section.title(shown))}", "", *lines, ""])


def _markdown_size(section: Section, shown: int) -> int:
    return len(_markdown(section, shown).encode())


def _counts_that_fit(
    sections: Sequence[Section], size_of: Callable[[Section, int], int], room: int
) -> list[int]:
    """How many items of each section to show. The sections take turns to add one."""
    counts = [0] * len(sections)
    sizes = [size_of(section, 0) for section in sections]

    def add_one(at: int) -> bool:
        if counts[at] == len(sections[at].items):
            return False
        size = size_of(sections[at], counts[at] + 1)
        if sum(sizes) - sizes[at] + size > room:
            return False
        counts[at], sizes[at] = counts[at] + 1, size
        return True

    urgent = [at for at, section in enumerate(sections) if section.is_urgent]
    for at in urgent * _TURNS_AHEAD:
        add_one(at)
    growing = list(range(len(sections)))
    while growing:
        growing = list(filter(add_one, growing))
    return counts
