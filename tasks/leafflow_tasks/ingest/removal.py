"""Collections that have gone: noticing them, and taking one out of the workspace."""

from typing import Any

from leafflow_tasks.ingest.moves import is_missing
from leafflow_tasks.store.catalogue import catalogue_table, snapshot
from leafflow_tasks.store.collections import all_collections, named_collections
from leafflow_tasks.store.parts import append_parts
from leafflow_tasks.store.workspace import Workspace


def missing_collections(workspace: Workspace, names: list[str] | None = None) -> list[str]:
    """Those, of all or of the named, whose images have left their source. Their stored images still count."""
    chosen = (other for other in all_collections(workspace) if names is None or other.name in names)
    return [collection.name for collection in chosen if is_missing(workspace, collection)]


def remove_collection(workspace: Workspace, name: str) -> dict[str, Any]:
    """Its features and corrections stay, as they belong to the images' content wherever that turns up."""
    [collection] = named_collections(workspace, [name])
    with snapshot(workspace) as current:
        rows = current.spool("SELECT collection, path, source FROM files WHERE collection = $name", name=name)
        sequence = current.next_sequence()
    append_parts(catalogue_table(workspace), rows.parts(), removed=True, sequence=sequence)
    collection.file(workspace).remove()
    for report in ("unmatched.csv", "missing-links.txt"):
        (workspace.root / f"reports/{name}-{report}").remove()
    return {"collection": name, "source": collection.source, "removed": len(rows)}
