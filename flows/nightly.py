"""What a schedule runs: ingest, retrain if the labelled images changed, identify what has no label."""

from typing import Any

import pyarrow as pa
from prefect import flow, get_run_logger

from flows.context import Context, open_context, stage
from flows.identify import answer_stages
from flows.ingest import ingest_stages, named_for_source
from flows.run import recipe_and_peers
from flows.settings import Intake, Settings, load_settings
from flows.train import model_name, train_stages
from leafcore.errors import TrainingError
from tasks.catalogue import snapshot
from tasks.features import FeatureStore
from tasks.identification import Asking, awaiting_answer
from tasks.ingestion import describe
from tasks.registry import Registry, Version
from tasks.workspace import Workspace


@flow(name="leafflow-nightly", flow_run_name=named_for_source, persist_result=False)
def nightly(intake: Intake, settings: Settings | None = None) -> dict[str, Any]:
    """Bring one collection, its model and its identifications up to date."""
    settings = settings or load_settings()
    with open_context(settings, Workspace.create(settings.workspace)) as context:
        result: dict[str, Any] = {"ingest": ingest_stages(context, intake), "train": None, "identified": 0}
        collection = result["ingest"]["collection"]
        recipe, peers = recipe_and_peers(context, collection)
        try:
            result["train"] = train_stages(context, recipe, peers, only_if_changed=True)
        except TrainingError as error:
            # A young collection has too few labels, and that is no fault of tonight's run.
            get_run_logger().warning("Not trained: %s.", error)
        registry = Registry(context.workspace)
        if (
            version := registry.resolve(settings.model)
            if settings.model
            else registry.production(model_name(recipe, settings))
        ):
            store = FeatureStore(context.workspace, version.recipe())
            if len(
                images := stage("Find unlabelled images", _unlabelled, context, store, collection, version)
            ):
                answer_stages(
                    context, store, Asking(version, similar=3, keep_known=settings.keep_known), images
                )
            result["identified"] = len(images)
        return result


def _unlabelled(context: Context, store: FeatureStore, collection: str, version: Version) -> pa.Table:
    with snapshot(context.workspace) as current:
        images = awaiting_answer(current, store, collection, version)
    # The model may have another recipe than the collection.
    describe(context.cluster, store, images, context.settings.image_timeout, record=lambda _: None)
    return images
