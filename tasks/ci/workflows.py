"""The GitHub workflows, from the templates in data/github. This project's own come from here."""

import os
import re
from pathlib import Path

from ..errors import BundlerError
from ..host import files
from .installation import Installation

ACTION = ".github/actions/litert-bundler"
_WORKFLOWS = ("verify.yml", "bump.yml", "release.yml")
_TEMPLATES = files.DATA / "github"
_MARK = "# Written by `litert-bundler init --ci`."


def repository_of(project: Path) -> Path:
    """GitHub reads workflows only at the top of a repository."""
    for folder in (project, *project.parents):
        if (folder / ".git").exists():
            return folder
    return project


def workflow_files(repository: Path, project: Path, install: Installation) -> dict[Path, bytes]:
    folder = project.relative_to(repository).as_posix()
    if not re.fullmatch(r"[\w.][\w. /+-]*", folder):
        raise BundlerError(
            f"The workflows cannot name the folder {folder}.",
            "Give it a name of letters, digits, spaces and the signs . _ + -",
        )
    action = repository / ACTION
    planned = {}
    for name, content in install.files.items():
        planned[action / name] = content
    planned[action / "requirements.txt"] = f"{install.requirement}\n".encode()
    planned[action / "action.yml"] = _fill("action.yml", folder)
    for name in _WORKFLOWS:
        path = repository / ".github" / "workflows" / name
        other_name = path.with_name(f"litert-{name}")
        is_the_users = os.path.lexists(path) and _MARK not in files.start_of(path)
        if is_the_users or other_name.exists():
            path = other_name
        planned[path] = _fill(name, folder)
    return planned


def _fill(template: str, folder: str) -> bytes:
    text = (_TEMPLATES / template).read_text(encoding="utf-8")
    prefix = "" if folder == "." else f"{folder}/"
    values = {
        "@PROJECT@": folder,
        "@PREFIX@": prefix,
        "@PATHS@": prefix.replace("+", r"\+") + "**",  # In a pattern, + repeats a character.
        "@TAGS@": "native-v*" if prefix else "**",  # The other tags are for the other folders.
    }
    for placeholder, value in values.items():
        text = text.replace(placeholder, value)
    return text.encode()
