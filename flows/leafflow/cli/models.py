"""models list, show, promote, rollback, export and import."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from leafcore.errors import InputError
from leafflow.cli import common
from leafflow.cli.summaries import model_summary

if TYPE_CHECKING:
    from leafflow_tasks.store.registry import Registry, Version

app = common.command_group("List, inspect, promote, roll back and hand over published models.")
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
    result = registry.show(registry.resolve(model))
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
    from leafflow_tasks.store.registry import BY_HAND

    registry = _registry(workspace)
    version = registry.resolve(model, default="latest")
    version.load()
    registry.promote(version, BY_HAND)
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


@app.command("export")
def export(
    model: Annotated[str, _REFERENCE],
    file: Annotated[str, Argument(metavar="FILE.zip")],
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """Write a version as one zip, with no path or bucket name in it. A bare name means production."""
    from leafflow_tasks.storage.uris import locate
    from leafflow_tasks.train.model_zips import export_model

    if not file.lower().endswith(".zip"):
        raise InputError(f"{file}: end the name in .zip")
    version, target = _registry(workspace).resolve(model), locate(file)
    networks = export_model(version, target)
    lines = [f"Wrote {version} to {target}"]
    lines += [
        f"Send the folder {folder} too; it must lie where the zip is first used." for folder in networks
    ]
    result = {"model": version.name, "version": version.number, "file": target.uri, "networks": networks}
    common.say(result, as_json, lines)


@app.command("import")
def import_(
    file: Annotated[str, Argument(metavar="FILE.zip")],
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="What to call it here. [default: its own name]")
    ] = None,
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """Check an exported model, and publish it here. The first of its name goes into production."""
    from leafflow_tasks.store.registry import LooseVersion
    from leafflow_tasks.train.model_zips import import_model

    settings = common.settings_from(workspace=workspace)
    imported = import_model(settings.workspace, LooseVersion.at(file), name)
    version = imported.version
    result = _registry(workspace).describe(version) | {"imported": imported.is_new}
    lines = [
        f"Imported {file} as {version}." if imported.is_new else f"{file} is here already, as {version}.",
        "It is in production."
        if result["promoted"]
        else f"Another version is in production; `leafflow models promote {version}` changes that.",
    ]
    common.say(result, as_json, lines)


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
