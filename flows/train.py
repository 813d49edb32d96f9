"""The train flow: select, cross-validate, refit, gate, publish."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from prefect import flow, get_run_logger

from flows.artifacts import announce, show, table, text
from flows.context import Context, open_context, stage
from flows.settings import Settings, load_settings
from leafcore.classifiers.choice import cross_validate
from leafcore.classifiers.learner import candidates
from leafcore.gate import Decision
from leafcore.recipes import Recipe
from tasks.catalogue import snapshot
from tasks.collections import DEMO, check_name, choose_recipe, named_collections
from tasks.features import FeatureStore
from tasks.gating import judge
from tasks.ingestion import describe
from tasks.labels.synonyms import read_synonyms
from tasks.publishing import finish_promotion, publish
from tasks.registry import Registry, Version
from tasks.reports.model import confusion_matrix, model_page
from tasks.reports.page import data_uri
from tasks.storage import locate
from tasks.training import load_features, refit
from tasks.training_set import Selection, TrainingSet, assemble, labelled_images
from tasks.workspace import Workspace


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


def model_name(recipe: Recipe, settings: Settings) -> str:
    return recipe.name if settings.rank == "species" else f"{recipe.name}-{settings.rank}"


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
    name, field = (
        name or (DEMO if collections == [DEMO] else model_name(recipe, settings)),
        candidates(recipe.training, classifiers),
    )
    check_name(name, "model")
    store, registry, selection = (
        FeatureStore(workspace, recipe),
        Registry(workspace),
        _selection(settings, collections),
    )
    data = stage("Select training images", _select, context, store, selection)
    if only_if_changed and (latest := registry.latest(name)) and _same_data(latest, data, recipe):
        finish_promotion(registry, latest)
        get_run_logger().info("The labelled images have not changed since %s.", latest)
        return registry.describe(latest) | {"trained": False}

    features = load_features(cluster, store, data.images)
    verdict = stage(
        "Compare classifiers", cross_validate, features, data.rows, recipe.training, field, cluster
    )
    trained = stage("Fit the winner", refit, cluster, features, data, recipe, selection, verdict)
    del features
    gate = partial(judge, workspace, cluster, trained, tolerance=settings.tolerance)
    version, decision = stage("Gate and publish", publish, registry, name, trained, gate)
    stage("Write the model card", _report, workspace, version, trained.manifest, decision)
    return registry.describe(version) | {
        "promoted": decision.promote,
        "reason": decision.reason,
        "trained": True,
    }


def _selection(settings: Settings, collections: list[str]) -> Selection:
    synonyms = None
    if settings.synonyms:
        with locate(settings.synonyms).as_local() as path:
            synonyms = read_synonyms(path)
    return Selection(
        collections, settings.rank, synonyms, settings.hold_out, settings.min_specimens, settings.seed
    )


def _select(context: Context, store: FeatureStore, selection: Selection) -> TrainingSet:
    with snapshot(context.workspace) as current:
        images = labelled_images(current, selection)
    # Labelled images that were ingested with another recipe have no features for this one yet.
    others = images.filter(
        (pc.field("fingerprint") != store.recipe.fingerprint) & pc.field("label").is_valid()
    )
    describe(context.cluster, store, others, context.settings.image_timeout, record=lambda _: None)
    return assemble(images, store, selection)


def _same_data(version: Version, data: TrainingSet, recipe: Recipe) -> bool:
    card = version.card()
    return bool(card["data_digest"] == data.digest and card["fingerprint"] == recipe.fingerprint)


def _report(workspace: Workspace, version: Version, manifest: pa.Table, decision: Decision) -> None:
    card, report = version.card(), workspace.model_report(version.name, version.number)
    accuracy = card["metrics"]["accuracy"]
    outcome = "promoted" if decision.promote else "held"
    announce(
        f"model.{outcome}",
        "model",
        version.name,
        version=version.number,
        accuracy=accuracy,
        reason=decision.reason,
    )
    get_run_logger().info("%s is %s: %s.", version, outcome, decision.reason)
    report.write(model_page(card, manifest, decision))
    rows = [(row["classifier"], f"{row['accuracy']:.2%}", f"{row['loss']:.4f}") for row in card["candidates"]]
    chosen = f"{card['classifier']} was chosen. Nested accuracy: {accuracy:.2%}. Model card: {text(report)}"
    matrix = data_uri(confusion_matrix(card, manifest).encode(), "image/svg+xml")
    show(
        "classifiers",
        version.name,
        "Classifiers compared",
        table(["Classifier", "Accuracy", "Brier score"], rows),
        chosen,
    )
    show(
        "confusion",
        version.name,
        "Confusion matrix",
        "Rows are labels and columns are answers.",
        f"![Confusion matrix]({matrix})",
    )
    show("gate", version.name, f"Gate: {text(version)} is {outcome}", f"Because {text(decision.reason)}.")
