"""Finds a column that a user names among those that came with the labels."""

import json

import pyarrow as pa

from leafcore.errors import InputError, suggest
from tasks.labels.columns import COLUMNS
from tasks.tables import find_columns


def column_values(labels: pa.Table, column: str) -> list[str | None]:
    """The value for each row of `labels`, from its own columns or else from the JSON in `extra`."""
    extras = [json.loads(text or "{}") for text in labels["extra"].to_pylist()]
    headers = list(dict.fromkeys(header for extra in extras for header in extra))
    if found := find_columns(headers, {column: ()}):
        return [extra.get(headers[found[column]]) for extra in extras]
    own = [name for name in labels.column_names if name != "extra"]
    for name in own:
        if find_columns([column], {name: COLUMNS.get(name, ())}):
            values: list[str | None] = labels[name].to_pylist()
            return values
    raise InputError(f"the labels have no column {column!r}; {suggest(column, [*headers, *own])}")
