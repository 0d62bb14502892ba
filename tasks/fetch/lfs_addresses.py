"""Where a git remote has its LFS server, and which credentials go there."""

import re
from urllib.parse import urlsplit

from ..errors import BundlerError

_SSH_OR_GIT_URL = re.compile(
    r"(ssh|git|git\+ssh|ssh\+git)://([^/]*@)?(?P<host>[^/]+?)(:[0-9]*)?/(?P<path>.*)"
)
_SCP_LIKE = re.compile(r"([^/]*@)?(?P<host>[^/:]+):(?!//)/?(?P<path>.*)")  # git@host:owner/name


def default_for(remote: str) -> str:
    address = over_https(remote)
    if not is_http(address):
        return address
    return address.rstrip("/").removesuffix(".git") + ".git/info/lfs"


def is_http(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


def with_credentials_of(known: str, address: str) -> str:
    """`address` with the user and password of `known`, if both name one scheme, host and port."""
    try:
        known_parts, parts = urlsplit(known), urlsplit(address)
    except ValueError:
        raise BundlerError(
            f"{address} is not a valid address.", "Check the repository's Git LFS server."
        ) from None
    _credentials, _, host = known_parts.netloc.rpartition("@")
    if is_http(address) and (parts.scheme, parts.netloc) == (known_parts.scheme, host):
        return parts._replace(netloc=known_parts.netloc).geturl()
    return address


def over_https(address: str) -> str:
    """The LFS server of an ssh or git:// remote is reached over https on the same host."""
    match = _SSH_OR_GIT_URL.fullmatch(address) or _SCP_LIKE.fullmatch(address)
    if match:
        return f"https://{match['host']}/{match['path']}"
    return address
