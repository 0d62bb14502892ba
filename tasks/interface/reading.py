"""Reads the interface of a bundle from its files."""

import posixpath
import re
from pathlib import Path

from .. import engine
from ..elf.library import Library
from ..elf.symbols import STT_FUNC, STT_IFUNC
from ..engine import c_api
from ..host import files
from ..host.archives.wheel import wheel_member
from ..loader.bundle import Bundle
from ..manifests.archive import Origin
from ..pins.model import RESERVED_NAMES
from ..targets import is_named_as_library
from .bindings import BINDINGS, read_bindings
from .headers import read_headers
from .record import Declarations, Interface

_UPSTREAM_GLOBS = ("litert_lm_?*", "LiteRt[A-Z]*")
_C_NAME = re.compile(r"[A-Za-z]\w*")


def interface_of(folder: Path, bundle: Bundle, bindings: bytes | None = None) -> Interface:
    """`bindings` came with the runtime. In a wheel, they are found beside it."""
    runtime = engine.find_runtime(bundle.libraries.values())
    names = _own_files(folder)
    offered: dict[str, list[str]] = {name: [] for name in sorted(names)}
    for name, library in bundle.libraries.items():
        if name in offered:
            offered[name] = _c_api(library, is_runtime=library is runtime)
    if bindings is None and BINDINGS in names:
        bindings = (folder / BINDINGS).read_bytes()
    shape, is_certain, wheel = None, False, Declarations()
    if runtime and runtime.exports(engine.ENTRY_POINT):
        shape, is_certain = c_api.shape_of(runtime), c_api.is_shape_certain(runtime)
    if runtime and bindings:
        wheel = read_bindings(bindings, offered.get(runtime.name, ()))
    return Interface(
        target=bundle.target.name,
        runtime=runtime.name if runtime else None,
        c_abi=shape.since if shape else None,
        c_abi_is_certain=is_certain,
        files=offered,
        headers=read_headers(folder, sorted(names), bundle.target),
        wheel=wheel,
    )


def wheel_bindings(runtime: Origin, downloads: Path) -> bytes | None:
    """The bindings beside a runtime that came from a wheel, if the download cache has that."""
    if not runtime.sha256 or not runtime.member:
        return None
    member = posixpath.join(posixpath.dirname(runtime.member), BINDINGS)
    return wheel_member(downloads / runtime.sha256, member)


def _own_files(folder: Path) -> list[str]:
    """A folder below that has libraries is a bundle of its own."""
    names = [name for name in files.names_under(folder) if (folder / name).is_file()]
    other_bundles = tuple(
        f"{posixpath.dirname(name)}/" for name in names if "/" in name and is_named_as_library(name)
    )
    return [
        name for name in names if name not in RESERVED_NAMES and not name.startswith(other_bundles)
    ]


def _c_api(library: Library, *, is_runtime: bool) -> list[str]:
    if is_runtime or library.exports("LiteRtCreateEnvironment"):
        # Upstream's libraries also export internal C and Rust functions, which are not API.
        matches = library.symbols.matching(_UPSTREAM_GLOBS).values()
        exports = [symbol for each in matches for symbol in each.values()]
    else:
        exports = list(library.symbols.exports())
    functions = {symbol.name for symbol in exports if symbol.type in (STT_FUNC, STT_IFUNC)}
    return sorted(filter(_C_NAME.fullmatch, functions))
