"""Identifies images from their stored features, on the cluster."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafcore.arrays import Array
from leafcore.model import KEEP_KNOWN, Model
from tasks.answers import ANSWER, as_rows, identifications_table
from tasks.catalogue import Snapshot
from tasks.cluster import Cluster
from tasks.features import FeatureStore, key_array
from tasks.registry import Version

_KEYED = pa.schema([("key", pa.string()), *list(ANSWER)[1:]])


@dataclass(frozen=True)
class Asking:
    version: Version
    top: int = 5
    similar: int = 0
    keep_known: float = KEEP_KNOWN


def identify_stored(cluster: Cluster, store: FeatureStore, asking: Asking, keys: pa.ChunkedArray) -> pa.Table:
    """An ANSWER row, with `key` in place of `source`, for each of the keys that the store has."""
    distinct = np.unique(key_array(keys.drop_null()))
    files = store.files_holding(distinct) if len(distinct) else {}
    futures = [
        cluster.submit(_identify_file, store, asking, name, distinct[rows]) for name, rows in files.items()
    ]
    return pa.concat_tables(
        [_KEYED.empty_table(), *(cluster.gather(futures, "Identifying") if futures else ())]
    )


def answers_for(images: pa.Table, keyed: pa.Table) -> pa.Table:
    """An ANSWER row with `sha256` for each catalogue row of `images`, from what `identify_stored` gave."""
    answers = keyed.take(pc.index_in(images["key"], keyed["key"].combine_chunks()))
    columns = {name: answers[name] for name in ANSWER.names[1:]}
    columns |= {"status": answers["status"].fill_null("failed"), "reason": images["reason"]}
    for name in ("top", "similar", "flags"):
        columns[name] = answers[name].fill_null(pa.scalar([], ANSWER.field(name).type))
    return pa.table({"source": images["source"], **columns, "sha256": images["sha256"]})


def awaiting_answer(current: Snapshot, store: FeatureStore, collection: str, version: Version) -> pa.Table:
    """Catalogue rows that have no certain species, and no answer from this version yet."""
    return current.query(
        """SELECT * FROM images
           ANTI JOIN (FROM answered WHERE model = $model AND version = $version) USING (source, sha256)
           WHERE collection = $collection AND reason IS NULL AND (species IS NULL OR NOT certain)
           ORDER BY path""",
        answered=identifications_table(store.workspace).read(),
        model=version.name,
        version=version.number,
        collection=collection,
    )


def _identify_file(store: FeatureStore, asking: Asking, name: str, keys: Array) -> pa.Table:
    model, answers = _loaded(asking.version, asking.version.card()["created"]), []
    for _, features, about in store.read_file(name, keys):
        answers += model.answer(
            about["key"].to_pylist(),
            features,
            about["flags"].to_pylist(),
            asking.top,
            asking.similar,
            asking.keep_known,
        )
    return as_rows(answers).rename_columns({"source": "key"})


@lru_cache(maxsize=1)
def _loaded(version: Version, created: str) -> Model:
    """`created` tells apart the versions of a workspace that was deleted and made again."""
    return version.load()
