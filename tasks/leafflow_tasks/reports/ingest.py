"""The report of an ingest."""

from collections import ChainMap
from dataclasses import dataclass
from typing import Any

from leafcore.arrays import Array
from leafflow_tasks.cluster.connection import Cluster
from leafflow_tasks.ingest.applying import Applied
from leafflow_tasks.reports.page import render
from leafflow_tasks.reports.sheets import draw_sheets
from leafflow_tasks.reports.thumbnails import as_uris, outlined, thumbnails
from leafflow_tasks.storage.spool import Spool
from leafflow_tasks.store.catalogue import lean_snapshot
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.features import FeatureStore
from leafflow_tasks.store.workspace import Workspace

_MASKS = 24


@dataclass(frozen=True)
class WorstMasks:
    """`rows` are those of lowest quality and `several` those with several leaves. Both have `pictures`."""

    rows: list[dict[str, Any]]
    several: list[dict[str, Any]]
    pictures: dict[str, Array]
    without_plant: list[str]


def worst_masks(cluster: Cluster, store: FeatureStore, applied: Applied) -> WorstMasks:
    """Of the images that this ingest described, those that a person should look at."""
    chosen = [rows[:_MASKS].to_pylist() for rows in (applied.worst, applied.several)]
    masks = {row["source"]: row["mask"] for rows in chosen for row in rows}
    # The workers have just described these, and so have the recipe's code loaded.
    tasks = [cluster.submit(_outline, store, source, mask) for source, mask in masks.items()]
    pictures = dict(ChainMap(*cluster.gather(tasks, "Drawing masks")))
    worst, several = ([row for row in rows if row["source"] in pictures] for rows in chosen)
    return WorstMasks(worst, several, pictures, applied.without_plant[:_MASKS])


def _outline(store: FeatureStore, source: str, mask: str | None) -> dict[str, Array]:
    return outlined({source: mask}, store.recipe)


def write_ingest_report(
    workspace: Workspace,
    collection: Collection,
    result: dict[str, Any],
    worst: WorstMasks,
    read: list[Spool],
) -> str:
    """`read` have the `source` of each sheet that this ingest looked at."""
    with lean_snapshot(workspace) as current:
        species = current.query(
            """SELECT coalesce(name, '(no label)') AS species, count(*) AS images FROM images
               WHERE collection = $name AND reason IS NULL GROUP BY ALL ORDER BY images DESC, species""",
            name=collection.name,
        )
    values = {"species": species.to_pylist(), "worst": worst.rows, "pictures": as_uris(worst.pictures)}
    page = render(
        "ingest.html",
        collection=collection,
        result=result,
        several=worst.several,
        without_plant=thumbnails(worst.without_plant),
        sheets=draw_sheets(workspace, collection, read) if collection.has_sheets else [],
        **values,
    )
    report = workspace.new_report(f"ingest-{collection.name}")
    report.write(page)
    return report.uri
