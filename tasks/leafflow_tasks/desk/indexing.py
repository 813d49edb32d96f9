"""Fills the desk's index from the workspace, with the queries that the commands use."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import ModelError
from leafflow_tasks.desk.index import DECISIONS, DERIVED, LABEL_COLUMNS, Contents, Index, id_sql
from leafflow_tasks.desk.opinions import list_cases, list_doubts, list_rankings, production_models
from leafflow_tasks.labels.conflicts import find_conflicts, only_open
from leafflow_tasks.labels.known_names import KnownNames
from leafflow_tasks.labels.review import selection_of
from leafflow_tasks.storage.delta import AppendOnlyTable
from leafflow_tasks.storage.memory import return_freed_memory
from leafflow_tasks.storage.spool import Spool
from leafflow_tasks.store.catalogue import Snapshot, labels_table, lean_snapshot
from leafflow_tasks.store.collections import Collection, all_collections, without_demos
from leafflow_tasks.store.parts import scan_parts
from leafflow_tasks.store.registry import Registry, Version
from leafflow_tasks.store.schemas import RECORD_COLUMNS
from leafflow_tasks.store.sheets import stage_readings
from leafflow_tasks.store.workspace import Workspace

_FLAGGED = pa.schema({"key": pa.string(), "flags": pa.list_(pa.string())})
_OF_FILE = "collection, path, source, size, mask, sha256, key, reason, sequence, recorded, determined"
_LABEL = ", ".join(LABEL_COLUMNS)


def build_index(workspace: Workspace, model: str | None, synonyms: dict[str, str] | None) -> Index:
    """`model` is the one that the settings name, if they do."""
    collections = {collection.name: collection for collection in all_collections(workspace)}
    # Before the snapshot, so that no file can count as heeded when it was not.
    label_files, index, registry = set(labels_table(workspace).files()), Index(), Registry(workspace)
    faults: list[str] = []
    latest = list(_usable_latest(registry, faults))
    models = production_models(registry, collections, model, faults)
    for version in latest:
        synonyms = (selection_of(version).synonyms or {}) | (synonyms or {})
    with lean_snapshot(workspace) as current:
        names = without_demos(list(collections)) or [""]
        conflicts = only_open(find_conflicts(workspace, current, names, synonyms))
        doubts = list_doubts(current, latest, names, conflicts)
        return_freed_memory()
        stage_readings(workspace, current, ["barcodes", "ruler_pixels_per_mm", "centimetres"])
        flagged = Spool(_FLAGGED, _flagged(workspace, collections))
        specimens = _specimens(current, conflicts, doubts, flagged)
        rankings = list_rankings(workspace, current, latest, set(models.values()))
        index.load("specimens", specimens)
        index.load("rankings", rankings)
        index.load("cases", list_cases(current, specimens, conflicts, doubts, rankings, list(models)))
        index.load("readings", current.spool(f"SELECT {id_sql('sha256')} AS id, * FROM readings"))
        decisions = f"SELECT {id_sql('sha256')} AS id, * FROM label_rows WHERE origin IN {DECISIONS}"
        index.load("decisions", current.spool(decisions))
        flags = current.query(
            "SELECT DISTINCT unnest(flags) AS flag FROM flagged ORDER BY flag", flagged=flagged
        )
        known, sequence = KnownNames(current), current.last_sequence() + 1
    index.rows("CHECKPOINT")
    index.contents = Contents(
        collections, models, known, sequence, sequence - 1, label_files, flags["flag"].to_pylist(), faults
    )
    return_freed_memory()
    return index


def _usable_latest(registry: Registry, faults: list[str]) -> Iterator[Version]:
    """A damaged model must not close the desk."""
    for name in without_demos(registry.names()):
        try:
            if version := registry.latest_trained(name):
                version.files()
                yield version
        except ModelError as error:
            faults.append(str(error))


def _flagged(workspace: Workspace, collections: dict[str, Collection]) -> Iterator[pa.Table]:
    for fingerprint in sorted({it for collection in collections.values() for it in collection.fingerprints}):
        table = AppendOnlyTable(workspace.root / f"features/{fingerprint}", _FLAGGED)
        for _, rows in scan_parts(table, _FLAGGED.names):
            yield rows.filter(pc.greater(pc.list_value_length(rows["flags"]), 0))


def _specimens(current: Snapshot, conflicts: pa.Table, doubts: Spool, flagged: Spool) -> Spool:
    """A row for each file. `given` is its label without corrections, and `words` is what a search reads."""
    packed = f"struct_pack({', '.join(f'{column} := {column}' for column in LABEL_COLUMNS)})"
    # A step at a time, since one query would need more memory than a snapshot has.
    images = current.spool(f"SELECT {_OF_FILE}, {_LABEL}, {', '.join(RECORD_COLUMNS)} FROM images")
    before = current.spool(
        f"""SELECT collection, path, {packed} AS given FROM uncorrected
            SEMI JOIN (FROM seen WHERE origin = 'correction') USING (collection, path)""",
        seen=images,
    )
    return current.spool(
        f"""SELECT *, {", ".join(f"{sql} AS {column}" for column, sql in DERIVED.items())} FROM (
                SELECT {id_sql("sha256")} AS id, {id_sql("key")} AS key_id, seen.*,
                       (hash(collection, coalesce(specimen, sha256, path)) >> 1)::BIGINT AS plant,
                       coalesce(given, {packed}) AS given, coalesce(flags, '') AS flags,
                       sha256 IN (SELECT sha256 FROM conflicts) AS in_conflict, false AS settled,
                       sha256 IN (SELECT sha256 FROM doubts) AS doubted,
                       strip_accents(lower(concat_ws(
                           ' ', path, catalog_number, occurrence_id, specimen, codes))) AS words
                FROM seen LEFT JOIN before USING (collection, path)
                LEFT JOIN (SELECT key, min(' ' || array_to_string(flags, ' ') || ' ') AS flags
                           FROM flagged GROUP BY key) USING (key)
                LEFT JOIN (SELECT sha256, array_to_string([code.text FOR code IN barcodes], ' ') AS codes
                           FROM readings) USING (sha256))
            ORDER BY collection, path""",
        seen=images,
        before=before,
        conflicts=conflicts,
        doubts=doubts,
        flagged=flagged,
    )
