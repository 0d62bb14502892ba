"""What every place is asked to do, and what it promises."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ...host.process import Completed

# Names in the runner's working directory. They are the same in every place, so arguments are too.
BUNDLE = "bundle"
MODEL = "model.litertlm"


@dataclass(frozen=True)
class Job:
    """One run of the runner."""

    runner: Path
    bundle: Path  # a folder, which may hold symbolic links
    model: Path | None
    arguments: Sequence[str]
    seconds: int  # the time limit


class CannotRunError(Exception):
    """A bundle cannot be tried here. The message is a clause that includes the next step."""


class Place(Protocol):
    @property
    def name(self) -> str:
        """`host`, `qemu`, or a device's serial."""

    @property
    def description(self) -> str:
        """What kind of machine this is, for the user."""

    @property
    def has_gpu(self) -> bool:
        """Whether the GPU backend is worth trying. Only a run shows that there is an adapter."""

    def missing_libraries(self, names: Iterable[str]) -> list[str]:
        """Those of the named system libraries that cannot be loaded here."""

    def run(self, job: Job) -> Completed:
        """Run the runner in a private working directory that holds BUNDLE, and MODEL if any.

        The status is the runner's own: negative for a signal, and None past the time limit.
        A failure of the place itself raises a BundlerError.
        """
