"""The train flow: select, cross-validate, refit, gate, publish."""

import logging
from collections.abc import Iterator, Sequence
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
from tasks.storage import Location, locate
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
    name = name or (DEMO if collections == [DEMO] else model_name(recipe, settings))
    check_name(name, "model")
    field, selection = candidates(recipe.training, classifiers), _selection(settings, collections)
    store, registry = FeatureStore(workspace, recipe), Registry(workspace)
    data = stage("Select training images", _select, context, store, selection)
    if only_if_changed and (latest := registry.latest(name)) and _same_data(latest, data, recipe):
        finish_promotion(registry, latest)
        get_run_logger().info("The labelled images have not changed since %s.", latest)
        if not workspace.model_report(name, latest.number).exists():
            # Its run died after publishing, so nobody has been told of it.
            gate = {key: value for key, value in latest.card()["gate"].items() if key != "moves"}
            stage("Write the model card", _report, workspace, latest, latest.manifest(), Decision(**gate))
        return registry.describe(latest) | {"trained": False}

    features = load_features(cluster, store, data.images)
    verdict = stage(
        "Compare classifiers", cross_validate, features, data.rows, recipe.training, field, cluster
    )
    trained = stage("Fit the winner", refit, cluster, features, data, recipe, selection, verdict)
    del features
    judging = partial(
        judge, workspace, cluster, trained, tolerance=settings.tolerance, image_timeout=settings.image_timeout
    )
    version, decision = stage("Gate and publish", publish, registry, name, trained, judging)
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
    outcome = "promoted" if decision.promote else "held"
    facts = {"version": version.number, "accuracy": card["metrics"]["accuracy"], "reason": decision.reason}
    announce(f"model.{outcome}", "model", version.name, **facts)
    level = logging.INFO if decision.promote else logging.WARNING
    get_run_logger().log(level, "%s is %s: %s.", version, outcome, decision.reason)
    _show_classifiers(version, card, report)
    matrix = f"![Confusion matrix]({data_uri(confusion_matrix(card, manifest).encode(), 'image/svg+xml')})"
    show("confusion", version.name, "Confusion matrix", "Rows are labels and columns are answers.", matrix)
    show("gate", version.name, f"Gate: {text(version)} is {outcome}", *_explained(version, decision))
    report.write(model_page(card, manifest, decision))


def _show_classifiers(version: Version, card: dict[str, Any], report: Location) -> None:
    rows = [(row["classifier"], f"{row['accuracy']:.2%}", f"{row['loss']:.4f}") for row in card["candidates"]]
    show(
        "classifiers",
        version.name,
        "Classifiers compared",
        table(["Classifier", "Accuracy", "Brier score"], rows),
        f"{card['classifier']} was chosen. Nested accuracy: {card['metrics']['accuracy']:.2%}.",
        f"Model card: {text(report)}",
    )


def _explained(version: Version, decision: Decision) -> Iterator[str]:
    yield f"Because {text(decision.reason)}."
    if not decision.promote:
        yield f"Put that right, or accept the model with `leafflow models promote {version}`."
    if decision.disputed:
        rows = ((row["source"], row["label"], row["suggested"]) for row in decision.disputed)
        yield table(["File", "Label", "Production says"], rows)
