"""Finds a column that a user names among those that came with the labels."""

import pyarrow as pa

from leafcore.errors import InputError, suggest
from leafflow_tasks.labels.columns import other_names
from leafflow_tasks.store.catalogue import Snapshot
from leafflow_tasks.store.schemas import RECORD_COLUMNS
from leafflow_tasks.tables.reading import find_columns

_OWN = ("collection", *(name for name in RECORD_COLUMNS if name != "extra"))


def stored_column(current: Snapshot, collections: list[str], column: str) -> pa.Table:
    """`collection`, `path` and `value` of each image. Tables may head one column differently."""
    chosen = "WHERE list_contains($names, collection)"
    keys = current.query(f"SELECT DISTINCT unnest(json_keys(extra)) FROM images {chosen}", names=collections)
    headers, wanted = sorted(keys[0].to_pylist()), {column: other_names(column)}
    if own := find_columns(_OWN, wanted):
        return current.query(
            f"SELECT collection, path, {_OWN[own[column]]} AS value FROM images {chosen}", names=collections
        )
    if not (fitting := [header for header in headers if find_columns([header], wanted)]):
        raise InputError(f"the labels have no column {column!r}; {suggest(column, [*headers, *_OWN])}")
    return current.query(
        f"SELECT collection, path, list_any_value(extra ->> $pointers) AS value FROM images {chosen}",
        pointers=["/" + header.replace("~", "~0").replace("/", "~1") for header in fitting],
        names=collections,
    )
