"""Ingest and train in one flow, on one cluster."""

from typing import Any

from prefect import flow

from flows.context import Context, open_context
from flows.ingest import ingest_stages, named_for_source
from flows.settings import Intake, Settings, load_settings
from flows.train import train_stages
from leafcore.errors import TooManyFailures
from leafcore.recipes import Recipe
from tasks.collections import DEMO, named_collections
from tasks.workspace import Workspace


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
            raise TooManyFailures(str(error), {"ingest": error.result, "train": None}) from None
        recipe, collections = recipe_and_peers(context, ingested["collection"])
        return {"ingest": ingested, "train": train_stages(context, recipe, collections, classifiers or ())}


def recipe_and_peers(context: Context, collection: str) -> tuple[Recipe, list[str]]:
    """A collection's recipe, and all the collections that have been ingested with it."""
    recipe = named_collections(context.workspace, [collection])[0].parsed_recipe
    others = named_collections(context.workspace, [DEMO] if collection == DEMO else None)
    return recipe, [other.name for other in others if recipe.fingerprint in other.fingerprints]
