"""Finding and picking rows of Arrow tables."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafcore.arrays import Array

type Column = pa.Array | pa.ChunkedArray


def numbered(rows: pa.Table) -> pa.Table:
    """With the column `row`, counted from 0."""
    return rows.append_column("row", pa.array(np.arange(len(rows))))


def without(rows: pa.Table, dropped: Array) -> pa.Table:
    """The rows for which the boolean `dropped` is not set."""
    # Filtering copies even if it keeps every row.
    return rows.filter(~dropped) if dropped.any() else rows


def completed(rows: pa.Table, schema: pa.Schema, **constants: object) -> pa.Table:
    """`rows` with every column of `schema`: a constant if one is given, else its own, else nulls."""
    columns = [
        rows[column.name].cast(column.type)
        if column.name in rows.column_names and column.name not in constants
        else pa.repeat(pa.scalar(constants.get(column.name), column.type), len(rows))
        for column in schema
    ]
    return pa.table(columns, schema=schema)


def positions_in(values: Column, among: Column) -> Array:
    """Where each of `values` first is in `among`, or -1.

    >>> positions_in(pa.array(["b", "x"]), pa.array(["a", "b"])).tolist()
    [1, -1]
    """
    found: Array = pc.index_in(values, among).fill_null(-1).to_numpy()
    return found


def rows_matching(values: Column, among: Column, rows: pa.Table | Column) -> Any:
    """For each of `values`, the one of `rows` where `among` first has it, or nulls."""
    return rows.take(pc.index_in(values, among))


def value_counts(column: Column) -> dict[Any, int]:
    """How often each value occurs, in order of appearance."""
    return {row["values"]: row["counts"] for row in column.value_counts().to_pylist()}
