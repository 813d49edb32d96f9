"""Measures the leaves of collections on the cluster, and converts to millimetres where the scale is known."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa

from leafcore.errors import ImageError, InputError
from leafcore.extraction import measure_traits
from leafcore.recipes import Recipe
from leafcore.shape.traits import POSITION, TRAITS, Trait
from leafcore.taxa import is_placeholder
from leafflow_tasks.cluster.connection import Cluster
from leafflow_tasks.cluster.dispatch import map_batches
from leafflow_tasks.export.darwin_core import RECORD_KEYS, RECORD_SQL, write_measurements
from leafflow_tasks.extract.reading import Unread, read_ahead
from leafflow_tasks.labels.tables import read_column
from leafflow_tasks.labels.user_columns import stored_column
from leafflow_tasks.store.catalogue import snapshot
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.features import quality_of_images
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.writing import write_table, writing

_MM_PER_INCH = 25.4
_SCALE = "pixels_per_mm"
_UNITS = {0: (None,), 1: ("px", "mm"), 2: ("px2", "mm2")}
_COLUMNS: dict[str, tuple[Trait, str | None]] = {
    f"{trait.name}_{unit}" if unit else trait.name: (trait, unit)
    for trait in TRAITS
    for unit in _UNITS[trait.power]
}
_ORDER = [("source", "ascending"), ("piece", "ascending")]
_FOR_ARCHIVES = ["occid", "basis"]
SCHEMA = pa.schema(
    dict.fromkeys(["source", "species", *RECORD_KEYS], pa.string())
    | {"piece": pa.int64()}
    | dict.fromkeys([*POSITION, _SCALE, *_COLUMNS], pa.float64())
    | {"flags": pa.list_(pa.string()), "reason": pa.string()}
    | dict.fromkeys(_FOR_ARCHIVES, pa.string())
)


@dataclass(frozen=True)
class Scale:
    """Pixels of the original image per millimetre.

    An image takes its value in `column` (of `table`, or else of its labels), then its file's DPI tag if
    `use_dpi`, then `pixels_per_mm`.
    """

    pixels_per_mm: float | None = None
    column: str | None = None
    table: str | None = None
    use_dpi: bool = False


def measure_collections(
    workspace: Workspace, cluster: Cluster, collections: list[Collection], scale: Scale
) -> pa.Table:
    """A SCHEMA row per leaf or piece. An image that cannot be measured has one row, with the reason."""
    listed = [_images(workspace, collection, scale, collections) for collection in collections]
    if (scale.table or scale.column) and all(rows[_SCALE].null_count == len(rows) for rows in listed):
        raise InputError(f"{scale.table or scale.column} has a scale for none of the images")
    measured = [SCHEMA.empty_table()]
    for collection, images in zip(collections, listed, strict=True):
        measured += map_batches(
            cluster, "Measuring", _measure_batch, (collection.parsed_recipe, scale), images
        )
    return pa.concat_tables(measured).sort_by(_ORDER)


def write_traits(rows: pa.Table, file: str, form: Literal["plain", "dwc"]) -> None:
    """Write SCHEMA rows as they are, or as MeasurementOrFact."""
    with writing(file) as (stream, suffix):
        if form == "plain":
            write_table(rows.drop_columns(_FOR_ARCHIVES), stream, suffix)
        else:
            facts = pa.concat_tables(_facts(rows, column) for column in _COLUMNS)
            write_measurements(facts.sort_by(_ORDER), stream, suffix)


def _facts(rows: pa.Table, column: str) -> pa.Table:
    trait, unit = _COLUMNS[column]
    facts = rows.select(["source", *RECORD_KEYS, *_FOR_ARCHIVES, "piece", column]).rename_columns(
        {column: "value"}
    )
    for name, text in (("trait", trait.name), ("unit", unit), ("method", trait.method)):
        facts = facts.append_column(name, pa.repeat(pa.scalar(text, pa.string()), len(rows)))
    return facts


def _images(workspace: Workspace, collection: Collection, scale: Scale, peers: list[Collection]) -> pa.Table:
    """What workers need to read a collection's images, and the columns that their rows begin with."""
    texts: dict[str, str | None] = {}
    with snapshot(workspace) as current:
        images = current.query(
            f"""SELECT path, source, size, mask, reason, flags, {RECORD_SQL},
                       if(certain, name, NULL) AS species
                FROM images LEFT JOIN (SELECT DISTINCT ON (key) key, flags FROM judged) USING (key)
                WHERE collection = $name ORDER BY path""",
            judged=quality_of_images(workspace, collection.parsed_recipe.fingerprints),
            name=collection.name,
        )
        paths = images["path"].to_pylist()
        if scale.table:
            values = read_column(scale.table, paths, collection.pattern, scale.column or _SCALE)
            texts = dict(zip(paths, values, strict=True))
        elif scale.column:
            stored = stored_column(current, [peer.name for peer in peers], scale.column).to_pylist()
            texts = {row["path"]: row["value"] for row in stored if row["collection"] == collection.name}
    scales = [_number(texts.get(path) or "", scale.table or scale.column, path) for path in paths]
    return images.append_column(_SCALE, pa.array(scales, pa.float64()))


def _number(text: str, origin: str | None, path: str) -> float | None:
    if is_placeholder(text):
        return None
    # No scanner gives a thousand pixels a millimetre, so a comma can only be a decimal mark.
    if re.fullmatch(r"\d*[.,]?\d+(E[+-]?\d\d?)?", text, re.I) and (number := float(text.replace(",", "."))):
        return number
    raise InputError(f"{origin}: the scale of {path} is {text!r}; give a positive number of pixels per mm")


def _measure_batch(job: tuple[Recipe, Scale], _: int, batch: pa.Table) -> pa.Table:
    return pa.Table.from_pylist(list(_measure_images(*job, batch.to_pylist())), SCHEMA)


def _measure_images(recipe: Recipe, scale: Scale, images: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    contents = read_ahead([image for image in images if image["reason"] is None])
    for image in images:
        try:
            # One that failed at ingest is not opened again: it may be what crashed a worker.
            content = Unread(image["reason"]) if image["reason"] else next(contents)
            if isinstance(content, Unread):
                raise ImageError(content.reason)
            if not (pieces := measure_traits(content.image, recipe, content.mask)):
                raise ImageError("it holds only specks")
        except ImageError as error:
            yield image | {"reason": str(error)}
            continue
        tagged = pieces.dpi / _MM_PER_INCH if scale.use_dpi and pieces.dpi else None
        per_mm = image[_SCALE] or tagged or scale.pixels_per_mm
        for number, piece in enumerate(pieces, 1):
            row = image | piece | {"piece": number, _SCALE: per_mm}
            for column, (trait, unit) in _COLUMNS.items():
                per_unit = per_mm if unit in ("mm", "mm2") else 1
                row[column] = per_unit and piece[trait.name] / per_unit**trait.power
            yield row
