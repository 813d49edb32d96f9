"""The answers that count today, and curators' corrections, as determinations to import."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import InputError
from leafflow_tasks.export.darwin_core import (
    RECORD_KEYS,
    RECORD_SQL,
    write_corrections,
    write_identifications,
)
from leafflow_tasks.export.determining import determined
from leafflow_tasks.extract.reading import Content, read_ahead
from leafflow_tasks.identify.answering import Query
from leafflow_tasks.ingest.listing import MaskIndex, as_listing
from leafflow_tasks.labels.classes import Rank
from leafflow_tasks.labels.conflicts import find_conflicts, only_open
from leafflow_tasks.storage.location import Entry
from leafflow_tasks.storage.uris import stored
from leafflow_tasks.store.answers import identifications_table
from leafflow_tasks.store.catalogue import Snapshot, snapshot, with_hashes
from leafflow_tasks.store.registry import Registry, Version
from leafflow_tasks.store.schemas import DECIDED_AT
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.rows import rows_matching, value_counts
from leafflow_tasks.tables.writing import write_table, writing

type Form = Literal["dwc", "symbiota", "plain"]

_ASKED_ONE_BY_ONE = 50
_FOR_DARWIN_CORE = ["plant", "occid", "basis"]
_PLANT = """coalesce(occurrence_id,
    collection || '/' || coalesce(if(catalog_number IS NULL, record_id, NULL), specimen), sha256, source)"""


@dataclass(frozen=True)
class Exported:
    """`ranks` counts the determinations written. Some are `unsure` at every rank, or `unknown`, and get none.

    `outdated` images are left out, as only versions that do not count have answered for them.
    """

    rows: int
    ranks: dict[str, int]
    unsure: int
    unknown: int
    outdated: int


def _counting_versions(workspace: Workspace, model: str | None) -> list[Version]:
    """The version `model`, or else those in production."""
    registry = Registry(workspace)
    if model:
        return [registry.resolve(model)]
    return list(filter(None, map(registry.production, registry.names())))


def export_identifications(
    workspace: Workspace,
    file: str,
    form: Form,
    model: str | None,
    ask: Callable[[Version], Query],
    min_precision: float,
    collections: list[str] | None = None,
    undetermined: bool = False,
) -> Exported:
    """The answers of the version `model`, or of those in production, for the images as they are now.

    The Darwin Core forms have one per occurrence, at the lowest rank that has `min_precision`, or none.
    """
    recorded, versions = identifications_table(workspace).read(), _counting_versions(workspace, model)
    if not len(recorded) or not versions:
        raise InputError("nothing has been identified yet; run `leafflow identify SOURCE` first")
    with snapshot(workspace) as current:
        answers = _latest_answers(current, recorded, versions, collections, undetermined)
    counting = answers.filter(pc.field("counts")).drop_columns(["counts", "checklist"])
    per_plant = form != "plain"
    models = counting["model"]
    if per_plant:
        # Where several models have answered for a plant's views, the latest to do so speaks.
        models = rows_matching(counting["plant"], counting["plant"], models)
    speaking = counting.filter(pc.equal(counting["model"], models))
    heard = [version for version in versions if version.name in models.unique().to_pylist()]
    judged = pa.concat_tables(
        determined(speaking.filter(pc.field("model") == version.name), ask(version), min_precision, per_plant)
        for version in heard or versions[:1]
    )
    named = judged.filter(pc.field("determination").is_valid())
    # Even an empty table is written, or yesterday's would pass for today's.
    with writing(file) as (stream, suffix):
        if per_plant:
            ranks = write_identifications(_as_determinations(named), stream, suffix, form == "symbiota")
        else:
            write_table(judged.drop_columns([*_FOR_DARWIN_CORE, "known"]), stream, suffix)
            ranks = named["determination_rank"]
    known = len(judged.filter(pc.field("known")))
    return Exported(
        rows=len(ranks if per_plant else judged),
        ranks=dict.fromkeys(get_args(Rank), 0) | value_counts(ranks),
        unsure=known - len(named),
        unknown=len(judged) - known,
        outdated=len(answers) - len(counting),
    )


def _as_determinations(named: pa.Table) -> pa.Table:
    names = {
        "determination": "species",
        "determination_rank": "rank",
        "determination_confidence": "confidence",
    }
    return named.drop_columns(list(names.values())).rename_columns(names)


def export_corrections(
    workspace: Workspace, file: str, form: Form, collections: list[str], synonyms: dict[str, str] | None
) -> int:
    """Each corrected or confirmed specimen, but none that is in conflict. Returns how many."""
    with snapshot(workspace) as current:
        rows = current.query(
            f"""SELECT DISTINCT ON (plant) * FROM (
                    SELECT source, sha256, name AS species, verbatim, certain, recorded,
                           CASE WHEN species NOT NULL THEN if(species = name, 'species', NULL)
                                WHEN name = genus THEN 'genus' WHEN name = family THEN 'family' END AS rank,
                           corrected_by, identified_at, notes, {RECORD_SQL}, {_PLANT} AS plant
                    FROM images ANTI JOIN conflicts USING (sha256)
                    JOIN (SELECT sha256 AS corrected_on, corrected_by, notes.notes, reviewed,
                                 specimen AS corrected_specimen,
                                 make_timestamp({DECIDED_AT}) AS identified_at
                          FROM corrections LEFT JOIN notes USING (sha256)) USING (corrected_on)
                    WHERE list_contains($names, collection)
                      -- A view that the curator never saw may since have gone to another specimen.
                      AND (reviewed IS NOT false OR specimen = corrected_specimen))
                ORDER BY plant, identified_at DESC, notes, source""",
            conflicts=only_open(find_conflicts(workspace, current, collections, synonyms)),
            names=collections,
        )
    at = rows.column_names.index("identified_at")
    rows = rows.set_column(at, "identified_at", rows[at].cast(pa.timestamp("us", "UTC")))
    with writing(file) as (stream, suffix):
        if form != "plain":
            return len(write_corrections(rows, stream, suffix, form == "symbiota"))
        write_table(rows.drop_columns(_FOR_DARWIN_CORE), stream, suffix)
        return len(rows)


def _latest_answers(
    current: Snapshot,
    answers: pa.Table,
    versions: list[Version],
    collections: list[str] | None,
    undetermined: bool,
) -> pa.Table:
    """A row for each image, which `counts` if one of the `versions` gave it. It may be rejected."""
    # Files in no collection, unless an ingest has seen them leave one since they were answered.
    outside = current.query(
        """SELECT source, arg_max_null(sha256, identified_at) AS sha256 FROM answers
           ANTI JOIN (SELECT old.source, now.sequence FROM catalogue_rows old JOIN last_seen now
                      USING (collection, path) WHERE now.removed OR now.source != old.source) left_at
           ON left_at.source = answers.source AND sequence > epoch_us(identified_at)
           GROUP BY source""",
        answers=answers,
    )
    outside = current.query(
        """FROM outside WHERE NOT EXISTS (
               FROM catalogue WHERE catalogue.source = outside.source
                                AND catalogue.sha256 IS NOT DISTINCT FROM outside.sha256)""",
        outside=outside,
    )
    return current.query(
        f"""WITH image AS (
                SELECT source, sha256, collection, specimen, certain, species, {RECORD_SQL}
                FROM images ANTI JOIN present USING (source)
                -- A copy outside the collections takes the record of its original.
                UNION ALL BY NAME
                SELECT DISTINCT ON (present.source)
                       present.source, sha256, collection, specimen, certain, species, {RECORD_SQL}
                FROM present LEFT JOIN images USING (sha256)),
            chosen AS (
                SELECT source, sha256, coalesce(sha256, source) AS content, {", ".join(RECORD_KEYS)},
                       occid, basis, {_PLANT} AS plant
                FROM image WHERE ($all OR list_contains($names, collection))
                AND NOT ($undetermined AND coalesce(certain AND species NOT NULL, false))),
            answer AS (
                SELECT *, coalesce(sha256, source) AS content,
                       list_contains($versions, model || '@' || version) AS counts
                FROM answers QUALIFY row_number() OVER (
                    PARTITION BY content ORDER BY counts DESC, identified_at DESC, source) = 1)
            SELECT answer.* EXCLUDE (content) REPLACE (
                       chosen.source AS source, if(rejected, 'rejected', status) AS status,
                       if(rejected, NULL, answer.species) AS species),
                   chosen.* EXCLUDE (source, sha256, content)
            FROM chosen JOIN answer USING (content)
            LEFT JOIN (SELECT *, true AS rejected FROM rejections) rejection
                ON rejection.sha256 = answer.sha256 AND rejection.species = answer.species
            QUALIFY row_number() OVER (PARTITION BY chosen.source ORDER BY occurrence_id, plant) = 1
            ORDER BY plant, identified_at DESC, chosen.source""",
        answers=answers,
        present=_still_there(current, outside),
        versions=[*map(str, versions), ""],
        all=not collections,
        names=collections or [""],
        undetermined=undetermined,
    )


def _still_there(current: Snapshot, files: pa.Table) -> pa.Table:
    """Those of `source` and `sha256` that are as they were. A file is read unless its stamp is on record."""
    if not (entries := dict(_entries(files["source"].to_pylist()))):
        return files[:0]
    listed = with_hashes(current, as_listing(list(entries.values()), list(entries), MaskIndex(None)))
    hashes = dict(zip(entries, listed["sha256"].to_pylist(), strict=True))
    unread = listed.filter(pc.field("sha256").is_null()).to_pylist()
    for row, content in zip(unread, read_ahead(unread), strict=True):
        hashes[row["source"]] = content.sha256 if isinstance(content, Content) else None
    return files.filter([hashes.get(row["source"], "") == row["sha256"] for row in files.to_pylist()])


def _entries(sources: list[str]) -> Iterator[tuple[str, Entry]]:
    by_folder = defaultdict(set)
    for source in sources:
        by_folder[stored(source).parent].add(source)
    for folder, inside in by_folder.items():
        if len(inside) <= _ASKED_ONE_BY_ONE:
            yield from ((source, entry) for source in inside if (entry := stored(source).entry()))
        elif folder.exists():
            found = (((folder / entry.path).uri, entry) for entry in folder.walk())
            yield from ((source, entry) for source, entry in found if source in inside)
