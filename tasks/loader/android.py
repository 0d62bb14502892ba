"""An Android device, as an app sees it."""

from collections.abc import Iterator

from ..elf.dynamic import Tag, VersionNeed
from ..elf.image import EM_X86_64, PT_TLS
from ..elf.library import Library
from ..elf.relocations import R_X86_64_TLSDESC, has_initial_exec_tls, relocation_types
from ..elf.symbols import STT_TLS, Symbol
from ..targets import Version
from .android_api import PUBLIC_LIBRARIES, public_symbols, tag_level
from .system import NEVER, Family, MinimumVersion, System, owners_by_family

_OLDEST_API = 21  # the first with 64-bit libraries
_OPENCL = Family(r"cl[A-Z]\w+", ("libOpenCL.so",))  # it counts only under `system_libraries`
_RELOCATION_FORMATS = {
    Tag.ANDROID_RELA: MinimumVersion((23,), "packed relocations"),
    Tag.ANDROID_RELR: MinimumVersion(
        (28,), "RELR relocations with Android's tags, which older devices silently skip"
    ),
    Tag.RELR: MinimumVersion((30,), "RELR relocations, which older devices silently skip"),
}
_GNU_HASH_ONLY = MinimumVersion((23,), "a GNU hash table with no DT_HASH")
_TLS = MinimumVersion((29,), "ELF thread-local storage")
_INITIAL_EXEC_TLS = MinimumVersion(
    NEVER, "initial-exec thread-local storage in a library that is opened with dlopen"
)
_X86_TLS_DESCRIPTORS = MinimumVersion(NEVER, "TLS descriptors on x86-64 (`-mtls-dialect=gnu2`)")


class Android(System):
    oldest_version = (_OLDEST_API,)

    def library_since(self, name: str) -> Version | None:
        if name in PUBLIC_LIBRARIES:
            return (PUBLIC_LIBRARIES[name],)
        return None

    def dependencies(self, name: str) -> tuple[str, ...]:
        if name == "libc++_shared.so":  # it has its own copy of all that libstdc++.so defines
            return ("libstdc++.so",)
        return ()

    def knows_symbols_of(self, name: str) -> bool:
        return name in PUBLIC_LIBRARIES or name in _OPENCL.libraries

    def owners(self, symbol: str, need: VersionNeed | None) -> dict[str, Version]:
        listed = public_symbols(self.target.cpu).get(symbol, {})
        if need and self.has(need.file):
            # The version tag proves that the library has the symbol, even if the table is too old
            # to list it.
            return {need.file: listed.get(need.file) or tag_level(need.name)}
        return listed or owners_by_family([_OPENCL], symbol)

    def accepts(self, definition: Symbol, provider: Library, need: VersionNeed | None) -> bool:
        if definition.unique:  # Bionic does not know STB_GNU_UNIQUE
            return False
        if need is None:
            return not definition.hidden
        versions = provider.dynamic.version_definitions
        version = versions.get(definition.version_index)
        if need.name in versions.values():
            return version == need.name
        return version is None  # a provider that lacks the version serves its unversioned symbols

    def feature_minimums(self, library: Library) -> Iterator[MinimumVersion]:
        tags = library.dynamic.values
        for tag, minimum in _RELOCATION_FORMATS.items():
            if tag in tags:
                yield minimum
        if Tag.HASH not in tags:
            yield _GNU_HASH_ONLY
        imports_tls = any(symbol.type == STT_TLS for symbol in library.symbols.imports)
        if imports_tls or library.image.segment(PT_TLS):
            yield _TLS
            if has_initial_exec_tls(library):
                yield _INITIAL_EXEC_TLS
            if library.image.machine == EM_X86_64 and R_X86_64_TLSDESC in relocation_types(library):
                yield _X86_TLS_DESCRIPTORS
