"""The table that a curator fills in: its columns, reading it back, and whether it may be replaced."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from leafcore.errors import InputError
from leafcore.taxa import is_placeholder
from leafflow_tasks.storage.location import Location
from leafflow_tasks.store.catalogue import snapshot
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.reading import Aliases, find_columns, open_table, read_table

CORRECTION = "corrected_species"
UNDO = "undo"
TO_FILL_IN = (CORRECTION, "notes", "corrected_by")
_HEADERS: Aliases = {
    CORRECTION: ("correction", "corrected name"),
    "notes": ("note", "remarks", "comment", "comments"),
    "corrected_by": ("identifiedBy", "determined by", "curator"),
    **dict.fromkeys(("source", "sha256", "species", "recorded"), ()),
}
_ONLY_SHOWN = (
    *("collection", "catalog_number", "occurrence_id", "suggested", "label_probability"),
    *("conflict", "kind", "open", "detail", "other"),
)
GIVEN = pa.schema(dict.fromkeys(_HEADERS, pa.string()) | {"_line": pa.int64()})
# No table for review is so large, and an earlier export of features may well be.
_LARGEST_BYTES = 200_000_000

IMAGES_MEANT = """
    SELECT _line, coalesce(lower(given.sha256), here.sha256) AS sha256
    FROM given LEFT JOIN (SELECT DISTINCT source, sha256 FROM catalogue) here USING (source)"""
"""SQL for the content that each row of `given` means. Its hash counts, since files change places."""


@dataclass(frozen=True)
class Filled:
    """`rows` are those in which the curator has written. The others are what they added."""

    rows: pa.Table
    own_columns: list[str]
    own_lines: list[int]


def read_filled(file: Location) -> Filled:
    with file.as_local() as path:
        table = read_table(path, _HEADERS)
    if CORRECTION not in table.column_names or not {"source", "sha256"} & set(table.column_names):
        raise InputError(
            f"{file} needs the columns source and {CORRECTION}; start from `leafflow review`'s table"
        )
    rows = table.to_pylist()
    for row in rows:
        if "?" not in (text := row[CORRECTION] or "") and is_placeholder(text):
            row[CORRECTION] = None
    added = [name for name in table.column_names if name not in (*GIVEN.names, *_ONLY_SHOWN)]
    return Filled(
        pa.Table.from_pylist([row for row in rows if row[CORRECTION] or row.get("notes")], GIVEN),
        [name for name in added if table[name].null_count < len(table) and name != "column 1"],
        [row["_line"] for row in rows if not row.get("sha256", True) and not row[CORRECTION]],
    )


def check_replaceable(workspace: Workspace | None, file: Location) -> None:
    """Raise InputError if writing to this file would lose a curator's work."""
    if (entry := file.entry()) is None or entry.size > _LARGEST_BYTES:
        return
    with file.as_local() as path:
        if not _is_for_review(path):
            return
    try:
        filled = read_filled(file)
    except InputError as error:
        raise InputError(f"{file} may hold corrections, so write to another file: {error}") from error
    if filled.own_columns:
        raise InputError(f"{file} has your own column {filled.own_columns[0]!r}, so write to another file")
    if filled.own_lines:
        raise InputError(f"{file}, line {filled.own_lines[0]} is your own, so write to another file")
    if len(filled.rows) and (workspace is None or _count_unstored(workspace, filled.rows)):
        raise InputError(
            f"{file} holds corrections that are not stored yet; "
            f"run `leafflow review --apply` on it, or write to another file"
        )


def _is_for_review(path: Path) -> bool:
    try:
        with open_table(path, _HEADERS, lambda _: None) as records:
            return CORRECTION in find_columns(records.columns, _HEADERS)
    except InputError:
        return CORRECTION.encode() in path.read_bytes().replace(b"\0", b"")


def _count_unstored(workspace: Workspace, given: pa.Table) -> int:
    with snapshot(workspace) as current:
        counted = current.query(
            f"""SELECT count(*) FROM given JOIN ({IMAGES_MEANT}) meant USING (_line)
                LEFT JOIN corrections stored ON stored.sha256 = meant.sha256
                LEFT JOIN notes ON notes.sha256 = meant.sha256
                WHERE meant.sha256 IS NULL OR given.notes != coalesce(notes.notes, '')
                   OR ({CORRECTION} NOT NULL AND (
                       if(lower({CORRECTION}) = '{UNDO}', stored.verbatim NOT NULL,
                          {CORRECTION} IS DISTINCT FROM coalesce(stored.written, stored.verbatim))
                       OR given.corrected_by != coalesce(stored.corrected_by, '')))""",
            given=given,
        )
    return int(counted[0][0].as_py())
