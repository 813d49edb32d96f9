"""What ingested and identified images leave in the Prefect UI: artifacts, events and log lines."""

from typing import Any

import pyarrow as pa
from prefect import get_run_logger

from leafflow.monitoring.artifacts import announce, link, report_link, show, table, text
from leafflow_tasks.reports.ingest import WorstMasks
from leafflow_tasks.reports.thumbnails import contact_sheet, jpeg_uri
from leafflow_tasks.store.registry import Version
from leafflow_tasks.tables.rows import value_counts

_COUNTS = ("found", "processed", "unchanged", "duplicates", "removed", "skipped")
_MASKS = 12


def show_worst_masks(collection: str, worst: WorstMasks) -> None:
    if rows := worst.rows[:_MASKS]:
        sheet = jpeg_uri(contact_sheet([worst.pictures[row["source"]] for row in rows]))
        legend = [(number, row["path"], ", ".join(row["flags"])) for number, row in enumerate(rows, 1)]
        picture = f"![Mask outlines]({sheet})"
        show("masks", collection, "Worst masks", picture, table(["", "File", "Flags"], legend))


def show_identifications(version: Version, answers: pa.Table, report: str, desk: str) -> None:
    counts = value_counts(answers["status"])
    title, summary = f"Identified by {text(version)}", table(list(counts), [list(counts.values())])
    checking = link("Check the answers for undetermined specimens", desk, "/review", queue="answers")
    show("identify", version.name, title, summary, report_link(desk, report), checking)
    announce("identify.completed", "model", version.name, version=version.number, **counts)


def show_ingest(result: dict[str, Any], desk: str) -> None:
    name, failed = result["collection"], result["failed"]
    counts = {key: result[key] for key in _COUNTS} | {"failed": len(failed)}
    get_run_logger().info("%s: %s", name, ", ".join(f"{value:,} {key}" for key, value in counts.items()))
    report = [report_link(desk, result["report"])] if result["report"] else []
    browsing = link("Browse the collection", desk, "/browse", collection=name)
    labels, summary = result["labels"]["remarks"], table(list(counts), [list(counts.values())])
    get_run_logger().info("%s", " ".join(labels))
    show("ingest", name, f"Ingest of {text(name)}", summary, *map(text, labels), *report, browsing)
    announce("ingest.completed", "collection", name, **counts)
    if result["conflicts"]:
        _show_conflicts(name, result["in_conflict"], result["conflicts"], desk)
    if failed:
        show(
            "failed",
            name,
            "Failed images",
            link("See them", desk, "/browse", collection=name, status="failed"),
            table(["File", "Reason"], ([row["source"], row["reason"]] for row in failed)),
        )
        announce("ingest.images-failed", "collection", name, failed=len(failed), found=result["found"])


def _show_conflicts(collection: str, images: int, conflicts: list[dict[str, Any]], desk: str) -> None:
    rows = ((case["source"], case["kind"], case["detail"]) for case in conflicts)
    advice = f"{images:,} images are not trained on until a curator decides; see `leafflow export conflicts`."
    settling = link("Settle them", desk, "/review", queue="conflicts")
    show("conflicts", collection, "Conflicts", advice, settling, table(["File", "Kind", "Detail"], rows))
    kinds = sorted({case["kind"] for case in conflicts})
    announce("ingest.conflicts", "collection", collection, images=images, kinds=kinds)
