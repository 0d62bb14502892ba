"""Works out every file of a new project first, and then writes those that are not there."""

import os
from contextlib import ExitStack
from pathlib import Path

from ..errors import BundlerError, os_errors
from ..fetch.store import Store
from ..host import files, log
from ..pins import Pins, load_pins, schema
from ..pins.document import Document
from ..pins.parse import parse_pins
from ..pipeline.project import Project
from . import jobs, workflows
from .installation import find_installation
from .starter_pins import pins_for_release

_LINES_THAT_IGNORE_DIST = {b"dist", b"dist/", b"/dist", b"/dist/"}


def start_project(project: Project, version: str | None, *, ci: bool) -> None:
    """With `ci`, a project that has its pins already gets only the workflows."""
    is_new = not os.path.lexists(project.pins)
    if not is_new and (version or not ci):
        raise BundlerError(
            f"{project.pins} exists already.",
            "`bump VERSION` moves it to another release, and `init --ci` adds the workflows.",
        )
    planned: dict[Path, bytes] = {}
    if ci:
        install = find_installation(workflows.ACTION)
        repository = workflows.repository_of(project.root)
        planned = workflows.workflow_files(repository, project.root, install)

    if is_new:
        pins = _write_new_project(project, version, planned)
    else:
        pins = load_pins(project.pins)
        _write_absent(planned, project.root)

    if ci:
        requirements = repository / workflows.ACTION / "requirements.txt"
        if files.start_of(requirements).strip() == install.requirement:
            log.result(f"The workflows install litert-bundler from {install.description}.")
        log.result("Check the tags, paths and runners that are marked SETTING under .github/.")
        log.result("For the weekly bump, allow Actions to create pull requests in the repository.")
        for obstacle in jobs.obstacles(pins):
            log.warning(f"pins.yaml: {obstacle}")
    if is_new:
        log.result(f"The pins are for LiteRT-LM {pins.version}. Run `litert-bundler` to build it.")
    if not project.targets_with_baseline():
        log.result(
            "Run `litert-bundler accept` and commit interface/, so that `verify` catches breaks "
            "of the C API. The workflows and `--strict` fail without that baseline."
        )


def _write_new_project(project: Project, version: str | None, planned: dict[Path, bytes]) -> Pins:
    document = Document.read(files.DATA / "pins.yaml")
    # Downloads go to the project only at the end, so a release that is refused leaves nothing.
    with files.scratch() as private:
        store = Store(private / "downloads", project.root, private)
        if version:
            document = pins_for_release(document, version, store)
        pins = parse_pins(document)
        starter = {
            project.pins: document.encode(),
            project.root / schema.FILE_NAME: schema.schema_text().encode(),
        }
        _write_absent(planned | starter, project.root)
        _ignore_dist(project.root / ".gitignore")
        if store.folder.exists():
            _keep_downloads(project, pins, store)
    return pins


def _write_absent(planned: dict[Path, bytes], root: Path) -> None:
    """Write all of the files that are not there, or none of them."""
    messages = []
    with ExitStack() as undo:
        for path, content in planned.items():
            name = os.path.relpath(path, root)
            if os.path.lexists(path):
                messages.append(f"Kept {name}, which exists already.")
                continue
            files.write(path, content)
            undo.callback(path.unlink)
            messages.append(f"Wrote {name}.")
        undo.pop_all()
    log.result("\n".join(messages))


def _ignore_dist(path: Path) -> None:
    """Append, so that the user's lines, links and permissions stay as they are."""
    try:
        with os_errors(path):
            present = path.read_bytes() if path.exists() else b""
            if _LINES_THAT_IGNORE_DIST & {line.rstrip() for line in present.splitlines()}:
                return
            line_end = b"\r\n" if b"\r\n" in present else b"\n"
            with path.open("ab") as stream:
                if present and not present.endswith(b"\n"):
                    stream.write(line_end)
                stream.write(b"/dist/" + line_end)
    except BundlerError as error:
        log.warning(f"{error.problem} Add /dist/ to it yourself.")
    else:
        log.result("Added /dist/ to .gitignore.")


def _keep_downloads(project: Project, pins: Pins, store: Store) -> None:
    """Spare the first run the same downloads."""
    with project.exclusive():
        for entry in pins.targets.values():
            for source in entry.downloads:
                download = store.get(source)
                files.copy(download, project.downloads / download.name)
