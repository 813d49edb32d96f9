"""An HTTP proxy in front of the test S3 server, which delays, refuses or loses the requests it is told to."""

import threading
from contextlib import closing, contextmanager
from enum import Enum
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

_HOP_BY_HOP = {"connection", "expect", "transfer-encoding", "content-length"}


class Request(NamedTuple):
    method: str
    path: str

    @property
    def writes(self):
        return self.method not in ("GET", "HEAD")

    @property
    def reads_image(self):
        return self.method == "GET" and self.path.endswith((".jpg", ".png"))


class Refusal(NamedTuple):
    status: int
    code: str


class Loss(Enum):
    """What does not arrive."""

    REQUEST = 1
    ANSWER = 2
    HALF_THE_ANSWER = 3


class Proxy(ThreadingHTTPServer):
    """`rule` sees each request first. It returns a Refusal, a Loss, or None to let the request through."""

    request_queue_size = 256

    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.url = urlsplit(endpoint).netloc, f"http://127.0.0.1:{self.server_port}"
        self.reset()

    def reset(self):
        self.rule = lambda request: None

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


@contextmanager
def proxy_to(endpoint):
    with Proxy(endpoint) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with closing(HTTPConnection(self.server.upstream)) as self.upstream:
            super().handle()

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.rule(Request(self.command, unquote(self.path)))
        self.close_connection = isinstance(fault, Loss)
        if isinstance(fault, Refusal):
            content = f"<Error><Code>{fault.code}</Code><Message>Staged</Message></Error>".encode()
            self.answer(fault.status, [], len(content), content)
        elif fault is not Loss.REQUEST:
            self.upstream.request(
                self.command, self.path, body or None, dict(_passed_on(self.headers.items()))
            )
            answer = self.upstream.getresponse()
            content = answer.read()
            length = answer.getheader("Content-Length", len(content))
            if fault is not Loss.ANSWER:
                sent = content[: len(content) // 2] if fault else content
                self.answer(answer.status, _passed_on(answer.getheaders()), length, sent)

    def answer(self, status, headers, length, content):
        self.send_response_only(status)
        for name, value in [*headers, ("Content-Length", length)]:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay


def _passed_on(headers):
    return [(name, value) for name, value in headers if name.lower() not in _HOP_BY_HOP]
