"""What a workspace holds, and keeping it tidy."""

import time
from typing import Any

import pyarrow as pa

from leafcore.model.files import CHECKSUMS
from leafflow_tasks.storage.delta import AppendOnlyTable
from leafflow_tasks.storage.location import Location
from leafflow_tasks.store.answers import identifications_table
from leafflow_tasks.store.catalogue import catalogue_table, labels_table, snapshot
from leafflow_tasks.store.collections import all_collections
from leafflow_tasks.store.registry import CLAIM, Registry
from leafflow_tasks.store.workspace import Workspace


def status(workspace: Workspace) -> dict[str, Any]:
    """Each collection's counts, and the model versions that hold an alias."""
    models = [summary for summary in Registry(workspace).summaries() if summary["aliases"]]
    return {"workspace": workspace.root.uri, "collections": collection_summaries(workspace), "models": models}


def collection_summaries(workspace: Workspace) -> list[dict[str, Any]]:
    """`labels` is the table that outranks the others."""
    with snapshot(workspace) as current:
        counted = current.query(
            """SELECT collection, count(*) AS images, count(reason) AS failed,
                      count(name) FILTER (reason IS NULL) AS labelled, count(DISTINCT name) AS species
               FROM images GROUP BY collection"""
        )
    counts = {row.pop("collection"): row for row in counted.to_pylist()}
    empty = dict.fromkeys(counted.column_names[1:], 0)
    return [
        {"name": collection.name, "source": collection.source, "recipe": collection.recipe["name"]}
        | {"labels": next(reversed(collection.tables), None), "tables": collection.tables}
        | {"folder_labels": collection.folder_labels, **counts.get(collection.name, empty)}
        for collection in all_collections(workspace)
    ]


def compact(workspace: Workspace, older_than_hours: int) -> dict[str, int]:
    """Merge small files, and delete those that nothing has used for so long. No row is ever dropped."""
    tables = [catalogue_table(workspace), labels_table(workspace), identifications_table(workspace)]
    # Merging takes the columns from the table's own log.
    tables += [AppendOnlyTable(location, pa.schema([])) for location in workspace.tables_by_content()]
    merged = sum(table.merge_small_files(tolerated=1) for table in tables)
    removed = sum(table.remove_abandoned(older_than_hours) for table in tables)

    cutoff, registry = time.time() - 3600 * older_than_hours, Registry(workspace)
    for name in workspace.scratch_root.children():
        if paths := _unused_since(folder := workspace.scratch_root / name, cutoff):
            folder.remove()
            removed += len(paths)
    for version in (version for name in registry.root.children() for version in registry.claimed(name)):
        if CHECKSUMS not in (paths := _unused_since(version.location, cutoff)):
            # The claim stays, so that the number is never given to another model.
            for path in paths - {CLAIM}:
                (version.location / path).remove()
                removed += 1
    return {"merged": merged, "removed": removed}


def _unused_since(folder: Location, cutoff: float) -> set[str]:
    """The folder's files, if none was written after `cutoff`."""
    try:
        entries = list(folder.walk())
    except FileNotFoundError, NotADirectoryError:
        return set()  # Its run has just ended.
    return {entry.path for entry in entries} if all(entry.modified < cutoff for entry in entries) else set()
