"""The file that `bump --markdown` writes: checked before the bump, and replaced whole after it."""

import os
import stat
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from ..errors import BundlerError, os_errors
from ..host import files
from ..pins import TargetPins
from ..pins.document import Document
from ..pins.edit import Editor
from ..pins.parse import parse_pins
from ..pipeline.builds import BUILD_KINDS
from ..pipeline.project import Project

_REMEDY = "Give --markdown a file of its own, such as bump.md."


def check(path: Path, project: Project, version: str | None) -> None:
    """Raise unless `path` can be written, and no bump to `version` reads or writes it."""
    with os_errors(path):
        if _is_stream(path):
            return
        with suppress(FileNotFoundError):
            os.close(os.open(path, os.O_WRONLY))  # neither creates nor empties it
    real = Path(os.path.realpath(path))
    for place in _places_in_use(project, version):
        if _belongs_to(real, place):
            raise BundlerError(
                f"--markdown {path} would write to {place}, which the pipeline uses.", _REMEDY
            )
    try:
        tempfile.TemporaryFile(dir=real.parent).close()
    except OSError as error:
        raise BundlerError(
            f"--markdown {path}: no file can be created in {real.parent}: {error.strerror}.",
            "Check the folder and its permissions.",
        ) from None


def write(path: Path, text: str) -> None:
    with os_errors(path):
        if _is_stream(path):
            with path.open("a", encoding="utf-8") as stream:
                stream.write(text)
        else:
            files.write(Path(os.path.realpath(path)), text.encode(), durable=True)


def _is_stream(path: Path) -> bool:
    """A device, a pipe or our own redirected output, none of which may be replaced."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return False
    if stat.S_ISCHR(status.st_mode) or stat.S_ISFIFO(status.st_mode):
        return True
    outputs = (os.fstat(sys.stdout.fileno()), os.fstat(sys.stderr.fileno()))
    return any(os.path.samestat(status, output) for output in outputs)


def _places_in_use(project: Project, version: str | None) -> list[Path]:
    documents = [Document.read(project.pins)]
    places = [project.pins, project.root / "dodo.py", project.dist, project.cache]
    places += [project.downloads, project.records]
    if version:
        parse_pins(documents[0], allow_unpinned=True)  # Only sound pins can be edited.
        editor = Editor(documents[0])
        editor.set(documents[0].root(), "version", version)
        documents.append(editor.result())
    for document in documents:
        pins = parse_pins(document, allow_unpinned=True)
        places += [project.root / path for path in pins.package.extra]
        for entry in pins.targets.values():
            places += _inputs_of(entry, project)
    return places


def _inputs_of(entry: TargetPins, project: Project) -> list[Path]:
    """The user's files and folders that one target reads."""
    places = project.files_named_by(entry.gates.possible_paths)
    for source in entry.downloads:
        if source.local_path:
            places.append(project.root / source.local_path)
    for build in entry.builds:
        places += [project.root / local for local in build.local_paths]
        if scripts_of := BUILD_KINDS[build.kind].more_inputs:
            places += scripts_of(build, project.root)
    return places


def _belongs_to(path: Path, place: Path) -> bool:
    """Whether `path` is `place` or a file below it. Markdown files may lie beside ours."""
    real_place = Path(os.path.realpath(place))
    if path == real_place:
        return True
    if path.is_relative_to(real_place):
        return path.suffix != ".md"
    if not path.exists():
        return False
    for file in files.files_under(place):  # Either side may be a link, symbolic or hard.
        with suppress(OSError):
            if path.samefile(file):
                return True
    return False
