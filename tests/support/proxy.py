"""An HTTP proxy in front of the test S3 server, which delays, refuses or loses the requests it is told to."""

import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from email.message import Message
from enum import Enum
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

_HOP_BY_HOP = {"connection", "expect", "transfer-encoding", "content-length"}
_OF_THE_SIGNER = {"authorization", "host", "x-amz-date", "x-amz-security-token", "x-amz-content-sha256"}


@dataclass(frozen=True)
class Request:
    """A rule may change the `headers`. Attempts at the same thing are equal."""

    method: str
    path: str
    headers: Message = field(compare=False)
    body: bytes = field(compare=False)

    @property
    def writes(self):
        return self.method not in ("GET", "HEAD")

    @property
    def reads_image(self):
        return self.method == "GET" and self.path.endswith((".jpg", ".png"))


class Refusal(NamedTuple):
    status: int
    code: str
    headers: tuple = ()
    details: str = ""


class Answer(NamedTuple):
    """Given in the server's place, with the status 200."""

    content: str


class Loss(Enum):
    """What does not arrive."""

    REQUEST = 1
    ANSWER = 2
    HALF_THE_ANSWER = 3


class Proxy(ThreadingHTTPServer):
    """`rule` sees each request first. It returns a Refusal, an Answer, a Loss, or None to let it through."""

    request_queue_size = 256

    def __init__(self, endpoint, tls=None, keys=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = urlsplit(endpoint).netloc
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.keys = keys
        self.reset()

    def sign_anew(self, method, path, headers, body):
        """With the test server's own `keys`, so that a rule can play a server that has others, or none."""
        from botocore.auth import S3SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        kept = {name: value for name, value in headers.items() if name.lower() not in _OF_THE_SIGNER}
        request = AWSRequest(method, f"http://{self.upstream}{path}", kept, body)
        S3SigV4Auth(Credentials(*self.keys), "s3", "us-east-1").add_auth(request)
        return dict(request.headers)

    def reset(self):
        self.rule = lambda request: None

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


@contextmanager
def proxy_to(endpoint, tls=None, keys=None):
    with Proxy(endpoint, tls, keys) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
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
        fault = self.server.rule(Request(self.command, unquote(self.path), self.headers, body))
        self.close_connection = isinstance(fault, Loss)
        if isinstance(fault, Refusal):
            content = f"<Error><Code>{fault.code}</Code><Message>Staged</Message>{fault.details}</Error>"
            self.answer(fault.status, fault.headers, len(content), content.encode())
        elif isinstance(fault, Answer):
            self.answer(200, [], len(fault.content), fault.content.encode())
        elif fault is not Loss.REQUEST:
            headers = dict(_passed_on(self.headers.items()))
            if self.server.keys:
                headers = self.server.sign_anew(self.command, self.path, headers, body)
            self.upstream.request(self.command, self.path, body or None, headers)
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
