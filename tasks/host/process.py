"""Child processes: never through a shell, and never left behind."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from ..errors import BundlerError, ToolError
from ..text import last_lines
from . import cleanup
from .capture import DEFAULT_LIMIT, Capture

Command = Sequence[str | Path]

_START_REMEDY = "Check that it is installed, and may be run."
_GRACE_SECONDS = 5  # between SIGTERM and SIGKILL
_POLL_SECONDS = 0.01
_LAST_OUTPUT_SECONDS = 0.2  # for what a filter such as `tee` still holds when the child ends
_LEFTOVER_SECONDS = 1  # for such a filter to end by itself
_READ_SIZE = 1024 * 1024  # more than a pipe holds
_NULL_SIGNAL = 0  # delivers nothing, and only tests that the process exists

# SIGKILL gives us no time to stop a child, but it closes our end of this program's input.
# pkill also reaches a program that has made a group of its own, as `timeout` does.
_KILL = 'kill -s KILL -- "-$group"; pkill -KILL -s "$group"'
_GUARD = ("/bin/sh", "-c", f"if read group && ! read dismissed; then {_KILL}; fi")


@dataclass(frozen=True)
class Completed:
    """How a child ended, and what it printed."""

    status: int | None  # None: it ran past its time limit
    stdout: str
    stderr: str
    left_running: tuple[str, ...] = ()  # the programs that it started, and that had to be stopped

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
    """A child and whatever it has started."""

    leader: "subprocess.Popen[str]"
    guard: "subprocess.Popen[bytes]"
    deadline: float = 0
    is_stopped: bool = False

    def ask_to_stop(self) -> None:
        """SIGTERM comes first: Bazel needs time to stop compilers outside its process group."""
        if not self.deadline:
            self.deadline = time.monotonic() + _GRACE_SECONDS
            self._signal(signal.SIGTERM)

    def stop(self) -> None:
        self.ask_to_stop()
        while not self.is_stopped and self._signal(_NULL_SIGNAL):
            if time.monotonic() > self.deadline:
                self._signal(signal.SIGKILL)
                break
            time.sleep(_POLL_SECONDS)
        self.is_stopped = True
        _tell(self.guard, "dismissed")

    def _signal(self, number: int) -> bool:
        """Return whether the group still exists."""
        # A dead child is a member until it is reaped. Popen may be locked by a thread that is held.
        if self.leader.returncode is None:
            with suppress(ChildProcessError):
                os.waitpid(self.leader.pid, os.WNOHANG)
        try:
            os.killpg(self.leader.pid, number)
        except OSError:
            return False
        return True


def _tell(guard: "subprocess.Popen[bytes]", line: object) -> None:
    with suppress(BrokenPipeError, ValueError):  # It has been dismissed already.
        cast(IO[bytes], guard.stdin).write(f"{line}\n".encode())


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
    """Start a child in a session of its own, and stop that at the end of the block.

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
            raise ToolError(problem, remedy) from None
        _tell(guard, child.pid)
        return _Group(child, guard)

    nowhere = subprocess.DEVNULL
    guard = subprocess.Popen(
        _GUARD,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=nowhere,
        stderr=nowhere,
        cwd="/",
        start_new_session=True,
    )
    with (
        guard,
        ExitStack() as pipes,
        cleanup.owning(start, _Group.stop, _Group.ask_to_stop) as group,
    ):
        yield pipes.enter_context(group.leader)


def run(
    command: Command,
    *,
    remedy: str = _START_REMEDY,
    cwd: Path | None = None,
    env: Mapping[str, str | None] | None = None,
    timeout: float | None = None,
    stderr: int = subprocess.PIPE,
    limit: int | None = DEFAULT_LIMIT,
    write: Callable[[str], object] | None = None,
    name_leftovers: bool = False,
) -> Completed:
    """Run a child to its end. Whatever it has left running is then stopped.

    Of each stream, only the first and the last `limit` bytes are kept. `write` gets the standard
    output as it comes, which is then not in the result. `name_leftovers` fills in `left_running`.
    """
    output: list[str] = []
    errors: list[str] = []
    with started(command, remedy=remedy, cwd=cwd, env=env, stderr=stderr) as child:
        sinks = [(child.stdout, write or output.append), (child.stderr, errors.append)]
        captures = {pipe.fileno(): Capture(sink, limit) for pipe, sink in sinks if pipe}
        status = _read_until_it_ends(child, captures, timeout)
        leftovers = _stop_leftovers(child.pid) if name_leftovers else ()
    for capture in captures.values():
        capture.close()
    return Completed(status, "".join(output), "".join(errors), leftovers)


def _stop_leftovers(session: int) -> tuple[str, ...]:
    """Stop what still runs in a child's session after a short wait, and return the names."""
    import psutil  # only builds need it

    def running() -> list[psutil.Process]:
        found = []
        for each in psutil.process_iter(["name", "status"]):
            with suppress(OSError):
                if os.getsid(each.pid) == session and each.info["status"] != psutil.STATUS_ZOMBIE:
                    found.append(each)
        return found

    deadline = time.monotonic() + _LEFTOVER_SECONDS
    while (leftovers := running()) and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
    for each in leftovers:  # It may have left the child's process group, as `timeout` does.
        with suppress(psutil.Error):
            each.terminate()
    return tuple(sorted({each.info["name"] for each in leftovers}))


def _read_until_it_ends(
    child: "subprocess.Popen[str]", captures: Mapping[int, Capture], timeout: float | None
) -> int | None:
    """The child's status. The pipes cannot tell its end, since a daemon may have inherited them."""
    deadline = time.monotonic() + timeout if timeout else None
    has_ended = False
    with selectors.DefaultSelector() as pipes:
        for descriptor in captures:
            pipes.register(descriptor, selectors.EVENT_READ)
        while pipes.get_map():
            is_last_round = deadline is not None and time.monotonic() > deadline
            for key, _events in pipes.select(_POLL_SECONDS * 5):
                if data := os.read(key.fd, _READ_SIZE):
                    captures[key.fd].add(data)
                else:
                    pipes.unregister(key.fd)
            if is_last_round:
                break
            if not has_ended and child.poll() is not None:
                has_ended, deadline = True, time.monotonic() + _LAST_OUTPUT_SECONDS
    with suppress(subprocess.TimeoutExpired):
        child.wait(deadline and deadline - time.monotonic())
    return child.returncode
