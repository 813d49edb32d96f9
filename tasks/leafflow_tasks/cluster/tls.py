"""Credentials for a cluster, whose connections do not fall with one another.

With recent OpenSSL, Python leaves the error of a broken socket in the thread's queue. The next read on any
other socket then fails with it. All of a scheduler's connections share one thread, so a worker that hangs up
would take healthy ones with it.
"""

import ssl
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any

from distributed import Security


def _clearing_errors(method: Callable[..., Any]) -> Any:
    @wraps(method)
    def call(socket: ssl.SSLSocket, *arguments: Any) -> Any:
        try:
            return method(socket, *arguments)
        except OSError as error:
            if not isinstance(error, ssl.SSLError):
                # Python has no call that empties the queue, but does so whenever it raises an SSLError.
                with suppress(ssl.SSLError):
                    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("none")
            raise

    return call


class _Socket(ssl.SSLSocket):
    do_handshake = _clearing_errors(ssl.SSLSocket.do_handshake)
    read = _clearing_errors(ssl.SSLSocket.read)
    send = _clearing_errors(ssl.SSLSocket.send)


class ClusterSecurity(Security):
    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _with_our_sockets(super().get_connection_args(role))  # type: ignore[no-untyped-call]

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _with_our_sockets(super().get_listen_args(role))  # type: ignore[no-untyped-call]


def _with_our_sockets(arguments: dict[str, Any]) -> dict[str, Any]:
    arguments["ssl_context"].sslsocket_class = _Socket
    return arguments
