"""Android's public libraries, and the API level that added each of their symbols."""

import functools
import re

from ..host.files import DATA
from ..targets import Version

PUBLIC_LIBRARIES = {  # with the API level that added each
    "libc.so": 21,
    "libm.so": 21,
    "libdl.so": 21,
    "liblog.so": 21,
    "libz.so": 21,
    "libstdc++.so": 21,
    "libandroid.so": 21,
    "libjnigraphics.so": 21,
    "libEGL.so": 21,
    "libGLESv1_CM.so": 21,
    "libGLESv2.so": 21,
    "libGLESv3.so": 21,
    "libOpenSLES.so": 21,
    "libOpenMAXAL.so": 21,
    "libmediandk.so": 21,
    "libvulkan.so": 24,
    "libcamera2ndk.so": 24,
    "libaaudio.so": 26,
    "libnativewindow.so": 26,
    "libsync.so": 26,
    "libneuralnetworks.so": 27,
    "libamidi.so": 29,
    "libbinder_ndk.so": 29,
    "libicu.so": 31,
    "libnativehelper.so": 31,
}

_HEADING = re.compile(r"(?P<libraries>.+) since (?P<level>\d+)( on (?P<cpu>\w+))?")

_NUMBERED_TAG = re.compile(r"LIB[A-Z_]+(?P<level>\d\d)")
_LETTERED_TAGS = {
    "LIBC_N": 24,
    "LIBC_O": 26,
    "LIBC_OMR1": 27,
    "LIBC_P": 28,
    "LIBC_Q": 29,
    "LIBC_R": 30,
    "LIBC_S": 31,
    "LIBC_T": 33,
    "LIBC_U": 34,
    "LIBC_V": 35,
}


@functools.cache
def public_symbols(cpu: str) -> dict[str, dict[str, Version]]:
    """Symbol -> library -> the API level that added it there."""
    symbols: dict[str, dict[str, Version]] = {}
    owners: dict[str, Version] = {}
    for line in (DATA / "android_symbols.txt").read_text(encoding="ascii").splitlines():
        if line.startswith("#"):
            continue
        if heading := _HEADING.fullmatch(line):
            libraries = heading["libraries"].split() if heading["cpu"] in (None, cpu) else []
            owners = dict.fromkeys(libraries, (int(heading["level"]),))
        else:
            for name in line.split():
                symbols.setdefault(name, {}).update(owners)
    return symbols


def tag_level(tag: str) -> Version:
    """The API level that a version tag names, if any: 28 for LIBC_P, 36 for LIBC_36."""
    if numbered := _NUMBERED_TAG.fullmatch(tag):
        return (int(numbered["level"]),)
    if tag in _LETTERED_TAGS:
        return (_LETTERED_TAGS[tag],)
    return ()
