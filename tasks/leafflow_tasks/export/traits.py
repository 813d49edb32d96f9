"""Measures the leaves of collections on the cluster, and converts to millimetres where the scale is known."""

from collections.abc import Iterator
from typing import Any, Literal

import pyarrow as pa

from leafcore.errors import ImageError
from leafcore.extraction import measure_traits
from leafcore.images.decoding import decode_detail
from leafcore.images.files import failing_alone
from leafcore.recipes import Recipe
from leafcore.shape.traits import POSITION, TRAITS
from leafcore.sheets.scale.reference import find_reference, parse_reference
from leafflow_tasks.cluster.connection import Cluster
from leafflow_tasks.cluster.dispatch import map_batches
from leafflow_tasks.export.darwin_core import FOR_ARCHIVES, RECORD_KEYS, RECORD_SQL, write_measurements
from leafflow_tasks.export.scales import (
    SCALE,
    SCALE_SOURCE,
    Scale,
    from_ruler,
    in_units,
    listed_scales,
    unit_columns,
)
from leafflow_tasks.extract.reading import Content, Unread, read_ahead
from leafflow_tasks.store.catalogue import Snapshot, snapshot
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.features import quality_of_images
from leafflow_tasks.store.sheets import stage_readings
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.writing import write_table, writing

_COLUMNS = unit_columns(TRAITS)
_ORDER = [("source", "ascending"), ("piece", "ascending")]
SCHEMA = pa.schema(
    dict.fromkeys(["source", "species", *RECORD_KEYS], pa.string())
    | {"piece": pa.int64()}
    | dict.fromkeys([*POSITION, SCALE, *_COLUMNS], pa.float64())
    | {"flags": pa.list_(pa.string()), "reason": pa.string()}
    | dict.fromkeys([SCALE_SOURCE, *FOR_ARCHIVES], pa.string())
)


def measure_collections(
    workspace: Workspace, cluster: Cluster, collections: list[Collection], scale: Scale
) -> pa.Table:
    """A SCHEMA row per leaf or piece. An image that cannot be measured has one row, with the reason."""
    with snapshot(workspace) as current:
        scales = listed_scales(current, collections, scale)
        stage_readings(workspace, current, ["ruler_pixels_per_mm"])
        listed = [_images(workspace, current, collection, scales) for collection in collections]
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
            write_table(rows.drop_columns(FOR_ARCHIVES), stream, suffix)
        else:
            write_measurements(rows, _COLUMNS, "piece", stream, suffix)


def _images(workspace: Workspace, current: Snapshot, collection: Collection, scales: pa.Table) -> pa.Table:
    """What workers need to read a collection's images, and the columns that their rows begin with."""
    return current.query(
        f"""SELECT path, source, size, mask, reason, flags, {RECORD_SQL}, if(certain, name, NULL) AS species,
                   listed_scale, ruler_pixels_per_mm, readings.sha256 AS read_as
            FROM images LEFT JOIN (SELECT DISTINCT ON (key) key, flags FROM judged) USING (key)
            LEFT JOIN scales USING (collection, path) LEFT JOIN readings ON readings.sha256 = images.sha256
            WHERE collection = $name ORDER BY path""",
        judged=quality_of_images(workspace, collection.parsed_recipe.fingerprints),
        scales=scales,
        name=collection.name,
    )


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
            yield from _measure_image(recipe, scale, image, content)
        except ImageError as error:
            yield image | {"reason": str(error)}


@failing_alone()
def _measure_image(
    recipe: Recipe, scale: Scale, image: dict[str, Any], content: Content
) -> list[dict[str, Any]]:
    measured = measure_traits(content.image, recipe, content.mask)
    reference = find_reference(content.image, parse_reference(scale.reference)) if scale.reference else None
    pieces = [
        piece for piece in measured if not (reference and reference.covers(*map(piece.__getitem__, POSITION)))
    ]
    if not pieces:
        raise ImageError("it holds only the reference" if measured else "it holds only specks")
    given = scale.given(image["listed_scale"], measured.dpi, reference.pixels_per_mm if reference else None)
    per_mm, source = given or from_ruler(_ruler_scale(image, content))
    return [
        image
        | piece
        | in_units(piece, _COLUMNS, per_mm)
        | {"piece": number, SCALE: per_mm, SCALE_SOURCE: source}
        for number, piece in enumerate(pieces, 1)
    ]


def _ruler_scale(image: dict[str, Any], content: Content) -> float | None:
    if image["read_as"] == content.sha256:
        stored: float | None = image["ruler_pixels_per_mm"]
        return stored
    from leafcore.sheets.scale.ruler import find_ruler

    ruler = find_ruler(decode_detail(content.image))
    return ruler.pixels_per_mm if ruler else None
