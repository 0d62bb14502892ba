"""What changed between two bundles, in the order in which a wrapper's maintainer needs it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from fnmatch import fnmatchcase

from ...engine.c_api import PREFIX
from ...findings import Summary, render
from ...interface import Interface, changes
from ...interface.baseline import Facts, FileFacts
from ...interface.c_types import declaration
from ...interface.changes import FunctionChange, Kind
from ...targets import is_named_as_library
from ...text import size_text
from .snapshot import Pair


class Topic(Enum):
    """The sections of a report, in order, with their headings."""

    USED = "What this project uses"
    CONVENTIONS = "How the C API is called"
    RESULT_MOVED = "Functions that now return a status, with the result in a last argument"
    ARGUMENTS = "Functions that take other arguments"
    RESULT = "Functions that return another type"
    TYPE = "Functions that use a changed type"
    TYPES = "Changed types"
    SUSPECTS = "Functions that may have changed, and whose old or new prototype is not known"
    REMOVED = "Removed litert_lm_* functions"
    REMOVED_LITERT = "Removed LiteRt* functions"
    REMOVED_OTHER = "Other removed functions"
    GAINED_RESULT = "Functions that were void, and now return a status or another result"
    ENUMERATORS = "Changed enum values"
    ADDED = "Added functions"
    ADDED_ENUMERATORS = "Added enum values"
    FILES = "Files"
    SIZE = "Size"
    MINIMUM_OS = "Minimum OS version"
    CPU = "CPU features"
    DEPENDENCIES = "Dependencies"
    SAMPLERS = "Samplers"
    GPU = "GPU backends"
    FINDINGS = "Findings"
    MODELS = "Models"
    NOTES = "Notes"
    UNCHANGED = "Unchanged"
    NOT_COMPARED = "Not compared"

    @property
    def is_code(self) -> bool:
        order = list(Topic)
        return order.index(self) < order.index(Topic.FILES) and self is not Topic.CONVENTIONS


@dataclass(frozen=True)
class Change:
    topic: Topic
    text: str  # one line or several


Comparison = dict[str, list[Change]]
"""Changes by bundle. Those of no bundle in particular are under the empty title."""


def compare_pair(pair: Pair) -> list[Change]:
    if not pair.old or not pair.new:
        return [Change(Topic.FILES, f"the bundle was {'dropped' if pair.old else 'added'}")]
    return compare(pair.old.interface, pair.new.interface, pair.required)


def compare_findings(pair: Pair) -> list[Change]:
    """For two inputs. A bump shows the new bundle's findings themselves."""
    if not pair.old or not pair.new:
        return []
    old, new = pair.old.findings, pair.new.findings
    texts = [*(f"new: {each}" for each in new - old), *(f"gone: {each}" for each in old - new)]
    return [Change(Topic.FINDINGS, text) for text in sorted(texts)]


def compare(old: Interface, new: Interface, required: Sequence[str] = ()) -> list[Change]:
    functions = changes.function_changes(old, new)
    removed, added = _functions(old) - _functions(new), _functions(new) - _functions(old)
    suspects = set(changes.suspect_functions(old, new)) - {each.name for each in functions}
    before, after = _prototypes(old), _prototypes(new)
    found = list(_used(_users(old, new, required), functions, removed, suspects))
    found += _each(Topic.CONVENTIONS, changes.convention_changes(old, new))
    found += [Change(Topic[each.kind.name], _old_and_new(each)) for each in functions]
    types = dict.fromkeys(each.changed_type for each in functions if each.changed_type)
    found += _each(Topic.TYPES, (f"{one}\n-> {other}" for one, other in types))
    found += _each(Topic.SUSPECTS, (_known_side(name, before, after) for name in sorted(suspects)))
    found += [Change(_removal(name), before.get(name, name)) for name in sorted(removed)]
    found += _each(Topic.ENUMERATORS, map(str, changes.enumerator_changes(old, new)))
    ours_first = sorted(added, key=lambda name: (not name.startswith(PREFIX), name))
    found += _each(Topic.ADDED, (after.get(name, name) for name in ours_first))
    found += _each(Topic.ADDED_ENUMERATORS, changes.added_enumerators(old, new))
    found += [*_files(old, new), *_devices(old.facts, new.facts, new.target)]
    same = (before.keys() & after.keys()) - {each.name for each in functions} - suspects - removed
    if functions and same:
        found.append(Change(Topic.UNCHANGED, f"the prototypes of {', '.join(sorted(same))}"))
    return found


def _each(topic: Topic, texts: Iterable[str]) -> list[Change]:
    return [Change(topic, text) for text in texts]


def _functions(interface: Interface) -> set[str]:
    return {name for functions in interface.files.values() for name in functions}


def _prototypes(interface: Interface) -> dict[str, str]:
    known = interface.wheel.functions | interface.headers.functions
    return {name: declaration(text, name) for name, text in known.items()}


def _old_and_new(change: FunctionChange) -> str:
    if change.kind is Kind.GAINED_RESULT or change.old == change.new:
        return change.new
    return f"{change.old}\n-> {change.new}"


def _known_side(name: str, before: dict[str, str], after: dict[str, str]) -> str:
    if name in after:
        return f"{after[name]}  /* new */"
    return f"{before[name]}  /* old */" if name in before else name


def _removal(name: str) -> Topic:
    if name.startswith(PREFIX):
        return Topic.REMOVED
    return Topic.REMOVED_LITERT if name.startswith("LiteRt") else Topic.REMOVED_OTHER


def _users(old: Interface, new: Interface, required: Sequence[str]) -> dict[str, list[str]]:
    """For each function that the project uses, phrases such as "libShim.so calls"."""
    users: dict[str, dict[str, None]] = {}
    for facts in filter(None, (old.facts, new.facts)):
        for file, file_facts in facts.files.items():
            for name in file_facts.calls:
                users.setdefault(name, {})[f"{file} calls"] = None
    for name in _functions(old):
        if any(fnmatchcase(name, pattern) for pattern in required):
            users.setdefault(name, {})["pins.yaml requires"] = None
    return {name: list(phrases) for name, phrases in users.items()}


def _used(
    users: dict[str, list[str]],
    functions: Sequence[FunctionChange],
    removed: set[str],
    suspects: set[str],
) -> Iterator[Change]:
    """Those that break come first."""
    fates = dict.fromkeys(sorted(removed), "which is gone")
    for change in sorted(functions, key=lambda change: change.kind is Kind.GAINED_RESULT):
        old, new = change.old, change.new
        if change.kind is Kind.TYPE and change.changed_type:
            old, new = change.changed_type
        verb = "now has a result" if change.kind is Kind.GAINED_RESULT else "changed"
        fates[change.name] = f"which {verb}:\n  {old}\n  -> {new}"
    fates |= dict.fromkeys(sorted(suspects), "which may have changed")
    for name, fate in fates.items():
        if name in users:
            yield Change(Topic.USED, f"{' and '.join(users[name])} {name}, {fate}")


def _files(old: Interface, new: Interface) -> Iterator[Change]:
    names = changes.counterparts(old, new)
    for name in sorted(new.files.keys() - names.values()):
        size = f" ({size_text(new.facts.files[name].size)})" if new.facts else ""
        yield Change(Topic.FILES, f"{name} was added{size}")
    for name, new_name in names.items():
        if not new_name:
            yield Change(Topic.FILES, f"{name} was dropped")
            continue
        if new_name != name:
            yield Change(Topic.FILES, f"{name} is now named {new_name}")
        if old.facts and new.facts and name in old.facts.files:
            yield from _file(new_name, old.facts.files[name], new.facts.files[new_name])


def _file(name: str, old: FileFacts, new: FileFacts) -> Iterator[Change]:
    if old.sha256 == new.sha256:
        return
    if not is_named_as_library(name):
        yield Change(Topic.FILES, f"{name} changed")
        return
    text = (
        f"{name}: {size_text(old.size)} -> {size_text(new.size)} ({new.size - old.size:+,} bytes)"
    )
    if old.other_exports != new.other_exports:
        text += f"; other exports: {old.other_exports:,} -> {new.other_exports:,}"
    yield Change(Topic.SIZE, text)
    for verb, one, other in (("now needs", new, old), ("no longer needs", old, new)):
        if needed := sorted(set(one.needed) - set(other.needed)):
            yield Change(Topic.DEPENDENCIES, f"{name} {verb} {', '.join(needed)}")


def _devices(old: Facts | None, new: Facts | None, target: str) -> Iterator[Change]:
    """What the bundle asks of a device, and what it offers there."""
    if not new:
        return
    before = _device_texts(old, target) if old else {}
    for topic, text in _device_texts(new, target).items():
        former = before.get(topic, "not in the baseline")
        if former == text:
            yield Change(Topic.UNCHANGED, f"{topic.value}: {text}")
        elif topic is Topic.GPU and old and "OpenGL" in {*new.gpu_backends} - {*old.gpu_backends}:
            warning = "WARNING: without OpenCL, the engine now silently falls back to OpenGL"
            yield Change(topic, f"{former} -> {text}\n{warning}")
        else:
            yield Change(topic, f"{former} -> {text}")


def _device_texts(facts: Facts, target: str) -> dict[Topic, str]:
    summary = Summary(target, facts.floor, None, facts.samplers, cpu_features=facts.cpu_features)
    return {
        Topic.MINIMUM_OS: render.os_version_text(facts.floor),
        Topic.CPU: render.cpu_text(summary),
        Topic.SAMPLERS: render.samplers_text(facts.samplers),
        Topic.GPU: render.backends_text(facts.gpu_backends),
    }
