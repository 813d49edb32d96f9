"""What has been read from sheets, by content: their barcodes and ruler, and their single leaves."""

import hashlib
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.recipes import Recipe
from leafcore.shape.traits import BLADE_TRAITS, POSITION
from leafcore.sheets import LEAVES_VERSION, READING_VERSION
from leafflow_tasks.storage.delta import AppendOnlyTable
from leafflow_tasks.storage.spool import Spool
from leafflow_tasks.store.catalogue import Snapshot
from leafflow_tasks.store.parts import scan_parts
from leafflow_tasks.store.workspace import Workspace

# The x and y of each, in the upright original.
_POINTS = pa.list_(pa.list_(pa.float32()))
READINGS = pa.schema(
    {
        "sha256": pa.string(),
        "barcodes": pa.list_(pa.struct({"text": pa.string(), "symbology": pa.string(), "corners": _POINTS})),
        "ruler_pixels_per_mm": pa.float64(),
        "centimetres": _POINTS,
        "dpi": pa.float64(),
        "fault": pa.string(),
    }
)
_LEAF = dict.fromkeys([*POSITION, *(trait.name for trait in BLADE_TRAITS), "score"], pa.float64())
LEAVES = pa.schema(
    {
        "key": pa.string(),
        "sha256": pa.string(),
        "leaves": pa.list_(pa.struct(_LEAF | {"outline": _POINTS})),
        "cutouts": pa.list_(pa.binary()),
        "fault": pa.string(),
    }
)


def readings_table(workspace: Workspace) -> AppendOnlyTable:
    return AppendOnlyTable(workspace.root / f"sheets/readings-{READING_VERSION}", READINGS)


def leaves_table(workspace: Workspace, recipe: Recipe) -> AppendOnlyTable:
    """Recipes that find the plant alike share one."""
    segmenter = recipe.segmenter
    identity = (
        LEAVES_VERSION,
        recipe.size,
        type(segmenter).__name__,
        segmenter.version,
        segmenter.model_dump_json(exclude_defaults=True),
    )
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    return AppendOnlyTable(workspace.root / f"sheets/leaves-{digest}", LEAVES)


def spool_columns(table: AppendOnlyTable, columns: Sequence[str]) -> Spool:
    """Two runs at once may both have stored an image, so its row may be there twice."""
    schema = pa.schema(map(table.schema.field, columns))
    return Spool(schema, (rows for _, rows in scan_parts(table, columns)))


def stage_readings(workspace: Workspace, current: Snapshot, columns: Sequence[str] = READINGS.names) -> None:
    """Make the view `readings`, with those columns and a row for each `sha256`."""
    rows = spool_columns(readings_table(workspace), list(dict.fromkeys(["sha256", *columns])))
    current.attach("readings", rows, distinct="sha256")


def stage_leaves(workspace: Workspace, current: Snapshot, recipe: Recipe) -> None:
    """Make the view `found_leaves`, with a row for each `key`. It lacks the cut-outs."""
    rows = spool_columns(leaves_table(workspace, recipe), ["key", "leaves", "fault"])
    current.attach("found_leaves", rows, distinct="key")


def rows_of_few(table: AppendOnlyTable, wanted: pa.ChunkedArray, columns: Sequence[str]) -> dict[str, Any]:
    """The rows whose first column is `wanted`, by it. Only the files that have some are read further."""
    identity, files = table.schema.names[0], table.files()
    is_wanted = pc.field(identity).isin(wanted.combine_chunks())
    holding = {
        name: files[name]
        for name, rows in scan_parts(table, [identity], files)
        if len(rows.filter(is_wanted))
    }
    found: dict[str, Any] = {}
    for _, rows in scan_parts(table, [identity, *columns], holding):
        for row in rows.filter(is_wanted).to_pylist():
            found.setdefault(row[identity], row)
    return found
