"""The labels to review, as a page and as a table for a curator to correct."""

from typing import Any

import pyarrow.compute as pc

from leafflow_tasks.labels.corrections import CORRECTION, check_applied
from leafflow_tasks.labels.review import by_doubt, with_similar
from leafflow_tasks.reports.answers import SHOWN, review_page
from leafflow_tasks.storage.uris import locate
from leafflow_tasks.store.registry import Version
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.writing import write_table, writing

_LEAST_SHARE = 0.05


def write_review(
    workspace: Workspace, version: Version, limit: int | None, output: str | None
) -> dict[str, Any]:
    """Write the page and the table. Without a `limit`: every label less likely than not, and at least 5%."""
    if output:
        check_applied(workspace, locate(output))
    ranked = by_doubt(workspace, version)
    doubted = len(ranked.filter(pc.field("label_probability") < 0.5))
    rows = ranked[: limit or max(doubted, round(len(ranked) * _LEAST_SHARE), 1)]
    listed = rows.drop_columns(["key", "views"])
    report = workspace.new_report(f"review-{version.name}")
    table = locate(output).uri if output else report.uri.removesuffix(".html") + ".csv"
    with writing(table) as (stream, suffix):
        write_table(listed, stream, suffix)
    shown = with_similar(workspace, version.load(), rows[:SHOWN]) if len(rows) else []
    report.write(review_page(version, shown, len(rows), table))
    specimens = listed.drop_columns(CORRECTION).to_pylist()
    return {"doubted": doubted, "report": report.uri, "table": table, "specimens": specimens}
