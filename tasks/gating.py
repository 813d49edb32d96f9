"""Gathers what the gate needs to compare a new model with the one in production."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafcore.arrays import Array
from leafcore.errors import ModelError
from leafcore.gate import CONFIDENT, Decision, check_labels, compare
from leafcore.model import KEEP_KNOWN
from tasks.cluster import Cluster
from tasks.features import FeatureStore
from tasks.identification import Asking, identify_stored
from tasks.registry import Version
from tasks.training import Trained
from tasks.workspace import Workspace

_DISPUTED = (
    (pc.field("predicted") != pc.field("label"))
    & (pc.field("confidence") >= CONFIDENT)
    & (pc.field("familiarity") >= 1 - KEEP_KNOWN)
)
_OPINION = ["predicted", "confidence", "familiarity"]


def judge(
    workspace: Workspace, cluster: Cluster, trained: Trained, present: Version | None, tolerance: float
) -> Decision:
    if present is None:
        return Decision(True, "it is the first model")
    try:
        recipe, before = present.load().recipe, present.manifest()
    except ModelError as error:
        return Decision(False, f"it cannot be compared with production, as {error}")
    after = trained.manifest
    before = before.join(after.select(["sha256", "label"]).rename_columns({"label": "relabelled"}), "sha256")
    renamed = _renamed(before, trained)
    before = _with_names(before, renamed)
    known = before["label"].unique()

    paired = before.join(after.drop_columns("label"), "sha256", right_suffix="_new", join_type="inner")
    ranked = np.column_stack([_text(paired[name]) for name in ("predicted_new", "second_new", "third_new")])
    scores = compare(_text(paired["label"]), _text(paired["predicted"]), ranked, _text(known), tolerance)

    # It was trained on the images whose labels changed, so only its out-of-fold opinion of them counts.
    changed = before.filter(pc.field("label") != pc.field("relabelled")).drop_columns("label")
    changed = changed.rename_columns({"relabelled": "label"}).filter(pc.field("label").isin(known))
    added = after.filter(~pc.field("sha256").isin(before["sha256"]) & pc.field("label").isin(known))
    answers = identify_stored(cluster, FeatureStore(workspace, recipe), Asking(present, top=1), added["key"])
    answers = answers.append_column(
        "predicted", pc.struct_field(pc.list_element(answers["top"], 0), "species")
    )
    added = added.select(["key", "label"]).join(
        _with_names(answers.select(["key", *_OPINION]), renamed), "key", join_type="inner"
    )
    offered = pa.concat_tables(
        [rows.select(["label", *_OPINION]) for rows in (changed, added)], promote_options="permissive"
    )
    if not len(offered):
        return scores
    offered = offered.append_column("row", pa.array(np.arange(len(offered))))
    disputed = np.isin(offered["row"], offered.filter(_DISPUTED)["row"])
    labels = check_labels(_text(offered["label"]), disputed, len(before.filter(_DISPUTED)) / len(before))
    promote = scores.promote and labels.promote
    return Decision(promote, "; ".join(part.reason for part in (scores, labels) if part.promote == promote))


def _renamed(before: pa.Table, trained: Trained) -> dict[str, str]:
    """Species that only changed their name: by the synonym table, or whole and to a name that is new."""
    old, new = set(before["label"].unique().to_pylist()), set(trained.card["species"])
    moves = (
        before.filter(pc.field("relabelled").is_valid())
        .group_by("label")
        .aggregate([("relabelled", "distinct")])
    )
    renamed = {
        name: targets[0]
        for name, targets in zip(
            moves["label"].to_pylist(), moves["relabelled_distinct"].to_pylist(), strict=True
        )
        if name not in new and len(targets) == 1 and targets[0] not in old
    }
    return renamed | (trained.card["selection"]["synonyms"] or {})


def _with_names(rows: pa.Table, renamed: Mapping[str, str]) -> pa.Table:
    for column in {"label", "predicted"} & set(rows.column_names):
        names = pa.array([renamed.get(name, name) for name in rows[column].to_pylist()], pa.string())
        rows = rows.set_column(rows.column_names.index(column), column, names)
    return rows


def _text(column: pa.Array | pa.ChunkedArray) -> Array:
    return np.array(column.fill_null("").to_pylist(), str)
