"""Digests, locks, and writes that leave either the whole file or none."""

import fcntl
import glob
import hashlib
import json
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import filterfalse
from pathlib import Path
from typing import IO, Any

from ..errors import os_errors
from . import cleanup, log

CHUNK = 1024 * 1024
DATA = Path(__file__).parent.parent / "data"
PARTIAL = ".litert-bundler-partial-"

_ARGUMENT_SEPARATORS = re.compile(r"""[\s=,:;'"<>|&()]+""")
_WORKING_DIRECTORY = re.compile(r"\$(PWD\b|\{PWD\}|\(pwd\))")
_FILE_GLOB = re.compile(r"(?=.*\*)(?=.*[./])[\w.*][\w.*/+-]*")  # relative, and no lone `*`
_PATH_OPTION = re.compile(r"^(@|-(isystem|iquote|include|[A-Za-z]))")
_CANONICAL_JSON = json.JSONEncoder(sort_keys=True, default=repr)


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def fingerprint(*values: object) -> str:
    """A digest of JSON values and frozen records."""
    return hashlib.sha256(_CANONICAL_JSON.encode(values).encode()).hexdigest()


def is_plain_name(name: str) -> bool:
    """Whether `name` is a single file name that is safe in a checksum file and for a loader."""
    return re.fullmatch(r"[\w@][\w.+@~ -]{0,199}(?<! )", name) is not None


def is_macos_metadata(path: str) -> bool:
    """What Finder, and macOS's tar and zip, leave beside the real files. It is always ignored."""
    return any(
        part in (".DS_Store", "__MACOSX") or part.startswith("._") for part in path.split("/")
    )


def names_under(folder: Path) -> list[str]:
    """The relative paths of the files in and below a folder."""
    return [path.relative_to(folder).as_posix() for path in files_under(folder)]


def remove(path: Path) -> None:
    if not path.is_dir() or path.is_symlink():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:  # A build may have copied a read-only folder.
        _make_folders_writable(path)
        shutil.rmtree(path)


def _make_folders_writable(folder: Path) -> None:
    folder.chmod(folder.stat().st_mode | stat.S_IRWXU)
    for entry in folder.iterdir():
        if not entry.is_symlink() and entry.is_dir():
            _make_folders_writable(entry)


def files_under(
    path: Path, *, through_links: bool = True, skip: Callable[[Path], bool] = lambda _path: False
) -> list[Path]:
    """Every file below a folder, or the path itself if it is no folder. Link loops are skipped.

    Without `through_links`, a link to a folder is listed as a file is. `skip` is asked of each
    file and folder below.
    """

    def walk(folder: Path, ancestors: tuple[str, ...]) -> Iterator[Path]:
        real_path = os.path.realpath(folder)
        if real_path in ancestors:
            return
        names = filterfalse(is_macos_metadata, sorted(os.listdir(folder)))
        for entry in filterfalse(skip, (folder / name for name in names)):
            if os.path.isdir(entry) and (through_links or not entry.is_symlink()):
                yield from walk(entry, (*ancestors, real_path))
            else:
                yield entry

    return list(walk(path, ())) if os.path.isdir(path) else [path]


def arguments_naming_files(arguments: Iterable[str], root: Path) -> list[str]:
    """Those of a command's arguments that are the path of a file, as seen from `root`."""
    return [argument for argument in arguments if os.path.isfile(root / argument)]


def paths_in_arguments(arguments: Iterable[str], root: Path) -> list[str]:
    """The files and folders that a command's arguments name, as seen from `root`.

    That covers `FILE`, `--config=FILE`, `NAME=FILE`, `-IFOLDER`, `@FILE`, `-Wl,-T,FILE`, a list
    such as `A:B`, and in a script for `sh -c` its words, `$PWD/FILE` and globs such as `src/*.c`.
    """
    names = []
    for argument in arguments:
        argument = _WORKING_DIRECTORY.sub(".", argument)
        for part in [argument, argument.partition("=")[2], *_ARGUMENT_SEPARATORS.split(argument)]:
            for name in (part, _PATH_OPTION.sub("", part)):
                names.append(name)
                if _FILE_GLOB.fullmatch(name):
                    names += sorted(glob.glob(name, root_dir=root))
    return [name for name in dict.fromkeys(names) if name and os.path.exists(root / name)]


def temporary(path: Path) -> AbstractContextManager[Path]:
    """Remove `path` at the end of the block."""
    return cleanup.owning(lambda: path, _discard)


def _discard(path: Path) -> None:
    with suppress(OSError):
        remove(path)


def scratch(parent: Path | None = None) -> AbstractContextManager[Path]:
    """A temporary folder.

    Child processes write only to these, so a child that outlives a killed run can do no harm.
    """
    if parent:
        parent.mkdir(parents=True, exist_ok=True)
    return cleanup.owning(
        lambda: Path(tempfile.mkdtemp(prefix="litert-bundler-", dir=parent)), _discard
    )


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """Write to a temporary file, and rename it to `path` once it is complete.

    With `durable`, the content is on the disk before the rename, so it survives a power cut.
    """
    with os_errors(path), temporary(path.with_name(PARTIAL + os.urandom(6).hex())) as partial:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as stream:
            yield stream
            stream.flush()
            if durable:
                os.fsync(stream.fileno())
        with suppress(FileNotFoundError):
            shutil.copymode(path, partial)
        partial.replace(path)


def write(path: Path, content: bytes, *, durable: bool = False) -> None:
    """Replace `path` with `content`, unless that is its content already."""
    with suppress(OSError):
        if path.read_bytes() == content:
            return
    with replacing(path, durable=durable) as stream:
        stream.write(content)


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Replace files in order, once all are on the disk. So a full disk changes none of them."""
    with ExitStack() as renames:
        for path, content in reversed(list(contents.items())):
            stream = renames.enter_context(replacing(path, durable=False))
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())


def copy(source: Path, destination: Path) -> None:
    """Replace `destination` with a durable copy of `source`."""
    with replacing(destination) as stream, source.open("rb") as original:
        shutil.copyfileobj(original, stream, CHUNK)


def is_executable(path: Path) -> bool:
    return bool(path.stat().st_mode & stat.S_IXUSR)


def copy_with_execute_bit(source: Path, destination: Path) -> None:
    """The copy can be written to, whatever the original's other permissions are."""
    shutil.copyfile(source, destination)
    if is_executable(source):
        destination.chmod(0o755)


def json_bytes(value: object) -> bytes:
    return (json.dumps(value, indent=2) + "\n").encode()


def read_record(path: Path) -> dict[str, Any]:
    """A JSON object that we wrote earlier. One that is absent or damaged reads as empty."""
    try:
        return decode_record(path.read_bytes())
    except OSError:
        return {}


def decode_record(content: bytes) -> dict[str, Any]:
    try:
        value = json.loads(content)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


@contextmanager
def locked(path: Path, waiting_for: str = "", *, shared: bool = False) -> Iterator[IO[bytes]]:
    """Lock `path` against other threads and processes. The holder may rename or remove the file.

    Any number of `shared` locks can be held at once, but none beside an exclusive lock.
    """
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with path.open("a+b") as stream:
            try:
                fcntl.flock(stream, mode | fcntl.LOCK_NB)
            except BlockingIOError:
                if waiting_for:
                    log.info(f"waiting for {waiting_for}")
                fcntl.flock(stream, mode)
            # If the last holder renamed or removed the file, we have locked the wrong one: retry.
            if is_open_at(stream, path):
                yield stream
                return


def is_open_at(stream: IO[bytes], path: Path) -> bool:
    """Whether `path` still names the file that `stream` has open."""
    return path.exists() and os.path.samestat(os.fstat(stream.fileno()), path.stat())


def start_of(path: Path) -> str:
    """The start of a text file of any size, or nothing if there is no such file."""
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8", errors="replace") as stream:
        return stream.read(CHUNK)
