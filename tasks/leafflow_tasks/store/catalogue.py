"""The catalogue and the labels, and the SQL views that say what they hold now.

Both tables only grow. Of the rows for one image, the one with the highest `sequence` counts. A catalogue
row with no collection only remembers the hash of a file that was identified.
"""

import glob
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from leafflow_tasks.storage.delta import AppendOnlyTable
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


def _latest(view: str, rows: str, keys: str, among: str) -> str:
    """The last row for each key. Only keys that repeat are ranked, so that the rest take no memory."""
    return f"""
        CREATE TABLE outdated_{view} AS SELECT place FROM placed_{rows}
        SEMI JOIN (SELECT hash({keys}) AS id FROM {rows} WHERE {among} GROUP BY id HAVING count(*) > 1)
        ON id = hash({keys}) QUALIFY row_number() OVER (PARTITION BY {keys} ORDER BY sequence DESC) > 1;
        CREATE VIEW {view} AS
        SELECT * EXCLUDE (place) FROM placed_{rows} ANTI JOIN outdated_{view} USING (place) WHERE {among};"""


def _labelled(files: str, labels: str) -> str:
    """What the folders and tables say of the files. A table outranks a folder."""
    return f"""
        SELECT image.*, {_GIVEN}, {_RECORDED}
        FROM {files} image
        LEFT JOIN (FROM {labels} WHERE origin = 'folder') folder USING (collection, path)
        LEFT JOIN (FROM {labels} WHERE origin = 'table') record USING (collection, path)"""


_VIEWS = f"""
{_latest("last_seen", "catalogue_rows", "collection, path", "collection NOT NULL")}
{_latest("labels", "label_rows", "collection, origin, path", "origin IN ('folder', 'table')")}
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
SELECT sha256, arg_max(notes, sequence) AS notes FROM label_rows WHERE origin = 'note' GROUP BY sha256;
"""


def catalogue_table(workspace: Workspace) -> AppendOnlyTable:
    return AppendOnlyTable(workspace.root / "catalogue", CATALOGUE)


def labels_table(workspace: Workspace) -> AppendOnlyTable:
    return AppendOnlyTable(workspace.root / "labels", LABELS)


class Snapshot:
    """SQL over the views above, as they were when the snapshot was taken."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self._connection, self._folder, self._taken = connection, folder, time.time_ns() // 1000

    def stage(self, view: str, schema: pa.Schema, parts: Iterable[pa.Table]) -> None:
        """Make a view of more rows than memory should hold."""
        with pq.ParquetWriter(file := self._folder / f"{view}.parquet", schema, compression="lz4") as writer:
            for part in parts:
                writer.write_table(part)
        self._connection.read_parquet(glob.escape(str(file)), hive_partitioning=False).create_view(view)

    def parts(self, sql: str, **parameters: object) -> Iterator[pa.Table]:
        """The rows of a query, some at a time. No other query may run meanwhile."""
        return map(pa.table, self._connection.sql(sql, params=parameters).to_arrow_reader(_BATCH_ROWS // 2))

    def query(self, sql: str, **inputs: object) -> pa.Table:
        """Arrow tables among `inputs` become tables of that name, and other values `$name` parameters."""
        tables = {name: value for name, value in inputs.items() if hasattr(value, "schema")}
        parameters = {name: value for name, value in inputs.items() if name not in tables}
        for name, table in tables.items():
            self._connection.register(name, table)
        rows = self._connection.sql(sql, params=parameters).to_arrow_table(_BATCH_ROWS)
        for name in tables:
            self._connection.unregister(name)
        return rows

    def next_sequence(self) -> int:
        """The snapshot's time in microseconds, but later than every stored row even if a clock went back."""
        rows = "SELECT sequence FROM catalogue_rows UNION ALL SELECT sequence FROM label_rows"
        last = self.query(f"SELECT coalesce(max(sequence), 0) FROM ({rows})")[0][0].as_py()
        return max(self._taken, int(last) + 1)


@contextmanager
def snapshot(workspace: Workspace) -> Iterator[Snapshot]:
    """The catalogue and the labels as they are now, for the length of the block."""
    with tempfile.TemporaryDirectory(prefix="leafflow-") as folder:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "temp_directory": f"{folder}/spill",
            "memory_limit": "500MB",
            "threads": 2,
            "enable_external_file_cache": False,
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            tables = {"catalogue_rows": catalogue_table(workspace), "label_rows": labels_table(workspace)}
            for view, table in tables.items():
                # The empty file brings the columns that those of earlier releases lack.
                pq.write_table(table.schema.empty_table(), empty := f"{folder}/{view}.parquet")
                files = list(map(glob.escape, [empty, *table.local_files(Path(folder, view))]))
                rows = connection.read_parquet(files, hive_partitioning=False, union_by_name=True)
                rows.create_view(view)
                rows.project("*, (file_index::BIGINT << 32) + file_row_number AS place").create_view(
                    f"placed_{view}"
                )
            connection.execute(_VIEWS)
            yield Snapshot(connection, Path(folder))


def same_file(place: str = "source") -> str:
    """SQL for whether the rows `listed` and `seen` are of one unchanged file, found by `place`."""
    return " AND ".join(
        [f"listed.{column} = seen.{column}" for column in (place, "size", "stamp")]
        + [f"listed.{column} IS NOT DISTINCT FROM seen.{column}" for column in ("mask", "mask_stamp")]
    )


def with_hashes(current: Snapshot, images: pa.Table, collection: str | None = None) -> pa.Table:
    """Add the `sha256` and `key` of each file that has been hashed since it last changed.

    The files of a `collection` are also known by their path in it, so that it can move unread.
    """
    hashed = current.query(
        f"""SELECT DISTINCT ON (row) row, sha256, key FROM (
                SELECT row, sha256, key, sequence FROM listed JOIN catalogue_rows seen ON {same_file()}
                UNION ALL
                SELECT row, sha256, key, sequence FROM listed JOIN catalogue_rows seen
                ON {same_file("path")} AND collection = $name AND listed.source != seen.source)
            WHERE key NOT NULL ORDER BY row, sequence DESC""",
        listed=numbered(images),
        name=collection,
    )
    hashed = rows_matching(np.arange(len(images)), hashed["row"], hashed)
    return images.append_column("sha256", hashed["sha256"]).append_column("key", hashed["key"])
