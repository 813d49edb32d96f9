"""The stored single leaves of sheets: a row for each, a summary per specimen, or MeasurementOrFact."""

from collections.abc import Iterator
from typing import Any, Literal

import pyarrow as pa

from leafcore.shape.traits import BLADE_TRAITS, POSITION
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
from leafflow_tasks.store.catalogue import Snapshot, snapshot
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.sheets import stage_leaves, stage_readings
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.writing import write_table, writing

type Form = Literal["plain", "summary", "dwc"]

_COLUMNS = unit_columns(BLADE_TRAITS)
_SCHEMA = pa.schema(
    dict.fromkeys(["source", "species", *RECORD_KEYS], pa.string())
    | {"leaf": pa.int64()}
    | dict.fromkeys(["score", *POSITION, SCALE], pa.float64())
    | {SCALE_SOURCE: pa.string()}
    | dict.fromkeys(_COLUMNS, pa.float64())
    | dict.fromkeys(["outline", "reason", "sha256", "collection", "specimen", *FOR_ARCHIVES], pa.string())
)
_NOT_SEARCHED = "its file has changed or gone since its ingest"
_NO_LEAF = "no whole leaf lies in plain view"
_STATISTICS = {"median": "median", "mean": "avg", "sd": "stddev_samp", "min": "min", "max": "max"}


def export_leaves(
    workspace: Workspace, collections: list[Collection], scale: Scale, file: str, form: Form
) -> int:
    """Returns the number of leaves. A sheet with none has one row, with the reason."""
    with snapshot(workspace) as current:
        scales = listed_scales(current, collections, scale)
        stage_readings(workspace, current, ["ruler_pixels_per_mm", "dpi"])
        current.stage("scales", scales.schema, [scales])
        for number, collection in enumerate(collections):
            stage_leaves(workspace, current, collection.parsed_recipe)
            current.stage(f"sheets_{number}", *_sheets(current, collection))
        union = " UNION ALL ".join(f"FROM sheets_{number}" for number in range(len(collections)))
        parts = current.parts(f"FROM ({union}) ORDER BY source, collection")
        current.stage("leaves", _SCHEMA, _as_leaves(parts, scale))
        with writing(file) as (stream, suffix):
            if form == "dwc":
                write_measurements(
                    current.query("SELECT * EXCLUDE (outline) FROM leaves"), _COLUMNS, "leaf", stream, suffix
                )
            elif form == "summary":
                write_table(_summary(current), stream, suffix)
            else:
                shown = pa.schema(
                    column for column in _SCHEMA if column.name not in ("specimen", *FOR_ARCHIVES)
                )
                rows = current.parts(f"SELECT {', '.join(shown.names)} FROM leaves")
                batches = (batch for part in rows for batch in part.cast(shown).to_batches())
                write_table(pa.RecordBatchReader.from_batches(shown, batches), stream, suffix)
        return int(current.query("SELECT count(leaf) FROM leaves")[0][0].as_py())


def _sheets(current: Snapshot, collection: Collection) -> tuple[pa.Schema, Iterator[pa.Table]]:
    sql = f"""SELECT source, collection, specimen, sha256, {RECORD_SQL}, if(certain, name, NULL) AS species,
                     listed_scale, ruler_pixels_per_mm, dpi, leaves,
                     coalesce(reason, fault, if(leaves IS NULL, $changed, $none)) AS reason
              FROM images LEFT JOIN scales USING (collection, path) LEFT JOIN readings USING (sha256)
              LEFT JOIN found_leaves USING (key) WHERE collection = $name"""
    values = {"name": collection.name, "changed": _NOT_SEARCHED, "none": _NO_LEAF}
    return current.query(f"{sql} LIMIT 0", **values).schema, current.parts(sql, **values)


def _as_leaves(parts: Iterator[pa.Table], scale: Scale) -> Iterator[pa.Table]:
    for part in parts:
        for batch in part.to_batches(1000):
            yield pa.Table.from_pylist(
                [row for sheet in batch.to_pylist() for row in _rows(sheet, scale)], _SCHEMA
            )


def _rows(sheet: dict[str, Any], scale: Scale) -> Iterator[dict[str, Any]]:
    per_mm, source = scale.given(sheet["listed_scale"], sheet["dpi"]) or from_ruler(
        sheet["ruler_pixels_per_mm"]
    )
    sheet |= {SCALE: per_mm, SCALE_SOURCE: source}
    if not sheet["leaves"]:
        yield sheet
    for number, leaf in enumerate(sheet["leaves"] or (), 1):
        ring = ", ".join(f"{x:.1f} {y:.1f}" for x, y in [*leaf["outline"], leaf["outline"][0]])
        own = {"leaf": number, "outline": f"POLYGON (({ring}))", "reason": None}
        yield sheet | leaf | in_units(leaf, _COLUMNS, per_mm) | own


def _summary(current: Snapshot) -> pa.Table:
    """Views of a specimen are taken together, and copies of one file count once."""
    figures = [
        f"{function}({column}) AS {column}_{name}"
        for column, (_, unit) in _COLUMNS.items()
        for name, function in _STATISTICS.items()
        if name == "median" or unit in ("mm", "mm2")
    ]
    record = ", ".join(f"arg_min({key}, source) AS {key}" for key in ("species", *RECORD_KEYS))
    return current.query(
        f"""SELECT min(source) AS source, {record}, collection, count(DISTINCT sha256) AS images,
                   count(leaf) AS leaves, count(area_mm2) AS leaves_with_scale,
                   string_agg(DISTINCT {SCALE_SOURCE}, ', ' ORDER BY {SCALE_SOURCE}) AS {SCALE_SOURCE},
                   {", ".join(figures)}
            FROM (SELECT *, coalesce(specimen, sha256, source) AS plant FROM leaves
                  QUALIFY source = min(source) OVER (PARTITION BY collection, plant, sha256))
            GROUP BY collection, plant ORDER BY source"""
    )
