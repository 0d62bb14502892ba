"""The `header-mismatch` rule: a shipped header must describe the runtime that lies beside it."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from .. import engine
from ..elf.library import Library
from ..engine import c_api
from ..findings import Finding
from ..findings.rules import RuleId
from ..host import files
from ..loader.bundle import Bundle
from ..text import one_line
from .baseline import Declarations
from .c_types import Passing, are_passed_alike, passing_of, passing_text
from .headers import read_each_header
from .reading import bound_declarations, c_functions, shipped_headers

_CALL = re.compile(r"(\w+)\s*\(")
_MOST_SHOWN = 10


class _Statement(NamedTuple):
    """What one source says of a function's arguments."""

    source: str
    alternatives: list[tuple[Passing, ...]]  # several if the API revision is in doubt


def check_headers(folder: Path, bundle: Bundle, bindings: bytes | None = None) -> Iterator[Finding]:
    runtime = engine.find_runtime(bundle.libraries.values())
    if not runtime:
        return
    headers = shipped_headers(folder, runtime)
    wanted = _worth_parsing(folder, headers, bundle, runtime)
    if not wanted:
        return
    declared, unread = read_each_header(folder, headers, wanted, bundle.target)
    for name, why in unread.items():
        message = one_line(f"It was not compared with the runtime, since it {why}.")
        remedy = "Ship the headers that it includes too. If it is a C++ header, waive this rule."
        yield Finding.of(RuleId.HEADER_MISMATCH, name, message, remedy, "warning")
    known = _known_of(runtime, bound_declarations(folder, runtime, bundle, bindings))
    for name, header in declared.items():
        contradictions = dict(_contradictions(name, header, known))
        if contradictions:
            describe = partial(_message, contradictions)
            yield Finding.about(RuleId.HEADER_MISMATCH, name, list(contradictions), describe)
        elif c_api.INPUT_STRUCT in header.tags and c_api.revision_of(runtime).family != "structs":
            message = f"It defines {c_api.INPUT_STRUCT}, and this runtime takes inputs as handles."
            yield Finding.of(RuleId.HEADER_MISMATCH, name, message)


def _worth_parsing(
    folder: Path, headers: Sequence[str], bundle: Bundle, runtime: Library
) -> list[str]:
    """Those that name a function of the runtime, or an export that another header names too."""
    exports = {
        name: library
        for library in bundle.libraries.values()
        for name in c_functions(library, is_runtime=library is runtime)
    }
    named = {
        header: exports.keys() & _CALL.findall(files.start_of(folder / header))
        for header in headers
    }
    counts = Counter(name for names in named.values() for name in names)
    return [
        header
        for header, names in named.items()
        if any(exports[name] is runtime or counts[name] > 1 for name in names)
    ]


def _known_of(runtime: Library, bound: Declarations) -> dict[str, _Statement]:
    """What the bindings say of each function, or else what its API revision is known to have."""
    revision = c_api.revision_of(runtime)
    revisions = [revision]
    if not c_api.is_revision_certain(runtime):
        revisions = [each for each in c_api.API_REVISIONS if each.family == revision.family]
    known = {}
    # A runtime that lacks the revision's basic functions may be of a revision that is not known.
    is_known = not c_api.functions_lacking(runtime)
    for name in filter(runtime.exports, revision.known_prototypes if is_known else ()):
        alternatives = [
            passing_of(each.known_prototypes[name], Declarations()) for each in revisions
        ]
        known[name] = _Statement("the runtime's API revision", alternatives)
    for name, prototype in bound.functions.items():
        known[name] = _Statement("the runtime's bindings", [passing_of(prototype, bound)])
    return known


def _contradictions(
    name: str, header: Declarations, known: dict[str, _Statement]
) -> Iterator[tuple[str, str]]:
    """Each function with a line of text. One that is new is added to `known`, for later headers."""
    for function, prototype in header.prototypes.get(name, {}).items():
        passed = passing_of(prototype, header)
        source, alternatives = known.setdefault(function, _Statement(name, [passed]))
        if not any(are_passed_alike(passed, each) for each in alternatives):
            theirs = passing_text(alternatives[0])
            yield function, f"{passing_text(passed)} here, and {theirs} in {source}"


def _message(contradictions: Mapping[str, str], names: Sequence[str]) -> str:
    lines = [f"It declares different arguments for {len(names)} of the bundle's functions:"]
    lines += [one_line(f"  {name}: {contradictions[name]}") for name in names[:_MOST_SHOWN]]
    if len(names) > _MOST_SHOWN:
        lines.append(f"  and {len(names) - _MOST_SHOWN} more")
    return "\n".join(lines)
