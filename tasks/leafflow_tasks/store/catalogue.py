"""The catalogue and the labels, and the SQL views that say what they hold now.

Both tables only grow. Of the rows for one image, the one with the highest `sequence` counts. A catalogue
row with no collection only remembers the hash of a file that was identified.
"""

import glob
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from leafflow_tasks.storage.delta import AppendOnlyTable
from leafflow_tasks.store.schemas import CATALOGUE, LABELS, NAME_COLUMNS, RECORD_COLUMNS
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.rows import numbered, rows_matching

_BATCH_ROWS = 100_000
_NAMED = ", ".join(
    f"""CASE WHEN by_path.origin NOT NULL THEN by_path.{column}
             WHEN by_content.origin NOT NULL THEN by_content.{column}
             WHEN record.verbatim NOT NULL THEN record.{column}
             WHEN folder.name NOT NULL THEN folder.{column} END AS {column}"""
    for column in ("origin", "certain", *NAME_COLUMNS)
)
_RECORDED = ", ".join(f"coalesce(record.{column}, folder.{column}) AS {column}" for column in RECORD_COLUMNS)


def _latest(table: str, keys: str) -> str:
    """The last row for each key. Only keys that repeat are ranked, so that the rest take no memory."""
    repeated = (
        f"(SELECT hash({keys}) AS id FROM {table} GROUP BY id HAVING count(*) > 1) ON id = hash({keys})"
    )
    return f"""FROM {table} ANTI JOIN {repeated} UNION ALL FROM {table} SEMI JOIN {repeated}
               QUALIFY row_number() OVER (PARTITION BY {keys} ORDER BY sequence DESC) = 1"""


def _labels_from(origin: str) -> str:
    return _latest(f"(FROM label_rows WHERE origin = '{origin}')", "collection, path")


_VIEWS = f"""
CREATE VIEW catalogue AS FROM ({_latest("catalogue_rows", "collection, path")})
WHERE NOT removed AND collection NOT NULL;

CREATE VIEW labels AS {_latest("label_rows", "collection, origin, path")};
CREATE VIEW corrections AS {_labels_from("correction")};

-- A correction outranks a table or archive, which outranks a folder. It follows its image through a rename,
-- and one with no name withdraws those before it.
CREATE VIEW images AS SELECT image.*, {_NAMED}, {_RECORDED}
FROM catalogue image
LEFT JOIN ({_labels_from("folder")}) folder USING (collection, path)
LEFT JOIN ({_labels_from("table")}) record USING (collection, path)
LEFT JOIN (FROM corrections WHERE verbatim NOT NULL) by_path USING (collection, path)
LEFT JOIN (
    FROM corrections
    QUALIFY row_number() OVER (PARTITION BY sha256 ORDER BY sequence DESC) = 1 AND verbatim NOT NULL
) by_content ON by_content.sha256 = image.sha256;
"""


def catalogue_table(workspace: Workspace) -> AppendOnlyTable:
    return AppendOnlyTable(workspace.root / "catalogue", CATALOGUE)


def labels_table(workspace: Workspace) -> AppendOnlyTable:
    return AppendOnlyTable(workspace.root / "labels", LABELS)


class Snapshot:
    """SQL over the views `catalogue`, `labels` and `images`, as they were when the snapshot was taken."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection, self._taken = connection, time.time_ns() // 1000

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
            "memory_limit": "300MB",
            "threads": 2,
            "enable_external_file_cache": False,
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
        }
        with duckdb.connect(config=settings) as connection:
            connection.execute("SET enable_progress_bar = false")
            tables = {"catalogue_rows": catalogue_table(workspace), "label_rows": labels_table(workspace)}
            for view, table in tables.items():
                if not (files := table.local_files(Path(folder, view))):
                    pq.write_table(table.schema.empty_table(), empty := f"{folder}/{view}.parquet")
                    files = [empty]
                connection.read_parquet(list(map(glob.escape, files)), hive_partitioning=False).create_view(
                    view
                )
            connection.execute(_VIEWS)
            yield Snapshot(connection)


SAME_FILE = " AND ".join(
    ["listed.source = seen.source AND listed.size = seen.size AND listed.stamp = seen.stamp"]
    + [f"listed.{column} IS NOT DISTINCT FROM seen.{column}" for column in ("mask", "mask_stamp")]
)


def with_hashes(current: Snapshot, images: pa.Table) -> pa.Table:
    """Add the `sha256` and `key` of each file that any collection has hashed since it last changed."""
    hashed = current.query(
        f"""SELECT DISTINCT ON (row) row, seen.sha256, seen.key FROM listed JOIN catalogue_rows seen
            ON {SAME_FILE} AND seen.key NOT NULL ORDER BY row, seen.sequence DESC""",
        listed=numbered(images),
    )
    hashed = rows_matching(np.arange(len(images)), hashed["row"], hashed)
    return images.append_column("sha256", hashed["sha256"]).append_column("key", hashed["key"])
