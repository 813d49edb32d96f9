"""Reads and appends to the workspace's tables a part at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import pyarrow as pa

from leafflow_tasks.storage.delta import AppendOnlyTable
from leafflow_tasks.tables.rows import completed

_BYTES_AHEAD = 128_000_000


def scan_parts(
    table: AppendOnlyTable, columns: Sequence[str], files: Mapping[str, int] | None = None
) -> Iterator[tuple[str, pa.Table]]:
    """`table.scan` that reads ahead only as many files as make up a merged one."""
    some: dict[str, int] = {}
    ahead = 0
    for name, size in (table.files() if files is None else files).items():
        if ahead + size > _BYTES_AHEAD:
            yield from table.scan(columns, some)
            some, ahead = {}, 0
        some[name], ahead = size, ahead + size
    yield from table.scan(columns, some)


def append_parts(table: AppendOnlyTable, parts: Iterable[pa.Table], **constants: object) -> None:
    """Add all the rows or none. Their other columns are the `constants`, or null."""
    table.commit(
        [table.write_file(completed(part, table.schema, **constants)) for part in parts if len(part)]
    )
