"""The wrapper's own gates: its requirements on a bundle, and the commands that check one."""

import fnmatch
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..addresses import redact
from ..findings import Finding
from ..findings.rules import RuleId
from ..host import files, process
from ..host.toolchain.faults import check_host
from ..loader.bundle import Bundle
from ..pins.gates import Gates
from ..text import last_lines, listing

CHECK_SECONDS = 1800
_LINES_SHOWN = 10


def check_requirements(gates: Gates, bundle: Bundle, folder: Path, root: Path) -> Iterator[Finding]:
    names = files.names_under(folder)
    for pattern in gates.required_files:
        if not _matching_files(names, pattern):
            yield _unmet(pattern, "It is required, and the bundle has no such file.")
    for pattern in gates.forbidden_files:
        for name in _matching_files(names, pattern):
            yield _unmet(name, f"It is in the bundle, and {pattern} is forbidden.")
    for required in gates.required_exports:
        wanted = required.read_names(root)
        library = bundle.libraries.get(required.library)
        if not library:
            yield _unmet(
                required.library,
                "pins.yaml requires exports from this library, but the bundle has no such library.",
            )
        elif missing := [name for name in wanted if not library.exports_any(name)]:
            yield Finding.about(RuleId.UNMET_REQUIREMENT, library.name, missing, _missing_message)


def _missing_message(names: Sequence[str]) -> str:
    return f"It does not export the required {listing(names)}."


def _matching_files(names: Sequence[str], pattern: str) -> list[str]:
    return [name for name in names if name == pattern or fnmatch.fnmatchcase(name, pattern)]


def _unmet(file: str, message: str) -> Finding:
    return Finding.of(RuleId.UNMET_REQUIREMENT, file, message)


def run_checks(
    gates: Gates, bundle: Bundle, folder: Path, root: Path, scratch: Path | None
) -> Iterator[Finding]:
    """Each check gets a fresh copy, so that none can change what is packaged or checked next."""
    for command in gates.checks:
        with files.scratch(scratch) as private:
            copy = shutil.copytree(folder, private / bundle.target.name)
            outcome = _run(command, copy, root, bundle.target.name)
        if outcome.status != 0:
            output = last_lines(outcome.stdout.replace(str(copy), "<bundle>"), _LINES_SHOWN)
            message = f"The check {outcome.ending}.\n{output}".strip()
            yield Finding.of(RuleId.CHECK_FAILED, _name_of(command, root), redact(message))


def _run(command: Sequence[str], copy: Path, root: Path, target: str) -> process.Completed:
    outcome = process.run(
        [*command, copy],
        remedy="It is one of the `checks` in pins.yaml. Install it, or make the script executable. "
        "No shell is involved, so each argument is an item of the list.",
        cwd=root,
        env={"LITERT_BUNDLER_TARGET": target},
        timeout=CHECK_SECONDS,
        stderr=subprocess.STDOUT,
    )
    check_host(command[0], outcome)
    return outcome


def _name_of(command: Sequence[str], root: Path) -> str:
    """What a finding and a waiver call a check: its script, or else its program."""
    for argument in files.arguments_naming_files(command, root):
        if not os.path.isabs(argument):
            return argument
    return command[0]
