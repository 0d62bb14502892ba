"""The outside programs that verification uses."""

from dataclasses import dataclass
from pathlib import Path

from ..host.toolchain.programs import Ndk, find_ndk, find_strip, optional_ndk, require_readelf
from ..targets import Target


@dataclass(frozen=True)
class Tools:
    readelf: Path
    strip: Path | None = None
    ndk: Ndk | None = None
    scratch: Path | None = None  # the folder for stripped copies
    cache: Path | None = None  # the compiler's; without one the runner is built each time
    pinned_ndk: str | None = None

    @classmethod
    def find(
        cls, pinned_ndk: str | None = None, scratch: Path | None = None, cache: Path | None = None
    ) -> "Tools":
        ndk = optional_ndk(pinned_ndk)
        return cls(require_readelf(ndk), find_strip(ndk), ndk, scratch, cache, pinned_ndk)

    def ndk_for(self, target: Target) -> Ndk | None:
        """For Android, an NDK that was asked for and is missing is an error, not a weaker check."""
        if target.android and not self.ndk:
            return find_ndk(self.pinned_ndk)
        return self.ndk
