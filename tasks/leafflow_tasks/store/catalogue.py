"""The catalogue and the labels, and the SQL views that say what they hold now.

Both tables only grow. Of the rows for one image, the one with the highest `sequence` counts. A catalogue
row with no collection only remembers the hash of a file that was identified.
"""

import glob
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Protocol

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from leafflow_tasks.storage.delta import AppendOnlyTable
from leafflow_tasks.storage.memory import return_freed_memory
from leafflow_tasks.storage.retries import patient_threads
from leafflow_tasks.storage.spool import PART_ROWS, Rows, Spool
from leafflow_tasks.store.schemas import (
    CATALOGUE,
    CLAIM_COLUMNS,
    FORGOTTEN,
    LABELS,
    NAME_COLUMNS,
    RECORD_COLUMNS,
)
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.rows import numbered, rows_matching

_BATCH_ROWS = 100_000
_NAMES = ("origin", "certain", *NAME_COLUMNS)
_GIVEN = ", ".join(
    f"""CASE WHEN record.verbatim NOT NULL THEN record.{column}
             WHEN folder.name NOT NULL THEN folder.{column} END AS {column}"""
    for column in _NAMES
)
_CORRECTED = ", ".join(
    f"""CASE WHEN own.origin NOT NULL THEN own.{column} WHEN beside.origin NOT NULL THEN beside.{column}
             ELSE image.{column} END AS {column}"""
    for column in _NAMES
)
_RECORDED = ", ".join(
    f"coalesce(record.{column}, folder.{column}) AS {column}" for column in (*RECORD_COLUMNS, *CLAIM_COLUMNS)
)


def _one_each(view: str, rows: str, keys: str, among: str = "true", order: str = "sequence DESC") -> str:
    """The first row in `order` for each key. Only keys that repeat are ranked, so the rest take no memory."""
    return f"""
        CREATE OR REPLACE TABLE outdated_{view} AS SELECT place FROM placed_{rows}
        SEMI JOIN (SELECT hash({keys}) AS id FROM {rows} WHERE {among} GROUP BY id HAVING count(*) > 1)
        ON id = hash({keys}) QUALIFY row_number() OVER (PARTITION BY {keys} ORDER BY {order}) > 1;
        CREATE OR REPLACE VIEW {view} AS
        SELECT * EXCLUDE (place) FROM placed_{rows} ANTI JOIN outdated_{view} USING (place) WHERE {among};"""


def _labelled(files: str, labels: str) -> str:
    """What the folders and tables say of the files. A table outranks a folder."""
    return f"""
        SELECT image.*, {_GIVEN}, {_RECORDED}
        FROM {files} image
        LEFT JOIN (FROM {labels} WHERE origin = 'folder') folder USING (collection, path)
        LEFT JOIN (FROM {labels} WHERE origin = 'table') record USING (collection, path)"""


_VIEWS = f"""
{_one_each("last_seen", "catalogue_rows", "collection, path", "collection NOT NULL")}
{_one_each("labels", "label_rows", "collection, origin, path", "origin IN ('folder', 'table')")}
CREATE VIEW files AS FROM last_seen WHERE NOT removed;
CREATE VIEW catalogue AS FROM files WHERE reason IS DISTINCT FROM '{FORGOTTEN}';

-- A name with its doubt, as one text.
CREATE MACRO claim(name, certain) AS name || if(certain, '', '?');

CREATE VIEW uncorrected AS {_labelled("catalogue", "labels")};

-- A correction belongs to an image's content. One with no name withdraws those before it.
CREATE TABLE corrections AS FROM label_rows WHERE origin = 'correction'
QUALIFY row_number() OVER (PARTITION BY sha256 ORDER BY sequence DESC, collection, path) = 1
    AND verbatim NOT NULL;

-- That of the image which the curator saw also covers later views, while it stays with its specimen.
CREATE TABLE corrected_specimens AS
WITH corrected AS MATERIALIZED (FROM catalogue SEMI JOIN corrections USING (sha256)),
     theirs AS MATERIALIZED (FROM labels SEMI JOIN corrected USING (collection, path))
SELECT correction.* REPLACE (view.collection AS collection, view.specimen AS specimen),
       view.name AS uncorrected_name
FROM ({_labelled("corrected", "theirs")}) view JOIN corrections correction USING (sha256)
WHERE view.specimen NOT NULL AND correction.reviewed
  AND coalesce(correction.specimen = view.specimen, correction.path = view.path)
QUALIFY row_number() OVER (
    PARTITION BY view.collection, view.specimen, view.name ORDER BY correction.sequence DESC, sha256) = 1;

CREATE VIEW images AS
SELECT image.* REPLACE ({_CORRECTED}), claim(image.name, image.certain) AS recorded,
       image.species AS recorded_species, coalesce(own.sha256, beside.sha256) AS corrected_on
FROM uncorrected image
LEFT JOIN corrections own ON own.sha256 = image.sha256
LEFT JOIN corrected_specimens beside
    ON beside.collection = image.collection AND beside.specimen = image.specimen
   AND beside.uncorrected_name IS NOT DISTINCT FROM image.name;

CREATE VIEW notes AS
SELECT sha256, nullif(arg_max(notes, sequence), '') AS notes
FROM label_rows WHERE origin = 'note' GROUP BY sha256;

-- A curator has said that the image is not of this species. A row that is not certain withdraws that.
CREATE VIEW rejections AS
SELECT sha256, name AS species FROM label_rows WHERE origin = 'rejection'
GROUP BY ALL HAVING arg_max(certain, sequence);
"""


def catalogue_table(workspace: Workspace) -> AppendOnlyTable:
    return AppendOnlyTable(workspace.root / "catalogue", CATALOGUE)


def labels_table(workspace: Workspace) -> AppendOnlyTable:
    return AppendOnlyTable(workspace.root / "labels", LABELS)


class Queryable(Protocol):
    def rows(self, sql: str, **inputs: object) -> list[dict[str, Any]]: ...


class Snapshot:
    """SQL over the views above, as they were when the snapshot was taken."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection, self._taken = connection, time.time_ns() // 1000
        self._staged: dict[str, Spool] = {}

    def stage(self, view: str, schema: pa.Schema, parts: Iterable[pa.Table]) -> None:
        """Make a view of more rows than memory should hold."""
        self.attach(view, Spool(schema, parts))

    def attach(self, view: str, rows: Spool, distinct: str | None = None) -> None:
        """Make a view of the rows, or of the first one for each value of the column `distinct`."""
        self._staged[view] = rows
        _create_views(self._connection, f"all_{view}" if distinct else view, [rows.path])
        if distinct:
            self._connection.execute(_one_each(view, f"all_{view}", distinct, order="place"))

    def parts(self, sql: str, **inputs: object) -> Iterator[pa.Table]:
        """The rows of a query, some at a time. No other query may run meanwhile."""
        with self._running(sql, inputs) as result:
            yield from map(pa.table, result.to_arrow_reader(PART_ROWS))

    def spool(self, sql: str, **inputs: object) -> Spool:
        """`query` for a result that grows with the collection."""
        with self._running(sql, inputs) as result:
            reader = result.to_arrow_reader(PART_ROWS)
            return Spool(reader.schema, map(pa.table, reader))

    def query(self, sql: str, **inputs: object) -> pa.Table:
        """Tables and spools among `inputs` become tables of that name, and others `$name` parameters."""
        with self._running(sql, inputs) as result:
            return result.to_arrow_table(_BATCH_ROWS)

    def rows(self, sql: str, **inputs: object) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = self.query(sql, **inputs).to_pylist()
        return rows

    def count(self, sql: str, **inputs: object) -> int:
        """How many rows the query has."""
        return int(self.query(f"SELECT count(*) FROM ({sql})", **inputs)[0][0].as_py())

    @contextmanager
    def _running(self, sql: str, inputs: dict[str, Any]) -> Iterator[duckdb.DuckDBPyRelation]:
        tables = {name: value for name, value in inputs.items() if hasattr(value, "schema")}
        for name, table in tables.items():
            rows = _read_files(self._connection, [table.path]) if isinstance(table, Spool) else table
            self._connection.register(name, rows)
        yield self._connection.sql(sql, params={name: inputs[name] for name in inputs if name not in tables})
        for name in tables:
            self._connection.unregister(name)

    def next_sequence(self) -> int:
        """The snapshot's time in microseconds, but later than every stored row even if a clock went back."""
        return max(self._taken, self.last_sequence() + 1)

    def last_sequence(self) -> int:
        rows = "SELECT sequence FROM catalogue_rows UNION ALL SELECT sequence FROM label_rows"
        return int(self.query(f"SELECT coalesce(max(sequence), 0) FROM ({rows})")[0][0].as_py())


@contextmanager
def snapshot(workspace: Workspace, megabytes: int = 500) -> Iterator[Snapshot]:
    """The catalogue and the labels as they are now, for the length of the block.

    A query that needs more than `megabytes` puts the rest on disk.
    """
    with tempfile.TemporaryDirectory(prefix="leafflow-") as folder:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "temp_directory": f"{folder}/spill",
            "memory_limit": f"{megabytes}MB",
            "threads": 2,
            "enable_external_file_cache": False,
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            tables = {"catalogue_rows": catalogue_table(workspace), "label_rows": labels_table(workspace)}
            with patient_threads(len(tables)) as pool:
                files = {view: pool.submit(tables[view].local_files, Path(folder, view)) for view in tables}
            for view, table in tables.items():
                # The empty file brings the columns that those of earlier releases lack.
                pq.write_table(table.schema.empty_table(), empty := f"{folder}/{view}.parquet")
                _create_views(connection, view, [empty, *files[view].result()])
            connection.execute(_VIEWS)
            yield Snapshot(connection)


def lean_snapshot(workspace: Workspace) -> AbstractContextManager[Snapshot]:
    """For an ingest, whose queries are written to need little memory however many rows they pass."""
    return_freed_memory()
    return snapshot(workspace, megabytes=300)


def _read_files(connection: duckdb.DuckDBPyConnection, files: list[str]) -> duckdb.DuckDBPyRelation:
    return connection.read_parquet(list(map(glob.escape, files)), hive_partitioning=False, union_by_name=True)


def _create_views(connection: duckdb.DuckDBPyConnection, view: str, files: list[str]) -> None:
    """`view`, and `placed_view`, in which `place` tells the rows apart and gives their order."""
    rows = _read_files(connection, files)
    rows.create_view(view)
    rows.project("*, (file_index::BIGINT << 32) + file_row_number AS place").create_view(f"placed_{view}")


def same_file(place: str = "source") -> str:
    """SQL for whether the rows `listed` and `seen` are of one unchanged file, found by `place`."""
    return " AND ".join(
        [f"listed.{column} = seen.{column}" for column in (place, "size", "stamp")]
        + [f"listed.{column} IS NOT DISTINCT FROM seen.{column}" for column in ("mask", "mask_stamp")]
    )


def hashes_of(current: Snapshot, listed: Rows, collection: str | None = None) -> Spool:
    """The `row`, `sha256` and `key` of each LISTED file that has been hashed since it last changed.

    The files of a `collection` are also known by their path in it, so that it can move unread.
    """
    # A step at a time: as one query, ten million files need more memory than a snapshot has.
    pairs = "SELECT row, place, sequence FROM listed JOIN placed_catalogue_rows seen ON key NOT NULL"
    unmoved = current.spool(f"{pairs} AND {same_file()}", listed=listed)
    moved = current.spool(
        f"{pairs} AND {same_file('path')} AND collection = $name AND listed.source != seen.source",
        listed=listed,
        name=collection,
    )
    latest = current.spool(
        "SELECT row, arg_max(place, sequence) AS place FROM (FROM unmoved UNION ALL FROM moved) GROUP BY row",
        unmoved=unmoved,
        moved=moved,
    )
    return current.spool(
        "SELECT row, sha256, key FROM placed_catalogue_rows JOIN latest USING (place)", latest=latest
    )


def with_hashes(current: Snapshot, images: pa.Table) -> pa.Table:
    """Add the `sha256` and `key` of each file that has been hashed since it last changed."""
    found = hashes_of(current, numbered(images))
    hashed = found.slice(0, len(found))
    hashed = rows_matching(np.arange(len(images)), hashed["row"], hashed)
    return images.append_column("sha256", hashed["sha256"]).append_column("key", hashed["key"])
