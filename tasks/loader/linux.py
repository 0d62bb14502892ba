"""A glibc distribution."""

from collections.abc import Iterator

from ..elf.dynamic import Tag, VersionNeed
from ..elf.image import PT_TLS
from ..elf.library import Library
from ..elf.relocations import has_initial_exec_tls
from ..elf.symbols import Symbol
from ..targets import Target, Version
from .libc_symbols import libc_symbols
from .manylinux import RELR_SINCE, version_since
from .system import NEVER, Family, MinimumVersion, System, owners_by_family

_LOADERS = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}
GLIBC_LIBRARIES = {
    "c": "libc.so.6",
    "m": "libm.so.6",
    "dl": "libdl.so.2",
    "pthread": "libpthread.so.0",
    "rt": "librt.so.1",
    "util": "libutil.so.1",
    "resolv": "libresolv.so.2",
}
_ON_EVERY_DISTRIBUTION = (
    "libstdc++.so.6",
    "libgcc_s.so.1",
    "libz.so.1",
    "libmvec.so.1",
    "libanl.so.1",
)

_ZLIB = (
    r"(de|in)flate([A-Z_]\w*)?|(un)?compress(2|Bound)?|(crc|adler)32(_z|_combine\w*)?"
    r"|gz[a-z_0-9]+|zError|zlib[A-Z]\w+|get_crc_table"
)
_FAMILIES = (
    Family(
        r"_Z(T[VIST])?N?[KR]*(St(?!3__[u12]|6__ndk1)|S[absiod]|9__gnu_cxx|10__cxxabiv1).*"
        r"|_Z(n[wa]|d[la]|TI[a-z]$).*",
        ("libstdc++.so.6",),
    ),
    Family(r"__cxa_\w+|__gxx_personality_v0|__dynamic_cast|__once_proxy", ("libstdc++.so.6",)),
    Family(r"_Unwind_\w+|__\w+[sdtx][icf][234]", ("libgcc_s.so.1",)),
    Family(_ZLIB, ("libz.so.1",)),
    Family(r"vk[A-Z]\w+", ("libvulkan.so.1",)),
    Family(r"egl[A-Z]\w+", ("libEGL.so.1",)),
    Family(r"gl[A-Z]\w+", ("libGLESv2.so.2", "libGL.so.1", "libOpenGL.so.0")),
    Family(r"cl[A-Z]\w+", ("libOpenCL.so.1",)),
)

_SPARE_STATIC_TLS = 1664  # the bytes that glibc reserves for libraries opened with dlopen
_OLDEST_VERSION_INDEX = 2  # indexes 0 and 1 mean that a symbol has no version


def _first_use(library: Library, need: VersionNeed) -> str:
    """An import that asks for this version, or the version's name if none does."""
    for symbol in library.symbols.imports:
        if symbol.version_index == need.index:
            return f"{symbol.name}@{need.name}"
    return need.name


class Linux(System):
    oldest_version = (2, 17)
    always_versioned = ("libstdc++.so.6", "libgcc_s.so.1")

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self._glibc = {**GLIBC_LIBRARIES, "ld": _LOADERS[target.cpu]}
        self.always_loaded = (self._glibc["c"], self._glibc["ld"])

    def library_since(self, name: str) -> Version | None:
        if name in self._glibc.values() or name in _ON_EVERY_DISTRIBUTION:
            return ()
        return None

    def dependencies(self, name: str) -> tuple[str, ...]:
        if name == "libstdc++.so.6":
            return ("libm.so.6", "libgcc_s.so.1")
        return ()

    def knows_symbols_of(self, name: str) -> bool:
        if self.library_since(name) is not None:
            return True
        return any(name in family.libraries for family in _FAMILIES)

    def owners(self, symbol: str, need: VersionNeed | None) -> dict[str, Version]:
        if need and self.has(need.file):
            since = () if need.weak else version_since(need.name, self.target.cpu)
            return {need.file: since}
        if in_glibc := libc_symbols("glibc", f"{self.target.cpu}-linux-gnu").get(symbol):
            return {self._glibc[name]: since for name, since in in_glibc.items()}
        return owners_by_family(_FAMILIES, symbol)

    def accepts(self, definition: Symbol, provider: Library, need: VersionNeed | None) -> bool:
        if need is None:
            # The default version serves, and so does the oldest one even where it is hidden.
            return not definition.hidden or definition.version_index <= _OLDEST_VERSION_INDEX
        version = provider.dynamic.version_definitions.get(definition.version_index)
        if version is None:
            return not definition.hidden
        return version == need.name

    def feature_minimums(self, library: Library) -> Iterator[MinimumVersion]:
        # glibc checks each needed version, even one that only weak symbols use.
        for need in library.linkage.version_needs:
            if not need.weak and self.has(need.file):
                yield MinimumVersion(
                    version_since(need.name, self.target.cpu), _first_use(library, need)
                )
        tags = library.dynamic.values
        if Tag.RELR in tags:
            yield MinimumVersion(RELR_SINCE, "RELR relocations")
        if Tag.ANDROID_RELA in tags or Tag.ANDROID_RELR in tags:
            yield MinimumVersion(NEVER, "Android's packed relocations")
        tls = library.image.segment(PT_TLS)
        if tls and tls.size > _SPARE_STATIC_TLS and has_initial_exec_tls(library):
            storage = f"{tls.size} bytes of initial-exec thread-local storage"
            yield MinimumVersion(NEVER, f"{storage}, more than dlopen has room for")
