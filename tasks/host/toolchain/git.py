"""Runs git so that neither the user's settings nor the enclosing repository change the result.

Only a command that talks to a remote reads the user's settings, for their credentials, proxies and
`insteadOf`. They cannot change what it brings, since a commit's id pins that.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from .. import process
from .programs import require_git

_REMOTE_COMMANDS = ("fetch", "ls-remote")
_NO_REDIRECT_TO_HTTP = "protocol.http.allow=user"  # No digest vouches for a list of tags.

# These describe another repository, as when a hook starts us. A remote command keeps all other
# variables, because a credential helper may read any.
_REPOSITORY_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
)
_NO_SETTINGS = {
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_CONFIG_NOSYSTEM": "1",
    "HOME": os.devnull,  # GIT_CONFIG_GLOBAL needs git 2.32, and leaves the user's attributes.
    "XDG_CONFIG_HOME": os.devnull,
}


def git(
    command: str, *arguments: str, cwd: Path, env: Mapping[str, str] | None = None
) -> process.Completed:
    changes: dict[str, str | None]
    if command in _REMOTE_COMMANDS:
        changes = dict.fromkeys(_REPOSITORY_VARIABLES)
    else:
        changes = {name: None for name in os.environ if name.startswith("GIT_")}
        changes.update(_NO_SETTINGS)
    changes.update(env or {}, LC_ALL="C", GIT_TERMINAL_PROMPT="0")
    settings = ["-c", f"core.hooksPath={os.devnull}"]
    if command == "ls-remote" and not arguments[-1].startswith("http://"):
        settings += ["-c", _NO_REDIRECT_TO_HTTP]
    return process.run(
        [require_git(), *settings, command, *arguments], cwd=cwd, env=changes, limit=None
    )
