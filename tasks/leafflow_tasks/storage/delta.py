"""An append-only table: Parquet files under a Delta Lake log."""

import json
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import ColumnProperties, DeltaTable, Schema, WriterProperties
from deltalake.transaction import AddAction, CommitProperties, RemoveAction

from leafcore.arrays import Mask
from leafflow_tasks.storage.delta_log import DeltaLog
from leafflow_tasks.storage.location import Location
from leafflow_tasks.storage.retries import patient_threads

_SMALL_BYTES = 16_000_000
_MERGED_BYTES = 128_000_000
_SMALL_FILES_TOLERATED = 20
_ROW_GROUP_BYTES = 16_000_000
_FILE_ROWS = 100_000
# Below this, one request for the whole file is quicker than several for its parts.
_READ_WHOLE_BYTES = 1_000_000
_READERS, _FILES_AHEAD = 16, 2
# Statistics are of no use for hashes and lists. Frequent checkpoints keep the log quick to open.
_PROPERTIES = {"delta.checkpointInterval": "10", "delta.dataSkippingNumIndexedCols": "0"}


class DataFile(NamedTuple):
    name: str
    size: int
    rows: int


class AppendOnlyTable:
    def __init__(self, location: Location, schema: pa.Schema) -> None:
        self.location, self.schema = location, schema
        self._log = DeltaLog(location)

    def write_file(self, rows: pa.Table) -> DataFile:
        """Write rows that nobody sees until `commit`. It leaves the log alone, so any worker can call it."""
        buffer = pa.BufferOutputStream()
        text = [column.name for column in self.schema if column.type == pa.string()]
        group = _group_rows(len(rows), rows.nbytes)
        rows = rows.select(self.schema.names).cast(self.schema)
        pq.write_table(rows, buffer, use_dictionary=text, write_statistics=text, row_group_size=group)
        content, name = buffer.getvalue().to_pybytes(), f"part-{uuid.uuid4().hex}.parquet"
        (self.location / name).write(content)
        return DataFile(name, len(content), len(rows))

    def append(self, rows: pa.Table) -> None:
        """Add all the rows or none."""
        self.commit([self.write_file(rows.slice(at, _FILE_ROWS)) for at in range(0, len(rows), _FILE_ROWS)])

    def commit(self, files: Sequence[DataFile]) -> None:
        """Make all the files visible at once. Doing it twice adds nothing, so a retry is safe."""
        if files:
            self._log.change(lambda log: self._add(log, files, overtakings=100))

    def commit_chosen(self, choose: Callable[[dict[str, int]], Sequence[DataFile]]) -> None:
        """Commit what `choose` picks on seeing the table's `files`. It is asked again if they change."""
        self._log.change(lambda log: self._add(log, choose(_files(log)), overtakings=0))

    def files(self) -> dict[str, int]:
        """Name and size of each file in the table now."""
        return self._log.read(_files)

    def torn_commits(self) -> Sequence[Location]:
        """A file for each commit that a disk has lost. Whoever has made up for it removes the file."""
        return self._log.torn_commits()

    def scan(
        self, columns: Sequence[str], files: Mapping[str, int] | None = None
    ) -> Iterator[tuple[str, pa.Table]]:
        """The name of each file, with those columns of it."""

        def parse(stream: Any) -> pa.Table:
            return pq.ParquetFile(stream, pre_buffer=False).read(columns, use_threads=False)

        def read(name: str, size: int) -> tuple[str, pa.Table]:
            file = self.location / name
            rows = parse(pa.BufferReader(file.read())) if size < _READ_WHOLE_BYTES else file.read_parts(parse)
            # A file of an earlier release lacks the columns that have been added since.
            for column in set(columns) - set(rows.column_names):
                rows = rows.append_column(column, pa.nulls(len(rows), self.schema.field(column).type))
            return name, rows.select(columns).cast(pa.schema(map(self.schema.field, columns)))

        return _each(read, self.files() if files is None else files)

    def scan_singly(self, columns: Sequence[str]) -> Iterator[tuple[str, pa.Table]]:
        """`scan` that reads only a few files ahead, for columns that are too large to hold."""
        for some in batched(self.files().items(), _FILES_AHEAD, strict=False):
            yield from self.scan(columns, dict(some))

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        """Every row, in no order."""
        empty = self.schema.empty_table().select(columns or self.schema.names)
        parts = (rows for _, rows in self.scan(empty.column_names))
        return pa.concat_tables([empty, *parts])

    def local_files(self, folder: Path) -> list[str]:
        """Paths of the table's files on this disk. Those in S3 are copied into `folder`."""
        return list(_each(lambda name, _: str((self.location / name).fetch(folder / name)), self.files()))

    def merge_small_files(self, tolerated: int = _SMALL_FILES_TOLERATED) -> int:
        """Merge if more than `tolerated` files are small. Returns how many files fewer there are."""

        def merge(log: DeltaTable | None) -> int:
            if log is None or sum(size < _SMALL_BYTES for size in _files(log).values()) <= tolerated:
                return 0
            plain = ColumnProperties(dictionary_enabled=False, statistics_enabled="NONE")
            rows = sum(pa.table(log.get_add_actions())["num_records"].to_pylist())
            group = _group_rows(rows, sum(_files(log).values()))
            layout = WriterProperties(
                compression="SNAPPY", default_column_properties=plain, max_row_group_size=group
            )
            done = log.optimize.compact(
                target_size=_MERGED_BYTES, max_concurrent_tasks=1, writer_properties=layout
            )
            return int(done["numFilesRemoved"] - done["numFilesAdded"])

        return self._log.change(merge)

    def remove_abandoned(self, hours: int) -> int:
        """Delete files that have been outside the table for so many hours. Returns how many."""

        def vacuum(log: DeltaTable | None) -> list[str] | None:
            if log is None:
                return None
            return log.vacuum(hours, dry_run=False, enforce_retention_duration=False, full=True)

        cutoff = time.time() - 3600 * hours
        vacuumed = self._log.change(vacuum)
        # Vacuuming passes over half-written files, whose names are hidden, and tables that have no log yet.
        others = [
            entry.path
            for entry in (self.location.walk() if self.location.children() else ())
            if entry.modified < cutoff and (entry.path.endswith(".part") or vacuumed is None)
        ]
        for path in others:
            (self.location / path).remove()
        return len(vacuumed or ()) + len(others)

    def erase(self, columns: Sequence[str], chosen: Callable[[pa.Table], Mask]) -> int:
        """Destroy the rows that `chosen` picks by those columns. Returns how many the table had."""

        def rewrite(log: DeltaTable | None) -> int:
            files, now, erased = _files(log), int(time.time() * 1000), 0
            kept: list[DataFile] = []
            actions: list[AddAction | RemoveAction] = []
            for name, keys in self.scan(columns, files):
                if (picked := chosen(keys)).any():
                    rows = pq.ParquetFile(pa.BufferReader((self.location / name).read())).read()
                    if len(rest := _plain(rows).filter(~picked)):
                        kept.append(AppendOnlyTable(self.location, rest.schema).write_file(rest))
                    actions.append(RemoveAction(name, True, now, files[name], {}))
                    erased += int(picked.sum())
            if log is not None and actions:
                terms = CommitProperties(max_commit_retries=0)
                actions += _additions(kept)
                log.create_write_transaction(actions, "append", log.schema(), commit_properties=terms)
            return erased

        erased, live = self._log.change(rewrite), self.files()
        # Files that were merged away or never committed hold rows too.
        for name in self.location.children():
            if name.endswith(".parquet") and name not in live:
                [(_, keys)] = self.scan(columns, {name: _READ_WHOLE_BYTES})
                if chosen(keys).any():
                    (self.location / name).remove()
        return erased

    def _add(self, log: DeltaTable | None, files: Sequence[DataFile], overtakings: int) -> None:
        if not files:
            return
        schema, actions = Schema.from_arrow(self.schema), _additions(files)
        terms = CommitProperties(max_commit_retries=overtakings)
        if log is not None:
            stored = {column.name for column in log.schema().fields}
            if newer := [column for column in schema.fields if column.name not in stored]:
                log.alter.add_columns(newer)
            log.create_write_transaction(actions, "append", schema, commit_properties=terms)
            return
        self._log.begin(schema, actions, configuration=_PROPERTIES, commit_properties=terms)


def _files(log: DeltaTable | None) -> dict[str, int]:
    if log is None:
        return {}
    actions = pa.table(log.get_add_actions(flatten=True))
    return dict(zip(actions["path"].to_pylist(), actions["size_bytes"].to_pylist(), strict=True))


def _additions(files: Sequence[DataFile]) -> list[Any]:
    now = int(time.time() * 1000)
    return [
        AddAction(file.name, file.size, {}, now, True, json.dumps({"numRecords": file.rows}))
        for file in files
    ]


def _plain(rows: pa.Table) -> pa.Table:
    """Merged files hold strings and bytes as views, which cannot be filtered."""

    def plain(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_list(kind):
            return pa.list_(plain(kind.value_type))
        if pa.types.is_struct(kind):
            return pa.struct({member.name: plain(member.type) for member in kind})
        return {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}.get(kind, kind)

    return rows.cast(pa.schema({column.name: plain(column.type) for column in rows.schema}))


def _group_rows(rows: int, size: int) -> int:
    return max(1, _ROW_GROUP_BYTES * rows // max(1, size))


def _each[Result](work: Callable[[str, int], Result], files: Mapping[str, int]) -> Iterator[Result]:
    pool = patient_threads(_READERS)
    try:
        yield from pool.map(work, files, files.values())
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
