"""Ingest and train in one flow, on one cluster."""

from typing import Any

from prefect import flow

from leafcore.errors import LeafflowError, TooManyFailures
from leafflow.context import named_for_source, open_context
from leafflow.ingest import ingest_stages
from leafflow.settings import Intake, Settings, load_settings
from leafflow.train import train_stages
from leafflow_tasks.store.collections import recipe_and_peers
from leafflow_tasks.store.workspace import Workspace


@flow(name="leafflow-run", flow_run_name=named_for_source, persist_result=False)
def run(
    intake: Intake, classifiers: list[str] | None = None, settings: Settings | None = None
) -> dict[str, Any]:
    """Ingest a source, then train on every collection of its recipe, and publish."""
    settings = settings or load_settings()
    with open_context(settings, Workspace.create(settings.workspace)) as context:
        try:
            ingested = ingest_stages(context, intake)
        except TooManyFailures as error:
            error.result = {"ingest": error.result, "train": None}
            raise
        try:
            recipe, collections = recipe_and_peers(context.workspace, ingested["collection"])
            trained = train_stages(context, recipe, collections, classifiers or ())
        except LeafflowError as error:
            error.result = {"ingest": ingested, "train": None}
            raise
        return {"ingest": ingested, "train": trained}
