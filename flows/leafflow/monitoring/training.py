"""What a trained model leaves in the Prefect UI: its classifiers, its confusions and the gate's decision."""

import logging
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from prefect import get_run_logger

from leafcore.training.gate import Decision
from leafflow.monitoring.artifacts import announce, link, show, table, text
from leafflow_tasks.reports.model import confusion_matrix
from leafflow_tasks.reports.page import data_uri
from leafflow_tasks.storage.location import Location
from leafflow_tasks.store.registry import Version


def show_model(version: Version, manifest: pa.Table, decision: Decision, report: Location, desk: str) -> None:
    card = version.card()
    outcome = "promoted" if decision.promote else "held"
    facts = {"version": version.number, "accuracy": card["metrics"]["accuracy"], "reason": decision.reason}
    announce(f"model.{outcome}", "model", version.name, **facts)
    level = logging.INFO if decision.promote else logging.WARNING
    get_run_logger().log(level, "%s is %s: %s.", version, outcome, decision.reason)
    _show_classifiers(version, card, report, desk)
    matrix = f"![Confusion matrix]({data_uri(confusion_matrix(card, manifest).encode(), 'image/svg+xml')})"
    show("confusion", version.name, "Confusion matrix", "Rows are labels and columns are answers.", matrix)
    show("gate", version.name, f"Gate: {text(version)} is {outcome}", *_explained(version, decision, desk))


def show_missing(collections: list[str]) -> None:
    for name in collections:
        get_run_logger().warning("The source of %s is missing, and its stored images are trained on.", name)


def _show_classifiers(version: Version, card: dict[str, Any], report: Location, desk: str) -> None:
    rows = [(row["classifier"], f"{row['accuracy']:.2%}", f"{row['loss']:.4f}") for row in card["candidates"]]
    show(
        "classifiers",
        version.name,
        "Classifiers compared",
        table(["Classifier", "Accuracy", "Brier score"], rows),
        f"{card['classifier']} was chosen. Nested accuracy: {card['metrics']['accuracy']:.2%}.",
        f"{link('Model card', desk, f'/models/{version}/card')}: {text(report)}",
    )


def _explained(version: Version, decision: Decision, desk: str) -> Iterator[str]:
    yield f"Because {text(decision.reason)}."
    if not decision.promote:
        yield f"Put that right, or accept the model with `leafflow models promote {version}`."
    yield link("See the model, and any disputed specimens", desk, f"/models/{version}")
    if decision.disputed:
        rows = ((row["source"], row["label"], row["suggested"]) for row in decision.disputed)
        yield table(["File", "Label", "Production says"], rows)
