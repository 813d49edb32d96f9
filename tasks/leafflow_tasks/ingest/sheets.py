"""How many of a collection's sheets have a barcode and a scale."""

from leafflow_tasks.store.catalogue import snapshot
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.sheets import stage_readings
from leafflow_tasks.store.workspace import Workspace


def count_readings(workspace: Workspace, collection: Collection) -> dict[str, int]:
    """Of all that the collection has now."""
    with snapshot(workspace) as current:
        stage_readings(workspace, current, ["barcodes", "ruler_pixels_per_mm"])
        [counts] = current.query(
            """SELECT count(barcodes) AS read, count(*) FILTER (len(barcodes) > 0) AS with_barcode,
                      count(ruler_pixels_per_mm) AS with_scale
               FROM catalogue JOIN readings USING (sha256) WHERE collection = $name""",
            name=collection.name,
        ).to_pylist()
    return dict(counts)
