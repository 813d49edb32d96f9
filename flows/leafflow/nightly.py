"""What a schedule runs: ingest, retrain if the labelled images changed, identify what has no label."""

from typing import Any

from prefect import flow, get_run_logger

from leafcore.errors import TrainingError
from leafflow.context import Context, named_for_source, open_context, stage
from leafflow.identify import answer_stages
from leafflow.ingest import ingest_stages
from leafflow.queries import query_for
from leafflow.settings import Intake, Settings, load_settings
from leafflow.train import train_stages
from leafflow_tasks.identify.stored import awaiting_answer
from leafflow_tasks.store.collections import recipe_and_peers
from leafflow_tasks.store.features import FeatureStore
from leafflow_tasks.store.registry import Registry, Version
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.train.publishing import model_name


@flow(name="leafflow-nightly", flow_run_name=named_for_source, persist_result=False)
def nightly(intake: Intake, settings: Settings | None = None) -> dict[str, Any]:
    """Bring one collection, its model and its identifications up to date."""
    settings = settings or load_settings()
    with open_context(settings, Workspace.create(settings.workspace)) as context:
        ingested = ingest_stages(context, intake)
        recipe, peers = recipe_and_peers(context.workspace, ingested["collection"])
        try:
            trained = train_stages(context, recipe, peers, only_if_changed=True)
        except TrainingError as error:
            # A young collection has too few labels, and that is no fault of tonight's run.
            get_run_logger().warning("Not trained: %s.", error)
            trained = None
        registry, name = Registry(context.workspace), model_name(recipe, settings.rank, peers)
        version = registry.resolve(settings.model) if settings.model else registry.production(name)
        identified = _identify_stages(context, ingested["collection"], version) if version else 0
        return {"ingest": ingested, "train": trained, "identified": identified}


def _identify_stages(context: Context, collection: str, version: Version) -> int:
    settings, store = context.settings, FeatureStore(context.workspace, version.recipe())
    query = query_for(version, settings, similar=3)
    images = stage(
        "Find unlabelled images",
        awaiting_answer,
        context.cluster,
        store,
        collection,
        query,
        settings.image_timeout,
    )
    if len(images):
        answer_stages(context, store, query, images)
    return len(images)
