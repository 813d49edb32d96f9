"""Specimens that need a curator: those in conflict, and those whose label a model doubts."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafcore.model.trained import Model
from leafflow_tasks.labels.classes import CLASSED_IMAGES, Selection, classes_of
from leafflow_tasks.labels.conflicts import find_conflicts, only_open
from leafflow_tasks.labels.review_table import CORRECTION
from leafflow_tasks.storage.spool import Spool
from leafflow_tasks.store.catalogue import Snapshot, snapshot
from leafflow_tasks.store.collections import all_collections, with_peers, without_demos
from leafflow_tasks.store.features import FeatureStore, key_array
from leafflow_tasks.store.registry import Version
from leafflow_tasks.store.workspace import Workspace

_OF_MANIFEST = ["source", "sha256", "key", "label", "predicted", "second", "confidence", "label_probability"]
_OF_IMAGES = ["source", "sha256", "label", "collection", "specimen", "catalog_number", "occurrence_id"]
_OF_IMAGES += ["origin", "recorded", "in_conflict"]
_TO_FILL_IN = f"NULL::VARCHAR AS {CORRECTION}, notes, NULL::VARCHAR AS corrected_by"
DOUBTED_BELOW = 0.5
_SIMILAR = {"suggested": 2, "species": 1}


@dataclass(frozen=True)
class Review:
    """`conflicts` and `doubts` have the columns of the table, and a few for the page.

    `whereabouts` has the present `source` of each `trained_as` that is still there under the same label.
    """

    conflicts: pa.Table
    doubts: Spool
    whereabouts: Spool


def gather_review(workspace: Workspace, version: Version) -> Review:
    selection = selection_of(version)
    collections = with_peers(workspace, selection.collections or reviewed_collections(workspace))
    with snapshot(workspace) as current:
        found = only_open(find_conflicts(workspace, current, collections, selection.synonyms))
        learnt = still_learnt(current, version, selection.collections or collections, found)
        conflicts = current.query(
            f"""SELECT DISTINCT ON (source) source, catalog_number, occurrence_id, name AS species,
                       detail AS conflict, {_TO_FILL_IN}, recorded, sha256, other, other_name
                FROM found LEFT JOIN notes USING (sha256) ORDER BY source, kind""",
            found=found,
        )
        return Review(conflicts, rank_doubts(current, learnt), learnt)


def selection_of(version: Version) -> Selection:
    """An imported model has no collections."""
    return Selection(**version.card()["selection"] | {"hold_out": None})


def reviewed_collections(workspace: Workspace) -> list[str]:
    return without_demos([collection.name for collection in all_collections(workspace)])


def still_learnt(current: Snapshot, version: Version, collections: list[str], conflicts: pa.Table) -> Spool:
    """The version's training images that are still there under the same label, as they are now."""
    now = current.spool(
        f"SELECT {', '.join(_OF_IMAGES)} FROM ({CLASSED_IMAGES})",
        conflicts=conflicts,
        classes=classes_of(current, replace(selection_of(version), collections=collections)),
        names=collections,
    )
    return current.spool(
        """SELECT manifest.* REPLACE (now.source AS source), manifest.source AS trained_as,
                  collection, specimen, catalog_number, occurrence_id, origin, recorded, in_conflict
           FROM manifest JOIN now USING (sha256, label)
           QUALIFY row_number() OVER (
               PARTITION BY sha256 ORDER BY now.source != manifest.source, now.source) = 1""",
        manifest=version.spool_manifest(_OF_MANIFEST),
        now=now,
    )


def rank_doubts(current: Snapshot, learnt: Spool) -> Spool:
    """Specimens by the mean out-of-fold probability of their label, each with its most doubted image.

    Those that a curator has settled are left out.
    """
    return current.spool(
        f"""SELECT source, catalog_number, occurrence_id, label AS species,
                   if(predicted = label, second, predicted) AS suggested,
                   avg(view.label_probability) OVER plant AS label_probability, NULL::VARCHAR AS conflict,
                   {_TO_FILL_IN}, recorded, sha256, key, list(trained_as) OVER plant AS views,
                   NULL::VARCHAR AS other, NULL::VARCHAR AS other_name
            FROM learnt view LEFT JOIN notes USING (sha256)
            WHERE origin != 'correction' AND NOT in_conflict
            WINDOW plant AS (PARTITION BY collection, coalesce(specimen, source), label)
            QUALIFY row_number() OVER (plant ORDER BY view.label_probability, source) = 1
            ORDER BY label_probability, confidence DESC, source""",
        learnt=learnt,
    )


def with_similar(workspace: Workspace, model: Model, review: Review, count: int) -> list[dict[str, Any]]:
    """The first doubts, each with the most similar other specimens of the suggested species and of its label.

    The nearest of all would only echo the label, since the model's measure of likeness was fitted to it.
    """
    if not len(doubts := review.doubts.slice(0, count)):
        return []
    store, keys = FeatureStore(workspace, model.recipe), key_array(doubts["key"])
    examples, classes = np.array(model.examples), np.array(model.species)[model.weights.gallery.labels]
    trained_as, now = pa.array(model.examples), dict[str, str]()
    for part in review.whereabouts.parts(["trained_as", "source"]):
        shown = part.filter(pc.is_in(part["trained_as"], trained_as))
        now |= dict(zip(*shown.to_pydict().values(), strict=True))
    present = np.array([source in now for source in model.examples])
    rows: list[dict[str, Any]] = doubts.to_pylist()
    for row, features in zip(rows, store.read_matrix(store.files_holding(keys), keys), strict=True):
        others = present & ~np.isin(examples, row["views"])
        row["similar"] = [
            {"source": now[like.source], "species": like.species}
            for column, wanted in _SIMILAR.items()
            for like in model.most_similar(features[None], wanted, others & (classes == row[column]))[0]
        ]
    return rows
