"""status, compact and serve."""

from pathlib import Path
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
    workspace: common.Workspace = None,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Run the schedules of leafflow.toml as Prefect deployments, until stopped."""
    settings = common.settings_from(workspace=workspace, scheduler=scheduler)
    from leafflow.server.schedules import serve_collections

    def ready(ui: str, login_file: Path | None, deployments: dict[str, str | None]) -> None:
        lines = [
            f"Prefect UI: {ui}" + (f" (its login is in {login_file})" if login_file else ""),
            *common.columns(["deployment", "schedule"], deployments.items()),
            "Ctrl-C stops.",
        ]
        common.say({"ui": ui, "login_file": login_file, "deployments": deployments}, as_json, lines)

    serve_collections(settings, host, port, ready)
