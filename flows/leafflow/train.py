"""The train flow: select, cross-validate, refit, gate, publish."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from prefect import flow, get_run_logger

from leafcore.recipes import Recipe
from leafcore.recipes.candidates import list_candidates
from leafcore.training.gate import Decision
from leafflow.context import Context, open_context, stage
from leafflow.monitoring.training import show_missing, show_model
from leafflow.settings import Settings, load_settings
from leafflow_tasks.cluster.connection import Cluster
from leafflow_tasks.ingest.removal import missing_collections
from leafflow_tasks.labels.classes import Selection
from leafflow_tasks.labels.synonyms import load_synonyms
from leafflow_tasks.reports.model import model_page, stored_decision
from leafflow_tasks.store.checkpoints import tidy_away
from leafflow_tasks.store.collections import choose_recipe, named_collections
from leafflow_tasks.store.features import FeatureStore
from leafflow_tasks.store.registry import Registry, Version
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.train.comparing import Comparison, again_if_checkpoints_go, compare, plan_comparison
from leafflow_tasks.train.fitting import Trained, refit
from leafflow_tasks.train.gating import judge
from leafflow_tasks.train.publishing import finish_promotion, model_name, publish, trained_on
from leafflow_tasks.train.training_set import select_training_set


@flow(name="leafflow-train", flow_run_name="train", persist_result=False)
def train(
    classifiers: list[str] | None = None,
    collections: list[str] | None = None,
    name: str | None = None,
    settings: Settings | None = None,
) -> dict[str, Any]:
    """Cross-validate the classifiers on the labelled images, and publish the best as a new version."""
    settings = settings or load_settings()
    with open_context(settings, Workspace.open(settings.workspace)) as context:
        recipe, chosen = choose_recipe(
            settings.recipe, named_collections(context.workspace, collections), bool(collections)
        )
        return train_stages(context, recipe, chosen, classifiers or (), name)


def train_stages(
    context: Context,
    recipe: Recipe,
    collections: list[str],
    classifiers: Sequence[str] = (),
    name: str | None = None,
    only_if_changed: bool = False,
) -> dict[str, Any]:
    """With `only_if_changed`, the latest version stands if it was trained on the same images and labels."""
    settings, workspace, cluster = context.settings, context.workspace, context.cluster
    name = model_name(recipe, settings.rank, collections, name)
    candidates = list_candidates(recipe.training, classifiers)
    synonyms = load_synonyms(settings.synonyms)
    selection = Selection(
        collections, settings.rank, synonyms, settings.hold_out, settings.min_specimens, settings.seed
    )
    store, registry = FeatureStore(workspace, recipe), Registry(workspace)

    data = stage(
        "Select training images", select_training_set, cluster, store, selection, settings.image_timeout
    )
    missing = {"missing_collections": missing_collections(workspace, collections)}
    show_missing(missing["missing_collections"])
    if only_if_changed and (latest := trained_on(registry, name, data, recipe)):
        return _resuming_stages(context, latest) | missing
    comparison = plan_comparison(store, data, candidates)
    trained = again_if_checkpoints_go(partial(_fitting_stages, cluster, comparison, recipe, selection))
    judging = partial(
        judge, workspace, cluster, trained, tolerance=settings.tolerance, image_timeout=settings.image_timeout
    )
    version, decision = stage("Gate and publish", publish, registry, name, trained, judging)
    tidy_away(workspace, comparison.checkpoints)
    stage("Write the model card", _tell_of_model, context, version, trained.manifest, decision)
    return registry.describe(version) | {
        "promoted": decision.promote,
        "reason": decision.reason,
        "trained": True,
        **missing,
    }


def _fitting_stages(
    cluster: Cluster, comparison: Comparison, recipe: Recipe, selection: Selection
) -> Trained:
    validated = stage("Compare classifiers", compare, cluster, comparison, get_run_logger().info)
    return stage("Fit the winner", refit, comparison.data, recipe, selection, validated)


def _resuming_stages(context: Context, latest: Version) -> dict[str, Any]:
    """What is left to do if the run that published `latest` died just afterwards."""
    get_run_logger().info("The labelled images have not changed since %s.", latest)
    registry = Registry(context.workspace)
    finish_promotion(registry, latest)
    if not registry.workspace.model_report(latest.name, latest.number).exists():
        manifest, decision = latest.manifest(), stored_decision(latest.card())
        stage("Write the model card", _tell_of_model, context, latest, manifest, decision)
    return registry.describe(latest) | {"trained": False}


def _tell_of_model(context: Context, version: Version, manifest: pa.Table, decision: Decision) -> None:
    report = context.workspace.model_report(version.name, version.number)
    show_model(version, manifest, decision, report, context.settings.desk_url)
    # Last, since it stands for the model having been announced.
    report.write(model_page(version.card(), manifest, decision))
