"""Decides which symbols stay in a library that has `keep_exports`. Nothing here writes a file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from .. import engine
from ..elf.dynamic import Linkage
from ..elf.image import MalformedError
from ..elf.library import Library
from ..elf.relocations import symbol_relocations
from ..elf.symbols import STT_FUNC
from ..engine.constants import Prefix, identifiers_in, strings_with
from ..errors import BundlerError
from ..host import log
from ..loader.bundle import Bundle
from ..loader.libc_symbols import libc_symbols
from ..pins import Edits
from ..targets import Target

# Patterns of the default pins that some releases have no export for. They are no typos.
_NOT_IN_EVERY_RELEASE = {
    "LiteRt*": "From 0.19 the runtime hides LiteRT",
    "kLiteRt*": "Only 0.15 to 0.18 have that table",
}

# Globs for the names that are put together at run time, or asked for from outside the bundle.
ENTRY_POINTS = (
    engine.ENTRY_POINT,  # by which the preflight library and the verifier know the runtime
    f"{Prefix.SAMPLER}*",  # the preflight library spells out the samplers' functions and slots
    "JNI_On*",
    "Java_*",
    "PyInit_*",
    "napi_register_module_*",
    "node_api_module_*",
)
_LOOKUP_FUNCTIONS = ("dlsym", "dlvsym")


def plan_exports(
    bundle: Bundle,
    edits: Sequence[Edits],
    linkages: Mapping[str, Linkage],
    required: Mapping[str, Sequence[str]],
) -> dict[str, set[int]]:
    """For each library that loses exports, the indexes of the dynamic symbols that remain."""
    plan = {}
    for entry in edits:
        library = bundle.libraries.get(entry.file)
        if not library or not entry.keep_exports:
            continue
        try:
            kept = library.symbols.unexported() | _relocated(library)
        except MalformedError:
            continue  # it stays as it is, for the verifier to report
        patterns = [*entry.keep_exports, *required.get(entry.file, ()), *ENTRY_POINTS]
        matches = library.symbols.matching(patterns)
        for pattern in entry.keep_exports:
            if not matches[pattern]:
                _report_unmatched(bundle, library, pattern)
        kept.update(*matches.values())
        for name in _names_in_use(bundle, library, linkages):
            kept.update(library.symbols.definitions_by_index(name))
        if len(kept) < library.symbols.count:
            plan[entry.file] = kept
    return plan


def _relocated(library: Library) -> set[int]:
    indexes = {relocation.symbol_index for relocation in symbol_relocations(library)}
    if max(indexes, default=0) >= library.symbols.count:
        raise MalformedError("a relocation names a symbol outside the table")
    return indexes


def _report_unmatched(bundle: Bundle, library: Library, pattern: str) -> None:
    message = (
        f"pins.yaml: `keep_exports` of {library.name} in {bundle.target.name} has {pattern}, "
        "which matches none of that file's exports."
    )
    if pattern in _NOT_IN_EVERY_RELEASE and library.exports(engine.ENTRY_POINT):
        log.warning(f"{message} {_NOT_IN_EVERY_RELEASE[pattern]}, so you can remove the pattern.")
        return
    raise BundlerError(
        message, "Correct the pattern or remove it. C++ names are matched in their mangled form."
    )


def _names_in_use(bundle: Bundle, library: Library, linkages: Mapping[str, Linkage]) -> set[str]:
    """What the bundle's libraries may import from `library`, or look up in it."""
    names = set()
    for user in bundle.libraries.values():
        names |= _names_looked_up(user, library, bundle.target)
        if user is not library:
            linkage = linkages.get(user.name, user.linkage)
            names.update(_imports_from(bundle.libraries, user, linkage))
            names.update(_shared_variables(user))
    return names


def _shared_variables(user: Library) -> Iterator[str]:
    """The variables that `user` defines, but takes from an earlier library if that has them too.

    C++ relies on this to have one copy of a typeinfo, or of an inline function's static variable.
    """
    try:
        indexes = _relocated(user)
    except MalformedError:
        return  # the verifier reports it
    for symbol in filter(None, map(user.symbols.export, indexes)):
        if (symbol.weak or symbol.unique) and symbol.type != STT_FUNC:
            yield symbol.name


def _imports_from(libraries: Iterable[str], user: Library, linkage: Linkage) -> Iterator[str]:
    """The imports that one of `libraries` may serve: not those with a system library's version."""
    version_files = linkage.version_files
    for symbol in user.symbols.imports:
        file = version_files.get(symbol.version_index)
        if file is None or file in libraries:
            yield symbol.name


def describe_trimming(library: Library, kept: set[int]) -> str:
    """The edit, as the log, the manifest and the notice tell it."""
    unexported = len(library.symbols.unexported())
    before, after = library.symbols.count - unexported, len(kept) - unexported
    return f"trimmed the exported symbols from {before} to {after}"


def _names_looked_up(user: Library, provider: Library, target: Target) -> set[str]:
    """The constants of `user` that it may pass to `dlsym` to find something in `provider`."""
    if not any(symbol.name in _LOOKUP_FUNCTIONS for symbol in user.symbols.imports):
        return set()
    if user is provider and user.exports(engine.ENTRY_POINT):
        # The runtime holds the names of thousands of its own functions, for its messages.
        return set(strings_with(Prefix.LITERT, user))
    # A name such as "free" or "read" is either a plain word or meant for the system's libc.
    return identifiers_in(user) - libc_symbols("glibc", f"{target.cpu}-linux-gnu").keys()
