"""The client of Git LFS's batch API, with the basic transfer adapter.

Each object is asked for just before its download, so no address expires while others download.
"""

import io
from datetime import UTC, datetime
from http import HTTPStatus
from typing import IO

import msgspec
from msgspec import Struct

from ..errors import BundlerError, NotPublishedError
from . import http
from .lfs_addresses import with_credentials_of

_MEDIA_TYPE = "application/vnd.git-lfs+json"
_MAX_ANSWER_BYTES = 1024 * 1024
_MAX_ATTEMPTS = 3
_REMEDY = "Check the repository's address and .lfsconfig, and your credentials in ~/.netrc."


class _Action(Struct):
    href: str
    header: dict[str, str] | None = None
    expires_in: int | None = None  # seconds; it wins over `expires_at`
    expires_at: datetime | None = None

    @property
    def has_expired(self) -> bool:
        # Servers written in Go send 0, and a time in the year 1, for "not set".
        if self.expires_in:
            return self.expires_in < 0
        if not self.expires_at or self.expires_at.year == datetime.min.year:
            return False
        return self.expires_at.timestamp() < datetime.now(UTC).timestamp()


class _Actions(Struct):
    download: _Action | None = None


class _ObjectError(Struct):
    code: int = 0
    message: str = ""


class _Object(Struct):
    oid: str
    authenticated: bool | None = None
    actions: _Actions | None = None
    error: _ObjectError | None = None


class _Answer(Struct):
    objects: list[_Object]
    transfer: str | None = None


def download(endpoint: str, sha256: str, size: int, stream: IO[bytes]) -> None:
    """Write the object to `stream`. An address that has expired or is refused is asked for anew."""
    for attempt in range(1, _MAX_ATTEMPTS + 1):
        is_last = attempt == _MAX_ATTEMPTS
        described = _ask(endpoint, sha256, size)
        action = _download_action(endpoint, described)
        if action.has_expired and not is_last:  # The last is tried: our clock may be wrong.
            continue
        headers = action.header or {}
        authorized = bool(described.authenticated) or "authorization" in map(str.lower, headers)
        url = action.href if authorized else with_credentials_of(endpoint, action.href)
        stream.seek(0)
        stream.truncate()
        request = http.Request(headers, authorized=authorized, has_digest=True)
        try:
            http.download(url, stream, size, request)
            return
        except http.AccessDeniedError:
            if is_last:
                raise


def _ask(endpoint: str, sha256: str, size: int) -> _Object:
    url = f"{endpoint}/objects/batch"
    question = {
        "operation": "download",
        "transfers": ["basic"],
        "objects": [{"oid": sha256, "size": size}],
        "hash_algo": "sha256",
    }
    headers = {"Accept": _MEDIA_TYPE, "Content-Type": _MEDIA_TYPE}
    request = http.Request(headers, body=msgspec.json.encode(question))
    received = io.BytesIO()
    try:
        http.download(url, received, _MAX_ANSWER_BYTES, request)
        answer = msgspec.json.decode(received.getvalue(), type=_Answer)
    except NotPublishedError as error:  # It is the server that is missing, not the object.
        raise BundlerError(error.problem, _REMEDY) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BundlerError(f"{url} did not answer as a Git LFS server: {error}.", _REMEDY) from None
    if answer.transfer and answer.transfer != "basic":
        raise BundlerError(f"{url} chose the transfer {answer.transfer}, not basic.", _REMEDY)
    for described in answer.objects:
        if described.oid == sha256:
            return described
    raise BundlerError(f"{url} left the object {sha256} out of its answer.", _REMEDY)


def _download_action(endpoint: str, described: _Object) -> _Action:
    if error := described.error:
        problem = f"{endpoint} answered {error.code} for {described.oid}: {error.message}"
        if error.code in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
            raise NotPublishedError(
                problem, "Pin a commit whose objects were pushed, or tell the repository's owner."
            )
        raise BundlerError(problem, _REMEDY)
    if not described.actions or not described.actions.download:
        raise BundlerError(f"{endpoint} offers no download of {described.oid}.", _REMEDY)
    return described.actions.download
