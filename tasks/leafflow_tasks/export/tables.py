"""The workspace's tables as plain files."""

from collections.abc import Iterator
from itertools import groupby
from typing import Literal

import numpy as np
import pyarrow as pa

from leafcore.errors import InputError
from leafcore.model.answers import combine
from leafflow_tasks.export.darwin_core import RECORD_KEYS, write_identifications
from leafflow_tasks.store.answers import from_row, identifications_table
from leafflow_tasks.store.catalogue import snapshot
from leafflow_tasks.store.features import FeatureStore, key_array, quality_of_images
from leafflow_tasks.store.schemas import RECORD_COLUMNS
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.writing import write_table, writing


def export_features(store: FeatureStore, collections: list[str], file: str) -> int:
    """A row per image that has features, with its species if that is certain. Returns how many."""
    with snapshot(store.workspace) as current:
        images = current.query(
            """SELECT key, list(struct_pack(source, sha256, species := if(certain, name, NULL))
                                ORDER BY source) AS copies
               FROM images WHERE key NOT NULL AND list_contains($names, collection) GROUP BY key""",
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


def export_catalogue(workspace: Workspace, collections: list[str], file: str) -> int:
    """A row per image. `status` is ok, failed, duplicate, or conflict for a copy under another species."""
    record = ", ".join(column for column in RECORD_COLUMNS if column != "extra")
    with snapshot(workspace) as current:
        fingerprints = current.query("SELECT DISTINCT fingerprint FROM images")[0].to_pylist()
        rows = current.query(
            f"""SELECT source, CASE WHEN reason NOT NULL THEN 'failed'
                           WHEN min(name) OVER copies != max(name) OVER copies THEN 'conflict'
                           WHEN source != min(source) OVER copies THEN 'duplicate' ELSE 'ok' END AS status,
                       name AS species, verbatim, certain, genus, family, origin AS label_origin, {record},
                       reason, flags, quality, collection, size, sha256, mask
                FROM images
                LEFT JOIN (SELECT DISTINCT ON (key, fingerprint) * FROM judged) USING (key, fingerprint)
                WHERE list_contains($names, collection)
                WINDOW copies AS (PARTITION BY sha256) ORDER BY collection, path""",
            judged=quality_of_images(workspace, fingerprints),
            names=collections,
        )
    with writing(file) as (stream, suffix):
        write_table(rows, stream, suffix)
    return len(rows)


def export_identifications(
    workspace: Workspace,
    file: str,
    form: Literal["dwc", "symbiota", "plain"],
    model: str | None = None,
    collections: list[str] | None = None,
    undetermined: bool = False,
) -> int:
    """The latest answer for each image. The Darwin Core forms have one per occurrence, and no unknowns."""
    with snapshot(workspace) as current:
        answers = current.query(
            f"""SELECT answers.*, {", ".join(RECORD_KEYS)},
                       coalesce(occurrence_id, collection || '/' || coalesce(
                                if(catalog_number IS NULL, record_id, NULL), specimen),
                                answers.source) AS plant
                FROM answers LEFT JOIN images USING (sha256)
                WHERE ($model IS NULL OR model = $model) AND ($all OR list_contains($names, collection))
                -- A copy that was identified outside its collection takes the record of the original.
                QUALIFY row_number() OVER (
                    PARTITION BY answers.source ORDER BY
                    identified_at DESC, images.source = answers.source DESC, occurrence_id, images.source) = 1
                    AND NOT ($undetermined AND coalesce(certain AND images.species NOT NULL, false))
                ORDER BY plant, identified_at DESC, answers.source""",
            answers=identifications_table(workspace).read(),
            model=model,
            all=not collections,
            names=collections or [""],
            undetermined=undetermined,
        )
    if not len(answers):
        which = "no such image" if model or collections or undetermined else "nothing"
        raise InputError(f"{which} has been identified yet; run `leafflow identify SOURCE` first")
    rows = answers.drop_columns("plant") if form == "plain" else _per_occurrence(answers)
    with writing(file) as (stream, suffix):
        if form != "plain":
            return write_identifications(rows, stream, suffix, symbiota=form == "symbiota")
        write_table(rows, stream, suffix)
        return len(rows)


def _per_occurrence(answers: pa.Table) -> pa.Table:
    rows = []
    for _, group in groupby(
        (row for batch in answers.to_batches() for row in batch.to_pylist()), lambda row: row["plant"]
    ):
        latest, *others = group
        views = [
            row
            for row in (latest, *others)
            if (row["model"], row["version"]) == (latest["model"], latest["version"])
        ]
        # Each view was judged known or unknown when it was identified, by the threshold then asked for.
        if known := [from_row(row) for row in views if row["status"] == "identified"]:
            answer = combine(latest["source"], known, keep_known=1)
            rows.append(latest | {"species": answer.species, "confidence": answer.confidence})
    return pa.Table.from_pylist(rows, answers.schema)
