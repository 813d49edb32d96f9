"""Puts the routes together behind the guard, and serves them."""

import os
import signal
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from importlib.metadata import version

import uvicorn
from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.staticfiles import StaticFiles

from leafcore.errors import ImageError, InputError, LeafflowError, ModelError
from leafflow.queries import query_for
from leafflow.server.desk import TOKEN_VARIABLE, Reach, reach_of
from leafflow.settings import DESK_PORT, Settings
from leafflow.web import api, home, identify, models, review, specimens
from leafflow.web.guard import Access, Guard
from leafflow.web.rendering import page, refusal
from leafflow_tasks.desk.desk import Desk, Options
from leafflow_tasks.desk.watching import StillOpening
from leafflow_tasks.storage.retries import patient_threads
from leafflow_tasks.storage.uris import check_readable
from leafflow_tasks.store.workspace import Workspace

_STATUSES: dict[type[Exception], int] = {ImageError: 404, InputError: 400, ModelError: 409, Exception: 503}
_GRACE_SECONDS = 5


def create_app(settings: Settings, access: Access) -> FastAPI:
    check_readable(*filter(None, (settings.synonyms, settings.checklist)))
    workspace = Workspace.open_or_empty(settings.workspace)
    ask = partial(query_for, settings=settings)
    options = Options(settings.model, settings.synonyms, settings.image_timeout, settings.workers, ask)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with closing(desk := Desk(workspace, options)):
            # Uploads wait here for their turn, and not in the threads that pages need.
            app.state.desk, app.state.uploads = desk, patient_threads(desk.workers)
            yield

    app = FastAPI(
        title="leafflow",
        version=version("leafflow"),
        description=api.DESCRIPTION,
        openapi_url="/api/openapi.json",
        # These pages would load scripts from the internet.
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
    )
    app.include_router(api.routes)
    for room in (home, specimens, review, models, identify):
        app.include_router(room.routes, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("leafflow.web", "static")]))
    for kind in (LeafflowError, OSError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _explain)
    app.add_middleware(Guard, access=access)
    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(request, error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        return refusal(
            request, 422, f"{problem['loc'][1] if problem['loc'][1:] else 'the request'}: {problem['msg']}"
        )
    if isinstance(error, StillOpening):
        return page("opening.html", 503)
    return refusal(
        request, next(code for kind, code in _STATUSES.items() if isinstance(error, kind)), str(error)
    )


def serve_desk(settings: Settings, host: str, port: int | None, ready: Callable[[Reach], None]) -> None:
    """Block until stopped. With no `port` it takes the usual one, or any if that is taken."""
    with _listen(host, port) as listener:
        reach = reach_of(host, listener.getsockname()[1], settings.ui_url)
        app = create_app(settings, Access(reach.token, host, reach.port, settings.ui_url))
        # Its helper processes have no use for it.
        os.environ.pop(TOKEN_VARIABLE, None)
        ready(reach)
        config = uvicorn.Config(
            app,
            # A line for each request would show the token of the first.
            access_log=False,
            log_level="warning",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        # So that temporary files are removed.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, DESK_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None:
            return _listen(host, 0)
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise InputError(
            f"cannot listen on {host}, port {port}: {cause}; give another --host or --port"
        ) from None
    # Connections inherit it. Without it, an answer on one that is kept open waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
