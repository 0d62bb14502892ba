"""The symbol versions that every distribution with a given glibc has, by the manylinux policies."""

import re

from ..targets import Version, parse_version
from .system import NEVER

RELR_SINCE = (2, 36)
NEWER_THAN_KNOWN = (2, 42)  # the glibc assumed for a symbol version that is not listed here

# What a wheel with a manylinux tag may take from the system, beyond what every distribution has.
POLICY_LIBRARIES = (
    "libGL.so.1",
    "libICE.so.6",
    "libSM.so.6",
    "libX11.so.6",
    "libXext.so.6",
    "libXrender.so.1",
    "libatomic.so.1",
    "libexpat.so.1",
    "libglib-2.0.so.0",
    "libgobject-2.0.so.0",
    "libgthread-2.0.so.0",
    "libnsl.so.1",
)

# For each family of versions: each glibc at which its ceiling rises, with the new ceiling.
_Ceilings = dict[str, dict[str, str]]
_X86_64: _Ceilings = {
    "GLIBCXX": {
        "2.17": "3.4.19",
        "2.24": "3.4.22",
        "2.27": "3.4.24",
        "2.31": "3.4.28",
        "2.34": "3.4.29",
        "2.35": "3.4.30",
        "2.39": "3.4.33",
    },
    "CXXABI": {
        "2.17": "1.3.7",
        "2.24": "1.3.10",
        "2.27": "1.3.11",
        "2.31": "1.3.12",
        "2.34": "1.3.13",
        "2.39": "1.3.15",
    },
    "GCC": {"2.17": "4.8.0", "2.27": "7.0.0", "2.35": "12.0.0", "2.39": "14.0.0"},
    "LIBATOMIC": {"2.24": "1.2"},
    "ZLIB": {"2.17": "1.2.5.2", "2.27": "1.2.9", "2.37": "1.2.12"},
}
_AARCH64: _Ceilings = {
    "GLIBCXX": {**_X86_64["GLIBCXX"], "2.26": "3.4.24"},
    "CXXABI": {**_X86_64["CXXABI"], "2.26": "1.3.11"},
    "GCC": {"2.17": "4.7.0", "2.26": "7.0.0", "2.34": "11.0", "2.39": "14.0.0"},
    "LIBATOMIC": {"2.17": "1.0", "2.24": "1.2"},
    "ZLIB": _X86_64["ZLIB"],
}
_CEILINGS = {"x86_64": _X86_64, "aarch64": _AARCH64}

_UNNUMBERED: dict[str, Version] = {
    "GLIBC_PRIVATE": NEVER,
    "GLIBC_ABI_DT_RELR": RELR_SINCE,
    "CXXABI_FLOAT128": (2, 24),
}


def version_since(name: str, cpu: str) -> Version:
    """The glibc from which on distributions have a symbol version, such as GLIBCXX_3.4.30."""
    if name in _UNNUMBERED:
        return _UNNUMBERED[name]
    family, _, number = name.partition("_")
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,3})+", number):
        return NEWER_THAN_KNOWN if family == "GLIBC" else ()
    version = parse_version(number)
    if family == "GLIBC":
        return version[:2]
    if family not in _CEILINGS[cpu]:
        return ()
    sufficient = []
    for glibc, ceiling in _CEILINGS[cpu][family].items():
        if version <= parse_version(ceiling):
            sufficient.append(parse_version(glibc))
    return min(sufficient, default=NEWER_THAN_KNOWN)
