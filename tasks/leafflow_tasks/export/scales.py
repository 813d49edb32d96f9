"""The scale of each image that is measured, and where it comes from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from leafcore.errors import InputError
from leafcore.shape.traits import Trait
from leafcore.taxa import is_placeholder
from leafflow_tasks.labels.tables import read_column
from leafflow_tasks.labels.user_columns import stored_column
from leafflow_tasks.store.catalogue import Snapshot
from leafflow_tasks.store.collections import Collection

SCALE, SCALE_SOURCE = "pixels_per_mm", "scale_source"
_MM_PER_INCH = 25.4
_UNITS = {0: (None,), 1: ("px", "mm"), 2: ("px2", "mm2")}

type Columns = dict[str, tuple[Trait, str | None]]
"""The trait and the unit of each column."""


@dataclass(frozen=True)
class Scale:
    """What the user says of the pixels of the original image per millimetre. It outranks any ruler.

    An image takes its value in `column` (of `table`, or else of its labels), then its file's DPI tag if
    `use_dpi`, then that of the `reference` object in it, and then `pixels_per_mm`.
    """

    pixels_per_mm: float | None = None
    column: str | None = None
    table: str | None = None
    use_dpi: bool = False
    reference: str | None = None

    def given(
        self, listed: float | None, dpi: float | None, by_reference: float | None = None
    ) -> tuple[float, str] | None:
        """An image's scale and its source, from what `listed_scales` has for it and what its file has."""
        scales = {
            "table" if self.table else "labels": listed,
            "dpi": dpi / _MM_PER_INCH if self.use_dpi and dpi else None,
            "reference": by_reference,
            "given": self.pixels_per_mm,
        }
        return next(((value, source) for source, value in scales.items() if value), None)


def from_ruler(pixels_per_mm: float | None) -> tuple[float | None, str | None]:
    """With its source."""
    return pixels_per_mm, "ruler" if pixels_per_mm else None


def unit_columns(traits: Sequence[Trait]) -> Columns:
    """A size has one in pixels and one in millimetres."""
    return {
        f"{trait.name}_{unit}" if unit else trait.name: (trait, unit)
        for trait in traits
        for unit in _UNITS[trait.power]
    }


def in_units(
    traits: Mapping[str, Any], columns: Columns, pixels_per_mm: float | None
) -> dict[str, float | None]:
    """`traits` are in pixels."""
    values = {}
    for column, (trait, unit) in columns.items():
        per_unit, value = pixels_per_mm if unit in ("mm", "mm2") else 1, traits[trait.name]
        values[column] = value / per_unit**trait.power if per_unit and value is not None else None
    return values


def listed_scales(current: Snapshot, collections: list[Collection], scale: Scale) -> pa.Table:
    """The `collection`, `path` and `listed_scale` of each image in the user's table or column."""
    origin, texts = scale.table or scale.column, []
    if scale.table:
        for collection in collections:
            images = current.query(
                "SELECT path FROM catalogue WHERE collection = $name ORDER BY path", name=collection.name
            )
            paths = images["path"].to_pylist()
            values = read_column(scale.table, paths, collection.pattern, scale.column or SCALE)
            texts += [(collection.name, path, value) for path, value in zip(paths, values, strict=True)]
    elif scale.column:
        stored = stored_column(current, [collection.name for collection in collections], scale.column)
        texts += sorted(zip(*stored.to_pydict().values(), strict=True))
    rows = [
        (name, path, _number(text or "", origin, path))
        for name, path, text in texts
        if not is_placeholder(text or "")
    ]
    if origin and not rows:
        raise InputError(f"{origin} has a scale for none of the images")
    schema = pa.schema({"collection": pa.string(), "path": pa.string(), "listed_scale": pa.float64()})
    return pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in rows], schema)


def _number(text: str, origin: str | None, path: str) -> float:
    # No scanner gives a thousand pixels a millimetre, so a comma can only be a decimal mark.
    if re.fullmatch(r"\d*[.,]?\d+(E[+-]?\d\d?)?", text, re.I) and (number := float(text.replace(",", "."))):
        return number
    raise InputError(f"{origin}: the scale of {path} is {text!r}; give a positive number of pixels per mm")
