"""Decides which symbols stay in a library that has `keep_exports`. Nothing here writes a file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .. import engine
from ..elf.dynamic import Linkage
from ..elf.image import ET_DYN, MalformedError, read_image
from ..elf.library import Library, library_from
from ..elf.relocations import symbol_relocations
from ..engine.constants import Prefix, identifiers_in, strings_with
from ..errors import BundlerError
from ..host import files, log
from ..loader.android_api import public_symbols
from ..loader.bundle import Bundle, is_program
from ..loader.libc_symbols import libc_symbols
from ..loader.resolver import Resolver
from ..loader.system_names import PROTOBUF_INTERNALS, system_names
from ..pins import Edits
from ..targets import Target

# Patterns that `init` writes for some releases. In another release they are no typos.
_NOT_IN_EVERY_RELEASE = ("LiteRt*", "kLiteRt*")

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
    if pattern not in _NOT_IN_EVERY_RELEASE or not library.exports(engine.ENTRY_POINT):
        raise BundlerError(
            f"pins.yaml: `keep_exports` of {library.name} in {bundle.target.name} has {pattern}, "
            "which matches none of that file's exports.",
            "Correct the pattern or remove it. C++ names are matched in their mangled form.",
        )
    log.warning_once(
        "pins.yaml: `keep_exports` has LiteRt* or kLiteRt*, which this runtime does not export. "
        "From 0.19 the runtime hides LiteRT and has nothing to trim, so you can remove "
        "`keep_exports`. Before 0.15, remove kLiteRt*."
    )


def _names_in_use(bundle: Bundle, library: Library, linkages: Mapping[str, Linkage]) -> set[str]:
    """Every name through which another ELF file of the bundle could bind to `library`.

    A name that both define may be one variable or function for both. A name such as `read` is meant
    for the system, unless an import has no other provider.
    """
    patched = {
        name: replace(each, linkage=linkages.get(name, each.linkage))
        for name, each in bundle.libraries.items()
    }
    resolver = Resolver(patched.values(), bundle.target)
    mentioned = _own_lookups(library)
    needed: set[str] = set()
    for user in (*patched.values(), *_programs(library.path.parent, bundle)):
        if user.path != library.path:
            mentioned |= identifiers_in(user)
            mentioned.update(
                symbol.name for symbol in (*user.symbols.exports(), *user.symbols.imports)
            )
            needed.update(_imports_beyond_the_system(user, resolver))
    return needed | mentioned.difference(_system_names(bundle.target))


def _programs(folder: Path, bundle: Bundle) -> Iterator[Library]:
    """The other ELF files that link dynamically. A program has the tables that a library has."""
    for name in files.names_under(folder):
        if name not in bundle.libraries and is_program(folder / name):
            with suppress(MalformedError):
                image = read_image(folder / name)
                if image.machine == bundle.target.machine:
                    yield library_from(replace(image, type=ET_DYN))


def _imports_beyond_the_system(user: Library, resolver: Resolver) -> Iterator[str]:
    loaded = set(resolver.closure(user).system)
    minimum = resolver.target.floor or resolver.system.oldest_version
    for symbol in user.symbols.imports:
        need = user.version_need(symbol)
        has_our_version = need is not None and need.file in resolver.libraries
        owners = resolver.system_owners(user, symbol)
        has_no_other = not symbol.weak and all(
            owners[name] > minimum for name in loaded & set(owners)
        )
        if has_our_version or has_no_other:
            yield symbol.name


def _system_names(target: Target) -> set[str]:
    names = {*libc_symbols("glibc", f"{target.cpu}-linux-gnu"), *system_names(target.cpu)}
    return names.union(public_symbols(target.cpu), PROTOBUF_INTERNALS) if target.android else names


def _own_lookups(library: Library) -> set[str]:
    """The strings that it may pass to `dlsym` to find something in itself."""
    if not any(symbol.name in _LOOKUP_FUNCTIONS for symbol in library.symbols.imports):
        return set()
    if library.exports(engine.ENTRY_POINT):
        # The runtime holds the names of thousands of its own functions, for its messages.
        return set(strings_with(Prefix.LITERT, library))
    return identifiers_in(library)


def describe_trimming(library: Library, kept: set[int]) -> str:
    """The edit, as the log, the manifest and the notice tell it."""
    unexported = len(library.symbols.unexported())
    before, after = library.symbols.count - unexported, len(kept) - unexported
    return f"trimmed the exported symbols from {before} to {after}"
