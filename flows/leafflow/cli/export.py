"""export features, catalogue, traits, identifications and links."""

from pathlib import PurePosixPath
from typing import Annotated, Literal

from typer import Argument, Option

from leafcore.errors import InputError
from leafflow.cli import common
from leafflow.server.launch import run_flow

app = common.command_group("Write the workspace's tables as plain files.")
File = Annotated[str, Argument(metavar="FILE", help="A .csv, .tsv, .xlsx, .parquet or .json file.")]


@app.command()
def features(
    file: File,
    recipe: common.Recipe = None,
    collection: common.Collections = None,
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """A row per image, with a named column per feature."""
    from leafflow_tasks.export.tables import export_features
    from leafflow_tasks.store.collections import choose_recipe, named_collections
    from leafflow_tasks.store.features import FeatureStore

    opened = common.open_workspace(workspace)
    wanted = common.settings_from(recipe=recipe).recipe
    chosen, names = choose_recipe(wanted, named_collections(opened, collection), bool(collection))
    _done(export_features(FeatureStore(opened, chosen), names, file), file, as_json)


@app.command()
def catalogue(
    file: File,
    collection: common.Collections = None,
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """A row per image, with its status, label and quality flags."""
    from leafflow_tasks.export.tables import export_catalogue
    from leafflow_tasks.store.collections import named_collections

    opened = common.open_workspace(workspace)
    _done(
        export_catalogue(opened, [found.name for found in named_collections(opened, collection)], file),
        file,
        as_json,
    )


@app.command()
def identifications(
    file: Annotated[str, Argument(metavar="FILE", help="A table, or a .zip for a Darwin Core Archive.")],
    form: Annotated[
        Literal["dwc", "symbiota", "plain"],
        Option("--format", help="Darwin Core, Symbiota's determination import, or every answer as it is."),
    ] = "dwc",
    model: Annotated[str | None, Option("--model", metavar="NAME", help="Only this model's answers.")] = None,
    collection: common.Collections = None,
    undetermined: Annotated[
        bool, Option("--undetermined", help="Only specimens that no person has named to species.")
    ] = False,
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """The latest answers, as determinations to import."""
    from leafflow_tasks.export.tables import export_identifications
    from leafflow_tasks.store.collections import named_collections

    opened = common.open_workspace(workspace)
    if collection:
        named_collections(opened, collection)
    _done(export_identifications(opened, file, form, model, collection, undetermined), file, as_json)


@app.command()
def links(
    file: Annotated[str, Argument(metavar="FILE", help="A text file, for a download tool.")],
    labels: Annotated[str, Option("--labels", metavar="ARCHIVE", help="A Darwin Core Archive or a table.")],
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """The links of all of an archive's images, for when you have none of them yet."""
    from leafflow_tasks.labels.store import read_labels, write_links
    from leafflow_tasks.storage.uris import locate

    found = read_labels(locate(labels).uri, [], None).missing_links
    write_links(found, locate(file))
    _done(len(found), file, as_json, "links")


@app.command()
def traits(
    file: File,
    form: Annotated[
        Literal["plain", "dwc"],
        Option("--format", help="A row per leaf, or MeasurementOrFact as a table or .zip."),
    ] = "plain",
    pixels_per_mm: Annotated[
        float | None, Option("--pixels-per-mm", help="The scale of the original images.")
    ] = None,
    scale_column: Annotated[
        str | None,
        Option("--scale-column", metavar="COLUMN", help="The label column with each image's pixels per mm."),
    ] = None,
    scales: Annotated[
        str | None, Option("--scales", metavar="FILE", help="A table of images and their pixels_per_mm.")
    ] = None,
    use_dpi: Annotated[bool, Option("--use-dpi", help="Trust the files' DPI tags.")] = False,
    collection: common.Collections = None,
    workspace: common.Workspace = None,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Area, perimeter, length, width and shape of each leaf."""
    from leafflow_tasks.export.traits import Scale
    from leafflow_tasks.storage.uris import check_readable
    from leafflow_tasks.tables.writing import check_writable

    if pixels_per_mm is not None and not 0 < pixels_per_mm < float("inf"):
        raise InputError("--pixels-per-mm must be above 0; 300 ppi is 11.81")
    if (form, (suffix := PurePosixPath(file).suffix).lower()) != ("dwc", ".zip"):
        check_writable(suffix)
    settings = common.settings_from(workspace=workspace, scheduler=scheduler)
    common.open_workspace(settings.workspace)
    check_readable(*filter(None, [scales]))
    scale = Scale(pixels_per_mm, scale_column, scales, use_dpi)
    leaves = run_flow(
        "leafflow.traits:traits", file=file, scale=scale, form=form, collections=collection, settings=settings
    )
    _done(leaves, file, as_json, "leaves or pieces")


def _done(rows: int, file: str, as_json: bool, unit: str = "rows") -> None:
    common.say({"file": file, "rows": rows}, as_json, [f"Wrote {rows:,} {unit} to {file}"])
