import gzip
import os
import pty
import random
import socket
import socketserver
import termios
import threading
from contextlib import suppress

import pytest
import requests
from elfkit import ANDROID, BUILT_IN_CODE, program, runtime
from litert_bundler.bump.releases import tags
from litert_bundler.errors import BundlerError
from litert_bundler.fetch import http
from litert_bundler.fetch.store import Store
from litert_bundler.pins import load_pins
from litert_bundler.text import size_text
from server import cut_short, endless, serving, stalling, status
from workspace import LFS_POINTER, digest, zip_of

BODY = random.Random(0).randbytes(300_000)


@pytest.fixture
def pauses(monkeypatch):
    waited = []
    monkeypatch.setattr(http.time, "sleep", waited.append)
    return waited


@pytest.fixture
def get(project, pauses):
    def fetch(url, body=BODY, **more):
        project.write({ANDROID: {"sources": [{"url": url, "sha256": digest(body), **more}]}})
        store = Store(project.root / "downloads", project.root, project.root / "scratch")
        try:
            return store.get(load_pins(project.pins).targets[ANDROID].sources[0]).read_bytes()
        finally:
            assert all(path.name == digest(path) for path in store.folder.iterdir())

    return fetch


def test_a_warm_cache_asks_nobody_and_a_corrupt_one_is_replaced(server, get, project):
    server.routes["/a"] = BODY
    assert get(f"{server.url}/a") == get(f"{server.url}/a") == BODY
    assert len(server.requests) == 1
    (project.root / "downloads" / digest(BODY)).write_bytes(BODY[:-1] + b"!")
    assert get(f"{server.url}/a") == BODY


def test_it_backs_off_and_honours_retry_after(server, get, pauses):
    server.routes["/a"] = [
        status(503),
        status(500),
        status(429, Retry_After=7),
        status(429, RateLimit='"resolvers";r=0;t=290'),
        BODY,
    ]
    assert get(f"{server.url}/a") == BODY
    assert pauses == [0.5, 1, 7, 290]


@pytest.mark.parametrize(
    "headers", [{"Retry_After": 9999}, {"X_RateLimit_Remaining": 0, "X_RateLimit_Reset": 2**33}]
)
def test_a_longer_wait_than_five_minutes_is_an_error(server, get, pauses, headers):
    server.routes["/a"] = status(403, **headers)
    with pytest.raises(BundlerError, match=r"asks for a wait of \d+ seconds"):
        get(f"{server.url}/a")
    assert pauses == []


def test_a_gated_file_is_refused_with_the_servers_reason(server, get):
    limit = '"resolvers";r=99;t=200'
    server.routes["/a"] = status(403, X_Error_Message="Accept the licence.", RateLimit=limit)
    with pytest.raises(BundlerError, match=r"HTTP 403 \(Accept the licence"):
        get(f"{server.url}/a")
    assert len(server.requests) == 1


def test_a_token_goes_to_its_host_and_nowhere_else(
    server, secure_server, get, monkeypatch, project
):
    """The loopback address stands for the host. Another port counts as another host."""
    monkeypatch.setenv("MADE_UP_TOKEN", "hunter5\n")
    server.routes["/a"] = BODY
    secure_server.routes |= {
        "/a": status(302, Location="/b"),
        "/b": status(302, Location=f"{server.url}/a"),
    }
    for host, url, sent in (
        ("elsewhere.invalid", secure_server.url, [None, None]),
        ("127.0.0.1", secure_server.url, ["Bearer hunter5"] * 2),
        ("127.0.0.1", server.url, []),
    ):
        monkeypatch.setattr(http, "TOKEN_VARIABLES", {host: ("UNSET_TOKEN", "MADE_UP_TOKEN")})
        secure_server.requests.clear()
        assert get(f"{url}/a") == BODY
        assert [headers.get("Authorization") for *_, headers in secure_server.requests] == sent
        (project.root / "downloads" / digest(BODY)).unlink()
    assert "hunter" not in str(server.requests)


def test_a_release_asset_is_asked_for_as_bytes(server, get):
    server.fallback = BODY
    get(f"{server.url}/repos/o/r/releases/assets/7")
    assert server.requests[0][2]["Accept"] == "application/octet-stream"


def test_a_lost_handshake_is_tried_again_and_a_bad_certificate_is_not(
    secure_server, get, pauses, monkeypatch
):
    class Drop(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(4096)

    with socketserver.TCPServer(("127.0.0.1", 0), Drop) as dropping:
        threading.Thread(target=dropping.serve_forever, args=(0.02,), daemon=True).start()
        with pytest.raises(BundlerError, match="failed 5 times"):
            get(f"https://127.0.0.1:{dropping.server_address[1]}/a")
        dropping.shutdown()
    pauses.clear()
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", requests.certs.where())
    with pytest.raises(BundlerError, match="certificate"):
        get(f"{secure_server.url}/a")
    assert pauses == []


def test_a_proxys_refusal_is_named(server, get, monkeypatch):
    server.fallback = status(407)
    monkeypatch.setenv("no_proxy", "nothing.invalid")
    monkeypatch.setenv("https_proxy", server.url)
    with pytest.raises(BundlerError, match="the proxy answered HTTP 407"):
        get(f"{server.url.replace('http', 'https')}/a")


def test_a_file_over_the_limit_is_refused_by_its_length_until_size_says_so(
    server, get, monkeypatch
):
    monkeypatch.setenv("LITERT_BUNDLER_MAX_BYTES", "1000")
    server.routes["/a"] = [status(200, Content_Length=len(BODY)), BODY]
    with pytest.raises(BundlerError, match=r"(?s)has 300000 bytes.*`size`"):
        get(f"{server.url}/a")
    assert get(f"{server.url}/a", size=len(BODY)) == BODY


@pytest.mark.parametrize(("code", "count"), [(503, 5), (404, 1), (403, 1)])
def test_retries_are_bounded(server, get, code, count):
    server.routes["/a"] = status(code)
    with pytest.raises(BundlerError, match=f"HTTP {code}"):
        get(f"{server.url}/a")
    assert len(server.requests) == count


@pytest.mark.parametrize("fault", [cut_short, stalling])
def test_it_resumes_where_the_body_stopped(server, get, fault, monkeypatch):
    monkeypatch.setenv("LITERT_BUNDLER_TIMEOUT", "1")
    server.routes["/a"] = [fault(BODY, 100_000), BODY]
    assert get(f"{server.url}/a") == BODY
    assert server.requests[-1][2]["Range"] == "bytes=100000-"


@pytest.mark.parametrize(
    "second", [status(200, BODY), status(206, BODY[5:], Content_Range="bytes 5-299999/300000")]
)
def test_a_server_that_ignores_the_range_makes_it_start_again(server, get, second):
    server.routes["/a"] = [cut_short(BODY, 100_000), second, BODY]
    assert get(f"{server.url}/a") == BODY


def test_mirrors_go_in_order_and_a_wrong_digest_is_not_retried(server, get):
    server.routes |= {"/wrong": b"other", "/right": BODY}
    assert get([f"{server.url}/{name}" for name in ("absent", "wrong", "right", "never")]) == BODY
    assert [path for _, path, _ in server.requests] == ["/absent", "/wrong", "/right"]


@pytest.mark.parametrize(
    ("answer", "words"), [(b"<!DOCTYPE html>", "a web page"), (LFS_POINTER, "Git LFS pointer")]
)
def test_the_error_gives_both_digests_and_says_what_came(server, get, answer, words):
    server.routes["/a"] = answer
    with pytest.raises(BundlerError, match=f"(?s){words}.*{digest(BODY)}.*{digest(answer)}"):
        get(f"{server.url}/a")


def test_a_wrong_size_is_an_error(server, get):
    server.routes["/a"] = BODY
    with pytest.raises(BundlerError, match="has 300000 bytes, not 300001"):
        get(f"{server.url}/a", size=300_001)


def test_content_encoding_does_not_unpack_a_gz_file(server, get):
    packed = gzip.compress(BODY)
    server.routes["/a.gz"] = status(200, packed, Content_Encoding="gzip")
    assert get(f"{server.url}/a.gz", packed) == packed


@pytest.mark.parametrize(
    ("pin", "words"), [({"size": 10}, "not what is pinned"), ({}, "larger than 3000000")]
)
def test_a_body_without_end_is_cut_off(server, get, monkeypatch, pin, words):
    monkeypatch.setenv("LITERT_BUNDLER_MAX_BYTES", "3000000")
    server.routes["/a"] = endless
    with pytest.raises(BundlerError, match=words):
        get(f"{server.url}/a", **pin)


def test_a_proxy_comes_from_the_environment(server, get, monkeypatch):
    with serving() as origin:
        monkeypatch.setenv("no_proxy", "nothing.invalid")
        monkeypatch.setenv("http_proxy", server.url)
        server.routes[f"{origin.url}/a"] = BODY
        assert get(f"{origin.url}/a") == BODY
        assert not origin.requests


def test_credentials_reach_no_log_no_output_and_no_other_host(project, server):
    library = runtime(project.root, code=BUILT_IN_CODE).read_bytes()
    with serving() as other:
        other.routes["/lib"] = library
        server.routes["/libLiteRtLm.so"] = [status(500), status(302, Location=f"{other.url}/lib")]
        url = server.url.replace("//", "//me:hunter2@") + "/libLiteRtLm.so?token=hunter3"
        said = (
            project.write({ANDROID: {"sources": [{"url": url, "sha256": digest(library)}]}})
            .run()
            .stderr
        )
        assert "Authorization" in server.requests[0][2]
        assert "Authorization" not in other.requests[0][2]
        assert "hunter" not in str(other.requests) + str(project.manifest())
        server.routes["/libLiteRtLm.so"] = status(403)
        project.write({ANDROID: {"sources": [{"url": url, "sha256": "0" * 64}]}})
        said += project.run(ok=False).stderr
    assert "retrying" in said
    assert "hunter" not in said
    assert not [
        path for path in (project.root / "cache").rglob("*.json") if b"hunter" in path.read_bytes()
    ]


def test_a_proxys_password_reaches_no_log_and_no_error(server, get, monkeypatch, capfd):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("no_proxy", "nothing.invalid")
        monkeypatch.setenv("http_proxy", f"http://me:hunter4@127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(BundlerError, match="failed 5 times") as caught:
            get(f"{server.url}/a?token=hunter3")
    said = capfd.readouterr().err
    assert "retrying" in said
    assert "hunter" not in said + str(caught.value)


def test_progress_shows_on_a_terminal_only(project, server):
    server.routes["/a"] = BODY
    project.write({ANDROID: {"sources": [{"url": f"{server.url}/a", "sha256": digest(BODY)}]}})
    assert project.run("fetch").stderr == f"fetch:{ANDROID}\n"
    master, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    with project.start("fetch", env={"LITERT_BUNDLER_DOWNLOADS": "elsewhere"}, stderr=terminal):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(master, 4096):
                shown += chunk
    assert f"0 B of {size_text(len(BODY))} a".encode() in shown


def test_a_wheel_comes_through_the_users_index(project, server):
    metadata = {
        "demo-1.0.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: demo\nVersion: 1.0.0\n"
    }
    metadata["demo-1.0.0.dist-info/WHEEL"] = "Wheel-Version: 1.0\n"
    wheel, name = (
        zip_of({"demo/lib.so": BODY, **metadata}),
        "demo-1.0.0-py3-none-android_24_x86_64.whl",
    )
    page = status(200, f'<a href="/{name}">{name}</a>'.encode(), Content_Type="text/html")
    server.routes |= {"/simple/demo/": page, f"/{name}": wheel}
    project.env = {
        "PIP_INDEX_URL": server.url.replace("//", "//me:hunter2@") + "/simple",
        "PIP_CONFIG_FILE": os.devnull,
    }
    source = {
        "wheel": "demo",
        "platform": "android_24_x86_64",
        "sha256": digest(wheel),
        "files": {"demo/*": "libA.so"},
    }
    project.write({ANDROID: {"sources": [source]}}).run("fetch")
    assert (project.root / "cache" / "downloads" / digest(wheel)).read_bytes() == wheel
    source |= {"version": "2.0", "sha256": "0" * 64}
    said = project.write({ANDROID: {"sources": [source]}}).run("fetch", ok=False).stderr
    assert "pip finds no wheel demo==2.0" in said
    assert "hunter" not in said


def test_a_source_without_a_digest_is_never_fetched(project, server):
    assert (
        "sha256"
        in project.write({ANDROID: {"sources": [{"url": f"{server.url}/a"}]}}).run(ok=False).stderr
    )
    assert not server.requests


def test_https_is_left_for_http_only_with_a_digest(project, server, secure_server, get):
    server.routes["/a"] = BODY
    secure_server.routes["/a"] = status(302, Location="/b")
    secure_server.routes["/b"] = status(302, Location=f"{server.url}/a")
    project.write({ANDROID: {"sources": [{"url": f"{secure_server.url}/a"}]}})
    assert "redirects from https to http" in project.run("bump", "1.0.0", ok=False).stderr
    assert server.requests == []
    assert get(f"{secure_server.url}/a") == BODY


def test_a_list_of_tags_is_not_taken_from_plain_http(project, server, secure_server):
    program("git")
    server.fallback = f"{'1' * 40}\trefs/tags/v1.0.0\n".encode()
    secure_server.fallback = status(302, Location=f"{server.url}/info/refs?service=git-upload-pack")
    with pytest.raises(BundlerError, match="asked for the tags"):
        tags(secure_server.url, project.root)
    assert secure_server.requests and not server.requests
