"""Reads the interface of a bundle from its files."""

import posixpath
import re
from pathlib import Path

from msgspec import structs

from .. import engine
from ..elf.library import Library
from ..elf.symbols import STT_FUNC, STT_IFUNC
from ..elf.versions import VER_NDX_GLOBAL
from ..engine import c_api
from ..findings import Summary
from ..host import files
from ..host.archives.wheel import wheel_member
from ..loader.bundle import Bundle
from ..manifests.archive import RESERVED_NAMES, Origin
from ..targets import Target, is_named_as_library
from .baseline import Declarations, Facts, FileFacts, Interface
from .bindings import BINDINGS, read_bindings
from .headers import HEADER_SUFFIXES, read_each_header, read_headers
from .own_header import OWN_HEADER, header_text, is_own_header

_UPSTREAM_GLOBS = ("litert_lm_?*", "LiteRt[A-Z]*")
_VERSION_FUNCTION = f"{c_api.PREFIX}get_api_version"
_C_NAME = re.compile(r"[A-Za-z]\w*")


def interface_of(folder: Path, bundle: Bundle, bindings: bytes | None = None) -> Interface:
    """`bindings` came with the runtime. In a wheel, they are found beside it."""
    runtime = engine.find_runtime(bundle.libraries.values())
    headers = read_headers(folder, shipped_headers(folder, runtime), bundle.target)
    declared = headers.functions
    offered: dict[str, list[str]] = {name: [] for name in sorted(_own_files(folder))}
    versions = {}
    for name, library in sorted(bundle.libraries.items()):
        if name in offered:
            functions = c_functions(library, is_runtime=library is runtime)
            offered[name] = sorted({*functions, *filter(library.exports, declared)})
            versions[name] = _symbol_versions(library, offered[name])
    revision, is_certain = None, False
    if runtime and runtime.exports(engine.ENTRY_POINT):
        revision, is_certain = c_api.revision_of(runtime), c_api.is_revision_certain(runtime)
    return Interface(
        target=bundle.target.name,
        runtime=runtime.name if runtime else None,
        c_abi=revision.since if revision else None,
        c_abi_is_certain=is_certain,
        files=offered,
        headers=headers,
        wheel=bound_declarations(folder, runtime, bundle, bindings) if runtime else Declarations(),
        symbol_versions={name: each for name, each in versions.items() if each},
    )


def _symbol_versions(library: Library, functions: list[str]) -> dict[str, list[str]]:
    by_version: dict[str, list[str]] = {}
    for name in functions:
        for symbol in library.symbols.definitions(name):
            version = library.dynamic.version_definitions.get(symbol.version_index)
            if version and symbol.version_index > VER_NDX_GLOBAL:
                by_version.setdefault(version, []).append(name)
    return dict(sorted(by_version.items()))


def with_facts(interface: Interface, folder: Path, bundle: Bundle, summary: Summary) -> Interface:
    """For a baseline or a comparison. The gate does not need them, and they take time."""
    offered = {name for functions in interface.files.values() for name in functions}
    found = {}
    for name, functions in interface.files.items():
        facts = FileFacts((folder / name).stat().st_size, files.sha256(folder / name))
        if library := bundle.libraries.get(name):
            imports = {symbol.name for symbol in library.symbols.imports}
            others = library.symbols.count - len(library.symbols.unexported()) - len(functions)
            calls = tuple(sorted(imports & offered))
            facts = FileFacts(facts.size, facts.sha256, library.linkage.needed, calls, others)
        found[name] = facts
    facts_of_all = Facts(
        summary.floor, summary.cpu_features, summary.samplers, summary.gpu_backends, found
    )
    return structs.replace(interface, facts=facts_of_all)


def shipped_headers(folder: Path, runtime: Library | None) -> list[str]:
    """All but our own, which only repeats the bindings."""
    headers = sorted(name for name in _own_files(folder) if name.endswith(HEADER_SUFFIXES))
    if runtime and _has_own_header(folder, runtime):
        headers.remove(OWN_HEADER)
    return headers


def _has_own_header(folder: Path, runtime: Library) -> bool:
    path = folder / OWN_HEADER
    return path.is_file() and is_own_header(path, c_functions(runtime, is_runtime=True))


def bound_declarations(
    folder: Path, runtime: Library, bundle: Bundle, bindings: bytes | None
) -> Declarations:
    """What the runtime's bindings declare. An archive has only the header made from them."""
    if bindings is None and (folder / BINDINGS).is_file():
        bindings = (folder / BINDINGS).read_bytes()
    if bindings == b"":
        return Declarations(unread={BINDINGS: "is missing from the runtime's wheel"})
    if bindings:
        return read_bindings(bindings, c_functions(runtime, is_runtime=True))
    if _has_own_header(folder, runtime):
        return read_headers(folder, [OWN_HEADER], bundle.target)
    return Declarations()


def own_header(folder: Path, runtime: Library, target: Target, bindings: bytes) -> str | None:
    """The text of our header. None if the bundle has upstream's, or the bindings give nothing."""
    headers = shipped_headers(folder, runtime)
    if OWN_HEADER in headers:
        return None
    likely = [name for name in headers if engine.ENTRY_POINT in files.start_of(folder / name)]
    shipped, _unread = read_each_header(folder, headers, likely, target)
    if any(engine.ENTRY_POINT in header.functions for header in shipped.values()):
        return None
    exported = c_functions(runtime, is_runtime=True)
    declared = read_bindings(bindings, exported)
    if not declared.functions:
        return None
    if _VERSION_FUNCTION in exported:  # The bindings do not call it.
        prototype = c_api.revision_of(runtime).known_prototypes[_VERSION_FUNCTION]
        prototypes = {BINDINGS: {_VERSION_FUNCTION: prototype} | declared.functions}
        declared = structs.replace(declared, prototypes=prototypes)
    return header_text(declared, exported)


def wheel_bindings(runtime: Origin, downloads: Path) -> bytes | None:
    """The bindings beside a runtime, from the download cache. Empty if its wheel lacks them."""
    if not runtime.sha256 or not runtime.member:
        return None
    member = posixpath.join(posixpath.dirname(runtime.member), BINDINGS)
    download = downloads / runtime.sha256
    is_wheel = runtime.wheel or (runtime.location or "").endswith(".whl")
    return wheel_member(download, member) or (b"" if is_wheel and download.is_file() else None)


def _own_files(folder: Path) -> list[str]:
    """A folder below that has libraries is a bundle of its own."""
    names = [name for name in files.names_under(folder) if (folder / name).is_file()]
    other_bundles = tuple(
        f"{posixpath.dirname(name)}/" for name in names if "/" in name and is_named_as_library(name)
    )
    return [
        name for name in names if name not in RESERVED_NAMES and not name.startswith(other_bundles)
    ]


def c_functions(library: Library, *, is_runtime: bool) -> list[str]:
    if is_runtime or library.exports("LiteRtCreateEnvironment"):
        # Upstream's libraries also export internal C and Rust functions, which are not API.
        matches = library.symbols.matching(_UPSTREAM_GLOBS).values()
        exports = [symbol for each in matches for symbol in each.values()]
    else:
        exports = list(library.symbols.exports())
    functions = {symbol.name for symbol in exports if symbol.type in (STT_FUNC, STT_IFUNC)}
    return sorted(filter(_C_NAME.fullmatch, functions))
