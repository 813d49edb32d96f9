"""A workspace's specimens in a temporary database, so that a page need not join the workspace's tables.

`indexing` fills it. The workspace alone is the record: this can be lost at any time.
"""

import shutil
import tempfile
import weakref
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa

from leafflow_tasks.labels.known_names import KnownNames
from leafflow_tasks.storage.spool import Spool
from leafflow_tasks.store.catalogue import Snapshot
from leafflow_tasks.store.collections import Collection
from leafflow_tasks.store.registry import Version
from leafflow_tasks.store.schemas import NAME_COLUMNS

type Row = dict[str, Any]

LABEL_COLUMNS = ("origin", "certain", *NAME_COLUMNS)
DECISIONS = ("correction", "note", "rejection")
"""The origins of the labels' rows that a curator makes."""
STATUSES = ("labelled", "corrected", "doubted", "conflict", "undetermined", "failed")
DERIVED = {
    "plain_name": "strip_accents(lower(name))",
    "status": """CASE WHEN reason NOT NULL THEN 'failed'
                 WHEN in_conflict AND NOT settled THEN 'conflict'
                 WHEN species IS NULL OR NOT certain THEN 'undetermined'
                 WHEN origin = 'correction' THEN 'corrected'
                 WHEN doubted THEN 'doubted' ELSE 'labelled' END""",
}
"""The SQL of the columns that follow from a specimen's label."""
_ID_DIGITS = 15
_MEGABYTES, _KEPT_COPIES = 200, 500


def id_of(digest: str) -> int:
    """Enough of a hash to find it by, as an integer, which is searched far quicker than text."""
    return int(digest[:_ID_DIGITS], 16)


def id_sql(column: str) -> str:
    return f"('0x' || left({column}, {_ID_DIGITS}))::BIGINT"


@dataclass
class Contents:
    """What is small enough to hold. `label_files` are those of the labels that the index has heeded."""

    collections: dict[str, Collection]
    models: dict[str, Version]
    """For each collection, the version in production that suits it, if any does."""
    known: KnownNames
    read_at: int
    """The `sequence` after all that it was built from."""
    last_sequence: int
    label_files: set[str]
    flags: list[str]
    faults: list[str]


class Index:
    """Any thread may ask it. Only one at a time may change it.

    `revisions` counts how often each image has been relabelled here.
    """

    contents: Contents

    def __init__(self) -> None:
        folder = tempfile.mkdtemp(prefix="leafflow-")
        settings: dict[str, str | bool | int | float | list[str]] = {
            "memory_limit": f"{_MEGABYTES}MB",
            "threads": 2,
            "enable_external_file_cache": False,
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
        }
        self._database = duckdb.connect(f"{folder}/index.duckdb", config=settings)
        self.revisions = Counter[str]()
        self._copies: dict[tuple[str, int], list[Row]] = {}
        # Requests may still be using it when a newer one takes its place.
        weakref.finalize(self, _discard, self._database, folder)

    def load(self, table: str, rows: Spool) -> None:
        """Make a table in the order of the rows, which `position` counts."""
        self.rows(
            f"""CREATE TABLE {table} AS SELECT * RENAME (file_row_number AS position)
                FROM read_parquet($file, file_row_number = true, hive_partitioning = false)""",
            file=rows.path,
        )

    def query(self, sql: str, **inputs: object) -> pa.Table:
        """As a snapshot's."""
        with self._database.cursor() as cursor:
            return Snapshot(cursor).query(sql, **inputs)

    def rows(self, sql: str, **inputs: object) -> list[Row]:
        """For few rows, or for a change. `query` plans twice, which here takes longer than the work."""
        tables = {name: value for name, value in inputs.items() if isinstance(value, pa.Table)}
        with self._database.cursor() as cursor:
            for name, table in tables.items():
                cursor.register(name, table)
            cursor.execute(sql, {name: inputs[name] for name in inputs if name not in tables})
            names = [column[0] for column in cursor.description or ()]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def relabel(self, sha256: str, label: Row | None, settled: bool) -> None:
        """Give the files with this content a curator's label, or else the one that they had before."""
        values = ", ".join(f"{it} = {f'${it}' if label else f'given.{it}'}" for it in LABEL_COLUMNS)
        derived = ", ".join(f"{column} = {sql}" for column, sql in DERIVED.items())
        own = is_among("rowid", (copy["position"] for copy in self.copies(sha256)))
        given = {column: label[column] for column in LABEL_COLUMNS} if label else {}
        self.rows(f"UPDATE specimens SET {values}, settled = {settled} WHERE {own}", **given)
        self.rows(f"UPDATE specimens SET {derived} WHERE {own}")
        self.revisions[sha256] += 1

    def about(self, table: str, digest: str) -> list[Row]:
        """The rows of a table whose `id` is that of this hash."""
        return self.rows(f"FROM {table} WHERE id = {id_of(digest)} ORDER BY position")

    def copies(self, sha256: str) -> list[Row]:
        """The catalogued files that have this content."""
        key = sha256, self.revisions[sha256]
        if (found := self._copies.get(key)) is None:
            found = [row for row in self.about("specimens", sha256) if row["sha256"] == sha256]
            self._copies = (self._copies if len(self._copies) < _KEPT_COPIES else {}) | {key: found}
        return found

    def related(self, copies: list[Row]) -> pa.Table:
        """These files, and the other views of their specimens."""
        plants = is_among("plant", (copy["plant"] for copy in copies))
        return self.at(self.query(f"SELECT position FROM specimens WHERE {plants}")[0].to_pylist())

    def at(self, positions: Sequence[int], columns: Iterable[str] = ("*",)) -> pa.Table:
        """Those specimens, in the order of the catalogue."""
        chosen = is_among("rowid", positions)
        return self.query(f"SELECT {', '.join(columns)} FROM specimens WHERE {chosen} ORDER BY position")


def _discard(database: duckdb.DuckDBPyConnection, folder: str) -> None:
    database.close()
    shutil.rmtree(folder, ignore_errors=True)


def is_among(column: str, numbers: Iterable[int]) -> str:
    """SQL. Written out, since DuckDB then skips the other rows and does not unpack them."""
    return f"{column} IN ({', '.join(str(int(number)) for number in numbers) or 'NULL'})"
