"""Options and output that commands share."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option, Typer

if TYPE_CHECKING:
    from leafflow.settings import Settings
    from leafflow_tasks.store.workspace import Workspace as OpenWorkspace

Workspace = Annotated[
    str | None,
    Option(
        "--workspace",
        metavar="DIR",
        help="Folder or s3:// prefix for all output. [default: leafflow-workspace]",
    ),
]
Json = Annotated[bool, Option("--json", help="Print one JSON value instead of a summary.")]
Scheduler = Annotated[
    str | None,
    Option("--scheduler", metavar="ADDRESS", help="A running Dask scheduler. [default: a local cluster]"),
]
Recipe = Annotated[
    str | None,
    Option(
        "--recipe",
        metavar="NAME",
        help="leaf, leaf-deep, sheet, diruberto2014, ariyapadath2021, sandalwood, or a TOML file.",
    ),
]
Model = Annotated[
    str | None,
    Option("--model", metavar="NAME@ALIAS", help="A model and its alias or version. [default: production]"),
]
Collections = Annotated[
    list[str] | None, Option("--collection", metavar="NAME", help="Only this collection. May be repeated.")
]
Pattern = Annotated[
    str | None,
    Option(
        "--pattern", metavar="REGEX", help="Its first group takes the specimen's number from a file name."
    ),
]
Checklist = Annotated[
    str | None, Option("--checklist", metavar="FILE", help="A list of the species that may be answered.")
]
Masks = Annotated[
    str | None, Option("--masks", metavar="DIR", help="Your own masks, named like their images.")
]


def command_group(description: str, **options: Any) -> Typer:
    """Commands under one name. The name alone shows their help."""

    def show_help(context: Context) -> None:
        if context.invoked_subcommand is None:
            print(context.get_help())

    return Typer(help=description, callback=show_help, invoke_without_command=True, **options)


def settings_from(**flags: Any) -> Settings:
    """From here on, the command reaches each source in S3 as these settings say."""
    from leafflow.settings import load_settings
    from leafflow_tasks.storage.access import use_sources

    settings = load_settings(**flags)
    use_sources(settings.access)
    return settings


def open_workspace(workspace: str | None) -> OpenWorkspace:
    from leafflow_tasks.store.workspace import Workspace

    return Workspace.open(settings_from(workspace=workspace).workspace)


def check_output(file: str, workspace: str | None) -> None:
    """No command writes over a table that a curator has filled in and not yet applied."""
    from leafcore.errors import InputError
    from leafflow_tasks.storage.uris import locate

    settings_from(workspace=workspace)
    if (target := locate(file)).entry():
        from leafflow_tasks.labels.review_table import check_replaceable

        try:
            opened = open_workspace(workspace)
        except InputError:
            opened = None
        check_replaceable(opened, target)


def say(result: object, as_json: bool, lines: Iterable[str]) -> None:
    """Print `result` as JSON, or else the summary `lines`."""
    if as_json:
        print(json.dumps(result, default=str))
        return
    for line in lines:
        # A file name must not be able to steer the terminal.
        print(re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", line))


def columns(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [list(headings), *(["" if value is None else str(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in cells]


def first_few(lines: Sequence[str], limit: int = 10) -> list[str]:
    more = [f"and {len(lines) - limit:,} more"] if len(lines) > limit else []
    return [f"  {line}" for line in (*lines[:limit], *more)]
