"""Reads and appends to the workspace's tables a part at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import batched
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from leafflow_tasks.storage.delta import AppendOnlyTable
from leafflow_tasks.tables.rows import completed

_SMALL_BYTES, _FILES_AHEAD = 4_000_000, 32


def scan_parts(
    table: AppendOnlyTable, columns: Sequence[str], files: Mapping[str, int] | None = None
) -> Iterator[tuple[str, pa.Table]]:
    """`table.scan` that holds only a few small files, or one row group of a large one, at a time."""
    files = table.files() if files is None else files
    small = {name: size for name, size in files.items() if size < _SMALL_BYTES}
    for some in batched(small.items(), _FILES_AHEAD, strict=False):
        yield from table.scan(columns, dict(some))
    schema = pa.schema(map(table.schema.field, columns))
    for name in (name for name in files if name not in small):
        file = table.location / name
        footer = file.read_parts(pq.read_metadata)
        for number in range(footer.num_row_groups):
            yield name, completed(file.read_parts(partial(_row_group, footer, number, columns)), schema)


def _row_group(footer: pq.FileMetaData, number: int, columns: Sequence[str], stream: BinaryIO) -> pa.Table:
    file = pq.ParquetFile(stream, metadata=footer, pre_buffer=False)
    return file.read_row_group(number, columns, use_threads=False)


def append_parts(table: AppendOnlyTable, parts: Iterable[pa.Table], **constants: object) -> None:
    """Add all the rows or none. Their other columns are the `constants`, or null."""
    table.commit(
        [table.write_file(completed(part, table.schema, **constants)) for part in parts if len(part)]
    )
