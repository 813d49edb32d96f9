"""Where the curator's desk is reached, and starting one beside the schedules."""

import os
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from leafcore.errors import InputError
from leafflow.server.processes import free_port, is_listening, serving

TOKEN_VARIABLE = "LEAFFLOW_UI_TOKEN"
_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Reach:
    """`is_chosen` if the user set the token, which is then never printed."""

    url: str
    port: int
    token: str
    is_chosen: bool

    @property
    def link(self) -> str:
        return f"{self.url}/" if self.is_chosen else f"{self.url}/?token={self.token}"

    @property
    def summary(self) -> str:
        return f"Curator's desk: {self.link}" + f" (its token is that of {TOKEN_VARIABLE})" * self.is_chosen


def reach_of(host: str, port: int, public_url: str | None) -> Reach:
    chosen = os.environ.get(TOKEN_VARIABLE, "").strip()
    if chosen and not re.fullmatch(r"[!-~]+", chosen):
        raise InputError(f"{TOKEN_VARIABLE} may hold only ASCII letters, digits and punctuation")
    near = _EVERY_ADDRESS.get(host, host)
    url = public_url or f"http://{f'[{near}]' if ':' in near else near}:{port}"
    return Reach(url, port, chosen or secrets.token_hex(24), bool(chosen))


@contextmanager
def own_desk(
    workspace: str, host: str, port: int | None, usual_port: int, public_url: str | None
) -> Iterator[Reach]:
    """`leafflow ui` during the block. With no `port` it takes the usual one, or any if that is taken."""
    near = _EVERY_ADDRESS.get(host, host)
    if port and is_listening(port, near):
        raise InputError(f"port {port} is taken; give another --ui-port")
    port = port or (free_port() if usual_port > 65535 or is_listening(usual_port, near) else usual_port)
    reach = reach_of(host, port, public_url)
    # The runs that this process starts have no use for it.
    os.environ.pop(TOKEN_VARIABLE, None)
    command = [sys.executable, "-P", "-c", "from leafflow.cli.main import main; main()", "ui"]
    command += ["--host", host, "--port", str(port), "--workspace", workspace]
    with serving("The curator's desk", command, {TOKEN_VARIABLE: reach.token}) as server:
        server.wait_until(lambda: is_listening(port, near))
        yield reach
