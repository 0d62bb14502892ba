"""Failures that the user can act on. The command line prints them without a traceback."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from .addresses import redact


class BundlerError(Exception):
    """What went wrong and where, then the next step."""

    def __init__(self, problem: str, remedy: str) -> None:
        self.problem = redact(problem)
        self.remedy = redact(remedy)
        super().__init__(f"{self.problem}\n{self.remedy}")


class InTheWayError(BundlerError):
    """A file of the user's has a name that we need."""

    def __init__(self, path: object) -> None:
        super().__init__(
            f"{path} is in the way, and is not in the list of files that litert-bundler wrote.",
            "Move it away or remove it, and run again.",
        )


class ToolError(BundlerError):
    """A tool is there and does not work. That says nothing about a bundle, so dist/ must stay."""


class NotCheckedError(BundlerError):
    """Under --strict, a check that a bundle needs was not made."""


class NotPublishedError(BundlerError):
    """The server answered, and has no such file."""


_SHORTAGE_REMEDY = (
    "Raise the limits on memory and processes, or run one target at a time with `-n 1`."
)
_OS_REMEDIES = {
    errno.ENOMEM: _SHORTAGE_REMEDY,
    errno.EAGAIN: _SHORTAGE_REMEDY,
    errno.ENOSPC: "Free some disk space and run again.",
    errno.EDQUOT: "Free some disk space and run again.",
    errno.EFBIG: "Raise the limit on file size and run again.",
    errno.ENOENT: "Check the path and run again.",
}
_DEFAULT_OS_REMEDY = "Check the path and its permissions, and run again."


@contextmanager
def os_errors(location: object) -> Iterator[None]:
    """Report a failure of the file system, naming `location` where the system names no file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        path = error.filename2 or error.filename or location  # filename2: a rename's destination
        remedy = _OS_REMEDIES.get(error.errno or 0, _DEFAULT_OS_REMEDY)
        raise BundlerError(f"{path}: {error.strerror or error}.", remedy) from error
    except (MemoryError, RuntimeError, ImportError) as error:
        if shortage := as_shortage(error):
            raise shortage from error
        raise


def as_shortage(error: BaseException | None) -> BundlerError | None:
    """The message for an exception that says that this machine has run out of something."""
    if isinstance(error, MemoryError) or "failed to map segment" in str(error):
        return BundlerError("This machine ran out of memory.", _SHORTAGE_REMEDY)
    if "can't start new thread" in str(error):
        return BundlerError("This machine cannot start another thread.", _SHORTAGE_REMEDY)
    return None
