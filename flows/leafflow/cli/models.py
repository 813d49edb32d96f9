"""models list, show, promote and rollback."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from leafflow.cli import common
from leafflow.cli.summaries import model_summary

if TYPE_CHECKING:
    from leafflow_tasks.store.registry import Registry, Version

app = common.command_group("List, inspect, promote and roll back published models.")
_REFERENCE = Argument(metavar="NAME@VERSION", help="A model, with a version or an alias.")


@app.command("list")
def list_models(workspace: common.Workspace = None, as_json: common.Json = False) -> None:
    """Every version of every model."""
    summaries = _registry(workspace).summaries()
    common.say(summaries, as_json, model_lines(summaries))


@app.command()
def show(
    model: Annotated[str | None, _REFERENCE] = None,
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """A version's scores and lineage. The default is production."""
    registry = _registry(workspace)
    version = registry.resolve(model)
    version.files()
    result = version.card() | registry.describe(version)
    lines = [
        *model_summary(result),
        f"Recipe {result['recipe']['name']}, trained {result['created']}: {result['uri']}",
    ]
    common.say(result, as_json, lines)


@app.command()
def promote(
    model: Annotated[str, _REFERENCE], workspace: common.Workspace = None, as_json: common.Json = False
) -> None:
    """Give a version the alias production, whatever the gate said. A bare name means its latest."""
    registry = _registry(workspace)
    version = registry.resolve(model, default="latest")
    version.load()
    registry.promote(version, "promoted by hand")
    _now_in_production(version, as_json)


@app.command()
def rollback(
    name: Annotated[str | None, Argument(metavar="NAME")] = None,
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """Give production back to the version that had it before."""
    registry = _registry(workspace)
    _now_in_production(registry.rollback(registry.model_name(name)), as_json)


def model_lines(summaries: list[dict[str, Any]]) -> Iterator[str]:
    if not summaries:
        yield "No model yet; run `leafflow train`."
        return
    facts = ("classifier", "species", "images", "created", "uri")
    rows = [
        (
            f"{row['model']}@{row['version']}",
            ", ".join(row["aliases"]),
            f"{row['accuracy']:.2%}",
            *map(row.get, facts),
        )
        for row in summaries
    ]
    yield from common.columns(["model", "aliases", "accuracy", *facts], rows)


def _registry(workspace: str | None) -> Registry:
    from leafflow_tasks.store.registry import Registry

    return Registry(common.open_workspace(workspace))


def _now_in_production(version: Version, as_json: bool) -> None:
    result = {"model": version.name, "version": version.number, "uri": version.location.uri}
    common.say(result, as_json, [f"{version} is in production."])
