"""The labels to review, as a page and as a table for a curator to correct."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from leafflow_tasks.labels.review import DOUBTED_BELOW, gather_review, with_similar
from leafflow_tasks.labels.review_table import TO_FILL_IN, check_replaceable
from leafflow_tasks.reports.answers import SHOWN, review_page
from leafflow_tasks.storage.uris import locate
from leafflow_tasks.store.registry import Version
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.rows import completed
from leafflow_tasks.tables.writing import write_table, writing

_LEAST_SHARE = 0.05


def write_review(
    workspace: Workspace, version: Version, limit: int | None, output: str | None
) -> dict[str, Any]:
    """Write the page and the table: every open conflict, and then the doubted labels.

    Without a `limit` those are all that are less likely than not, and at least 5%.
    """
    if output:
        check_replaceable(workspace, locate(output))
    review = gather_review(workspace, version)
    probabilities = review.doubts.parts(["label_probability"])
    doubted = sum(len(part.filter(pc.field("label_probability") < DOUBTED_BELOW)) for part in probabilities)
    doubts = review.doubts.slice(0, limit or max(doubted, round(len(review.doubts) * _LEAST_SHARE), 1))
    rows = pa.concat_tables([completed(review.conflicts, doubts.schema), doubts])
    listed = rows.drop_columns(["key", "views", "other", "other_name"])
    report = workspace.new_report(f"review-{version.name}")
    table = locate(output).uri if output else report.uri.removesuffix(".html") + ".csv"
    with writing(table) as (stream, suffix):
        write_table(listed, stream, suffix)
    shown = [
        row | {"similar": [{"source": row["other"], "species": row["other_name"]}] if row["other"] else []}
        for row in review.conflicts[:SHOWN].to_pylist()
    ]
    shown += with_similar(workspace, version.load(), review, min(SHOWN, len(doubts)))
    report.write(review_page(version, shown, len(rows), table))
    return {
        "doubted": doubted,
        "conflicts": len(review.conflicts),
        "report": report.uri,
        "table": table,
        "specimens": listed.drop_columns(list(TO_FILL_IN)).to_pylist(),
    }
