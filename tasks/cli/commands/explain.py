"""`explain`: prints the table of rules, one row of it, or what to do about a symptom."""

import textwrap
from argparse import ArgumentParser, Namespace
from difflib import get_close_matches

from ...errors import BundlerError
from ...findings import render
from ...findings.rules import RULES, Rule
from ...findings.symptoms import SYMPTOMS, Symptom, symptoms_in
from ...host import log, terminal
from ...text import suggest

_SYMPTOM_WORDS = ", ".join(symptom.words[0] for symptom in SYMPTOMS)
_MISTYPED = 0.85  # how like a rule's id a text must be to be taken for it, and not for a symptom


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "words", nargs="*", metavar="RULE|SYMPTOM", help=f"a rule's id, or one of {_SYMPTOM_WORDS}"
    )


def run(options: Namespace) -> int:
    asked = " ".join(options.words)
    if not asked:
        log.result(_all_rules())
    elif asked in RULES:
        log.result(_rule_text(RULES[asked]))
    elif not get_close_matches(asked, RULES, cutoff=_MISTYPED) and (found := symptoms_in(asked)):
        log.result("\n\n".join(map(_symptom_text, found)))
    else:
        raise BundlerError(
            f"'{asked}' is not a rule, nor a symptom such as {_SYMPTOM_WORDS}.",
            suggest(asked, RULES),
        )
    return 0


def _all_rules() -> str:
    rows = []
    for rule in RULES.values():
        rows.append((rule.id, rule.severity, textwrap.shorten(rule.cause, 90, placeholder=" ...")))
    return render.table_text(rows)


def _rule_text(rule: Rule) -> str:
    paragraphs = [f"{rule.id} ({rule.severity})", f"Cause: {rule.cause}", f"Remedy: {rule.remedy}"]
    if rule.audit_remedy:
        paragraphs.append(f"In an audit: {rule.audit_remedy}")
    return _filled(paragraphs)


def _symptom_text(symptom: Symptom) -> str:
    rules = f"Rules: {', '.join(symptom.rules)}"
    return _filled([symptom.title, f"Run: {symptom.command}", symptom.text, rules])


def _filled(paragraphs: list[str]) -> str:
    return "\n\n".join(map(terminal.paragraph, paragraphs))
