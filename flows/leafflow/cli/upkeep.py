"""status, compact and serve."""

from typing import Annotated

from typer import Option

from leafflow.cli import common
from leafflow.cli.collections import collection_lines
from leafflow.cli.models import model_lines


def status(workspace: common.Workspace = None, as_json: common.Json = False) -> None:
    """The workspace's collections and current models."""
    from leafflow_tasks.store import upkeep

    result = upkeep.status(common.open_workspace(workspace))
    collections = collection_lines(result["collections"])
    common.say(
        result,
        as_json,
        [f"Workspace {result['workspace']}", "", *collections, "", *model_lines(result["models"])],
    )


def compact(
    older_than: Annotated[
        int,
        Option("--older-than", min=1, metavar="HOURS", help="Delete only what has been unused this long."),
    ] = 24,
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """Merge small files and clear abandoned ones. Safe beside other runs."""
    from leafflow_tasks.store import upkeep

    result = upkeep.compact(common.open_workspace(workspace), older_than)
    common.say(
        result,
        as_json,
        [f"Merged away {result['merged']:,} small files; deleted {result['removed']:,} unused ones."],
    )


def serve(
    host: Annotated[
        str, Option("--host", help="Where a Prefect server that this starts listens.")
    ] = "127.0.0.1",
    port: Annotated[int, Option("--port", help="Its port.")] = 4200,
    ui_host: Annotated[str, Option("--ui-host", help="Where the curator's desk listens.")] = "127.0.0.1",
    ui_port: Annotated[
        int | None,
        Option(
            "--ui-port", min=1, max=65535, help="Its port. [default: --port + 100, or any if that is taken]"
        ),
    ] = None,
    workspace: common.Workspace = None,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Run the schedules of leafflow.toml as Prefect deployments, and the curator's desk, until stopped."""
    settings = common.settings_from(workspace=workspace, scheduler=scheduler)
    from leafflow.server.schedules import Served, serve_collections

    def ready(served: Served) -> None:
        login = f" (its login is in {served.login_file})" if served.login_file else ""
        lines = [
            f"Prefect UI: {served.ui}{login}",
            served.desk.summary,
            *common.columns(["deployment", "schedule"], served.deployments.items()),
            "Ctrl-C stops.",
        ]
        common.say(vars(served) | {"desk": served.desk.link}, as_json, lines)

    serve_collections(settings, host, port, ui_host, ui_port, ready)
