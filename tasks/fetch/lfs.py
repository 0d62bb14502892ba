"""Git LFS without git-lfs: reads pointers, and brings their objects into the download cache."""

import re
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

from ..errors import BundlerError, NotPublishedError
from ..host import files, log, settings
from ..host.toolchain.git import git
from .lfs_addresses import default_for, is_http, over_https, with_credentials_of
from .repository import Blob, Repository

_MAX_POINTER_BYTES = 1024  # by the specification
_VERSION_LINES = (
    "version https://git-lfs.github.com/spec/v1",
    "version https://hawser.github.com/spec/v1",  # written by the first releases of git-lfs
)
_OID_AND_SIZE = re.compile(r"^oid sha256:([0-9a-f]{64})\nsize ([0-9]{1,18})$", re.MULTILINE)


@dataclass(frozen=True)
class Pointer:
    path: str  # in the repository
    sha256: str
    size: int


def pointers_among(repository: Repository, paths: set[str]) -> list[Pointer]:
    found = []
    for blob in repository.blobs():
        if blob.path in paths and (pointer := read_pointer(repository, blob)):
            found.append(pointer)
    return found


def read_pointer(repository: Repository, blob: Blob) -> Pointer | None:
    """None for an ordinary file, which includes one that was committed without the LFS filter."""
    if blob.path not in repository.lfs_paths or blob.is_link or blob.size >= _MAX_POINTER_BYTES:
        return None
    text = repository.text_of(blob)
    if not text.startswith(_VERSION_LINES):
        return None
    match = _OID_AND_SIZE.search(text)
    if not match or "\next-" in text:  # An extension is a program that rewrites the object.
        raise BundlerError(
            f"{blob.path} of {repository.source.label} is a Git LFS pointer "
            "that is damaged or needs an extension.",
            "Take this file from a `url` or `path` source, or replace it with `overlay`.",
        )
    return Pointer(blob.path, match[1], int(match[2]))


def cached_object(pointer: Pointer, repository: Repository) -> Path:
    """The pointer's object in the cache. It is fetched first if it is absent or damaged."""
    try:
        path = repository.store.keep(pointer.sha256, partial(_receive, pointer, repository))
        _check_size(pointer, path)
    except BundlerError as error:
        problem = f"The Git LFS file {pointer.path} of {repository.source.label} cannot be used."
        raise type(error)(f"{problem}\n{error.problem}", error.remedy) from None
    return path


def _receive(pointer: Pointer, repository: Repository, path: Path, stream: IO[bytes]) -> None:
    if pointer.size > settings.size_limit():
        raise BundlerError(
            f"It is larger than {settings.size_limit()} bytes.",
            "If that is right, raise LITERT_BUNDLER_MAX_BYTES.",
        )
    log.fetching(repository.source.label, file=pointer.path)
    endpoint = _find_endpoint(repository)
    if is_http(endpoint):
        from . import lfs_batch  # It imports requests, which a local repository does not need.

        lfs_batch.download(endpoint, pointer.sha256, pointer.size, stream)
    else:
        with _local_object(endpoint, pointer, repository.store.root).open("rb") as local:
            shutil.copyfileobj(local, stream, files.CHUNK)
    stream.flush()
    digest = files.sha256(path)
    if digest != pointer.sha256:
        raise BundlerError(
            f"{endpoint} gave other bytes than the pointer names.\n"
            f"  pointer  sha256 {pointer.sha256}, {pointer.size} bytes\n"
            f"  received sha256 {digest}, {path.stat().st_size} bytes",
            "Try again. If the error repeats, the object is damaged on the server: tell the "
            "repository's owner.",
        )


def _check_size(pointer: Pointer, path: Path) -> None:
    size = path.stat().st_size
    if size != pointer.size:
        raise BundlerError(
            f"Its object has {size} bytes, and its pointer says {pointer.size}.",
            "The pointer is damaged. Pin another commit.",
        )


def _local_object(address: str, pointer: Pointer, root: Path) -> Path:
    """The object's file in a repository on this machine, which may be bare."""
    if address.startswith("file://"):
        address = unquote(urlsplit(address).path)
    folder = root / Path(address).expanduser()
    if not folder.is_dir():
        folder = Path(f"{folder}.git")  # git lets this suffix be left out
    if not folder.is_dir():
        raise BundlerError(
            f"There is no repository at {address}.",
            "Check `git` in pins.yaml, and the repository's .lfsconfig.",
        )
    # git would find another user's repository by itself only with the user's `safe.directory`.
    env = {"GIT_DIR": ".git" if (folder / ".git").exists() else "."}
    git_folder = git("rev-parse", "--git-common-dir", cwd=folder, env=env).check(
        f"git, opening {folder},", "Check `git` in pins.yaml, and the repository's .lfsconfig."
    )
    digest = pointer.sha256
    path = folder / git_folder.strip() / "lfs" / "objects" / digest[:2] / digest[2:4] / digest
    if not path.is_file():
        raise NotPublishedError(
            f"{folder} does not have the object {digest}.",
            "Run `git lfs fetch --all` there, or push the object to it with `git lfs push`.",
        )
    return path


def _find_endpoint(repository: Repository) -> str:
    """The http(s) address of an LFS server, or else the address of a local repository."""
    remote = repository.remote_address()
    for key in ("lfs.url", "remote.origin.lfsurl"):
        if configured := repository.setting(".lfsconfig", key):
            return with_credentials_of(remote, over_https(configured).rstrip("/"))
    return default_for(remote)
