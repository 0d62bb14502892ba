"""A real HTTP server on loopback, which answers as it is told to."""

import contextlib
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from elfkit import program, run


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.command, self.path, dict(self.headers)))
        answer = self.server.routes.get(self.path.partition("?")[0], self.server.fallback)
        if isinstance(answer, list):  # one for each request; the last one stays
            answer = answer.pop(0) if len(answer) > 1 else answer[0]
        with contextlib.suppress(ConnectionError):
            answer(self) if callable(answer) else self.serve(answer)

    do_CONNECT = do_PUT = do_POST = do_GET

    def serve(self, content):
        if match := re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", "")):
            span = f"bytes {match[1]}-{len(content) - 1}/{len(content)}"
            self.reply(206, content[int(match[1]) :], {"Content-Range": span})
        else:
            self.reply(200, content)

    def reply(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_arguments):
        pass


def status(code, body=b"", **headers):
    return lambda handler: handler.reply(
        code, body, {name.replace("_", "-"): v for name, v in headers.items()}
    )


def cut_short(content, length):
    return status(200, content[:length], Content_Length=len(content))


def stalling(content, length):
    def answer(handler):
        cut_short(content, length)(handler)
        handler.server.closing.wait(100)

    return answer


def endless(handler):
    handler.reply(200, headers={"Content-Length": None})
    for _ in range(2000):
        handler.wfile.write(bytes(65536))


def _use_tls(server, folder):
    key, server.certificate = folder / "key.pem", folder / "certificate.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", server.certificate]
    run(program("openssl"), *request.split(), *names)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(server.certificate, key)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.url = server.url.replace("http:", "https:")


@contextlib.contextmanager
def serving(certificate_in=None):
    """Given a folder, it serves https, and leaves its certificate there as `server.certificate`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.routes, server.requests, server.fallback, server.closing = (
            {},
            [],
            status(404),
            threading.Event(),
        )
        server.url = f"http://127.0.0.1:{server.server_port}"
        if certificate_in:
            _use_tls(server, certificate_in)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()
