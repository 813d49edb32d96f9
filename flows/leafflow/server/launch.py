"""Runs a flow from the command line, on the user's Prefect server or else on the embedded one."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pkgutil import resolve_name
from typing import Any
from urllib.parse import unquote

from leafcore.errors import InputError, ServiceError
from leafflow.server.login import login_for, loopback_host, new_login
from leafflow.server.processes import free_port, is_listening, serving
from leafflow.server.proxies import bypass_proxies, check_proxies

# The command prints its own summary. Logs still reach the Prefect UI.
_QUIET = {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL", "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL"}


def run_flow(name: str, /, **parameters: Any) -> Any:
    """Call the flow `module:function`. It is imported while the embedded server starts."""
    from leafflow.monitoring.bars import waiting
    from leafflow.settings import check_parameters

    check_parameters(parameters)
    for variable, value in _QUIET.items():
        os.environ.setdefault(variable, value)
    with ExitStack() as stack:
        with waiting("Starting"):
            from prefect.settings import get_current_settings

            url = get_current_settings().api.url
            stack.enter_context(
                configured_server(url) if url else _embedded_server(lambda: resolve_name(name))
            )
            flow = resolve_name(name)
        return flow(**parameters)


def _embedded_server(meanwhile: Callable[[], object]) -> AbstractContextManager[str]:
    port = free_port()
    command = [sys.executable, "-P", "-m", "leafflow.server.embedded", str(port)]
    # Nobody else has business with this server, and other users of the machine can reach its port.
    environment = {
        "PREFECT_SERVER_API_AUTH_STRING": new_login(),
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    }
    return own_server(command, "127.0.0.1", port, environment, meanwhile)


@contextmanager
def configured_server(address: str) -> Iterator[str]:
    """Use the user's server during the block. Gives its address without any login."""
    from prefect.settings import get_current_settings

    url, login = _without_login(address)
    api = get_current_settings().api
    if not (login or api.auth_string or api.key):
        login = login_for(url)
    if host := loopback_host(url):
        bypass_proxies(host)
    with _using(url, login):
        _check_server(url)
        yield url


@contextmanager
def own_server(
    command: list[str],
    host: str,
    port: int,
    environment: dict[str, str],
    meanwhile: Callable[[], object] = lambda: None,
) -> Iterator[str]:
    """Use the server that `command` provides during the block. Gives the address of its API."""
    from filelock import FileLock
    from prefect.settings import get_current_settings

    (home := get_current_settings().home).mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        # Two servers that create or migrate one database at the same time would both fail.
        with FileLock(home / "leafflow-start.lock"):
            server = stack.enter_context(serving("the Prefect server", command, environment))
            meanwhile()
            server.wait_until(lambda: is_listening(port, host))
        url = f"http://{host}:{port}/api"
        bypass_proxies(host)
        with _using(url, environment["PREFECT_SERVER_API_AUTH_STRING"]):
            yield url


def server_gone(url: str) -> ServiceError:
    return ServiceError(
        f"the Prefect server at {url} has stopped answering; check it, then run again to resume"
    )


def _without_login(url: str) -> tuple[str, str | None]:
    """Prefect quotes its URL in logs and errors, so a password must travel apart from it."""
    scheme, separator, rest = url.rpartition("://")
    login, _, address = rest.rpartition("@")
    return scheme + separator + address, unquote(login) or None


@contextmanager
def _using(url: str, login: str | None) -> Iterator[None]:
    import httpx
    from prefect.settings import temporary_settings

    check_proxies()
    with temporary_settings({"api.url": url, "api.auth_string": login} if login else {"api.url": url}):
        try:
            yield
        except httpx.HTTPError as error:
            if isinstance(error, httpx.HTTPStatusError) and error.response.is_client_error:
                raise
            raise server_gone(url) from error
        finally:
            _flush()


def _flush() -> None:
    """Deliver the logs and events that are still queued, while there is a server to take them."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (APILogWorker, EventsWorker):
        worker.drain_all(timeout=10)


def _check_server(url: str) -> None:
    import httpx
    from prefect.client.orchestration import get_client
    from prefect.settings import PREFECT_CLIENT_MAX_RETRIES, temporary_settings

    try:
        with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}), get_client(sync_client=True) as client:
            client.read_flow_runs(limit=1)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        if isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (401, 403):
            raise InputError(
                f"the Prefect server at {url} refused the login; "
                "set PREFECT_API_AUTH_STRING or PREFECT_API_KEY"
            ) from None
        well_formed = url.startswith(("http://", "https://")) and "/api" in url
        advice = "start it" if well_formed else "write it as http://HOST:PORT/api"
        raise ServiceError(
            f"no Prefect server answers at {url}; {advice}, or unset PREFECT_API_URL to use the embedded one"
        ) from None
