"""Makes a collection's stored labels what its folders and tables say now."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import batched, chain, islice

import pyarrow as pa
import pyarrow.compute as pc

from leafflow_tasks.labels.barcodes import Barcodes, stored_barcodes
from leafflow_tasks.labels.folders import Folders
from leafflow_tasks.labels.links import write_links
from leafflow_tasks.labels.matching import LabelMatch
from leafflow_tasks.labels.tables import VALUES, Tables, read_tables
from leafflow_tasks.storage.on_disk import DiskDict
from leafflow_tasks.storage.spool import PART_ROWS, Rows, Spool
from leafflow_tasks.store.catalogue import Snapshot, labels_table, lean_snapshot
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.schemas import FORGOTTEN, LABELS, LISTING
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.rows import completed
from leafflow_tasks.tables.writing import write_table

_DIGEST = f"hash({', '.join(VALUES)})"
_SAYS_SOMETHING = "coalesce(verbatim, specimen, extra, conflict) NOT NULL"
_PROBLEMS_SHOWN = 100
_DROPPED = "No longer read:"
_FINDINGS = pa.schema({"problem": pa.string(), "line": pa.int64(), "key": pa.string(), "table": pa.string()})


@dataclass
class LabelSummary:
    """`origins` counts the images that each table, or "folders", names. `remarks` say so in words, and more.

    `report` is a table of all that did not match, and `missing_links` a list for curl.
    """

    changed: int = 0
    origins: dict[str, int] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    images_without_row: int = 0
    rows_without_image: int = 0
    problems: list[str] = field(default_factory=list)
    report: str | None = None
    missing_images: int = 0
    missing_links: str | None = None


def label_collection(
    workspace: Workspace,
    current: Snapshot,
    collection: Collection,
    images: Rows,
    added: str | None = None,
    barcodes: Barcodes | None = None,
) -> tuple[Collection, LabelSummary]:
    """Read the labels of the listed `images`, with the table `added`, and store them with the collection."""
    listed = images if isinstance(images, Spool) else Spool.of(completed(images, LISTING))
    sequence, barcodes = current.next_sequence(), barcodes or Barcodes()
    current.attach("listed_paths", listed)
    tables = read_tables(current, collection, listed, added, barcodes)
    named = current.query(f"SELECT name, count(*) FROM ({tables.sql}) WHERE name NOT NULL GROUP BY name")
    table_names = dict(zip(*(column.to_pylist() for column in named.columns), strict=True))
    folders = Folders(listed.values("path"), collection.folder_labels, table_names)
    # With a table, its records decide whether a name and a barcode conflict.
    misnamed = {} if any(layer.match for layer in tables.layers) else barcodes.misnamed
    parts = folders.rows(current, listed.values("path"), collection.pattern)
    current.stage(
        "folder_rows", LABELS, (completed(_with_conflicts(part, misnamed), LABELS) for part in parts)
    )
    # Only now, so that a mistyped option is not remembered.
    collection = tables.remembered_by(collection, sequence)
    collection.save(workspace)
    passed_over = current.spool(
        """SELECT path FROM files SEMI JOIN listed_paths USING (path, size, stamp)
           WHERE collection = $name AND reason = $reason""",
        name=collection.name,
        reason=FORGOTTEN,
    )
    current.attach("passed_over", passed_over)
    wanted = {
        origin: f"FROM {rows} ANTI JOIN passed_over USING (path)"
        for origin, rows in (("folder", "folder_rows"), ("table", f"({_beside_folders(tables, folders)})"))
    }
    origins = _origins(current, tables)
    given = ", ".join(f"{count:,} from {origin}" for origin, count in origins.items())
    replaced = (f"{_DROPPED} {name}, whose place {added} takes." for name in tables.dropped)
    remarks = [f"Labels: {given or 'none'}.", *replaced, *folders.remarks]
    summary = LabelSummary(_store(workspace, current, collection, wanted, sequence), origins, remarks)
    if collection.tables:
        _report(workspace, current, collection, tables, summary)
    return collection, summary


def label_by_barcodes(
    workspace: Workspace,
    collection: Collection,
    images: Spool,
    readings: Spool,
    known: Barcodes,
    first: LabelSummary,
) -> LabelSummary:
    """Label the `images` again if the sheets that have been read since the `first` time have more to say."""
    with lean_snapshot(workspace) as current:
        if (barcodes := stored_barcodes(current, collection, images, readings)) == known:
            return first
        summary = label_collection(workspace, current, collection, images, barcodes=barcodes)[1]
    summary.remarks += [remark for remark in first.remarks if remark.startswith(_DROPPED)]
    summary.changed = max(summary.changed, first.changed)
    return summary


def _with_conflicts(rows: pa.Table, misnamed: Mapping[str, str]) -> pa.Table:
    if not misnamed:
        return rows
    rival = pa.array(map(misnamed.get, rows["path"].to_pylist()), pa.string())
    rows = rows.drop_columns(["conflict", "rival"]).append_column("rival", rival)
    return rows.append_column("conflict", pc.if_else(rival.is_valid(), "barcode", None))


def _beside_folders(tables: Tables, folders: Folders) -> str:
    """A row that names a folder joins its class. If it names no specimen, it stays with its views."""
    if not folders.classes:
        return tables.sql
    numbered = any(layer.match is None or "specimen" not in layer.match.absent for layer in tables.layers)
    return f"""SELECT * REPLACE (
                   if(name IN (SELECT name FROM folder_rows WHERE certain), name, species) AS species,
                   if({numbered}, specimen, NULL) AS specimen)
               FROM ({tables.sql})"""


def _store(
    workspace: Workspace, current: Snapshot, collection: Collection, wanted: dict[str, str], sequence: int
) -> int:
    """Append the rows that differ from the stored ones, and empty rows for those that have gone."""
    table, files, changed = labels_table(workspace), [], Spool(pa.schema({"path": pa.string()}))
    for origin, rows in wanted.items():
        parts = current.parts(
            f"""WITH stored AS MATERIALIZED (
                    SELECT path, arg_max({_DIGEST}, sequence) AS digest,
                           arg_max({_SAYS_SOMETHING}, sequence) AS filled
                    FROM label_rows WHERE collection = $name AND origin = $origin GROUP BY path)
                SELECT path, {", ".join(VALUES)} FROM ({rows}) LEFT JOIN stored USING (path)
                WHERE coalesce({_DIGEST} != digest, {_SAYS_SOMETHING})
                UNION ALL BY NAME
                SELECT path FROM stored SEMI JOIN listed_paths USING (path) ANTI JOIN ({rows}) USING (path)
                WHERE filled""",
            name=collection.name,
            origin=origin,
        )
        for part in filter(len, parts):
            constants = {"collection": collection.name, "origin": origin, "sequence": sequence}
            files.append(table.write_file(completed(part, LABELS, **constants)))
            changed.append(part.select(["path"]))
    table.commit(files)
    return current.count("SELECT DISTINCT path FROM changed", changed=changed)


def _origins(current: Snapshot, tables: Tables) -> dict[str, int]:
    counted = current.query(
        f"""SELECT if(record.verbatim NOT NULL, layer, -1) AS layer, count(*) AS images
            FROM folder_rows folder LEFT JOIN ({tables.sql}) record USING (path)
            WHERE coalesce(record.verbatim, folder.name) NOT NULL GROUP BY ALL"""
    )
    counts = {row["layer"]: row["images"] for row in counted.to_pylist()}
    from_folders = {"folders": counts[-1]} if -1 in counts else {}
    return from_folders | {layer.name: counts.get(number, 0) for number, layer in enumerate(tables.layers)}


def _report(
    workspace: Workspace, current: Snapshot, collection: Collection, tables: Tables, summary: LabelSummary
) -> None:
    without_row = current.spool(
        f"""SELECT path AS key FROM listed_paths
            ANTI JOIN (FROM ({tables.sql}) WHERE coalesce(conflict, 'history') = 'history') USING (path)
            ORDER BY path"""
    )
    matches = {layer.name: layer.match for layer in tables.layers if layer.match}
    faults = chain.from_iterable(chain(match.problems, match.rounded) for match in matches.values())
    summary.problems = list(islice(faults, _PROBLEMS_SHOWN))
    summary.images_without_row = len(without_row)
    summary.rows_without_image = sum(len(match.rows_without_image) for match in matches.values())
    links = DiskDict(link for match in matches.values() for link in match.missing_links.items())
    report = workspace.root / f"reports/{collection.name}-unmatched.csv"
    listed = workspace.root / f"reports/{collection.name}-missing-links.txt"
    batches = (batch for part in _findings(matches, without_row) for batch in part.to_batches())
    with report.writing() as stream:
        write_table(pa.RecordBatchReader.from_batches(_FINDINGS, batches), stream, ".csv")
    write_links(links, listed)
    summary.report, summary.missing_images, summary.missing_links = report.uri, len(links), listed.uri


def _findings(matches: Mapping[str, LabelMatch], without_row: Spool) -> Iterator[pa.Table]:
    for table, match in matches.items():
        for problem, lines in (("row not used", match.problems), ("number not used", match.rounded)):
            for some in batched(lines, PART_ROWS, strict=False):
                yield completed(pa.table({"key": some}), _FINDINGS, problem=problem, table=table)
    for part in without_row.parts():
        yield completed(part, _FINDINGS, problem="image has no row")
    for table, match in matches.items():
        for part in match.rows_without_image.parts():
            yield completed(part, _FINDINGS, problem="row has no image", table=table)
