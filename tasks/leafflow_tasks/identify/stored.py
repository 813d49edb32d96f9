"""Identifies images from their stored features, on the cluster."""

import numpy as np
import pyarrow as pa

from leafcore.arrays import Array
from leafcore.classifiers.predictors import chunks
from leafflow_tasks.cluster.connection import Cluster
from leafflow_tasks.extract.describing import describe
from leafflow_tasks.identify.answering import KEYED_ANSWER, Query, answer_features
from leafflow_tasks.store.answers import identifications_table
from leafflow_tasks.store.catalogue import snapshot
from leafflow_tasks.store.features import FeatureStore, key_array
from leafflow_tasks.store.parts import scan_parts


def identify_stored(cluster: Cluster, store: FeatureStore, query: Query, keys: pa.ChunkedArray) -> pa.Table:
    """An ANSWER row, with `key` in place of `source`, for each of the keys that the store has."""
    distinct = np.unique(key_array(keys.drop_null()))
    files = store.files_holding(distinct) if len(distinct) else {}
    futures = [
        cluster.submit(_identify_file, store, query, name, distinct[rows]) for name, rows in files.items()
    ]
    return pa.concat_tables(
        [KEYED_ANSWER.empty_table(), *(cluster.gather(futures, "Identifying") if futures else ())]
    )


def awaiting_answer(
    cluster: Cluster, store: FeatureStore, collection: str, query: Query, image_timeout: float
) -> pa.Table:
    """Catalogue rows that have no certain species, and no answer from this version and checklist yet."""
    answers = identifications_table(store.workspace)
    made_by = pa.schema(map(answers.schema.field, ("sha256", "model", "version", "checklist")))
    with snapshot(store.workspace) as current:
        current.stage("answered", made_by, (rows for _, rows in scan_parts(answers, made_by.names)))
        images = current.query(
            """SELECT * FROM images
               ANTI JOIN (FROM answered WHERE model = $model AND version = $version
                                        AND checklist IS NOT DISTINCT FROM $checklist) USING (sha256)
               WHERE collection = $collection AND reason IS NULL AND (species IS NULL OR NOT certain)
               ORDER BY path""",
            model=query.version.name,
            version=query.version.number,
            checklist=query.checklist_digest,
            collection=collection,
        )
    # The model may have another recipe than the collection.
    describe(cluster, store, images, image_timeout)
    return images


def _identify_file(store: FeatureStore, query: Query, name: str, keys: Array) -> pa.Table:
    model = query.version.load_once()
    answers = []
    for _, features, about in store.read_file(name, keys):
        images = about["key"].to_pylist(), store.leaves(features, about), about["flags"].to_pylist()
        # Each image has a probability for every species.
        for part in chunks(len(features), len(model.species)):
            answers.append(answer_features(model, query, images[0][part], images[1][part], images[2][part]))
    return pa.concat_tables(answers)
