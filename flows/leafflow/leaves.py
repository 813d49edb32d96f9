"""The leaves flow: find the single leaves of the sheets that have not been searched, and export all."""

from typing import Any

from prefect import flow

from leafflow.context import open_context, stage
from leafflow.settings import Settings, load_settings
from leafflow_tasks.export.cutouts import export_cutouts
from leafflow_tasks.export.leaves import Form, export_leaves
from leafflow_tasks.export.scales import Scale
from leafflow_tasks.extract.sheets import find_unfound_leaves, read_unread_sheets
from leafflow_tasks.labels.synonyms import load_synonyms
from leafflow_tasks.reports.sheets import write_leaves_report
from leafflow_tasks.store.collections import sheet_collections
from leafflow_tasks.store.workspace import Workspace


@flow(name="leafflow-leaves", flow_run_name="leaves", persist_result=False)
def leaves(
    file: str,
    scale: Scale,
    form: Form = "plain",
    images: str | None = None,
    collections: list[str] | None = None,
    settings: Settings | None = None,
) -> dict[str, Any]:
    """Write the whole leaves of the sheets as a table, and as pictures in the folder `images`."""
    settings = settings or load_settings()
    with open_context(settings, Workspace.open(settings.workspace)) as context:
        workspace, cluster, timeout = context.workspace, context.cluster, settings.image_timeout
        chosen, searched = sheet_collections(workspace, collections), []
        for collection in chosen:
            stage("Read sheets", read_unread_sheets, workspace, cluster, collection, timeout)
            if sources := stage("Find leaves", find_unfound_leaves, workspace, cluster, collection, timeout):
                searched.append((collection, sources))
        result: dict[str, Any] = {"file": file, "pictures": None, "report": None}
        if searched:
            result["report"] = stage("Write the report", write_leaves_report, workspace, searched)
        result["rows"] = stage("Write the table", export_leaves, workspace, chosen, scale, file, form)
        if images:
            synonyms = load_synonyms(settings.synonyms)
            result["pictures"] = stage(
                "Write the pictures", export_cutouts, workspace, chosen, synonyms, images
            )
        return result
