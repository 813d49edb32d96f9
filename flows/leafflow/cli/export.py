"""export features, catalogue, conflicts, identifications, corrections, links, barcodes, traits and leaves."""

from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from leafcore.errors import InputError
from leafflow.cli import common
from leafflow.server.launch import run_flow

if TYPE_CHECKING:
    from leafflow_tasks.export.scales import Scale
    from leafflow_tasks.store.workspace import Workspace

app = common.command_group("Write the workspace's tables as plain files.")
File = Annotated[str, Argument(metavar="FILE", help="A .csv, .tsv, .xlsx, .parquet or .json file.")]
Determinations = Annotated[
    str, Argument(metavar="FILE", help="A table, or a .zip for a Darwin Core Archive.")
]
Form = Annotated[
    Literal["dwc", "symbiota", "plain"],
    Option("--format", help="Darwin Core, Symbiota's determination import, or leafflow's own columns."),
]
PixelsPerMm = Annotated[
    float | None, Option("--pixels-per-mm", help="The scale of the original images. [default: their rulers']")
]
ScaleColumn = Annotated[
    str | None,
    Option("--scale-column", metavar="COLUMN", help="The label column with each image's pixels per mm."),
]
Scales = Annotated[
    str | None, Option("--scales", metavar="FILE", help="A table of images and their pixels_per_mm.")
]
UseDpi = Annotated[bool, Option("--use-dpi", help="Trust the files' DPI tags.")]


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

    opened = _open_for(file, workspace)
    wanted = common.settings_from(recipe=recipe).recipe
    chosen, names = choose_recipe(wanted, named_collections(opened, collection), bool(collection))
    _done(export_features(FeatureStore(opened, chosen), names, _synonyms(), file), file, as_json)


@app.command()
def catalogue(
    file: File,
    collection: common.Collections = None,
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """A row per image, with its status, label and quality flags."""
    from leafflow_tasks.export.tables import export_catalogue

    opened = _open_for(file, workspace)
    _done(export_catalogue(opened, _names(opened, collection), _synonyms(), file), file, as_json)


@app.command()
def conflicts(
    file: File,
    collection: common.Collections = None,
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """A row per image whose labels disagree. Fill it in for `review --apply`."""
    from leafflow_tasks.export.tables import export_conflicts

    opened = _open_for(file, workspace)
    _done(export_conflicts(opened, _names(opened, collection), _synonyms(), file), file, as_json)


@app.command()
def identifications(
    file: Determinations,
    form: Form = "dwc",
    model: common.Model = None,
    collection: common.Collections = None,
    undetermined: Annotated[
        bool, Option("--undetermined", help="Only specimens that no person has named to species.")
    ] = False,
    min_precision: Annotated[
        float | None,
        Option("--min-precision", metavar="SHARE", help="How often a name must be right. [default: 0.95]"),
    ] = None,
    checklist: common.Checklist = None,
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """The answers of the model in production, as determinations to import."""
    from leafflow.queries import query_for
    from leafflow_tasks.export.identifications import export_identifications

    settings = common.settings_from(model=model, checklist=checklist, min_precision=min_precision)
    opened = _open_for(file, workspace)
    names = _names(opened, collection) if collection else None
    ask = partial(query_for, settings=settings)
    done = export_identifications(
        opened, file, form, settings.model, ask, settings.min_precision, names, undetermined
    )
    named = ", ".join(f"{count:,} to {rank}" for rank, count in done.ranks.items())
    lines = [
        f"Wrote {done.rows:,} rows to {file}",
        f"Named, to be right {100 * settings.min_precision:g}% of the time: {named}.",
        f"Not named: {done.unsure:,} not sure enough, {done.unknown:,} unknown or failed.",
    ]
    if done.outdated:
        lines.append(
            f"Left out: {done.outdated:,} images that only other versions have answered; identify them again."
        )
    common.say({"file": file, **vars(done)}, as_json, lines)


@app.command()
def corrections(
    file: Determinations,
    form: Form = "dwc",
    collection: common.Collections = None,
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """The curators' corrections and confirmations, as determinations to import."""
    from leafflow_tasks.export.identifications import export_corrections

    opened = _open_for(file, workspace)
    _done(export_corrections(opened, file, form, _names(opened, collection), _synonyms()), file, as_json)


@app.command()
def links(
    file: Annotated[str, Argument(metavar="FILE", help="A text file, for `curl --config`.")],
    labels: Annotated[str, Option("--labels", metavar="ARCHIVE", help="A Darwin Core Archive or a table.")],
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """The links of all of an archive's images, for when you have none of them yet."""
    from leafflow_tasks.labels.links import write_links
    from leafflow_tasks.labels.tables import read_labels
    from leafflow_tasks.storage.uris import locate

    common.check_output(file, workspace)
    found = read_labels(locate(labels).uri, [], None).missing_links
    write_links(found, locate(file))
    _done(len(found), file, as_json, "links")


@app.command()
def barcodes(
    file: File,
    collection: common.Collections = None,
    workspace: common.Workspace = None,
    as_json: common.Json = False,
) -> None:
    """The barcodes of each sheet, with a name to give its file."""
    from leafflow_tasks.export.barcodes import export_barcodes
    from leafflow_tasks.store.collections import sheet_collections

    opened = _open_for(file, workspace)
    _done(export_barcodes(opened, sheet_collections(opened, collection), file), file, as_json, "barcodes")


@app.command()
def traits(
    file: File,
    form: Annotated[
        Literal["plain", "dwc"],
        Option("--format", help="A row per leaf, or MeasurementOrFact as a table or .zip."),
    ] = "plain",
    pixels_per_mm: PixelsPerMm = None,
    scale_column: ScaleColumn = None,
    scales: Scales = None,
    use_dpi: UseDpi = False,
    reference: Annotated[
        str | None,
        Option(
            "--reference", metavar="SHAPE:MM", help="An object in each image, as square:20 or coin:23.25."
        ),
    ] = None,
    collection: common.Collections = None,
    workspace: common.Workspace = None,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """Area, perimeter, length, width and shape of each leaf, or of each piece on a sheet."""
    from leafflow_tasks.export.scales import Scale

    settings = common.settings_from(workspace=workspace, scheduler=scheduler)
    scale = _checked(Scale(pixels_per_mm, scale_column, scales, use_dpi, reference), file, form)
    _open_for(file, workspace)
    count = run_flow(
        "leafflow.traits:traits", file=file, scale=scale, form=form, collections=collection, settings=settings
    )
    _done(count, file, as_json, "leaves or pieces")


@app.command()
def leaves(
    file: File,
    form: Annotated[
        Literal["plain", "summary", "dwc"],
        Option("--format", help="A row per leaf or per specimen, or MeasurementOrFact as a table or .zip."),
    ] = "plain",
    images: Annotated[
        str | None, Option("--images", metavar="DIR", help="Also write cut-outs, in a folder per species.")
    ] = None,
    pixels_per_mm: PixelsPerMm = None,
    scale_column: ScaleColumn = None,
    scales: Scales = None,
    use_dpi: UseDpi = False,
    collection: common.Collections = None,
    workspace: common.Workspace = None,
    scheduler: common.Scheduler = None,
    as_json: common.Json = False,
) -> None:
    """The whole, unobstructed leaves of each sheet, measured."""
    from leafflow_tasks.export.cutouts import check_cutout_folder
    from leafflow_tasks.export.scales import Scale
    from leafflow_tasks.store.collections import sheet_collections

    settings = common.settings_from(workspace=workspace, scheduler=scheduler)
    scale = _checked(Scale(pixels_per_mm, scale_column, scales, use_dpi), file, form)
    sheet_collections(opened := _open_for(file, workspace), collection)
    if images:
        check_cutout_folder(opened, images)
    options = {"scale": scale, "form": form, "images": images, "collections": collection}
    done = run_flow("leafflow.leaves:leaves", file=file, settings=settings, **options)
    lines = [f"Wrote {done['rows']:,} leaves to {file}"]
    if images:
        lines.append(f"Wrote {done['pictures']:,} cut-outs to {images}")
    if done["report"]:
        lines.append(f"Report: {done['report']}")
    common.say(done, as_json, lines)


def _checked(scale: Scale, file: str, form: str) -> Scale:
    """Catch a mistake now, before a server is started."""
    from leafcore.sheets.scale.reference import parse_reference
    from leafflow_tasks.storage.uris import check_readable
    from leafflow_tasks.tables.writing import check_writable

    if scale.pixels_per_mm is not None and not 0 < scale.pixels_per_mm < float("inf"):
        raise InputError("--pixels-per-mm must be above 0; 300 ppi is 11.81")
    if scale.reference is not None:
        parse_reference(scale.reference)
    if (form, (suffix := PurePath(file).suffix).lower()) != ("dwc", ".zip"):
        check_writable(suffix)
    check_readable(*filter(None, [scale.table]))
    return scale


def _open_for(file: str, workspace: str | None) -> Workspace:
    common.check_output(file, workspace)
    return common.open_workspace(workspace)


def _names(workspace: Workspace, collections: list[str] | None) -> list[str]:
    from leafflow_tasks.store.collections import named_collections

    return [collection.name for collection in named_collections(workspace, collections)]


def _synonyms() -> dict[str, str] | None:
    """Copies under a name and its synonym are in no conflict."""
    from leafflow_tasks.labels.synonyms import load_synonyms

    return load_synonyms(common.settings_from().synonyms)


def _done(rows: int, file: str, as_json: bool, unit: str = "rows") -> None:
    common.say({"file": file, "rows": rows}, as_json, [f"Wrote {rows:,} {unit} to {file}"])
