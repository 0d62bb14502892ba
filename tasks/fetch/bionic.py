"""Downloads the built-in Android sysroots. Only `fetch-bionic` does so."""

from functools import partial
from pathlib import Path
from typing import IO

from ..errors import BundlerError
from ..host import files, log
from ..host.android_sysroots import BUILT_IN, VARIABLE, PinnedFile
from . import http
from .store import Store

_REMEDY = (
    "Check the network and any proxy, and run again. Or name your own Android sysroot in "
    f"{VARIABLE}, as docs/smoke.md describes."
)


def fetch_sysroots(store: Store) -> None:
    for sysroot in BUILT_IN.values():
        for pin in sysroot.values():
            store.keep(pin.sha256, partial(_receive, pin))


def _receive(pin: PinnedFile, path: Path, stream: IO[bytes]) -> None:
    log.fetching(pin.url)
    try:
        http.download(pin.url, stream, pin.size, http.Request(has_digest=True))
    except BundlerError as error:
        raise BundlerError(error.problem, _REMEDY) from error
    stream.flush()
    if (digest := files.sha256(path)) != pin.sha256:
        raise BundlerError(
            f"{pin.url} is not what is pinned.\n"
            f"  pinned   sha256 {pin.sha256}\n  received sha256 {digest}",
            _REMEDY,
        )
