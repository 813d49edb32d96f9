"""Measures the leaves of collections on the cluster, and converts to millimetres where the scale is known."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa

from leafcore.errors import ImageError, InputError
from leafcore.recipes import Recipe
from leafcore.traits import TRAITS, measure
from tasks.catalogue import snapshot
from tasks.cluster import Cluster
from tasks.collections import Collection
from tasks.darwin_core import write_measurements
from tasks.dispatch import map_batches
from tasks.exports import writing
from tasks.labels.store import read_labels
from tasks.labels.user_columns import column_values
from tasks.reading import Unread, read_ahead
from tasks.storage import locate
from tasks.tables import write_table
from tasks.workspace import Workspace

_MM_PER_INCH = 25.4
_UNITS = {1: ("px", "mm"), 2: ("px2", "mm2")}
_ABOUT = {"source": pa.string(), "species": pa.string(), "occurrence_id": pa.string(), "piece": pa.int64()}
_VALUES = [
    f"{trait.name}_{unit}" if unit else trait.name
    for trait in TRAITS
    for unit in _UNITS.get(trait.power, [""])
]
SCHEMA = pa.schema(
    _ABOUT | dict.fromkeys(["pixels_per_mm", *_VALUES], pa.float64()) | {"reason": pa.string()}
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
    measured = [SCHEMA.empty_table()]
    for collection in collections:
        with snapshot(workspace) as current:
            images = current.query("FROM images WHERE collection = $name ORDER BY path", name=collection.name)
        scales = _scales(images, collection, scale)
        images = images.select(["source", "size", "mask", "name", "occurrence_id", "reason"])
        job = collection.parsed_recipe, scale
        measured += map_batches(
            cluster, "Measuring", _measure_batch, job, images.append_column("scale", scales)
        )
    return pa.concat_tables(measured).sort_by([("source", "ascending"), ("piece", "ascending")])


def write_traits(rows: pa.Table, file: str, form: Literal["plain", "dwc"]) -> None:
    with writing(file) as (stream, suffix):
        if form == "plain":
            write_table(rows, stream, suffix)
            return
        facts = []
        for trait in TRAITS:
            for unit in _UNITS.get(trait.power, [None]):
                part = rows.select(["source", "occurrence_id", "piece"])
                part = part.append_column("value", rows[f"{trait.name}_{unit}" if unit else trait.name])
                for name, text in (("trait", trait.name), ("unit", unit), ("method", trait.method)):
                    part = part.append_column(name, pa.repeat(pa.scalar(text, pa.string()), len(rows)))
                facts.append(part)
        write_measurements(
            pa.concat_tables(facts).sort_by([("source", "ascending"), ("piece", "ascending")]), stream, suffix
        )


def _scales(images: pa.Table, collection: Collection, scale: Scale) -> pa.Array:
    paths, texts = images["path"].to_pylist(), [None] * len(images)
    if scale.table:
        rows = read_labels(locate(scale.table).uri, paths, collection.pattern).rows
        by_path = dict(
            zip(rows["image"].to_pylist(), column_values(rows, scale.column or "pixels_per_mm"), strict=True)
        )
        return _numbers(paths, [by_path.get(path) for path in paths])
    return _numbers(paths, column_values(images, scale.column) if scale.column else list(texts))


def _numbers(paths: list[str], texts: list[str | None]) -> pa.Array:
    for path, text in zip(paths, texts, strict=True):
        # No scanner gives a thousand pixels a millimetre, so a comma can only be a decimal mark.
        if text is not None and not (
            re.fullmatch(r"\d*[.,]?\d+", text) and float(text.replace(",", ".")) > 0
        ):
            raise InputError(
                f"the scale of {path} is {text!r}; give a positive number of pixels per millimetre"
            )
    return pa.array([text and float(text.replace(",", ".")) for text in texts], pa.float64())


def _measure_batch(job: tuple[Recipe, Scale], _: int, batch: pa.Table) -> pa.Table:
    return pa.Table.from_pylist(list(_measure_images(*job, batch.to_pylist())), SCHEMA)


def _measure_images(recipe: Recipe, scale: Scale, images: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    contents = read_ahead([image for image in images if image["reason"] is None])
    for image in images:
        about = {"source": image["source"], "species": image["name"], "occurrence_id": image["occurrence_id"]}
        try:
            # One that failed at ingest is not opened again: it may be what crashed a worker.
            content = Unread(image["reason"]) if image["reason"] else next(contents)
            if isinstance(content, Unread):
                raise ImageError(content.reason)
            if not (pieces := measure(content.image, recipe, content.mask)):
                raise ImageError("it holds only specks")
        except ImageError as error:
            yield about | {"reason": str(error)}
            continue
        tagged = pieces.dpi / _MM_PER_INCH if scale.use_dpi and pieces.dpi else None
        per_mm = image["scale"] or tagged or scale.pixels_per_mm
        for number, piece in enumerate(pieces, 1):
            row = about | {"piece": number, "pixels_per_mm": per_mm, **piece}
            for trait in (trait for trait in TRAITS if trait.power):
                in_pixels, in_mm = (f"{trait.name}_{unit}" for unit in _UNITS[trait.power])
                row |= {
                    in_pixels: piece[trait.name],
                    in_mm: per_mm and piece[trait.name] / per_mm**trait.power,
                }
            yield row
