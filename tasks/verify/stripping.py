"""The `strip-damage` rule: checks a copy of a library after llvm-strip, run as Gradle runs it."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from ..elf.edit.growth import has_added_segment
from ..elf.library import Library
from ..errors import ToolError
from ..findings import Finding, Skipped
from ..findings.rules import RuleId
from ..host import files, process
from ..host.toolchain.faults import run_tool
from ..loader.bundle import Bundle, read_bundle
from ..targets import Target
from .loading import error_output
from .structure import check_library
from .tools import Tools

_STRIP_SECONDS = 300


def check_stripping(
    libraries: Iterable[Library], edited: Collection[str] | None, target: Target, tools: Tools
) -> Iterator[Finding | Skipped]:
    """`libraries` passed the structural rules, so any fault in a copy comes from stripping."""
    for library in libraries:
        if not _is_at_risk(library, edited, target):
            continue
        if not tools.strip:
            yield Skipped.of(RuleId.STRIP_DAMAGE, "llvm-strip is neither on PATH nor in an NDK")
            return
        with files.scratch(tools.scratch) as folder:
            outcome = _strip(tools.strip, library, folder)
            damage = list(_damage(library, read_bundle(folder, target), tools.readelf))
        if outcome.status != 0:
            message = f"llvm-strip {outcome.ending}: {error_output(outcome, library, lines=1)}"
            yield Finding.of(RuleId.STRIP_DAMAGE, library.name, message)
        elif damage:
            yield Finding.of(RuleId.STRIP_DAMAGE, library.name, f"After llvm-strip: {damage[0]}")


def _is_at_risk(library: Library, edited: Collection[str] | None, target: Target) -> bool:
    """`edited` is None where the files' history is not known, as in an audit."""
    if target.android:
        return edited is None or library.name in edited
    # llvm-strip takes over twice a file's size in memory, and a Linux runtime is very large. An
    # edit in place, trimming included, leaves the sections in the order that the linker chose.
    return edited is not None and library.name in edited and has_added_segment(library.image)


def _strip(strip: Path, library: Library, folder: Path) -> process.Completed:
    """Write a stripped copy to `folder`. Raises if the machine is at fault, and not the file."""
    copy = folder / library.name
    outcome = run_tool(
        [strip, "--strip-unneeded", "-o", copy], library.path, timeout=_STRIP_SECONDS
    )
    if outcome.status == 0 and not copy.exists():
        raise ToolError(
            f"{strip} wrote no stripped copy of {library.name}.",
            "Check that it is LLVM's llvm-strip, or put that first on PATH.",
        )
    return outcome


def _damage(original: Library, stripped: Bundle, readelf: Path) -> Iterator[str]:
    for unreadable in stripped.unreadable.values():
        yield unreadable.message
    for copy in stripped.libraries.values():
        for finding in check_library(copy, stripped.target, readelf):
            yield finding.message
        if copy.linkage != original.linkage or copy.symbols.imports != original.symbols.imports:
            yield "Its dependencies or imports are no longer the same."
