"""Specimens whose label a model doubts."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from leafcore.arrays import Array
from leafcore.classifiers.predictors import squared_distances, squashed
from leafcore.model.trained import Model
from leafflow_tasks.labels.classes import Selection, labelled_images
from leafflow_tasks.labels.corrections import CORRECTION
from leafflow_tasks.store.catalogue import snapshot
from leafflow_tasks.store.features import FeatureStore, key_array
from leafflow_tasks.store.registry import Version
from leafflow_tasks.store.workspace import Workspace

_SIMILAR = {"suggested": 2, "species": 1}


def by_doubt(workspace: Workspace, version: Version) -> pa.Table:
    """Specimens by the mean out-of-fold probability of their label, each with its most doubted image.

    Those that a curator has settled, or whose label has changed since the training, are left out.
    """
    with snapshot(workspace) as current:
        return current.query(
            f"""WITH view AS (
                    SELECT manifest.* REPLACE (now.source AS source),
                           collection, specimen, catalog_number, occurrence_id
                    FROM manifest JOIN now USING (sha256, label) WHERE origin != 'correction'
                    QUALIFY row_number() OVER (
                        PARTITION BY sha256 ORDER BY now.source != manifest.source, now.source) = 1)
                SELECT source, catalog_number, occurrence_id, label AS species,
                       if(predicted = label, second, predicted) AS suggested,
                       avg(view.label_probability) OVER plant AS label_probability,
                       NULL::VARCHAR AS {CORRECTION}, sha256, key, list(source) OVER plant AS views
                FROM view WINDOW plant AS (PARTITION BY collection, coalesce(specimen, source), label)
                QUALIFY row_number() OVER (plant ORDER BY view.label_probability, source) = 1
                ORDER BY label_probability, confidence DESC, source""",
            manifest=version.manifest(),
            now=labelled_images(current, Selection(**version.card()["selection"] | {"hold_out": None})),
        )


def with_similar(workspace: Workspace, model: Model, rows: pa.Table) -> list[dict[str, Any]]:
    """Each row with the most similar other specimens of the suggested species, and then of its label.

    The nearest of all would only echo the label, since the model's measure of likeness was fitted to it.
    """
    store, keys = FeatureStore(workspace, model.recipe), key_array(rows["key"])
    gallery = model.weights.gallery
    features = store.read_matrix(store.files_holding(keys), keys)
    points = gallery.projection.apply(squashed(features, model.weights.pipeline.squash))
    sources, classes = gallery.sources.tobytes().decode().split("\0"), np.array(model.species)[gallery.labels]

    def nearest(row: dict[str, Any], distances: Array) -> Iterator[dict[str, str]]:
        order = np.argsort(distances)
        for column, count in _SIMILAR.items():
            others = (at for at in order[classes[order] == row[column]] if sources[at] not in row["views"])
            yield from ({"source": sources[at], "species": row[column]} for at in islice(others, count))

    return [
        row | {"similar": list(nearest(row, distances))}
        for row, distances in zip(rows.to_pylist(), squared_distances(points, gallery.points), strict=True)
    ]
