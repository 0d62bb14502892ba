"""How a workflow can install the litert-bundler that is running now.

It is on no package index, where its name could be a stranger's, so it is never asked for by name.
"""

import base64
import hashlib
import io
import json
import stat
import zipfile
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit

from .. import __version__
from ..errors import BundlerError
from ..host import files

_NAME = "litert-bundler"
_PACKAGE = "litert_bundler"
_PACKAGE_FOLDER = files.DATA.parent
_PUBLIC_HOSTS = ("github.com", "gitlab.com", "codeberg.org", "bitbucket.org")
_WHEEL_FILE = b"Wheel-Version: 1.0\nGenerator: litert-bundler\nRoot-Is-Purelib: true\n"


@dataclass(frozen=True)
class Installation:
    requirement: str  # a line for pip, which runs at the top of the repository
    description: str = ""
    files: dict[str, bytes] = field(default_factory=dict)  # to keep beside the requirement


def find_installation(folder: str) -> Installation:
    """The public commit that this was installed from, or else a wheel to keep in `folder`."""
    try:
        distribution = metadata.distribution(_NAME)
    except metadata.PackageNotFoundError:
        raise BundlerError(
            "This litert-bundler was not installed by pip, so a workflow could not install it.",
            "Install its clone or its git URL with pip, and run `init --ci` again.",
        ) from None
    is_running = (
        Path(str(distribution.locate_file(_PACKAGE))).resolve() == _PACKAGE_FOLDER.resolve()
    )
    url = public_commit(distribution.read_text("direct_url.json") or "{}")
    if url and is_running:
        return Installation(f"{_NAME} @ {url}", f"{url}, which must be public")
    name = f"{_PACKAGE}-{__version__}-py3-none-any.whl"
    return Installation(
        f"./{folder}/{name}",
        f"{folder}/{name}, a copy of this installation. Commit it with the workflows",
        # Many repositories ignore wheels.
        {name: _wheel(distribution), ".gitignore": b"!*.whl\n"},
    )


def public_commit(direct_url: str) -> str | None:
    """pip's address for a PEP 610 record, unless a runner would need credentials or a VPN."""
    try:
        record = json.loads(direct_url)
        url, origin = urlsplit(record["url"]), record["vcs_info"]
        address = f"{origin['vcs']}+https://{url.hostname}{url.path}@{origin['commit_id']}"
    except (ValueError, KeyError, TypeError):
        return None
    # A netloc with a user, a password or a port is none of these hosts.
    if url.scheme != "https" or url.netloc not in _PUBLIC_HOSTS or origin["vcs"] != "git":
        return None
    if "subdirectory" in record:
        address += f"#subdirectory={record['subdirectory']}"
    return address


def _wheel(distribution: metadata.Distribution) -> bytes:
    """The running code as a wheel. The same code always gives the same bytes."""
    members = {}
    for name in files.names_under(_PACKAGE_FOLDER):
        if "__pycache__" not in name:
            members[f"{_PACKAGE}/{name}"] = (_PACKAGE_FOLDER / name).read_bytes()
    info = f"{_PACKAGE}-{__version__}.dist-info"
    members[f"{info}/METADATA"] = _metadata(distribution).encode()
    members[f"{info}/WHEEL"] = _WHEEL_FILE + b"Tag: py3-none-any\n"
    scripts = f"[console_scripts]\n{_NAME} = {_PACKAGE}.cli:main\n"
    members[f"{info}/entry_points.txt"] = scripts.encode()

    record = ""
    for name, content in members.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
        record += f"{name},sha256={digest.decode()},{len(content)}\n"
    members[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as wheel:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (stat.S_IFREG | 0o644) << 16  # where zip keeps a Unix mode
            wheel.writestr(member, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _metadata(distribution: metadata.Distribution) -> str:
    lines = ["Metadata-Version: 2.1", f"Name: {_NAME}", f"Version: {__version__}"]
    for key in ("Requires-Python", "Provides-Extra"):
        lines += [f"{key}: {value}" for value in distribution.metadata.get_all(key) or ()]
    lines += [f"Requires-Dist: {requirement}" for requirement in distribution.requires or ()]
    return "\n".join(lines) + "\n"
