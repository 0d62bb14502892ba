"""What may be shown of an address or a path, in logs, manifests and the SBOM.

A token can be in any part of an address, so the parts to show are listed, and the rest is dropped.
"""

import posixpath
import re
from urllib.parse import urlsplit

_LEFT_OUT = "..."

_HOSTS_WITH_PUBLIC_PATHS = (
    "android.googlesource.com",
    "api.github.com",
    "codeload.github.com",
    "dl.google.com",
    "github.com",
    "gitlab.com",
    "huggingface.co",
    "raw.githubusercontent.com",
)
# A path is shown up to its first other character, such as the `;` that starts a parameter.
_PLAIN_PATH = re.compile(r"[\w.+~%/-]*")
_SCP_ADDRESS = re.compile(r"(?P<login>[^/]*@)?(?P<host>[^/:]+):(?P<path>.*)")  # git@host:a/b.git

# Each of these reads a character a bounded number of times, however long a line is.
_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]{0,15}://"
# An address ends at a space or a double quote. Before its query, it also ends where another starts.
# The group is not possessive, because Python 3.11.2 then reads past the next address's scheme.
_ADDRESS_IN_TEXT = re.compile(rf'{_SCHEME}(?:(?!{_SCHEME})[^\s"?#])+(?:[?#][^\s"]*)?')
_PATH_IN_URLLIB3_ERROR = re.compile(r"(?<=url: )/\S+")
_BAZEL_HEADER_VALUE = re.compile(r"(--\w{0,32}header[= ][^=\s]{1,64}=).*")
_CLOSING_PUNCTUATION = ".,:;)]>'\"`"


def public_address(address: str) -> str:
    """The scheme, the host and the file's name. For a host that is listed, the whole path."""
    try:
        parts = urlsplit(address)
        host, port = parts.hostname or "", parts.port
    except ValueError:  # as where a password has a `/` that is not percent-encoded
        return f"{address.partition('://')[0]}://{_LEFT_OUT}"
    authority = f"[{host}]" if ":" in host else host
    if port:
        authority += f":{port}"
    return f"{parts.scheme}://{authority}{_public_path(host, parts.path)}"


def _public_path(host: str, path: str) -> str:
    folder, name = posixpath.split(path)
    if folder.strip("/") and host not in _HOSTS_WITH_PUBLIC_PATHS:
        path = f"/{_LEFT_OUT}/{name}"
    plain = _PLAIN_PATH.match(path)
    return plain[0] if plain else ""


def public_path(path: str) -> str:
    """An absolute path tells of the machine and its user, so only its last name is shown."""
    return posixpath.basename(path.rstrip("/")) if path.startswith("/") else path


def public_remote(remote: str) -> str:
    """A git repository is named by an address, as scp names a file, or by a path."""
    if "://" in remote:
        return public_address(remote)
    if scp := _SCP_ADDRESS.fullmatch(remote):
        return public_address(f"ssh://{scp['host']}/{scp['path'].lstrip('/')}")
    return public_path(remote)


def redact(text: str) -> str:
    """A message or a program's output, with each address in it cut down to what may be shown.

    Bazel prints the flags of the user's .bazelrc, so the value of a header flag goes too.
    """
    text = _ADDRESS_IN_TEXT.sub(_public_word, text)
    text = _PATH_IN_URLLIB3_ERROR.sub(f"/{_LEFT_OUT}", text)
    return _BAZEL_HEADER_VALUE.sub(rf"\1{_LEFT_OUT}", text)


def _public_word(word: re.Match[str]) -> str:
    address = word[0].rstrip(_CLOSING_PUNCTUATION)
    return public_address(address) + word[0].removeprefix(address)
