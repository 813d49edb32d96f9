"""ui."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Option

from leafflow.cli import common

if TYPE_CHECKING:
    from leafflow.server.desk import Reach


def ui(
    host: Annotated[
        str, Option("--host", help="Where to listen. 0.0.0.0 lets other machines and phones reach it.")
    ] = "127.0.0.1",
    port: Annotated[
        int | None, Option("--port", min=0, max=65535, help="[default: 4300, or any if that is taken]")
    ] = None,
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """Serve the curator's pages and the HTTP API, until stopped."""
    settings = common.settings_from(workspace=workspace)
    from leafflow.web.app import serve_desk

    def ready(reach: Reach) -> None:
        common.say({"url": reach.url, "link": reach.link}, as_json, [reach.summary, "Ctrl-C stops."])
        sys.stdout.flush()

    serve_desk(settings, host, port, ready)
