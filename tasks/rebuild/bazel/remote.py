"""Bazel's shared caches and remote execution. They are set by the environment, not the pins."""

import os
import shlex
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ...errors import BundlerError

_VARIABLE_OF_FLAG = {
    "remote_cache": "LITERT_BUNDLER_BAZEL_REMOTE_CACHE",
    "disk_cache": "LITERT_BUNDLER_BAZEL_DISK_CACHE",
    "remote_executor": "LITERT_BUNDLER_BAZEL_REMOTE_EXECUTOR",
}
# A local strategy in a .bazelrc would leave the executor idle. --strategy_regexp outranks the
# flags that choose by mnemonic or for all actions, and the last one that matches wins.
# --spawn_strategy serves the actions that have no description to match.
_PREFER_REMOTE = "build --spawn_strategy=remote,local --strategy_regexp=.*=remote,local\n"


def write_shared_settings(private: Path, root: Path) -> dict[str, str | None]:
    """Write `bazelrc` into the folder `private`, and return the changes to Bazel's environment.

    Bazel copies its flags into its own logs, so a URL's user and password go in a netrc file.
    """
    rc_lines, netrc_lines = [], []
    for flag, variable in _VARIABLE_OF_FLAG.items():
        value = os.environ.get(variable)
        if not value:
            continue
        _, _, after_login = value.rpartition("@")
        if flag == "disk_cache":
            value = str(root / os.path.expanduser(value))
        elif "?" in after_login:
            raise BundlerError(
                f"{variable} has a query, which Bazel would copy into its logs.",
                "Give a user and password in the URL, or set --remote_header in ~/.bazelrc.",
            )
        elif "@" in value:
            value, netrc_line = _split_login(variable, value)
            netrc_lines.append(netrc_line)
        option = shlex.quote(f"--{flag}={value}")
        rc_lines.append(f"build {option}\n")
        if flag == "remote_executor":
            rc_lines.append(_PREFER_REMOTE)
    (private / "bazelrc").write_bytes(os.fsencode("".join(rc_lines)))
    # None unsets a variable. Bazel logs its environment too.
    changes: dict[str, str | None] = dict.fromkeys(_VARIABLE_OF_FLAG.values())
    if netrc_lines:
        _write_netrc(private / "netrc", netrc_lines)
        changes["NETRC"] = str(private / "netrc")
    return changes


def _write_netrc(path: Path, lines: list[str]) -> None:
    """Write a copy of the user's netrc file, which Bazel's downloads may need, plus `lines`."""
    existing = b""
    with suppress(OSError):
        existing = Path(os.environ.get("NETRC") or os.path.expanduser("~/.netrc")).read_bytes()
    # A `default` entry has to stay the last one.
    machines, default, rest = existing.partition(b"\ndefault")
    path.write_bytes(machines + b"\n" + os.fsencode("".join(lines)) + default + rest)


def _split_login(variable: str, url: str) -> tuple[str, str]:
    """The URL without its user and password, and a netrc line that holds them."""
    with suppress(ValueError):
        parts = urlsplit(url)
        host = unquote(parts.hostname or "")
        user = unquote(parts.username or "")
        password = unquote(parts.password or "")
        # A netrc file has no way to write an empty value, or one with a space.
        if all(len(value.split()) == 1 for value in (host, user, password)):
            _, _, host_and_port = parts.netloc.rpartition("@")
            bare_url = parts._replace(netloc=host_and_port).geturl()
            return bare_url, f"machine {host} login {user} password {password}\n"
    raise BundlerError(
        f"The credentials in {variable} cannot be read.",
        "Write scheme, user, password and host as a URL has them, "
        "percent-encoded and with no spaces.",
    )
