"""What tells one release of this program from another."""

import functools
import hashlib
from importlib.util import find_spec
from pathlib import Path

from ..host import files
from ..host.toolchain import programs

_PACKAGES_THAT_WRITE_BYTES = ("deflate", "ziglang")
_SOURCE_ENDINGS = (
    ".py",
    ".c",
    ".h",
    ".map",
    ".toml",
    ".txt",
    "LICENSE",
)  # all that can reach an archive
_SHORT_DIGEST = 16


@functools.cache
def _code_digest() -> str:
    """A digest of this program's source. It is the same on every machine."""
    digest = hashlib.sha256()
    for path in files.files_under(files.DATA.parent):
        if path.name.endswith(_SOURCE_ENDINGS):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def releases() -> dict[str, str]:
    """The releases of this program and of the packages that write bytes for it, by name."""
    from importlib.metadata import version  # slow to import, and most runs do not need it

    found = {"litert-bundler": _code_digest()[:_SHORT_DIGEST]}
    for name in _PACKAGES_THAT_WRITE_BYTES:
        if find_spec(name):
            found[name] = version(name)
    return found


@functools.cache
def program_identity() -> str:
    """Changes when this program, or a package that writes bytes for it, is upgraded."""
    packages = []
    for name in _PACKAGES_THAT_WRITE_BYTES:
        spec = find_spec(name)
        if spec and spec.origin:
            packages.append(programs.identity(Path(spec.origin)))
    return files.fingerprint(_code_digest(), packages)
