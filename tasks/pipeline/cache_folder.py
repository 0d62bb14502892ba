"""Which files in cache/ are ours. The user may have had that folder first, and may go on using it.

We hide from git, and remove, only what the patterns here match.
"""

from contextlib import suppress
from pathlib import Path

from ..errors import InTheWayError
from ..host import files
from ..targets import TARGETS

LOCK = ".litert-bundler.lock"
EDITED = "edited-in-dist"

_SHA256 = "?" * 64
_COMMIT = "?" * 40
_TEMPORARY = (f"**/{files.PARTIAL}*", "work/scratch/litert-bundler-*")
_KEPT_BY_CLEAN = (
    ".gitignore",
    LOCK,
    EDITED,
    f"downloads/{_SHA256}",
    f"downloads/{_SHA256}.partial",
    f"downloads/git-{_COMMIT}",
    "downloads/git.lock",
)
_WORK_MARK = ".litert-bundler"
_SHARED_WORK = (
    _WORK_MARK,
    "bazel",
    "command",
    "digests.json",
    "dist",
    "dist.json",
    "dist.lock",
    "runners",  # of earlier releases
    "zig",
)
_STEP_FOLDERS = ("fetched", "built", "bundle", "archive")

_IGNORE_HEADING = b"# Written by litert-bundler, for its own files.\n"
_FIRST_RELEASES_MARK = "digests.json"
_FIRST_RELEASES_LOCK = ".lock"
_FIRST_RELEASES_IGNORE = b"*\n"


def _removed_by_clean() -> list[str]:
    patterns = [
        "reports/bump.json",
        "reports/bump.md",
        "work/*.task-lock",
        *(f"work/{name}" for name in _SHARED_WORK),
    ]
    for target in TARGETS:
        patterns += [f"reports/{target}.json", f"reports/{target}-?pu.log"]
        patterns.append(f"reports/{target}-?pu-????????.log")  # of a user's model, or a root
        for folder in _STEP_FOLDERS:
            patterns += [f"work/{target}/{folder}", f"work/{target}/{folder}.json"]
    return patterns


def claim_work_folder(cache: Path) -> None:
    """Before the first run, the names that we use in cache/work must be free."""
    mark = cache / "work" / _WORK_MARK
    if mark.exists():
        return
    if not (cache / "work" / _FIRST_RELEASES_MARK).exists():
        for pattern in _removed_by_clean():
            taken = sorted(cache.glob(pattern))
            if taken and pattern.startswith("work/") and not pattern.endswith("lock"):
                raise InTheWayError(taken[0])
    files.write(mark, b"")


def hide_from_git(cache: Path) -> None:
    """A .gitignore of the user's stays as it is, and so do the lines that they add to ours."""
    path, old_lock = cache / ".gitignore", cache / _FIRST_RELEASES_LOCK
    present = path.read_bytes() if path.exists() else _IGNORE_HEADING
    from_first_release = present == _FIRST_RELEASES_IGNORE and old_lock.exists()
    if from_first_release:
        present = _IGNORE_HEADING
    if present.startswith(_IGNORE_HEADING):
        ours = [
            f"/{each}".encode() for each in (*_KEPT_BY_CLEAN, *_TEMPORARY, *_removed_by_clean())
        ]
        theirs = [line for line in present.splitlines()[1:] if line not in ours]
        files.write(path, _IGNORE_HEADING + b"\n".join([*ours, *theirs, b""]))
    if from_first_release:
        old_lock.unlink()


def remove_leftovers(cache: Path) -> None:
    """Remove the temporary files of a run that was killed."""
    for pattern in (f"reports/{files.PARTIAL}*", "work/scratch/litert-bundler-*"):
        for path in cache.glob(pattern):
            with suppress(OSError):  # a child of the killed run may still be writing there
                files.remove(path)


def clean(cache: Path) -> None:
    """Remove all of ours but the downloads, and then the folders that this leaves empty."""
    for pattern in (*_removed_by_clean(), f"work/{files.PARTIAL}*", f"work/*/{files.PARTIAL}*"):
        for path in cache.glob(pattern):
            files.remove(path)
    for folder in (*(f"work/{target}" for target in TARGETS), "work/scratch", "work", "reports"):
        with suppress(OSError):
            (cache / folder).rmdir()
