"""Runs a flow from the command line, on the user's Prefect server or else on the embedded one."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pkgutil import resolve_name
from typing import Any

from flows.processes import free_port, is_listening, serving
from leafcore.errors import InputError, ServiceError

# The command prints its own summary. Logs still reach the Prefect UI.
_QUIET = {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL", "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL"}
# What Prefect sets for its own temporary server.
_EMBEDDED = {"PREFECT_UI_ENABLED": "0", "PREFECT__SERVER_EPHEMERAL": "1", "PREFECT__SERVER_FINAL": "1"}


def run_flow(name: str, /, **parameters: Any) -> Any:
    """Call the flow `module:function`. It is imported while the embedded server starts."""
    for variable, value in _QUIET.items():
        os.environ.setdefault(variable, value)
    port = free_port()
    command = [sys.executable, "-P", "-m", "uvicorn", "--factory", "prefect.server.api.server:create_app"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--log-level", "error", "--lifespan", "on"]
    with prefect_server(command, "127.0.0.1", port, _EMBEDDED, meanwhile=lambda: resolve_name(name)):
        return resolve_name(name)(**parameters)


@contextmanager
def prefect_server(
    command: list[str], host: str, port: int, environment: dict[str, str], meanwhile: Callable[[], object]
) -> Iterator[str]:
    """The API address of the configured server. If there is none, `command` provides one during the block."""
    from filelock import FileLock
    from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings

    settings = get_current_settings()
    with ExitStack() as stack:
        if url := settings.api.url:
            _check_server(url)
        else:
            settings.home.mkdir(parents=True, exist_ok=True)
            # Two servers that create or migrate one database at the same time would both fail.
            with FileLock(settings.home / "leafflow-start.lock"):
                server = stack.enter_context(serving("the Prefect server", command, environment))
                meanwhile()
                server.wait_until(lambda: is_listening(port, host))
            url = f"http://{host}:{port}/api"
            stack.enter_context(temporary_settings({PREFECT_API_URL: url}))
        stack.callback(_flush)
        yield url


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

    shown = httpx.URL(url).copy_with(userinfo=b"")
    try:
        with temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0}), get_client(sync_client=True) as client:
            client.read_flow_runs(limit=1)
    except httpx.HTTPError as error:
        if isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (401, 403):
            raise InputError(
                f"the Prefect server at {shown} refused the login; set PREFECT_API_AUTH_STRING or PREFECT_API_KEY"
            ) from None
        raise ServiceError(
            f"no Prefect server answers at {shown}; start it, or unset PREFECT_API_URL to use the embedded one"
        ) from None
