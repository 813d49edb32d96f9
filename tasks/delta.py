"""An append-only table: Parquet files under a Delta Lake log."""

import json
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
import tenacity
from deltalake import DeltaTable, Schema
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError
from deltalake.transaction import AddAction, CommitProperties, create_table_with_add_actions

from leafcore.errors import ServiceError
from tasks.storage import LocalPath, Location

if TYPE_CHECKING:
    import pyarrow.dataset

_Result = TypeVar("_Result")
_SMALL_BYTES = 16_000_000
_MERGED_BYTES = 128_000_000
_SMALL_FILES_TOLERATED = 40
_ROW_GROUP_BYTES = 32_000_000
# Statistics are of no use for hashes and lists. Frequent checkpoints keep the log quick to open.
_PROPERTIES = {"delta.checkpointInterval": "20", "delta.dataSkippingNumIndexedCols": "0"}


class DataFile(NamedTuple):
    name: str
    size: int
    rows: int


@dataclass(frozen=True)
class Table:
    location: Location
    schema: pa.Schema

    def write_file(self, rows: pa.Table) -> DataFile:
        """Write rows that nobody sees until `commit`. It does not touch the log, so any worker can call it."""
        buffer = pa.BufferOutputStream()
        text = [column.name for column in self.schema if column.type == pa.string()]
        group = max(1, _ROW_GROUP_BYTES * len(rows) // max(1, rows.nbytes))
        rows = rows.select(self.schema.names).cast(self.schema)
        pq.write_table(rows, buffer, use_dictionary=text, write_statistics=text, row_group_size=group)
        content, name = buffer.getvalue().to_pybytes(), f"part-{uuid.uuid4().hex}.parquet"
        (self.location / name).write(content)
        return DataFile(name, len(content), len(rows))

    def commit(self, files: Sequence[DataFile]) -> None:
        """Make all the files visible at once. Doing it twice adds nothing, so a retry is safe."""
        now = int(time.time() * 1000)
        actions = [
            AddAction(file.name, file.size, {}, now, True, json.dumps({"numRecords": file.rows}))
            for file in files
        ]
        schema = Schema.from_arrow(self.schema)

        def attempt() -> None:
            if (log := self._open()) is not None:
                patient = CommitProperties(max_commit_retries=100)
                log.create_write_transaction(actions, "append", schema, commit_properties=patient)
            else:
                uri, options = self.location.uri, self._options()
                create_table_with_add_actions(
                    uri, schema, actions, "error", configuration=_PROPERTIES, storage_options=options
                )

        if files:
            self._retried(attempt)

    def append(self, rows: pa.Table) -> None:
        if len(rows):
            self.commit([self.write_file(rows)])

    def files(self) -> dict[str, int]:
        """Name and size of each file in the table now."""
        log = self._retried(self._open)
        if log is None:
            return {}
        actions = pa.table(log.get_add_actions(flatten=True))
        return dict(zip(actions["path"].to_pylist(), actions["size_bytes"].to_pylist(), strict=True))

    def dataset(self) -> "pyarrow.dataset.Dataset":
        """The rows as they are now, whatever is committed later."""
        from pyarrow import dataset, fs

        filesystem = fs.LocalFileSystem()
        if not isinstance(self.location, LocalPath):
            from tasks import s3

            filesystem = fs.PyFileSystem(fs.FSSpecHandler(s3.filesystem()))
        root, parquet = self.location.uri.removeprefix("s3://"), dataset.ParquetFileFormat()
        fragments = [
            parquet.make_fragment(f"{root}/{name}", filesystem, file_size=size)
            for name, size in self.files().items()
        ]
        return dataset.FileSystemDataset(fragments, self.schema, parquet, filesystem)

    def merge_small_files(self, tolerated: int = _SMALL_FILES_TOLERATED) -> int:
        """Merge if more than `tolerated` files are small. Returns how many files fewer there are."""
        small = sum(size < _SMALL_BYTES for size in self.files().values())
        if small <= tolerated or (log := self._retried(self._open)) is None:
            return 0
        # Losing to another merge is fine: it did the same work.
        with suppress(CommitFailedError):
            done = log.optimize.compact(target_size=_MERGED_BYTES, max_concurrent_tasks=1)
            return int(done["numFilesRemoved"] - done["numFilesAdded"])
        return 0

    def remove_abandoned(self, cutoff: float) -> int:
        """Delete files that have been outside the table since before the time `cutoff`. Returns how many."""
        removed: list[str] = []
        if (log := self._retried(self._open)) is not None:
            hours = -int((cutoff - time.time()) // 3600)
            removed = log.vacuum(hours, dry_run=False, enforce_retention_duration=False, full=True)
        # Vacuuming passes over half-written files, whose names are hidden, and tables that have no log yet.
        for entry in list(self.location.walk()) if self.location.children() else ():
            if entry.modified < cutoff and (entry.path.endswith(".part") or log is None):
                (self.location / entry.path).remove()
                removed.append(entry.path)
        return len(removed)

    def _options(self) -> dict[str, str] | None:
        if isinstance(self.location, LocalPath):
            return None
        from tasks import s3

        return s3.delta_options()

    def _open(self) -> DeltaTable | None:
        if isinstance(self.location, LocalPath) and not self.location.children():
            return None
        try:
            return DeltaTable(self.location.uri, storage_options=self._options())
        except TableNotFoundError:
            return None

    def _retried(self, action: Callable[[], _Result]) -> _Result:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type((DeltaError, OSError)),
            stop=tenacity.stop_after_attempt(5),
            wait=tenacity.wait_random_exponential(0.3),
        )
        try:
            return retrying(action)
        except tenacity.RetryError as error:
            cause = error.last_attempt.exception()
            raise ServiceError(f"{self.location}: the table's log cannot be used: {cause}") from cause
