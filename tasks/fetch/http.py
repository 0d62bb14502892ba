"""Downloads one URL: with time limits, bounded retries and resumption."""

import email.utils
import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from http import HTTPStatus
from typing import IO, Never
from urllib.parse import urlsplit

import requests
import urllib3
from tqdm import tqdm

from .. import __version__
from ..addresses import public_address
from ..errors import BundlerError, NotPublishedError
from ..host import files, log, settings

_MAX_ATTEMPTS = 50
_MAX_ATTEMPTS_WITHOUT_PROGRESS = 5
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 60.0
_DEFAULT_TIMEOUT_SECONDS = 30
_REMEDY = "Check the address, the network and any proxy, or add a mirror."

# The pin is of the bytes as they are stored, so ask for those and never decode the body.
_HEADERS = {"Accept-Encoding": "identity", "User-Agent": f"litert-bundler/{__version__}"}
_PUBLIC_HEADERS = ("accept", "content-type")
_MAX_EXPLANATION_BYTES = 4096

# The server sent, or refused, another range than the one asked for.
_WRONG_RANGE = (HTTPStatus.PARTIAL_CONTENT, HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE)
_BUSY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
_TRANSIENT_ERRORS = (
    requests.ConnectionError,
    requests.Timeout,
    urllib3.exceptions.ProtocolError,
    urllib3.exceptions.TimeoutError,
    urllib3.exceptions.SSLError,
)


@dataclass(frozen=True)
class Request:
    """What a request has besides its URL."""

    headers: Mapping[str, str] = field(default_factory=dict)  # for the URL's own host only
    body: bytes | None = None  # makes it a POST
    authorized: bool = False  # The URL or the headers grant access, so ~/.netrc must not apply.
    has_digest: bool = False  # The caller checks the answer, so it may be redirected to plain http.


class AccessDeniedError(BundlerError):
    """The server answered 401 or 403."""


class _Session(requests.Session):
    """Sends one `Request`, and keeps its headers from any other host that a redirect names."""

    def __init__(self, wanted: Request) -> None:
        super().__init__()
        self.wanted = wanted
        self.headers.update(_HEADERS)
        if wanted.authorized:
            self.auth = lambda prepared: prepared

    def rebuild_auth(
        self, prepared_request: requests.PreparedRequest, response: requests.Response
    ) -> None:
        destination = prepared_request.url
        if self.should_strip_auth(response.url, destination):  # type: ignore[no-untyped-call]
            for name in self.wanted.headers:
                if name.lower() not in _PUBLIC_HEADERS:
                    prepared_request.headers.pop(name, None)
        elif self.wanted.authorized:
            return
        super().rebuild_auth(prepared_request, response)  # type: ignore[no-untyped-call]


class _Retry(Exception):
    """A failure that another attempt may not meet. `pause` is what the server asked for."""

    def __init__(self, reason: str, pause: float = 0) -> None:
        super().__init__(reason)
        self.pause = pause


def download(url: str, stream: IO[bytes], max_bytes: int, request: Request | None = None) -> None:
    """Write the body to the empty file `stream`. Stop once that holds more than `max_bytes`."""
    most_received = failures = 0
    _, _, name = public_address(url).rpartition("/")
    with (
        _Session(request or Request()) as session,
        tqdm(desc=name, unit="B", unit_scale=True, leave=False, disable=None) as bar,
    ):
        for attempt in range(1, _MAX_ATTEMPTS + 1):
            try:
                _attempt(session, url, stream, max_bytes, bar)
                return
            except _Retry as retry:
                if stream.tell() > most_received:
                    most_received = stream.tell()
                    failures = 0
                failures += 1
                if failures == _MAX_ATTEMPTS_WITHOUT_PROGRESS or attempt == _MAX_ATTEMPTS:
                    problem = f"{url} failed {attempt} times; last, {retry}."
                    raise BundlerError(problem, _REMEDY) from None
                backoff = _FIRST_PAUSE_SECONDS * 2 ** (failures - 1)
                pause = min(max(retry.pause, backoff), _LONGEST_PAUSE_SECONDS)
                log.warning("retrying", url=url, reason=str(retry), seconds=pause)
                time.sleep(pause)


def _attempt(
    session: _Session, url: str, stream: IO[bytes], max_bytes: int, bar: "tqdm[Never]"
) -> None:
    """Make one request, for the part of the body that `stream` still lacks."""
    timeout = settings.number_from_environment("LITERT_BUNDLER_TIMEOUT", _DEFAULT_TIMEOUT_SECONDS)
    headers = dict(session.wanted.headers)
    method = "GET"
    if session.wanted.body is not None:
        method = "POST"
        stream.seek(0)  # The answer to a POST cannot be resumed.
        stream.truncate()
    if stream.tell():
        headers["Range"] = f"bytes={stream.tell()}-"
    try:
        with session.request(
            method,
            url,
            data=session.wanted.body,
            headers=headers,
            stream=True,
            timeout=timeout,
            hooks={"response": partial(_before_redirect, session.wanted)},
        ) as response:
            _accept(url, response, stream)
            _copy_body(response, stream, max_bytes, bar)
    except requests.exceptions.SSLError as error:
        raise BundlerError(
            f"{url}: {_cause(error)}.", "Check the server's certificate, or set REQUESTS_CA_BUNDLE."
        ) from None
    except _TRANSIENT_ERRORS as error:
        raise _Retry(_cause(error)) from None
    except (requests.RequestException, urllib3.exceptions.HTTPError, ValueError) as error:
        raise BundlerError(f"{url} cannot be fetched: {type(error).__name__}.", _REMEDY) from None


def _accept(url: str, response: requests.Response, stream: IO[bytes]) -> None:
    """Raise unless the response has a body to use. Empty `stream` if it cannot be resumed."""
    status = response.status_code
    content_range = response.headers.get("Content-Range", "")
    if status == HTTPStatus.PARTIAL_CONTENT and content_range.startswith(f"bytes {stream.tell()}-"):
        return
    if status == HTTPStatus.OK or status in _WRONG_RANGE:
        stream.seek(0)
        stream.truncate()
    if status != HTTPStatus.OK:
        raise _refusal(url, response)


def _copy_body(
    response: requests.Response, stream: IO[bytes], max_bytes: int, bar: "tqdm[Never]"
) -> None:
    total = _total_size(response)
    bar.reset(total)
    bar.update(stream.tell())
    while stream.tell() <= max_bytes:
        chunk = response.raw.read1(files.CHUNK, decode_content=False)
        if not chunk:
            break
        stream.write(chunk)
        bar.update(len(chunk))
    if total and stream.tell() < min(total, max_bytes):
        raise _Retry("the answer ended early")


def _before_redirect(wanted: Request, response: requests.Response, **_options: object) -> None:
    if not response.is_redirect:
        return
    response.raw.close()  # requests would read the body into memory, however long.
    schemes = (urlsplit(response.url).scheme, urlsplit(response.headers["Location"]).scheme)
    if schemes == ("https", "http") and not wanted.has_digest:
        raise BundlerError(
            f"{response.url} redirects from https to http, "
            "and there is no digest to check the answer against.",
            "Use an address that stays on https. For a source, you can also pin a `sha256` "
            "that its publisher gives.",
        )
    if response.request.method == "POST":
        # git-lfs sends the body again. After a 301, requests would send a GET.
        response.status_code = HTTPStatus.TEMPORARY_REDIRECT


def _total_size(response: requests.Response) -> int | None:
    """The size of the whole file, if the server tells it."""
    if response.status_code == HTTPStatus.PARTIAL_CONTENT:
        header = response.headers.get("Content-Range", "")  # as in "bytes 5-99/100"
    else:
        header = response.headers.get("Content-Length", "")
    match = re.search(r"(?:^|/)([0-9]{1,18})$", header)
    return int(match[1]) if match else None


def _refusal(url: str, response: requests.Response) -> Exception:
    status = response.status_code
    answer = f"HTTP {status}{_explanation(response)}"
    if status in _WRONG_RANGE or status in _BUSY or status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return _Retry(answer, _retry_after(response.headers.get("Retry-After", "")))
    problem = f"{url} answered {answer}."
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return AccessDeniedError(problem, "Check your credentials; ~/.netrc can hold them.")
    remedy = "Check the address and the version in pins.yaml."
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        return NotPublishedError(problem, remedy)
    return BundlerError(problem, remedy)


def _explanation(response: requests.Response) -> str:
    """The `message` of an error in JSON, where a Git LFS server says that a quota is used up."""
    if "json" not in response.headers.get("Content-Type", ""):
        return ""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        return f" ({json.loads(response.raw.read(_MAX_EXPLANATION_BYTES))['message']})"
    return ""


def _retry_after(header: str) -> float:
    """The seconds to wait. The header holds either that number or a date."""
    if re.fullmatch("[0-9]{1,9}", header):
        return float(header)
    with suppress(ValueError):
        return email.utils.parsedate_to_datetime(header).timestamp() - time.time()
    return 0


def _cause(error: BaseException) -> str:
    """The innermost reason. Outer messages can hold the URL's token or a proxy's password."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, TimeoutError):
        return "no answer in time"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    return "the connection was dropped"
