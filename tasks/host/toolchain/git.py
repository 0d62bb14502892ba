"""Runs git so that neither the user's settings nor the enclosing repository change the result."""

from collections.abc import Mapping
from pathlib import Path

from .. import process
from .programs import require_git

_SETTINGS = (
    "core.autocrlf=false",
    "core.eol=lf",
    "filter.lfs.process=",
    "filter.lfs.smudge=",
    "filter.lfs.required=false",
)
_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_DIR": None,
    "GIT_WORK_TREE": None,
    "GIT_INDEX_FILE": None,
}


def git(*arguments: str, cwd: Path, env: Mapping[str, str] | None = None) -> process.Completed:
    command: list[str | Path] = [require_git()]
    for setting in _SETTINGS:
        command += ["-c", setting]
    command += arguments
    return process.run(command, cwd=cwd, env={**_ENVIRONMENT, **(env or {})})
