"""Claims about one image that disagree. They are found afresh from the labels as they are."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.taxa import parse_name
from leafflow_tasks.labels.copies import near_copies
from leafflow_tasks.labels.known_names import KnownNames
from leafflow_tasks.storage.spool import Spool
from leafflow_tasks.store.catalogue import Snapshot, lean_snapshot
from leafflow_tasks.store.collections import with_peers
from leafflow_tasks.store.schemas import DECIDED_AT
from leafflow_tasks.store.workspace import Workspace

_LISTED = 2000
_ABOUT = "collection, source, catalog_number, occurrence_id, name, recorded, sha256"

_IN_TABLES = f"""
SELECT conflict AS kind, conflict != 'history' AS open, {_ABOUT},
       if(conflict = 'history', format('the record says ''{{}}'', and {{}}', verbatim, rival),
          rival) AS detail
FROM chosen WHERE conflict NOT NULL AND origin IS DISTINCT FROM 'correction'"""

# Format 1 did not store what a correction overrode, but the labels of that time are still there.
_WITH_CORRECTIONS = f"""
WITH latest AS (SELECT * REPLACE ({DECIDED_AT} AS sequence) FROM label_rows
                SEMI JOIN corrections USING (sha256, sequence) WHERE origin = 'correction'),
before AS (
    SELECT latest.sha256, arg_max(claim(old.name, old.certain), (old.origin = 'table', old.sequence)) AS said
    FROM label_rows old JOIN (FROM latest WHERE overrides IS NULL) latest USING (collection, path)
    WHERE old.origin IN ('table', 'folder') AND old.verbatim NOT NULL AND old.sequence < latest.sequence
    GROUP BY latest.sha256, path),
decided AS (
    SELECT sha256 AS corrected_on, list(coalesce(overrides, said, '')) AS overridden,
           list(coalesce(determined, '')) AS dates, make_timestamp(max(sequence))::DATE::VARCHAR AS day
    FROM latest LEFT JOIN before USING (sha256) GROUP BY sha256)
SELECT 'correction' AS kind, true AS open, {_ABOUT},
       if(is_remark, format('a curator wrote ''{{}}'', which is no plant name', verbatim),
          format('a curator wrote ''{{}}'' on {{}}, and since then {{}}', verbatim, day,
                 if(disagrees, format('its record or folder says ''{{}}''', recorded), rival))) AS detail
FROM (SELECT *, corrected_on IN (FROM remarks) AS is_remark,
             determined >= left(day, length(determined)) AND NOT list_contains(dates, determined) AS is_newer,
             -- A record that has come round to the curator's species, or to their doubt, agrees.
             recorded NOT NULL AND recorded IS DISTINCT FROM claim(name, certain) AND if(
                 suffix(recorded, '?'), certain, NOT coalesce(certain AND recorded_species = species, false)
             ) AS disagrees
      FROM chosen JOIN decided USING (corrected_on))
WHERE is_remark OR (disagrees AND NOT list_contains(overridden, recorded))
   -- The curator's own name may have come back as the history's current one.
   OR (is_newer AND if(conflict = 'history', NOT contains(rival, coalesce(name, rival)), disagrees))"""

_AMONG_COPIES = f"""
WITH named AS MATERIALIZED (
    SELECT {_ABOUT}, origin, genus, coalesce(by_name.accepted, by_species.accepted, species) AS taxon
    FROM chosen
    LEFT JOIN synonyms by_name ON by_name.synonym = name
    LEFT JOIN synonyms by_species ON by_species.synonym = species WHERE certain),
claims AS (SELECT sha256, taxon, genus, min(source) AS source, arg_min(name, source) AS name
           FROM named GROUP BY ALL),
alike AS (SELECT sha256, other FROM pairs UNION SELECT sha256, sha256 FROM named)
SELECT 'copy' AS kind, true AS open, own.* EXCLUDE (origin, genus, taxon),
       rival.source AS other, rival.name AS other_name,
       format('it is {{}} {{}}, which is ''{{}}''', if(alike.other = own.sha256, 'identical to', 'a copy of'),
              rival.source, rival.name) AS detail
FROM named own JOIN alike USING (sha256) JOIN claims rival ON rival.sha256 = alike.other
WHERE own.origin != 'correction' AND coalesce(own.taxon != rival.taxon, own.genus != rival.genus)
QUALIFY row_number() OVER (PARTITION BY own.collection, own.source ORDER BY rival.source) = 1"""


def find_conflicts(
    workspace: Workspace,
    current: Snapshot,
    collections: list[str],
    synonyms: Mapping[str, str] | None = None,
    thorough: bool = False,
) -> pa.Table:
    """A row for each image and conflict, with its `kind`, whether it is `open`, and the `detail` in words.

    Only `history` is not open: the record's name wins. A copy names the `other` file and its `other_name`.
    `thorough` is that of `near_copies`.
    """
    found = _spool_conflicts(workspace, current, collections, synonyms, thorough)
    return found.slice(0, len(found))


def _spool_conflicts(
    workspace: Workspace,
    current: Snapshot,
    collections: list[str],
    synonyms: Mapping[str, str] | None,
    thorough: bool,
) -> Spool:
    accepted = {name: parse_name(other).species or other for name, other in (synonyms or {}).items()}
    columns = {"synonym": accepted, "accepted": accepted.values()}
    return current.spool(
        f"""WITH twice AS (SELECT hash(sha256) AS id FROM catalogue GROUP BY id HAVING count(*) > 1
                           UNION SELECT hash(sha256) FROM pairs),
            chosen AS MATERIALIZED (
                SELECT * EXCLUDE (extra) FROM images
                WHERE reason IS NULL AND list_contains($names, collection)
                AND (conflict NOT NULL OR corrected_on NOT NULL OR hash(sha256) IN (FROM twice)))
            FROM (({_IN_TABLES}) UNION ALL BY NAME ({_WITH_CORRECTIONS}) UNION ALL BY NAME ({_AMONG_COPIES}))
            ORDER BY open DESC, kind, source, collection""",
        pairs=near_copies(workspace, current, collections, thorough),
        remarks=_stored_remarks(current),
        synonyms=pa.table({name: pa.array(list(texts), pa.string()) for name, texts in columns.items()}),
        names=collections,
    )


def _stored_remarks(current: Snapshot) -> pa.Table:
    """The `sha256` of each correction such as "check later", which format 1 took for a name."""
    unchecked = current.query("SELECT sha256, verbatim FROM corrections WHERE written IS NULL")
    known = KnownNames(current) if len(unchecked) else None
    faulty = [bool(known and known.fault_in(text)) for text in unchecked["verbatim"].to_pylist()]
    return unchecked.filter(pa.array(faulty, pa.bool_())).select(["sha256"])


def only_open(conflicts: pa.Table) -> pa.Table:
    return conflicts.filter(pc.field("open"))


def conflicts_of(workspace: Workspace, collection: str, synonyms: Mapping[str, str] | None) -> dict[str, Any]:
    """For an ingest's result: how many of its images are `in_conflict`, and the first `conflicts`."""
    with lean_snapshot(workspace) as current:
        found = _spool_conflicts(workspace, current, with_peers(workspace, [collection]), synonyms, False)
        own = {"found": found, "name": collection}
        images = current.count("SELECT DISTINCT source FROM found WHERE collection = $name AND open", **own)
        first = current.query(f"FROM found WHERE collection = $name LIMIT {_LISTED}", **own)
    return {"in_conflict": images, "conflicts": _as_cases(first)}


def _as_cases(conflicts: pa.Table) -> list[dict[str, Any]]:
    """Each conflict once, with its `sources` and their `species`. A copy and its original are one."""
    cases: dict[tuple[str, ...], dict[str, Any]] = {}
    for row in conflicts.to_pylist():
        names = dict(sorted([(row["source"], row["name"]), (row["other"] or "", row["other_name"])]))
        sources = [source for source in names if source]
        cases.setdefault(
            (row["kind"], *sources),
            {key: row[key] for key in ("kind", "open", "source", "detail")}
            | {"label": row["name"], "sources": sources, "species": sorted(set(names.values()) - {None})},
        )
    return list(cases.values())
