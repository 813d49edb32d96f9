"""The ingest flow: list, label, describe what is new, report."""

from dataclasses import asdict, replace
from typing import Any

import pyarrow as pa
from prefect import flow, get_run_logger
from prefect.runtime import flow_run

from flows.artifacts import announce, show, table, text
from flows.context import Context, open_context, stage
from flows.settings import Intake, Settings, load_settings
from leafcore.errors import TooManyFailures
from tasks.catalogue import Snapshot, catalogue_table, labels_table, snapshot
from tasks.collections import Collection, settle_collection
from tasks.features import FeatureStore
from tasks.ingestion import Changes, apply_changes, check_same_images, count, find_changes
from tasks.labels.store import LabelSummary, read_labels, update_labels, uses_folders
from tasks.reports.ingest import ingest_page, worst_masks
from tasks.reports.thumbnails import contact_sheet, jpeg_uri
from tasks.sheet_check import refuse_sheets
from tasks.sources import Listing, list_images
from tasks.storage import locate, stored
from tasks.workspace import Workspace

_COUNTS = ("found", "processed", "unchanged", "duplicates", "removed", "skipped")
# One bad file in a night's small batch is no reason to fail the run.
_FEWEST_JUDGED = 20


def named_for_source() -> str:
    """A run's name, such as `ingest swedish`."""
    intake = Intake.model_validate(flow_run.parameters["intake"], extra="ignore")
    name = intake.collection or intake.source.rstrip("/").rpartition("/")[2]
    return f"{str(flow_run.flow_name).removeprefix('leafflow-')} {name}".replace("{", "(").replace("}", ")")


@flow(name="leafflow-ingest", flow_run_name=named_for_source, persist_result=False)
def ingest(intake: Intake, retry_failed: bool = False, settings: Settings | None = None) -> dict[str, Any]:
    """Describe the images of a folder or S3 prefix that are new or changed, and update their labels."""
    settings = settings or load_settings()
    with open_context(settings, Workspace.create(settings.workspace)) as context:
        return ingest_stages(context, intake, retry_failed)


def ingest_stages(context: Context, intake: Intake, retry_failed: bool = False) -> dict[str, Any]:
    workspace, settings = context.workspace, context.settings
    collection = settle_collection(
        workspace,
        locate(intake.source),
        intake.collection,
        intake.recipe or settings.recipe,
        intake.labels,
        intake.pattern,
        intake.masks,
    )
    collection, changes, labels = _plan(context, collection, retry_failed)
    applied = stage(
        "Describe images",
        apply_changes,
        workspace,
        context.cluster,
        collection,
        changes,
        settings.image_timeout,
    )
    counts = stage("Count", count, workspace, collection, changes, applied)
    result = {"collection": collection.name, **asdict(counts), "labels": asdict(labels), "report": None}
    tried = len(changes.fresh)
    del changes  # It may list millions of images, and the report needs the memory.
    if tried or counts.removed or labels.changed:
        stage("Write the report", _report, workspace, collection, result, applied.worst)
        stage("Merge small files", _tidy, context, collection, applied.processed > 0)
    _tell(result)
    judged = max(tried, min(counts.found, _FEWEST_JUDGED))
    if len(counts.failed) > settings.max_failed_share * judged:
        first = counts.failed[0]
        raise TooManyFailures(
            f"{len(counts.failed):,} images failed, which is over max_failed_share "
            f"({settings.max_failed_share:.0%}); the rest are stored. "
            f"The first is {first['source']}: {first['reason']}",
            result,
        )
    return result


def _plan(
    context: Context, collection: Collection, retry_failed: bool
) -> tuple[Collection, Changes, LabelSummary]:
    with snapshot(context.workspace) as current:
        masks = stored(collection.masks) if collection.masks else None
        listing = stage("List images", list_images, stored(collection.source), masks)
        changes = stage("Find what is new", _changes, context, current, collection, listing, retry_failed)
        collection, labels = stage("Update labels", _label, context.workspace, current, collection, listing)
    return collection, changes, labels


def _changes(
    context: Context, current: Snapshot, collection: Collection, listing: Listing, retry_failed: bool
) -> Changes:
    changes = find_changes(current, collection, listing, retry_failed)
    check_same_images(current, collection, changes)
    if len(changes.fresh):
        context.cluster.start()
    refuse_sheets(collection, changes, changes.listed, context.settings.image_timeout)
    return changes


def _label(
    workspace: Workspace, current: Snapshot, collection: Collection, listing: Listing
) -> tuple[Collection, LabelSummary]:
    paths = listing.images["path"].to_pylist()
    match = read_labels(collection.labels, paths, collection.pattern) if collection.labels else None
    collection = replace(collection, folder_labels=uses_folders(collection, paths, match))
    # Only now, so that a mistyped option is not remembered.
    collection.save(workspace)
    return collection, update_labels(workspace, current, collection, paths, match)


def _report(workspace: Workspace, collection: Collection, result: dict[str, Any], outcomes: pa.Table) -> None:
    worst, report = worst_masks(collection, outcomes), workspace.new_report(f"ingest-{collection.name}")
    report.write(ingest_page(workspace, collection, result, worst))
    result["report"] = report.uri
    if rows := worst.rows[:12]:
        sheet = jpeg_uri(contact_sheet([worst.pictures[row["source"]] for row in rows]))
        legend = [(number, row["path"], ", ".join(row["flags"])) for number, row in enumerate(rows, 1)]
        show(
            "masks",
            collection.name,
            "Worst masks",
            f"![Mask outlines]({sheet})",
            table(["", "File", "Flags"], legend),
        )


def _tidy(context: Context, collection: Collection, has_new_features: bool) -> None:
    workspace, cluster = context.workspace, context.cluster
    tables = [catalogue_table(workspace), labels_table(workspace)]
    if has_new_features:
        tables.append(FeatureStore(workspace, collection.parsed_recipe).table)
        cluster.gather([cluster.submit(each.merge_small_files) for each in tables], "Merging small files")
    else:
        for each in tables:
            each.merge_small_files()


def _tell(result: dict[str, Any]) -> None:
    name, failed = result["collection"], result["failed"]
    counts = {key: result[key] for key in _COUNTS} | {"failed": len(failed)}
    get_run_logger().info("%s: %s", name, ", ".join(f"{value:,} {key}" for key, value in counts.items()))
    report = [f"Report: {text(result['report'])}"] if result["report"] else []
    show("ingest", name, f"Ingest of {text(name)}", table(list(counts), [list(counts.values())]), *report)
    announce("ingest.completed", "collection", name, **counts)
    if failed:
        show(
            "failed",
            name,
            "Failed images",
            table(["File", "Reason"], ([row["source"], row["reason"]] for row in failed)),
        )
        announce("ingest.images-failed", "collection", name, failed=len(failed), found=result["found"])
