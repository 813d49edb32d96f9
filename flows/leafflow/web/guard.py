"""Decides who may ask at all: by the token, the host's name, a write's origin and a request's size."""

import hmac
import socket
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlencode, urlsplit

from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from leafflow.server.login import is_loopback
from leafflow.web.rendering import page, refusal

MOST_UPLOAD_BYTES = 256_000_000
_MOST_FORM_BYTES = 100_000
_UPLOAD_PATHS = ("/identify", "/api/identify")
_COOKIE_SECONDS = 30 * 86_400
_POLICY = (
    "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; object-src 'none'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = {
    b"content-security-policy": _POLICY.encode(),
    b"x-content-type-options": b"nosniff",
    b"cross-origin-resource-policy": b"same-origin",
    # With none at all, a browser would hide the origin of our own forms.
    b"referrer-policy": b"same-origin",
    b"cache-control": b"no-store",
}


@dataclass(frozen=True)
class Access:
    """The server listens on `host` and `port`. People may also reach it at `public_url`."""

    token: str
    host: str
    port: int
    public_url: str | None = None

    @property
    def cookie_name(self) -> str:
        """Browsers keep cookies by host alone, and two desks may share one."""
        return f"leafflow-{self.port}"

    @property
    def cookie(self) -> str:
        return hmac.new(self.token.encode(), b"browser", "sha256").hexdigest()

    def knows(self, host_header: str) -> bool:
        """A page elsewhere can give its own name our address, but it cannot pass for an address.

        >>> access = Access("secret", "127.0.0.1", 4300)
        >>> [access.knows(host) for host in ("localhost:4300", "[::1]:80", "example.org", "10.0.0.7")]
        [True, True, False, False]
        """
        try:
            parts = urlsplit(f"//{host_header}")
        except ValueError:
            return False
        if not (name := parts.hostname) or parts.netloc != host_header or "@" in host_header:
            return False
        if is_loopback(name) or name in (self.host.lower(), urlsplit(self.public_url or "").hostname):
            return True
        if is_loopback(self.host):
            return False
        with suppress(ValueError):
            return bool(ip_address(name))
        return name in (own := socket.gethostname().lower(), f"{own}.local")


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                own = {name for name, _ in message["headers"]}
                message["headers"] = [
                    *message["headers"],
                    *(it for it in _HEADERS.items() if it[0] not in own),
                ]
            await send(message)

        limit = MOST_UPLOAD_BYTES if scope["path"] in _UPLOAD_PATHS else _MOST_FORM_BYTES
        answering = self._stop(Request(scope), limit) or RequestBodyLimitMiddleware(self._app, limit)
        await answering(scope, receive, send_with_headers)

    def _stop(self, request: Request, limit: int) -> Response | None:
        """The answer, if the request is to go no further."""
        access, headers = self._access, request.headers
        if not access.knows(headers.get("host", "")):
            return refusal(request, 400, "this host name is not the desk's; give it in the setting ui_url")
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        has_token = scheme.lower() == "bearer" and _same(bearer.strip(), access.token)
        if request.method == "GET" and _same(request.query_params.get("token", ""), access.token):
            return self._let_in(request)
        if not has_token and not _same(request.cookies.get(access.cookie_name, ""), access.cookie):
            return self._ask_for_token(request)
        if request.method not in ("GET", "HEAD") and not self._may_write(request, has_token):
            return refusal(request, 403, "a page of another site may not write here")
        # The middleware refuses this too, and bodies of no stated length, but does not say why.
        length = headers.get("content-length", "")
        if length.isdecimal() and int(length) > limit:
            return refusal(
                request, 413, f"a request may have {limit / 1e6:g} MB at most; send less at a time"
            )
        return None

    def _may_write(self, request: Request, has_token: bool) -> bool:
        """Browsers name the origin of every write. Another port of this machine is another site."""
        if (origin := request.headers.get("origin")) is None:
            return has_token
        host = request.headers["host"]
        return origin.lower() in map(
            str.lower, (f"http://{host}", f"https://{host}", self._access.public_url or "-")
        )

    def _let_in(self, request: Request) -> Response:
        """The token leaves the address bar at once."""
        access = self._access
        query = urlencode(_other_parameters(request))
        # Two slashes would name another host.
        path = "/" + request.scope["raw_path"].decode("latin-1").lstrip("/\\")
        response = RedirectResponse(f"{path}?{query}" if query else path, 303)
        secure = f"https://{request.headers['host']}".lower() == (access.public_url or "").lower()
        response.set_cookie(access.cookie_name, access.cookie, _COOKIE_SECONDS, httponly=True, secure=secure)
        return response

    def _ask_for_token(self, request: Request) -> Response:
        if request.scope["path"].startswith("/api/") or request.method != "GET":
            advice = (
                "send the desk's token as `Authorization: Bearer TOKEN`, or open the link that it printed"
            )
            response = refusal(request, 401, advice)
        else:
            wrong = "token" in request.query_params
            response = page("login.html", 401, wrong=wrong, parameters=_other_parameters(request))
        response.headers["WWW-Authenticate"] = "Bearer"
        return response


def _other_parameters(request: Request) -> list[tuple[str, str]]:
    return [(name, value) for name, value in request.query_params.multi_items() if name != "token"]


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())
