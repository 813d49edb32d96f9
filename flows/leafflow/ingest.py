"""The ingest flow: list, label, describe what is new, report."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from prefect import flow

from leafcore.errors import InputError
from leafflow.context import Context, named_for_source, open_context, stage
from leafflow.monitoring.images import show_ingest, show_worst_masks
from leafflow.settings import Intake, Settings, load_settings
from leafflow_tasks.extract.sheets import find_unfound_leaves, read_unread_sheets
from leafflow_tasks.forget.rows import erase_labels_of_forgotten
from leafflow_tasks.ingest.applying import apply_changes, finish_merging, start_merging
from leafflow_tasks.ingest.changes import Changes, find_changes
from leafflow_tasks.ingest.counts import check_failures, count_images
from leafflow_tasks.ingest.listing import list_collection
from leafflow_tasks.ingest.settling import Settled, settle_collection
from leafflow_tasks.ingest.sheet_check import refuse_sheets
from leafflow_tasks.ingest.sheets import count_readings, fetch_readings
from leafflow_tasks.labels.barcodes import Barcodes, stored_barcodes
from leafflow_tasks.labels.conflicts import conflicts_of
from leafflow_tasks.labels.store import LabelSummary, label_by_barcodes, label_collection
from leafflow_tasks.labels.synonyms import load_synonyms
from leafflow_tasks.reports.ingest import worst_masks, write_ingest_report
from leafflow_tasks.storage.spool import Spool
from leafflow_tasks.storage.uris import locate
from leafflow_tasks.store.catalogue import lean_snapshot
from leafflow_tasks.store.features import FeatureStore
from leafflow_tasks.store.workspace import Workspace


@flow(name="leafflow-ingest", flow_run_name=named_for_source, persist_result=False)
def ingest(intake: Intake, retry_failed: bool = False, settings: Settings | None = None) -> dict[str, Any]:
    """Describe the images of a folder or S3 prefix that are new or changed, and update their labels."""
    settings = settings or load_settings()
    with open_context(settings, Workspace.create(settings.workspace)) as context:
        return ingest_stages(context, intake, retry_failed)


@dataclass(frozen=True)
class _Plan:
    """`barcodes` are those that the labels have heeded. Only a collection of sheets has `readings`."""

    settled: Settled
    images: Spool
    changes: Changes
    labels: LabelSummary
    readings: Spool | None
    barcodes: Barcodes


def ingest_stages(context: Context, intake: Intake, retry_failed: bool = False) -> dict[str, Any]:
    workspace, cluster, settings = context.workspace, context.cluster, context.settings
    synonyms = load_synonyms(settings.synonyms)
    plan = _planning_stages(context, intake, retry_failed)
    collection, changes = plan.settled.collection, plan.changes
    applied = stage(
        "Describe images", apply_changes, workspace, cluster, collection, changes, settings.image_timeout
    )
    labels, sheets, read = _sheet_stages(context, plan, intake.leaves)
    counts = stage("Count", count_images, workspace, collection, changes, applied)
    if counts.forgotten:
        erase_labels_of_forgotten(workspace, collection.name)
    merging = start_merging(workspace, cluster, collection, applied)
    result = {"collection": collection.name, "moved_from": plan.settled.moved_from, **asdict(counts)}
    result |= {"labels": asdict(labels), "sheets": sheets, "report": None}
    tried = len(changes.fresh)
    result |= stage("Find conflicts", conflicts_of, workspace, collection.name, synonyms)
    if tried or any(read) or counts.removed or labels.changed:
        worst = worst_masks(cluster, FeatureStore(workspace, collection.parsed_recipe), applied)
        result["report"] = stage(
            "Write the report", write_ingest_report, workspace, collection, result, worst, read
        )
        show_worst_masks(collection.name, worst)
        stage("Merge small files", finish_merging, workspace, cluster, merging)
    show_ingest(result, settings.desk_url)
    check_failures(result, tried, settings.max_failed_share)
    return result


def _planning_stages(context: Context, intake: Intake, retry_failed: bool) -> _Plan:
    workspace, settings = context.workspace, context.settings
    options = intake.model_dump(include={"labels", "pattern", "masks", "folder_labels"})
    recipe = intake.recipe or settings.recipe
    settled = settle_collection(workspace, locate(intake.source), intake.collection, recipe, **options)
    collection = settled.collection
    if intake.leaves and not collection.has_sheets:
        raise InputError("single leaves are looked for on herbarium sheets; add --recipe sheet")
    with lean_snapshot(workspace) as current:
        listing = stage("List images", list_collection, collection)
        changes = stage("Find what is new", find_changes, current, collection, listing, retry_failed)
        if len(changes.fresh):
            context.cluster.expect(collection.parsed_recipe)
            context.cluster.start()
        refuse_sheets(collection, changes, settings.image_timeout)
        images = listing.images
        readings = fetch_readings(workspace) if collection.has_sheets else None
        barcodes = stored_barcodes(current, collection, images, readings)
        collection, labels = stage(
            "Update labels", label_collection, workspace, current, collection, images, settled.added, barcodes
        )
    return _Plan(replace(settled, collection=collection), images, changes, labels, readings, barcodes)


def _sheet_stages(
    context: Context, plan: _Plan, finds_leaves: bool
) -> tuple[LabelSummary, dict[str, int] | None, list[Spool]]:
    """The labels with tonight's barcodes, the counts of all readings, and the sheets that were looked at."""
    workspace, collection = context.workspace, plan.settled.collection
    labels, readings = plan.labels, plan.readings
    if readings is None:
        return labels, None, []
    work = workspace, context.cluster, collection, context.settings.image_timeout
    read = [plan.changes.fresh, stage("Read sheets", read_unread_sheets, *work)]
    if any(read):
        readings = fetch_readings(workspace)
        again = workspace, collection, plan.images, readings, plan.barcodes, labels
        labels = stage("Join barcodes", label_by_barcodes, *again)
    if finds_leaves:
        read.append(stage("Find leaves", find_unfound_leaves, *work))
    return labels, count_readings(workspace, collection, readings), read
