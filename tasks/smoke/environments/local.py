"""Starting the runner on this machine, for every run environment but a device."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...errors import os_errors
from ...host import files, process
from .base import BUNDLE, MODEL, REQUEST, Job

# With these the user's environment could supply a library that the bundle lacks.
_WITHOUT_HELP = dict.fromkeys(
    ["LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT", "QEMU_SET_ENV", "APP_PUBLIC"]
)
_WITHOUT_TOKENS = dict.fromkeys(["HF_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"])  # It runs others' code.
# A limit cannot be set safely between fork and exec in a Python program that has threads.
_WITHOUT_CORE_FILE = ("/bin/sh", "-c", 'ulimit -c 0 && exec "$@"', "sh")


def start(command: process.Command, seconds: int, folder: Path | None = None) -> process.Completed:
    return process.run(
        [*_WITHOUT_CORE_FILE, *command],
        cwd=folder,
        env=_WITHOUT_HELP | _WITHOUT_TOKENS,
        timeout=seconds,
    )


@contextmanager
def working_directory(job: Job) -> Iterator[Path]:
    with os_errors(job.runner), files.scratch() as folder:
        Path(folder, BUNDLE).symlink_to(job.bundle.resolve(strict=True))
        if job.model:
            Path(folder, MODEL).symlink_to(job.model.resolve(strict=True))
        if job.request:
            Path(folder, REQUEST).write_bytes(job.request)
        yield folder
