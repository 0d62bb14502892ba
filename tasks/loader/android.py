"""An Android device, as an app sees it."""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

from ..elf.dynamic import Tag, VersionNeed
from ..elf.image import PT_TLS, MalformedError
from ..elf.library import Library, read_library
from ..elf.relocations import has_initial_exec_tls
from ..elf.symbols import STT_TLS, Symbol
from ..errors import BundlerError
from ..host.toolchain.programs import Ndk
from ..targets import Target, Version
from .android_api import FAMILIES, LIBC_TAGS, LINUX_ONLY, NOT_IN_BIONIC, PUBLIC_LIBRARIES
from .libc_symbols import libc_symbols
from .system import NEVER, Floor, System, owners_by_family

_OLDEST_API = 21  # the first with 64-bit libraries
_RELOCATION_FORMATS = {
    Tag.ANDROID_RELA: Floor((23,), "packed relocations"),
    Tag.ANDROID_RELR: Floor(
        (28,), "RELR relocations with Android's tags, which older devices silently skip"
    ),
    Tag.RELR: Floor((30,), "RELR relocations, which older devices silently skip"),
}
_GNU_HASH_ONLY = Floor((23,), "a GNU hash table with no DT_HASH")
_TLS = Floor((29,), "ELF thread-local storage")
_INITIAL_EXEC_TLS = Floor(
    NEVER, "initial-exec thread-local storage in a library that is opened with dlopen"
)


class Android(System):
    baseline = (_OLDEST_API,)

    def __init__(self, target: Target, ndk: Ndk | None) -> None:
        super().__init__(target)
        # Each API level with the NDK's folder of stub libraries for it, oldest first.
        self.stubs = tuple(ndk.stubs(target).items()) if ndk else ()
        if not self.stubs:
            self.always_versioned = ("libc.so", "libm.so", "libdl.so")

    def library_since(self, name: str) -> Version | None:
        if name in PUBLIC_LIBRARIES:
            return (PUBLIC_LIBRARIES[name],)
        return None

    def dependencies(self, name: str) -> tuple[str, ...]:
        if name == "libc++_shared.so":  # it has its own copy of all that libstdc++.so defines
            return ("libstdc++.so",)
        return ()

    def knows_symbols_of(self, name: str) -> bool:
        if self.stubs:
            return name in PUBLIC_LIBRARIES
        return name == "libm.so" or any(name in family.libraries for family in FAMILIES)

    def owners(self, symbol: str, need: VersionNeed | None) -> dict[str, Version]:
        by_stubs = _stub_symbols(self.stubs).get(symbol, {})
        if need and self.has(need.file):
            # The version tag proves that the library has the symbol, even if this NDK is too old
            # to list it. What else we know can only raise the tag's level.
            known = by_stubs or owners_by_family(FAMILIES, symbol)
            return {need.file: max(_tag_level(need.name), known.get(need.file, ()))}
        if self.stubs:
            return by_stubs
        return owners_by_family(FAMILIES, symbol) or self._guess_from_other_libcs(symbol)

    def _guess_from_other_libcs(self, symbol: str) -> dict[str, Version]:
        """Bionic is taken to have what glibc and FreeBSD share, and Linux's own calls."""
        in_freebsd = symbol in libc_symbols("freebsd", "x86_64-freebsd-none")
        if not in_freebsd and not re.fullmatch(LINUX_ONLY, symbol):
            return {}
        if re.fullmatch(NOT_IN_BIONIC, symbol):
            return {}
        owners: dict[str, Version] = {}
        for name in libc_symbols("glibc", f"{self.target.cpu}-linux-gnu").get(symbol, {}):
            # Bionic's libc also holds what glibc keeps in libpthread, librt and the rest.
            owner = "libm.so" if name == "m" else "libc.so"
            owners[owner] = ()
        return owners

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

    def feature_floors(self, library: Library) -> Iterator[Floor]:
        tags = library.dynamic.values
        for tag, floor in _RELOCATION_FORMATS.items():
            if tag in tags:
                yield floor
        if Tag.HASH not in tags:
            yield _GNU_HASH_ONLY
        imports_tls = any(symbol.type == STT_TLS for symbol in library.symbols.imports)
        if imports_tls or library.image.segment(PT_TLS):
            yield _TLS
            if has_initial_exec_tls(library):
                yield _INITIAL_EXEC_TLS


@functools.cache
def _stub_symbols(stubs: tuple[tuple[int, Path], ...]) -> dict[str, dict[str, Version]]:
    """Symbol -> library -> the first level whose stub has it."""
    symbols: dict[str, dict[str, Version]] = {}
    oldest = min(dict(stubs), default=None)
    for level, folder in stubs:
        # A symbol in the oldest stubs may be older still, so it sets no floor.
        since = () if level == oldest else (level,)
        for library in PUBLIC_LIBRARIES:
            for symbol in _stub_exports(folder / library):
                owners = symbols.setdefault(symbol.name, {})
                owners.setdefault(library, since)
    return symbols


def _stub_exports(path: Path) -> list[Symbol]:
    if not path.exists():
        return []
    try:
        return list(read_library(path).symbols.exports())
    except MalformedError as error:
        raise BundlerError(f"{path}: {error}.", "Install the NDK again.") from None


def _tag_level(tag: str) -> Version:
    """The API level of a version tag: 28 for LIBC_P, 36 for LIBC_36."""
    suffix = tag.removeprefix("LIBC_")
    if re.fullmatch("[0-9]{2}", suffix):
        return (int(suffix),)
    return (LIBC_TAGS.get(suffix, _OLDEST_API),)
