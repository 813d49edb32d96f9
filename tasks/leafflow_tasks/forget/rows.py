"""Destroys the rows of images in every table, and lets forgotten images be ingested again."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafcore.arrays import Mask
from leafcore.errors import InputError
from leafflow_tasks.forget.traces import Traces, hash_meant
from leafflow_tasks.storage.delta import AppendOnlyTable
from leafflow_tasks.store.answers import identifications_table
from leafflow_tasks.store.catalogue import catalogue_table, labels_table, snapshot
from leafflow_tasks.store.checkpoints import remove_checkpoints
from leafflow_tasks.store.forgotten import forgotten_hashes, mark_forgotten, unmark_forgotten
from leafflow_tasks.store.schemas import CATALOGUE, FORGOTTEN
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.rows import completed, positions_in

_KEYS = ("sha256", "collection", "path")


def erase_rows(workspace: Workspace, traces: Traces) -> int:
    """Returns how many. The catalogue comes last, so that a run that was cut short can be repeated."""
    hashes, vacant = pa.array(traces.hashes), _places(traces.places.filter(pc.field("vacant")))

    def by_content(rows: pa.Table) -> Mask:
        return positions_in(rows["sha256"], hashes) >= 0

    def by_content_or_place(rows: pa.Table) -> Mask:
        return by_content(rows) | (positions_in(_places(rows), vacant) >= 0)

    def labels_of_either(rows: pa.Table) -> Mask:
        return by_content(rows) | _only_at(rows, vacant)

    workspace.upgrade()
    mark_forgotten(workspace, traces.hashes)
    workspace.copies.remove()
    remove_checkpoints(workspace)
    schema = pa.schema({"sha256": pa.string()})
    tables = [AppendOnlyTable(location, schema) for location in workspace.tables_by_content()]
    erased = sum(table.erase(["sha256"], by_content) for table in (*tables, identifications_table(workspace)))
    erased += labels_table(workspace).erase(_KEYS, labels_of_either)
    return erased + catalogue_table(workspace).erase(_KEYS, by_content_or_place)


def erase_labels_of_forgotten(workspace: Workspace, collection: str) -> None:
    """An ingest labels a file before it reads it, and only then knows it for one that was forgotten."""
    with snapshot(workspace) as current:
        labelled = current.query(
            """SELECT collection, path FROM files SEMI JOIN labels USING (collection, path)
               WHERE collection = $name AND reason = $reason""",
            name=collection,
            reason=FORGOTTEN,
        )
    if len(labelled):
        labels_table(workspace).erase(_KEYS, lambda rows: _only_at(rows, _places(labelled)))


def allow_again(workspace: Workspace, images: list[str]) -> int:
    """The next ingest then treats them as new. Returns how many."""
    forgotten, hashes = forgotten_hashes(workspace), {image: hash_meant(image) for image in images}
    for image, sha256 in hashes.items():
        if sha256 not in forgotten:
            raise InputError(f"{image} is no file that has been forgotten")
    unmark_forgotten(workspace, filter(None, hashes.values()))
    # Nothing on record says which of the files that ingests pass over are these, so all are read again.
    with snapshot(workspace) as current:
        rows = current.query("SELECT collection, path FROM files WHERE reason = $reason", reason=FORGOTTEN)
        sequence = current.next_sequence()
    catalogue_table(workspace).append(completed(rows, CATALOGUE, removed=True, sequence=sequence))
    return len(set(hashes.values()))


def _only_at(labels: pa.Table, places: pa.ChunkedArray) -> Mask:
    """Those that belong to one of the places. A correction made there belongs to some image instead."""
    return (positions_in(_places(labels), places) >= 0) & np.asarray(labels["sha256"].is_null(), bool)


def _places(rows: pa.Table) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(rows["collection"], rows["path"], "/")
