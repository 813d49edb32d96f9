"""The workspace's tables as plain files."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import InputError
from leafflow_tasks.labels.conflicts import find_conflicts
from leafflow_tasks.labels.review_table import CORRECTION
from leafflow_tasks.store.catalogue import Snapshot, snapshot
from leafflow_tasks.store.collections import with_peers
from leafflow_tasks.store.features import FeatureStore, key_array, quality_of_images
from leafflow_tasks.store.schemas import RECORD_COLUMNS
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.writing import write_table, writing


def export_features(
    store: FeatureStore, collections: list[str], synonyms: dict[str, str] | None, file: str
) -> int:
    """A row per image that has features, with its species if that is beyond doubt. Returns how many."""
    with snapshot(store.workspace) as current:
        images = current.query(
            """SELECT key, list(struct_pack(source, sha256, species) ORDER BY source) AS copies FROM (
                   SELECT key, source, sha256, if(certain AND disputed.open IS NULL, name, NULL) AS species
                   FROM images
                   LEFT JOIN (SELECT DISTINCT sha256, open FROM conflicts WHERE open) disputed USING (sha256)
                   WHERE key NOT NULL AND list_contains($names, collection))
               GROUP BY key""",
            conflicts=_conflicts(store.workspace, current, collections, synonyms),
            names=collections,
        )
    keys, copies, written = key_array(images["key"]), images["copies"].combine_chunks(), 0
    if not (files := store.files_holding(keys)):
        raise InputError(
            f"no image has features yet; run `leafflow ingest SOURCE --recipe {store.recipe.name}`"
        )
    schema = pa.schema([*copies.type.value_type, *((name, pa.float32()) for name in store.recipe.columns)])

    def batches() -> Iterator[pa.RecordBatch]:
        nonlocal written
        for name, rows in files.items():
            for found, features, _ in store.read_file(name, keys[rows]):
                of_key = copies.take(rows[found])
                values = np.ascontiguousarray(features.repeat(of_key.value_lengths().to_numpy(), axis=0).T)
                written += values.shape[1]
                yield pa.record_batch([*of_key.flatten().flatten(), *values], schema=schema)

    with writing(file) as (stream, suffix):
        write_table(pa.RecordBatchReader.from_batches(schema, batches()), stream, suffix)
    return written


def export_catalogue(
    workspace: Workspace, collections: list[str], synonyms: dict[str, str] | None, file: str
) -> int:
    """A row per image. `status` is ok, failed, duplicate, or conflict while it has an open one."""
    record = ", ".join(column for column in RECORD_COLUMNS if column != "extra")
    with snapshot(workspace) as current:
        fingerprints = current.query("SELECT DISTINCT fingerprint FROM catalogue")[0].to_pylist()
        originals = current.query(
            """SELECT sha256, min(source) AS original FROM catalogue WHERE list_contains($names, collection)
               GROUP BY sha256 HAVING count(*) > 1""",
            names=collections,
        )
        rows = current.query(
            f"""SELECT source, CASE WHEN reason NOT NULL THEN 'failed'
                           WHEN sha256 IN (SELECT sha256 FROM conflicts WHERE open) THEN 'conflict'
                           WHEN source != original THEN 'duplicate' ELSE 'ok' END AS status,
                       name AS species, verbatim, certain, genus, family, origin AS label_origin, {record},
                       reason, flags, quality, collection, size, sha256, mask
                FROM images
                LEFT JOIN (SELECT DISTINCT ON (key, fingerprint) * FROM judged) USING (key, fingerprint)
                LEFT JOIN originals USING (sha256)
                WHERE list_contains($names, collection) ORDER BY collection, path""",
            conflicts=_conflicts(workspace, current, collections, synonyms),
            originals=originals,
            judged=quality_of_images(workspace, fingerprints),
            names=collections,
        )
    with writing(file) as (stream, suffix):
        write_table(rows, stream, suffix)
    return len(rows)


def export_conflicts(
    workspace: Workspace, collections: list[str], synonyms: dict[str, str] | None, file: str
) -> int:
    """A row per image and conflict, which a curator can fill in as they would the table of a review."""
    with snapshot(workspace) as current:
        rows = current.query(
            f"""SELECT source, kind, open, name AS species, detail, other, collection, catalog_number,
                       occurrence_id, NULL::VARCHAR AS {CORRECTION}, notes, NULL::VARCHAR AS corrected_by,
                       recorded, sha256
                FROM found LEFT JOIN notes USING (sha256) ORDER BY open DESC, kind, source, collection""",
            found=_conflicts(workspace, current, collections, synonyms, thorough=True),
        )
    with writing(file) as (stream, suffix):
        write_table(rows, stream, suffix)
    return len(rows)


def _conflicts(
    workspace: Workspace,
    current: Snapshot,
    collections: list[str],
    synonyms: dict[str, str] | None,
    thorough: bool = False,
) -> pa.Table:
    """Those of the collections' images, also with the images of others."""
    found = find_conflicts(workspace, current, with_peers(workspace, collections), synonyms, thorough)
    return found.filter(pc.field("collection").isin(collections))
