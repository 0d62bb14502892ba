"""Programs that open libraries as extensions, and what those libraries can count on from them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from ..elf.library import Library


@dataclass(frozen=True)
class HostProgram:
    name: str
    is_extension: Callable[[Library], bool]  # whether a library is made for this program to open
    symbols: str  # a pattern for the names that it exports
    linux_libraries: tuple[str, ...]  # the system libraries that it has loaded on Linux
    android_library: str  # a pattern for the library that holds it in an Android app
    is_android_program: bool = False  # it also runs as an executable, whose exports Bionic searches

    def exports(self, symbol: str) -> bool:
        return re.fullmatch(self.symbols, symbol) is not None

    def is_android_library(self, name: str) -> bool:
        return bool(name) and re.fullmatch(self.android_library, name) is not None


def _is_python_module(library: Library) -> bool:
    module = library.name.partition(".")[0]
    return library.exports(f"PyInit_{module}")


def _is_node_addon(library: Library) -> bool:
    return library.name.endswith(".node") or library.exports("napi_register_module_v1")


def _is_bare_addon(library: Library) -> bool:
    return library.name.endswith(".bare")


PYTHON = HostProgram(
    name="the Python interpreter",
    is_extension=_is_python_module,
    symbols=r"_?Py\w+",
    linux_libraries=("libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1"),
    android_library=r"libpython3(\.\d+t?)?\.so",
)
NODE = HostProgram(
    name="Node.js",
    is_extension=_is_node_addon,
    # Its C interfaces, and the mangled names of its C++ namespaces.
    symbols=r"(napi|node|uv)_\w+|_Z(T[VIS])?NK?(2v8|4node|5cppgc|12v8_inspector)\w+",
    linux_libraries=(
        "libm.so.6",
        "libdl.so.2",
        "libpthread.so.0",
        "libstdc++.so.6",
        "libgcc_s.so.1",
    ),
    android_library=r"libnode\.so",
    is_android_program=True,
)
BARE = HostProgram(
    name="the Bare runtime",
    is_extension=_is_bare_addon,
    symbols=r"(js|bare|napi|uv)_\w+",
    linux_libraries=("libm.so.6",),
    android_library=r"libbare-kit\.so",
    is_android_program=True,
)
# The last that fits a library counts. A Bare add-on may have Node's entry point too.
_HOST_PROGRAMS = (PYTHON, NODE, BARE)


def is_opened_by_path(library: Library) -> bool:
    """Whether it is a module or an add-on, for which no library ever asks by name."""
    return any(host.is_extension(library) for host in _HOST_PROGRAMS)


def find_hosts(
    libraries: Iterable[Library], *, in_wheel: bool, in_app: bool = False
) -> dict[Library, HostProgram]:
    """The program that opens each library, where that is known. In a wheel, Python opens all.

    In a finished Android app, the host is a library, whose exports only DT_NEEDED leads to.
    """
    hosts = {}
    for library in libraries:
        if in_wheel:
            hosts[library] = PYTHON
        for host in _HOST_PROGRAMS:
            if host.is_extension(library):
                hosts[library] = host
        if in_app and library in hosts:
            hosts[library] = replace(hosts[library], is_android_program=False)
    return hosts
