"""The ingest flow: list, label, describe what is new, report."""

from dataclasses import asdict, replace
from typing import Any

from prefect import flow

from leafflow.context import Context, named_for_source, open_context, stage
from leafflow.monitoring.images import show_ingest, show_worst_masks
from leafflow.settings import Intake, Settings, load_settings
from leafflow_tasks.forget.rows import erase_labels_of_forgotten
from leafflow_tasks.ingest.applying import apply_changes, merge_small_files
from leafflow_tasks.ingest.changes import Changes, find_changes
from leafflow_tasks.ingest.counts import check_failures, count_images
from leafflow_tasks.ingest.listing import list_collection
from leafflow_tasks.ingest.settling import Settled, settle_collection
from leafflow_tasks.ingest.sheet_check import refuse_sheets
from leafflow_tasks.labels.conflicts import conflicts_of
from leafflow_tasks.labels.store import LabelSummary, label_collection
from leafflow_tasks.labels.synonyms import load_synonyms
from leafflow_tasks.reports.ingest import worst_masks, write_ingest_report
from leafflow_tasks.storage.uris import locate
from leafflow_tasks.store.catalogue import snapshot
from leafflow_tasks.store.workspace import Workspace


@flow(name="leafflow-ingest", flow_run_name=named_for_source, persist_result=False)
def ingest(intake: Intake, retry_failed: bool = False, settings: Settings | None = None) -> dict[str, Any]:
    """Describe the images of a folder or S3 prefix that are new or changed, and update their labels."""
    settings = settings or load_settings()
    with open_context(settings, Workspace.create(settings.workspace)) as context:
        return ingest_stages(context, intake, retry_failed)


def ingest_stages(context: Context, intake: Intake, retry_failed: bool = False) -> dict[str, Any]:
    workspace, cluster, settings = context.workspace, context.cluster, context.settings
    synonyms = load_synonyms(settings.synonyms)
    settled, changes, labels = _planning_stages(context, intake, retry_failed)
    collection = settled.collection
    applied = stage(
        "Describe images", apply_changes, workspace, cluster, collection, changes, settings.image_timeout
    )
    counts = stage("Count", count_images, workspace, collection, changes, applied)
    if counts.forgotten:
        erase_labels_of_forgotten(workspace, collection.name)
    result = {"collection": collection.name, "moved_from": settled.moved_from, **asdict(counts)}
    result |= {"labels": asdict(labels), "report": None}
    tried = len(changes.fresh)
    del changes  # It may list millions of images, and the report needs the memory.
    result |= stage("Find conflicts", conflicts_of, workspace, collection.name, synonyms)
    if tried or counts.removed or labels.changed:
        worst = worst_masks(collection, applied)
        result["report"] = stage(
            "Write the report", write_ingest_report, workspace, collection, result, worst
        )
        show_worst_masks(collection.name, worst)
        stage("Merge small files", merge_small_files, workspace, cluster, collection, applied)
    show_ingest(result)
    check_failures(result, tried, settings.max_failed_share)
    return result


def _planning_stages(
    context: Context, intake: Intake, retry_failed: bool
) -> tuple[Settled, Changes, LabelSummary]:
    workspace, settings = context.workspace, context.settings
    options = intake.model_dump(include={"labels", "pattern", "masks", "folder_labels"})
    recipe = intake.recipe or settings.recipe
    settled = settle_collection(workspace, locate(intake.source), intake.collection, recipe, **options)
    collection = settled.collection
    with snapshot(workspace) as current:
        listing = stage("List images", list_collection, collection)
        changes = stage("Find what is new", find_changes, current, collection, listing, retry_failed)
        if len(changes.fresh):
            context.cluster.expect(collection.parsed_recipe)
            context.cluster.start()
        refuse_sheets(collection, changes, settings.image_timeout)
        collection, labels = stage(
            "Update labels", label_collection, workspace, current, collection, listing.images, settled.added
        )
    return replace(settled, collection=collection), changes, labels
