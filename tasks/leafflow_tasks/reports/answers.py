"""Pages of images beside what the model makes of them: identifications, and labels to review."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from leafflow_tasks.reports.page import render
from leafflow_tasks.reports.thumbnails import thumbnails
from leafflow_tasks.store.registry import Version
from leafflow_tasks.tables.rows import value_counts

SHOWN = 100


def identifications_page(version: Version, answers: pa.Table) -> bytes:
    """The least certain answers come first, as they are the ones that need a person."""
    judged = answers.filter(pc.field("status") != "failed")
    order = pc.sort_indices(judged, [("status", "descending"), ("confidence", "ascending")])
    rows = judged.take(order[:SHOWN]).to_pylist()
    for row in rows:
        row |= {"picture": row.get("images", [row["source"]])[0], "similar": row["similar"][:3]}
    species = judged.filter(pc.field("species").is_valid()).group_by("species").aggregate([([], "count_all")])
    return render(
        "identifications.html",
        version=version,
        counts=value_counts(answers["status"]),
        species=species.sort_by([("count_all", "descending"), ("species", "ascending")]).to_pylist(),
        failed=answers.filter(pc.field("status") == "failed").select(["source", "reason"])[:1000].to_pylist(),
        rows=rows,
        total=len(judged),
        pictures=_pictures(rows),
    )


def review_page(version: Version, rows: list[dict[str, Any]], total: int, table: str) -> bytes:
    rows = [row | {"picture": row["source"]} for row in rows]
    return render(
        "review.html", version=version, rows=rows, total=total, table=table, pictures=_pictures(rows)
    )


def _pictures(rows: list[dict[str, Any]]) -> dict[str, str]:
    return thumbnails(
        source for row in rows for source in (row["picture"], *(like["source"] for like in row["similar"]))
    )
