"""The base class of the run environments, and the job that each is given."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import ToolError, os_errors
from ...host.process import Completed
from .app import App

# Names in the runner's working directory. They are the same everywhere, so arguments are too.
BUNDLE = "bundle"
MODEL = "model.litertlm"
REQUEST = "request"

ANDROID_LOADER = "/system/bin/linker64"
RUNNER_HAS_SPOKEN = "@runner "  # the start of each record that it prints


@dataclass(frozen=True)
class Job:
    """One run of the runner."""

    runner: Path
    bundle: Path  # a folder, which may hold symbolic links
    model: Path | None
    arguments: Sequence[str]
    seconds: int  # the time limit
    app: App | None = None  # for Android
    isolated: bool = True  # whether to keep the app from the system's private libraries
    cache: Path | None = None  # the compiler's, for an environment that builds stubs
    request: bytes = b""  # the content of REQUEST


def cache_bytes(model: Path) -> int:
    """Room enough for a model's weight cache, which holds its weights in another layout."""
    with os_errors(model):
        return 2 * model.stat().st_size


class CannotRunError(Exception):
    """A bundle cannot be tried here. The message is a clause that includes the next step."""


class NotStartedError(ToolError):
    """The runner does not start. It may start in `fallback`, a less demanding environment."""

    def __init__(self, problem: str, remedy: str, fallback: "RunEnvironment | None") -> None:
        super().__init__(problem, remedy)
        self.fallback = fallback


class RunEnvironment(ABC):
    has_gpu = False
    """Whether the GPU backend is worth trying. Only a run shows that there is an adapter."""

    @property
    @abstractmethod
    def name(self) -> str:
        """`host`, `qemu`, `bionic`, or a device's serial."""

    @property
    @abstractmethod
    def description(self) -> str:
        """What kind of machine this is, for the user."""

    @property
    def label(self) -> str:
        """What tells it from the target's other environments, in a message."""
        return self.name

    @property
    def is_emulated(self) -> bool:
        return False

    @property
    def page_size(self) -> int | None:
        """The size that the environment is built for, which an emulator may not give it."""
        return None

    @property
    def uses_host_cpu(self) -> bool:
        return False

    def missing_libraries(self, names: Iterable[str]) -> list[str]:
        """Those of the named system libraries that are known not to load here."""
        return []

    def lacks(self, libraries: Iterable[str]) -> "CannotRunError":
        """The error for some `missing_libraries`."""
        return CannotRunError(f"the {self.name} lacks {', '.join(libraries)} (install that)")

    @abstractmethod
    def run(self, job: Job) -> Completed:
        """Run the runner in a private working directory that holds BUNDLE, MODEL and REQUEST.

        The status is the runner's own: negative for a signal, and None past the time limit.
        A failure of the environment itself raises a ToolError, and a run that turns out to say
        nothing of the bundle raises a CannotRunError.
        """
