"""Specimens whose label a model doubts, as a page and as a table for a curator to correct."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafcore.arrays import Array
from leafcore.model import Model
from leafcore.predictors import squared_distances
from tasks.catalogue import snapshot
from tasks.exports import writing
from tasks.features import FeatureStore, key_array
from tasks.labels.corrections import CORRECTION, check_applied
from tasks.registry import Version
from tasks.reports.answers import SHOWN, review_page
from tasks.storage import locate
from tasks.tables import write_table
from tasks.training_set import Selection, labelled_images
from tasks.workspace import Workspace

_SIMILAR = {"suggested": 2, "species": 1}
_LEAST_SHARE = 0.05


def write_review(
    workspace: Workspace, version: Version, limit: int | None, output: str | None
) -> dict[str, Any]:
    """Write the page and the table. Without a `limit`: every label less likely than not, and at least 5%."""
    if output:
        check_applied(workspace, locate(output))
    ranked = _by_doubt(workspace, version)
    doubted = len(ranked.filter(pc.field("label_probability") < 0.5))
    rows = ranked[: limit or max(doubted, round(len(ranked) * _LEAST_SHARE), 1)]
    listed = rows.drop_columns(["key", "views"])
    report = workspace.new_report(f"review-{version.name}")
    table = locate(output).uri if output else report.uri.removesuffix(".html") + ".csv"
    with writing(table) as (stream, suffix):
        write_table(listed, stream, suffix)
    shown = _with_similar(workspace, version.load(), rows[:SHOWN]) if len(rows) else []
    report.write(review_page(version, shown, len(rows), table))
    specimens = listed.drop_columns(CORRECTION).to_pylist()
    return {"doubted": doubted, "report": report.uri, "table": table, "specimens": specimens}


def _by_doubt(workspace: Workspace, version: Version) -> pa.Table:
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


def _with_similar(workspace: Workspace, model: Model, rows: pa.Table) -> list[dict[str, Any]]:
    """Each row with the most similar other specimens of the suggested species, and then of its label.

    The nearest of all would only echo the label, since the model's measure of likeness was fitted to it.
    """
    store, keys = FeatureStore(workspace, model.recipe), key_array(rows["key"])
    gallery = model.weights.gallery
    points = gallery.projection.apply(store.read_matrix(store.files_holding(keys), keys))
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
