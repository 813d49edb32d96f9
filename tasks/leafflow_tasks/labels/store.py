"""Brings a collection's stored labels up to date with its folders and its table or archive."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import InputError
from leafflow_tasks.labels.claims import SCHEMA
from leafflow_tasks.labels.folders import folder_classes, folder_rows
from leafflow_tasks.labels.matching import LabelMatch, match_labels
from leafflow_tasks.storage.location import Location
from leafflow_tasks.storage.uris import locate, stored
from leafflow_tasks.store.catalogue import Snapshot, labels_table
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.schemas import LABELS, NAME_COLUMNS, RECORD_COLUMNS
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.rows import completed, rows_matching
from leafflow_tasks.tables.writing import write_table

_VALUES = (*NAME_COLUMNS, "certain", *RECORD_COLUMNS)
_DIGEST = f"hash({', '.join(_VALUES)})"
_BATCHES_PER_FILE = 12
_PROBLEMS_SHOWN = 100


@dataclass
class LabelSummary:
    """`report` is a table of all that did not match, and `missing_links` a list for a download tool."""

    changed: int = 0
    images_without_row: int = 0
    rows_without_image: int = 0
    problems: list[str] = field(default_factory=list)
    report: str | None = None
    missing_images: int = 0
    missing_links: str | None = None


def read_labels(uri: str, paths: list[str], pattern: str | None, column: str | None = None) -> LabelMatch:
    """`match_labels` for a table or archive on a disk or in S3."""
    try:
        with stored(uri).as_local() as local:
            return match_labels(local, paths, pattern, column)
    except FileNotFoundError:
        raise InputError(f"{uri}: no such file; check the path") from None


def read_column(table: str, paths: list[str], pattern: str | None, column: str) -> list[str | None]:
    """Each image's value in a column of a user's table, which needs no plant names."""
    match = read_labels(locate(table).uri, paths, pattern, column)
    if match.problems:
        raise InputError(match.problems[0])
    filled = match.rows.filter(pc.field("name").is_valid())
    values = dict(zip(filled["image"].to_pylist(), filled["verbatim"].to_pylist(), strict=True))
    return [values.get(path) for path in paths]


def write_links(links: list[str], file: Location) -> None:
    file.write("".join(f"{link}\n" for link in links).encode())


def uses_folders(collection: Collection, paths: list[str], match: LabelMatch | None) -> bool:
    """Whether folders name species. Beside a table they may be batches, such as `box 7`, or families."""
    if match is None:
        return True
    names = pa.chunked_array([batch["name"] for batch in match.batches(["name"])], pa.string()).drop_null()
    alike = pc.sum(pc.is_in(names, folder_classes(paths)), min_count=0).as_py()
    return bool(2 * alike > len(names) or (collection.folder_labels and 2 * len(names) < len(paths)))


def label_collection(
    workspace: Workspace, current: Snapshot, collection: Collection, images: pa.Table
) -> tuple[Collection, LabelSummary]:
    """Read the labels of the listed `images`, and store them with the collection."""
    paths = images["path"].to_pylist()
    match = read_labels(collection.labels, paths, collection.pattern) if collection.labels else None
    collection = replace(collection, folder_labels=uses_folders(collection, paths, match))
    # Only now, so that a mistyped option is not remembered.
    collection.save(workspace)
    return collection, update_labels(workspace, current, collection, paths, match)


def update_labels(
    workspace: Workspace,
    current: Snapshot,
    collection: Collection,
    paths: list[str],
    match: LabelMatch | None,
) -> LabelSummary:
    """Append the labels that differ from the stored ones. What a table leaves out stays as it was."""
    wanted = {
        "folder": folder_rows(paths, collection.pattern) if collection.folder_labels else None,
        "table": match and _table_rows(collection, paths, match),
    }
    table, sequence, files, changed = labels_table(workspace), current.next_sequence(), [], []
    for origin, parts in wanted.items():
        digests = current.query(
            f"""SELECT path, arg_max({_DIGEST}, sequence) AS digest FROM label_rows
                WHERE collection = $name AND origin = $origin GROUP BY path""",
            name=collection.name,
            origin=origin,
        )
        # An origin that no longer counts has its labels replaced with empty ones.
        for part in parts or map(pa.table, digests.select(["path"]).to_batches()):
            rows = completed(part, LABELS, collection=collection.name, origin=origin, sequence=sequence)
            if len(rows := _changed(current, rows, digests, match if origin == "table" else None)):
                files.append(table.write_file(rows))
                changed += rows["path"].chunks
    table.commit(files)
    summary = LabelSummary(changed=len(pa.chunked_array(changed, pa.string()).unique()))
    if match is not None:
        _report(workspace, collection, match, summary)
    return summary


def _changed(current: Snapshot, rows: pa.Table, digests: pa.Table, match: LabelMatch | None) -> pa.Table:
    differing = current.query(
        f"""SELECT path, digest NOT NULL AS replaces FROM given LEFT JOIN digests USING (path)
            WHERE coalesce({_DIGEST} != digest, coalesce(verbatim, specimen, extra) NOT NULL)""",
        given=rows,
        digests=digests,
    )
    replaces = rows_matching(rows["path"], differing["path"], differing["replaces"])
    first, later = rows.filter(pc.invert(replaces)), rows.filter(replaces)
    return pa.concat_tables([first, _merged(current, later, match) if match and len(later) else later])


def _merged(current: Snapshot, rows: pa.Table, match: LabelMatch) -> pa.Table:
    """Fill in what the table has no column for, so that a list of new names does not undo an archive."""
    same_record = " AND ".join(
        f"coalesce(ltrim(new.{key}, '0') = ltrim(old.{key}, '0'), true)"
        for key in ("occurrence_id", "catalog_number")
    )
    merged = {name: f"new.{name}" for name in _VALUES}
    for name in match.absent:
        merged[name] = f"if({same_record}, coalesce(old.{name}, new.{name}), new.{name})"
    merged["family"] = "coalesce(new.family, if(new.genus = old.genus, old.family, NULL))"
    merged["extra"] = f"""if({same_record} AND old.extra NOT NULL,
        json_merge_patch(old.extra, $cleared, new.extra)::VARCHAR, new.extra)"""
    return current.query(
        f"""SELECT new.* REPLACE ({", ".join(f"{value} AS {name}" for name, value in merged.items())})
            FROM given new JOIN (
                FROM label_rows SEMI JOIN given USING (collection, origin, path)
                QUALIFY row_number() OVER (PARTITION BY path ORDER BY sequence DESC) = 1) old USING (path)
            WHERE {" OR ".join(f"{value} IS DISTINCT FROM old.{name}" for name, value in merged.items())}""",
        given=rows,
        cleared=json.dumps(dict.fromkeys(match.headers)),
    )


def _table_rows(collection: Collection, paths: list[str], match: LabelMatch) -> Iterator[pa.Table]:
    batches, classes = match.batches(SCHEMA.names), folder_classes(paths)
    while some := list(islice(batches, _BATCHES_PER_FILE)):
        rows = pa.Table.from_batches(some).rename_columns({"image": "path"})
        if collection.folder_labels:
            # A row that names a folder joins its class. If it names no specimen, it stays with its views.
            species = pc.if_else(pc.is_in(rows["name"], classes), rows["name"], rows["species"])
            rows = rows.drop_columns(["species", *match.absent & {"specimen"}])
            rows = rows.append_column("species", species)
        yield rows


def _report(workspace: Workspace, collection: Collection, match: LabelMatch, summary: LabelSummary) -> None:
    summary.images_without_row = len(match.images_without_row)
    summary.rows_without_image = len(match.rows_without_image)
    summary.problems, summary.missing_images = match.problems[:_PROBLEMS_SHOWN], len(match.missing_links)
    schema = pa.schema({"problem": pa.string(), "line": pa.int64(), "key": pa.string()})
    findings = pa.concat_tables(
        [
            completed(pa.table({"key": match.problems}), schema, problem="row not used"),
            completed(pa.table({"key": match.images_without_row}), schema, problem="image has no row"),
            completed(match.rows_without_image, schema, problem="row has no image"),
        ]
    )
    report = workspace.root / f"reports/{collection.name}-unmatched.csv"
    links = workspace.root / f"reports/{collection.name}-missing-links.txt"
    with report.writing() as stream:
        write_table(findings, stream, ".csv")
    write_links(match.missing_links, links)
    summary.report, summary.missing_links = report.uri, links.uri
