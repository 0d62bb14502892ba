"""Child processes: never through a shell, and never left behind."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import BundlerError
from ..text import last_lines
from . import cleanup

Command = Sequence[str | Path]

_START_REMEDY = "Check that it is installed, and may be run."
_GRACE_SECONDS = 5  # between SIGTERM and SIGKILL
_POLL_SECONDS = 0.01
_NULL_SIGNAL = 0  # delivers nothing, and only tests that the process exists


@dataclass(frozen=True)
class Completed:
    """How a child ended, and what it printed."""

    status: int | None  # None: it ran past its time limit
    stdout: str
    stderr: str

    @property
    def ending(self) -> str:
        if self.status is None:
            return "ran past its time limit"
        if self.status < 0:
            return f"was killed by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"

    def check(self, what: str, remedy: str) -> str:
        """Return the standard output if the child succeeded. Otherwise raise a BundlerError."""
        if self.status == 0:
            return self.stdout
        output = last_lines(self.stdout + self.stderr)
        if output:
            raise BundlerError(f"{what} {self.ending}:\n{output}", remedy)
        raise BundlerError(f"{what} {self.ending}.", remedy)


@dataclass
class _Group:
    """A child and whatever it has started. Once it has been waited for, the rest is let be."""

    leader: "subprocess.Popen[str]"
    deadline: float = 0

    def ask_to_stop(self) -> None:
        """SIGTERM comes first: Bazel needs time to stop compilers outside its process group."""
        if not self.deadline and self.leader.returncode is None:
            self.deadline = time.monotonic() + _GRACE_SECONDS
            self._signal(signal.SIGTERM)

    def stop(self) -> None:
        self.ask_to_stop()
        while self.deadline and self._signal(_NULL_SIGNAL):
            if time.monotonic() > self.deadline:
                self._signal(signal.SIGKILL)
                return
            time.sleep(_POLL_SECONDS)

    def _signal(self, number: int) -> bool:
        """Return whether the group still exists."""
        # A dead child is a member until it is reaped. Popen may be locked by a thread that is held.
        with suppress(ChildProcessError):
            os.waitpid(self.leader.pid, os.WNOHANG)
        try:
            os.killpg(self.leader.pid, number)
        except OSError:
            return False
        return True


def _environment_with(changes: Mapping[str, str | None]) -> dict[str, str]:
    environment = dict(os.environ)
    for name, value in changes.items():
        if value is None:
            environment.pop(name, None)
        else:
            environment[name] = value
    return environment


@contextmanager
def started(
    command: Command,
    *,
    remedy: str = _START_REMEDY,
    cwd: Path | None = None,
    env: Mapping[str, str | None] | None = None,
    stdin: int = subprocess.DEVNULL,
    stderr: int = subprocess.PIPE,
) -> Iterator["subprocess.Popen[str]"]:
    """Start a child in a session of its own, and stop it at the end of the block.

    `remedy` is the next step if the program cannot be started. `env` holds changes to our own
    environment, where a value of None removes the variable.
    """

    def start() -> _Group:
        try:
            child = subprocess.Popen(
                command,
                cwd=cwd,
                env=_environment_with(env or {}),
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            if str(error.filename) != str(command[0]):  # as when the machine is out of memory
                raise
            problem = f"{command[0]} cannot be started: {error.strerror}."
            raise BundlerError(problem, remedy) from None
        return _Group(child)

    with ExitStack() as pipes, cleanup.owning(start, _Group.stop, _Group.ask_to_stop) as group:
        yield pipes.enter_context(group.leader)


def run(
    command: Command,
    *,
    remedy: str = _START_REMEDY,
    cwd: Path | None = None,
    env: Mapping[str, str | None] | None = None,
    timeout: float | None = None,
    stderr: int = subprocess.PIPE,
) -> Completed:
    with started(command, remedy=remedy, cwd=cwd, env=env, stderr=stderr) as child:
        try:
            output, errors = child.communicate(timeout=timeout)
        except subprocess.TimeoutExpired as expired:
            return Completed(None, _decoded(expired.stdout), _decoded(expired.stderr))
        return Completed(child.returncode, output, errors or "")


def _decoded(output: bytes | None) -> str:
    return (output or b"").decode(errors="replace")
