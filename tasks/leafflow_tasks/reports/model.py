"""A model's card as a page. It shows the user's images, so it is kept apart from the model itself."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.training.gate import Decision
from leafflow_tasks.reports.page import render
from leafflow_tasks.reports.thumbnails import thumbnails

_MATRIX_SPECIES = 40
_PICTURED_CONFUSIONS = 8


def confusion_matrix(card: dict[str, Any], manifest: pa.Table) -> str:
    """SVG. With many species, only those that are confused most."""
    confused = [
        confusion[side] for confusion in card["metrics"]["confusions"] for side in ("species", "predicted")
    ]
    names = sorted(list(dict.fromkeys([*confused, *card["species"]]))[:_MATRIX_SPECIES])
    totals = {row["species"]: row["images"] for row in card["metrics"]["per_species"]}
    shown = manifest.filter(pc.field("label").isin(names) & pc.field("predicted").isin(names))
    cells = [
        cell | {"row": names.index(cell["label"]), "column": names.index(cell["predicted"])}
        for cell in shown.group_by(["label", "predicted"]).aggregate([([], "count_all")]).to_pylist()
    ]
    return render("confusion.svg", names=names, cells=cells, totals=totals).decode()


def stored_decision(card: dict[str, Any]) -> Decision:
    gate = card["gate"]
    return Decision(gate["promote"], gate["reason"], gate["disputed"])


def card_page(card: dict[str, Any], manifest: pa.Table) -> bytes:
    """`model_page` with no pictures, for which no file that the model names is opened."""
    return model_page(card, manifest, stored_decision(card), pictured=0)


def model_page(
    card: dict[str, Any], manifest: pa.Table, decision: Decision, pictured: int = _PICTURED_CONFUSIONS
) -> bytes:
    def examples(label: str, predicted: str, count: int) -> list[str]:
        rows = manifest.filter((pc.field("label") == label) & (pc.field("predicted") == predicted))
        sources: list[str] = rows.sort_by([("confidence", "descending")])["source"][:count].to_pylist()
        return sources

    confusions = [
        confusion
        | {"mistaken": examples(confusion["species"], confusion["predicted"], 2)}
        | {"typical": examples(confusion["predicted"], confusion["predicted"], 1)}
        for confusion in card["metrics"]["confusions"][:pictured]
    ]
    return render(
        "model.html",
        card=card,
        decision=decision,
        matrix=confusion_matrix(card, manifest),
        partial_matrix=len(card["species"]) > _MATRIX_SPECIES,
        confusions=confusions,
        pictures=thumbnails(source for row in confusions for source in (*row["mistaken"], *row["typical"])),
    )
