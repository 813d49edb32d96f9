"""The report of an ingest."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.arrays import Array
from leafflow_tasks.reports.page import render
from leafflow_tasks.reports.thumbnails import as_uris, outlined, thumbnails
from leafflow_tasks.store.catalogue import snapshot
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.workspace import Workspace

_MASKS = 24


@dataclass(frozen=True)
class WorstMasks:
    rows: list[dict[str, Any]]
    pictures: dict[str, Array]
    without_plant: list[str]


def worst_masks(collection: Collection, outcomes: pa.Table, without_plant: list[str]) -> WorstMasks:
    """Of the images that this ingest described, those of lowest quality and some with no mask at all."""
    described = outcomes.select(["path", "source", "mask", "quality", "flags"]).filter(
        pc.field("quality").is_valid()
    )
    order = pc.sort_indices(described, [("quality", "ascending"), ("path", "ascending")])
    rows = described.take(order[:_MASKS]).to_pylist()
    pictures = outlined({row["source"]: row["mask"] for row in rows}, collection.parsed_recipe)
    return WorstMasks([row for row in rows if row["source"] in pictures], pictures, without_plant[:_MASKS])


def ingest_page(
    workspace: Workspace, collection: Collection, result: dict[str, Any], worst: WorstMasks
) -> bytes:
    with snapshot(workspace) as current:
        species = current.query(
            """SELECT coalesce(name, '(no label)') AS species, count(*) AS images FROM images
               WHERE collection = $name AND reason IS NULL GROUP BY ALL ORDER BY images DESC, species""",
            name=collection.name,
        )
    values = {"species": species.to_pylist(), "worst": worst.rows, "pictures": as_uris(worst.pictures)}
    return render(
        "ingest.html",
        collection=collection,
        result=result,
        without_plant=thumbnails(worst.without_plant),
        **values,
    )


def write_ingest_report(
    workspace: Workspace, collection: Collection, result: dict[str, Any], worst: WorstMasks
) -> str:
    report = workspace.new_report(f"ingest-{collection.name}")
    report.write(ingest_page(workspace, collection, result, worst))
    return report.uri
