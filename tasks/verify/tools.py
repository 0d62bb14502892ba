"""The outside programs that verification uses."""

from dataclasses import dataclass
from pathlib import Path

from ..host.toolchain.programs import find_strip, optional_ndk, require_readelf


@dataclass(frozen=True)
class Tools:
    readelf: Path
    strip: Path | None = None
    scratch: Path | None = None  # the folder for stripped copies
    cache: Path | None = None  # the compiler's; without one the runner is built each time
    downloads: Path | None = None  # the cache, which may hold the built-in Android sysroots

    @classmethod
    def find(
        cls, pinned_ndk: str | None = None, scratch: Path | None = None, cache: Path | None = None
    ) -> "Tools":
        """An NDK only lends its programs, where PATH lacks them."""
        ndk = optional_ndk(pinned_ndk)
        return cls(require_readelf(ndk), find_strip(ndk), scratch, cache)
