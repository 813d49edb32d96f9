"""Pages and refusals, and what every route is handed."""

import json
import shlex
from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, HTTPException, Path
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from leafflow_tasks.desk.desk import Desk
from leafflow_tasks.desk.index import Index, Row
from leafflow_tasks.reports.page import templates

HASH = r"^[0-9a-f]{64}$"
# Whoever can write to the workspace must not be able to run a script at the desk.
REPORT_POLICY = {
    "Content-Security-Policy": "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'"
}


async def _desk_of(request: Request) -> Desk:
    desk: Desk = request.app.state.desk
    return desk


TheDesk = Annotated[Desk, Depends(_desk_of)]
Hash = Annotated[str, Path(pattern=HASH)]


def address(path: str, /, **parameters: object) -> str:
    """With those parameters that are not empty.

    >>> address("/browse", species="Acer & co", flag="")
    '/browse?species=Acer+%26+co'
    """
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"{path}?{query}" if query else path


def _when(moment: float | str) -> str:
    """A `sequence`, which is in microseconds, or an ISO date."""
    at = (
        datetime.fromisoformat(moment)
        if isinstance(moment, str)
        else datetime.fromtimestamp(moment / 1e6, UTC)
    )
    return f"{at:%Y-%m-%d %H:%M} UTC"


_TEMPLATES = templates("leafflow.web")
_TEMPLATES.globals["address"] = address
_TEMPLATES.filters |= {
    "when": _when,
    "from_json": json.loads,
    "quoted": shlex.quote,
    "words": lambda name: name.replace("_", " "),
    "path_of": lambda points: "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in points) + "Z",
}


def page(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(_TEMPLATES.get_template(template).render(**values), status)


def refusal(request: Request, status: int, message: str) -> Response:
    """JSON for a program, as the commands give it, and a page for a person."""
    if request.scope["path"].startswith("/api/"):
        return JSONResponse({"error": message}, status)
    return page("refusal.html", status, message=message)


def catalogued(index: Index, sha256: str) -> list[Row]:
    """The files with this content. Nothing else is ever served."""
    if not (copies := index.copies(sha256)):
        raise HTTPException(404, "no collection of this workspace has that image")
    return copies
