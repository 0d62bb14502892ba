"""The folders that litert-bundler owns in cache/. The user may keep other files beside them."""

from contextlib import suppress
from pathlib import Path

from ..errors import InTheWayError
from ..host import files

LOCK = ".litert-bundler.lock"
EDITED = "edited-in-dist"

_GENERATED = ("work", "reports")
_MARK = ".litert-bundler"
_COMPILER_CACHE = "zig"  # CI may restore this folder alone
_IGNORE_HEADING = b"# Written by litert-bundler, for its own files.\n"


def take_folders(cache: Path) -> None:
    """`clean` removes these folders whole, so they must not be the user's."""
    is_from_an_earlier_release = (cache / "work" / "digests.json").exists()
    for folder in (cache / name for name in _GENERATED):
        names = {path.name for path in folder.glob("*")} - {_COMPILER_CACHE}
        if names and _MARK not in names and not is_from_an_earlier_release:
            raise InTheWayError(folder)
    for name in _GENERATED:
        files.write(cache / name / _MARK, b"")


def hide_from_git(cache: Path) -> None:
    """A .gitignore that the user wrote stays as it is, and so do lines that they have added."""
    path = cache / ".gitignore"
    text = path.read_bytes() if path.exists() else _IGNORE_HEADING
    if text.startswith(_IGNORE_HEADING):
        names = (".gitignore", LOCK, EDITED, "downloads", *_GENERATED)
        lines = text.splitlines()
        lines += [line for name in names if (line := f"/{name}".encode()) not in lines]
        files.write(path, b"\n".join([*lines, b""]))


def remove_leftovers(cache: Path) -> None:
    """Remove the temporary files of a run that was killed."""
    for pattern in (f"reports/{files.PARTIAL}*", "work/scratch/*"):
        for path in cache.glob(pattern):
            with suppress(OSError):  # a child of the killed run may still be writing there
                files.remove(path)


def clean(cache: Path) -> None:
    """The downloads stay."""
    for name in _GENERATED:
        files.remove(cache / name)
