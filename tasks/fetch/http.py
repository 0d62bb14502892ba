"""Downloads one URL: with time limits, bounded retries and resumption."""

import email.utils
import json
import os
import re
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from http import HTTPStatus
from typing import IO
from urllib.parse import urlsplit

import requests
import urllib3

from .. import __version__
from ..addresses import public_address
from ..errors import BundlerError, NotPublishedError
from ..host import files, log, settings, terminal
from ..text import one_line, size_text

_MAX_ATTEMPTS = 50
_MAX_ATTEMPTS_WITHOUT_PROGRESS = 5
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 300
_DEFAULT_TIMEOUT_SECONDS = 30
_REMEDY = "Check the address, the network and any proxy, or add a mirror."
_PROXY_REMEDY = "Check the proxy in https_proxy and http_proxy, with its user and password."

# The pin is of the bytes as they are stored, so ask for those and never decode the body.
_HEADERS = {"Accept-Encoding": "identity", "User-Agent": f"litert-bundler/{__version__}"}
_PUBLIC_HEADERS = ("accept", "content-type")
_MAX_EXPLANATION_BYTES = 4096
_LONGEST_EXPLANATION = 300
# GitHub's API gives an asset's bytes only to those who ask so. Its other addresses refuse that.
_RELEASE_ASSET = re.compile(r".*/releases/assets/\d+")
_TUNNEL_REFUSAL = re.compile(r"Tunnel connection failed: (\d{3}.*)")

TOKEN_VARIABLES = {"huggingface.co": ("HF_TOKEN",), "api.github.com": ("GH_TOKEN", "GITHUB_TOKEN")}
"""Each host gets the first of its variables that is set, and only over https."""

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


class TooLargeError(BundlerError):
    """The server says that the file has more bytes than the caller allows."""

    def __init__(self, url: str, size: int, max_bytes: int) -> None:
        super().__init__(f"{url} has {size} bytes, which is more than {max_bytes}.", _REMEDY)
        self.size = size


def _for_its_host(url: str, wanted: Request) -> Request:
    """With the token of the URL's host, unless the URL or the request has its own credentials."""
    parts = urlsplit(url)
    if _RELEASE_ASSET.fullmatch(parts.path):
        wanted = replace(wanted, headers={"Accept": "application/octet-stream", **wanted.headers})
    if parts.scheme != "https" or parts.username or wanted.authorized:
        return wanted
    for variable in TOKEN_VARIABLES.get(parts.hostname or "", ()):
        if token := os.environ.get(variable, "").strip():
            headers = {**wanted.headers, "Authorization": f"Bearer {token}"}
            return replace(wanted, headers=headers, authorized=True)
    return wanted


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
    waited = 0.0  # at the server's request, since the last progress
    request = request or Request()
    with suppress(ValueError):  # The attempt reports an address that cannot be read.
        request = _for_its_host(url, request)
    with _Session(request) as session, log.live_line("downloading"):
        for attempt in range(1, _MAX_ATTEMPTS + 1):
            try:
                _attempt(session, url, stream, max_bytes)
                return
            except _Retry as retry:
                if stream.tell() > most_received:
                    most_received = stream.tell()
                    failures, waited = 0, 0
                failures += 1
                if failures == _MAX_ATTEMPTS_WITHOUT_PROGRESS or attempt == _MAX_ATTEMPTS:
                    problem = f"{url} failed {attempt} times; last, {retry}."
                    raise BundlerError(problem, _REMEDY) from None
                backoff = _FIRST_PAUSE_SECONDS * 2 ** (failures - 1)
                pause = max(retry.pause, backoff)
                waited += retry.pause
                if waited > _LONGEST_PAUSE_SECONDS:
                    raise BundlerError(
                        f"{url} answered {retry}, and asks for a wait of {pause:.0f} seconds.",
                        "Run again after that. With a token, most servers allow more requests.",
                    ) from None
                action = (
                    "waiting as long as the server asks" if retry.pause > backoff else "retrying"
                )
                text = f"{url}: {retry}; {action} ({pause:.1f} s)."
                log.warning(action, says=text, url=url, reason=str(retry), seconds=round(pause, 1))
                time.sleep(pause)


def _attempt(session: _Session, url: str, stream: IO[bytes], max_bytes: int) -> None:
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
            if (size := _total_size(response) or 0) > max_bytes:
                raise TooLargeError(url, size, max_bytes)
            _copy_body(url, response, stream, max_bytes)
    except _TRANSIENT_ERRORS as error:
        raise _connection_failure(url, error) from None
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


def _copy_body(url: str, response: requests.Response, stream: IO[bytes], max_bytes: int) -> None:
    total = _total_size(response)
    _, _, name = public_address(url).rpartition("/")
    of_total = f" of {size_text(total)}" if total else ""
    terminal.show_progress(f"{size_text(stream.tell())}{of_total} {name}", at_once=True)
    while stream.tell() <= max_bytes:
        chunk = response.raw.read1(files.CHUNK, decode_content=False)
        if not chunk:
            break
        stream.write(chunk)
        terminal.show_progress(f"{size_text(stream.tell())}{of_total} {name}")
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
    answer, pause = f"HTTP {status}{_explanation(response)}", _pause_asked_for(response.headers)
    is_rate_limit = status == HTTPStatus.FORBIDDEN and pause is not None  # as GitHub answers
    if (
        is_rate_limit
        or status in (*_WRONG_RANGE, *_BUSY)
        or status >= HTTPStatus.INTERNAL_SERVER_ERROR
    ):
        return _Retry(answer, pause or 0)
    problem = f"{url} answered {answer}."
    variables = " or ".join(TOKEN_VARIABLES.get(urlsplit(response.url).hostname or "", ()))
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return AccessDeniedError(
            problem, f"Check your credentials; {variables or '~/.netrc'} can hold them."
        )
    remedy = "Check the address and the version in pins.yaml."
    if variables:
        remedy += f" A private file needs a token in {variables}."
    if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
        remedy = _PROXY_REMEDY
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
        return NotPublishedError(problem, remedy)
    return BundlerError(problem, remedy)


def _explanation(response: requests.Response) -> str:
    """Hugging Face gives its reason in a header. GitHub and Git LFS servers give it in JSON.

    Failing those, it is the status line's. Other bodies are left out, since they often repeat the
    address with its token.
    """
    reason = response.headers.get("X-Error-Message")
    if not reason and "json" in response.headers.get("Content-Type", ""):
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            body = json.loads(response.raw.read(_MAX_EXPLANATION_BYTES))
            reason = body["message"] if "message" in body else body["error"]
    reason = reason or response.reason
    return f" ({one_line(str(reason)[:_LONGEST_EXPLANATION])})" if reason else ""


def _pause_asked_for(headers: Mapping[str, str]) -> float | None:
    """In seconds. Servers have three ways to say it, and Retry-After may hold a date."""
    retry_after = headers.get("Retry-After", "")
    if re.fullmatch("[0-9]{1,9}", retry_after):
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time()
    if used_up := re.search(r"\br=0; ?t=([0-9]{1,9})", headers.get("RateLimit", "")):
        return float(used_up[1])
    reset = headers.get("X-RateLimit-Reset", "")
    if headers.get("X-RateLimit-Remaining") == "0" and re.fullmatch("[0-9]{1,11}", reset):
        return float(reset) - time.time()
    return None


def _connection_failure(url: str, error: BaseException) -> Exception:
    """By the innermost reason. Outer messages can hold the URL's token or a proxy's password."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, ssl.SSLCertVerificationError):
        remedy = "Check the server's certificate, or set REQUESTS_CA_BUNDLE."
        return BundlerError(f"{url}: {error.strerror}.", remedy)
    if isinstance(error, TimeoutError):
        return _Retry("no answer in time")
    if isinstance(error, OSError) and (refusal := _TUNNEL_REFUSAL.match(str(error))):
        answer = f"the proxy answered HTTP {one_line(refusal[1])}"
        is_final = refusal[1].startswith("4")
        return BundlerError(f"{url}: {answer}.", _PROXY_REMEDY) if is_final else _Retry(answer)
    if isinstance(error, OSError) and error.strerror:
        return _Retry(error.strerror)
    return _Retry("the connection was dropped")
