"""What has been read from sheets, by content: their barcodes and ruler, and their single leaves."""

import hashlib
from collections.abc import Sequence

import pyarrow as pa

from leafcore.recipes import Recipe
from leafcore.shape.traits import BLADE_TRAITS, POSITION
from leafcore.sheets import LEAVES_VERSION, READING_VERSION
from leafflow_tasks.storage.delta import AppendOnlyTable
from leafflow_tasks.store.catalogue import Snapshot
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


def stage_readings(workspace: Workspace, current: Snapshot, columns: Sequence[str] = READINGS.names) -> None:
    """Make the view `readings`, with those columns and a row for each `sha256`."""
    _stage(current, "readings", readings_table(workspace), list(dict.fromkeys(["sha256", *columns])))


def stage_leaves(workspace: Workspace, current: Snapshot, recipe: Recipe) -> None:
    """Make the view `found_leaves`, with a row for each `key`. It lacks the cut-outs."""
    _stage(current, "found_leaves", leaves_table(workspace, recipe), ["key", "leaves", "fault"])


def _stage(current: Snapshot, view: str, table: AppendOnlyTable, columns: list[str]) -> None:
    """Two runs at once may both have stored an image."""
    seen: set[int] = set()

    def unseen(rows: pa.Table) -> pa.Table:
        marks = [int(key[:16], 16) for key in rows[0].to_pylist()]
        firsts = {mark: at for at, mark in reversed(list(enumerate(marks))) if mark not in seen}
        seen.update(firsts)
        return rows.take(pa.array(sorted(firsts.values()), pa.int64()))

    schema = pa.schema(map(table.schema.field, columns))
    current.stage(view, schema, (unseen(rows) for _, rows in table.scan_singly(columns)))
