"""For the desk's index: what the models think of each image, and the cases that wait for a curator."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import LeafflowError
from leafflow_tasks.desk.index import id_sql
from leafflow_tasks.labels.review import DOUBTED_BELOW, rank_doubts, selection_of, still_learnt
from leafflow_tasks.storage.memory import return_freed_memory
from leafflow_tasks.storage.spool import Spool
from leafflow_tasks.store.answers import RECORD, identifications_table
from leafflow_tasks.store.catalogue import Snapshot
from leafflow_tasks.store.collections import DEMOS, Collection
from leafflow_tasks.store.parts import scan_parts
from leafflow_tasks.store.registry import Registry, Version
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.rows import completed

_DOUBT = pa.schema(
    dict.fromkeys(("sha256", "source", "species", "suggested", "model"), pa.string())
    | {"label_probability": pa.float64()}
)
_ANSWERED = pa.schema(map(RECORD.field, ("sha256", "model", "version", "status", "top", "identified_at")))
_RANKING = pa.schema(
    {"id": pa.int64(), "model": pa.string(), "status": pa.string(), "top": RECORD.field("top").type}
)
OUT_OF_FOLD = "out of fold"
"""The `status` of a ranking that cross-validation gave a training image."""


def production_models(
    registry: Registry, collections: dict[str, Collection], wanted: str | None, faults: list[str]
) -> dict[str, Version]:
    """For each collection the `wanted` model, or else one in production that suits it. Adds to `faults`."""
    versions = []
    for reference in [wanted] if wanted else registry.names():
        try:
            if version := registry.resolve(reference) if wanted else registry.production(reference):
                versions.append((version, version.card()))
        except LeafflowError as error:
            faults.append(str(error))
    chosen = {}
    for name, collection in collections.items():
        suited = [
            (name in card["selection"]["collections"], version.name == collection.recipe["name"], version)
            for version, card in versions
            if card["recipe"]["subject"] == collection.recipe["subject"]
            and (version.name in DEMOS) == (name in DEMOS)
        ]
        if suited:
            chosen[name] = max(suited, key=lambda it: it[:-1])[-1]
    return chosen


def list_doubts(
    current: Snapshot, latest: list[Version], collections: list[str], conflicts: pa.Table
) -> Spool:
    """The specimens whose label a model finds less likely than not."""
    doubts = Spool(_DOUBT)
    for version in latest:
        learnt = still_learnt(current, version, selection_of(version).collections or collections, conflicts)
        return_freed_memory()
        for part in rank_doubts(current, learnt).parts([name for name in _DOUBT.names if name != "model"]):
            doubted = part.filter(pc.field("label_probability") < DOUBTED_BELOW)
            doubts.append(completed(doubted, _DOUBT, model=str(version)))
    return doubts


def list_rankings(
    workspace: Workspace, current: Snapshot, latest: list[Version], answering: set[Version]
) -> Spool:
    """The stored answers of the `answering` versions, and then the out-of-fold ones of the `latest`."""
    stored = Spool(
        _ANSWERED, (rows for _, rows in scan_parts(identifications_table(workspace), _ANSWERED.names))
    )
    answers = current.spool(
        f"""SELECT {id_sql("sha256")} AS id, model || '@' || version AS model, status, top
            FROM stored WHERE status != 'failed' AND list_contains($versions, model || '@' || version)
            QUALIFY row_number() OVER (PARTITION BY sha256, stored.model ORDER BY identified_at DESC) = 1""",
        stored=stored,
        versions=[*map(str, answering), ""],
    )
    rankings = Spool(_RANKING, (completed(part, _RANKING) for part in answers.parts()))
    for version in latest:
        for part in _out_of_fold(current, version):
            rankings.append(completed(part, _RANKING, model=str(version), status=OUT_OF_FOLD))
    return rankings


def _out_of_fold(current: Snapshot, version: Version) -> Iterator[pa.Table]:
    manifest = version.spool_manifest(["sha256", "predicted", "confidence", "top"])
    # Before format 3, a manifest had the probability of the first place alone.
    top = "top" if "top" in manifest.schema.names else "[{'species': predicted, 'probability': confidence}]"
    return current.parts(f"SELECT {id_sql('sha256')} AS id, {top} AS top FROM manifest", manifest=manifest)


def list_cases(
    current: Snapshot,
    specimens: Spool,
    conflicts: pa.Table,
    doubts: Spool,
    rankings: Spool,
    modelled: list[str],
) -> Spool:
    """The three queues, each by ascending `rank`. `modelled` are the collections that a model can answer for.

    Of a model's answers the surest come first, and last the specimens that it has not been asked about yet.
    """
    return current.spool(
        f"""WITH answered AS (
                SELECT DISTINCT ON (id) id, status AS verdict, top[1].species AS suggested,
                       top[1].probability AS probability FROM rankings WHERE status != '{OUT_OF_FOLD}'
                ORDER BY id, status, probability DESC),
            undetermined AS (
                SELECT DISTINCT ON (plant) sha256, source, suggested, coalesce(1 - probability, 2) AS rank
                FROM specimens image LEFT JOIN answered USING (id)
                WHERE status = 'undetermined' AND origin IS DISTINCT FROM 'correction'
                  AND list_contains($modelled, collection) AND verdict IS DISTINCT FROM 'unknown'
                  AND NOT EXISTS (FROM rejections WHERE sha256 = image.sha256
                                                    AND species = coalesce(suggested, species))
                ORDER BY plant, rank, source),
            cases AS (
                SELECT 'conflicts' AS queue, 0 AS rank, sha256, source, name AS label, detail, other,
                       if(kind = 'correction', rtrim(recorded, '?'), other_name) AS suggested
                FROM (SELECT DISTINCT ON (sha256) * FROM conflicts ORDER BY sha256, source, kind)
                UNION ALL BY NAME
                SELECT 'doubts' AS queue, label_probability AS rank, species AS label, suggested, sha256,
                       source, model
                FROM (SELECT DISTINCT ON (sha256) * FROM doubts ORDER BY sha256, label_probability)
                UNION ALL BY NAME
                SELECT DISTINCT ON (sha256) 'answers' AS queue, * FROM undetermined)
            SELECT {id_sql("sha256")} AS id, * REPLACE (rank::DOUBLE AS rank), false AS done
            FROM cases ORDER BY queue, rank, id""",
        specimens=specimens,
        conflicts=conflicts,
        doubts=doubts,
        rankings=rankings,
        modelled=[*modelled, ""],
    )
