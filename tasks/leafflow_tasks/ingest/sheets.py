"""What an ingest needs of the sheets' readings, and how many of them have a barcode and a scale."""

from leafflow_tasks.storage.spool import Spool
from leafflow_tasks.store.catalogue import lean_snapshot
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.sheets import readings_table, spool_columns
from leafflow_tasks.store.workspace import Workspace


def fetch_readings(workspace: Workspace) -> Spool:
    """For the labels and the counts to share."""
    return spool_columns(readings_table(workspace), ["sha256", "barcodes", "ruler_pixels_per_mm"])


def count_readings(workspace: Workspace, collection: Collection, readings: Spool) -> dict[str, int]:
    """Of all that the collection has now."""
    with lean_snapshot(workspace) as current:
        current.attach("readings", readings, distinct="sha256")
        [counts] = current.query(
            """SELECT count(codes) AS read, count(*) FILTER (codes > 0) AS with_barcode,
                      count(ruler_pixels_per_mm) AS with_scale
               FROM catalogue JOIN (SELECT *, len(barcodes) AS codes FROM readings) USING (sha256)
               WHERE collection = $name""",
            name=collection.name,
        ).to_pylist()
    return dict(counts)
