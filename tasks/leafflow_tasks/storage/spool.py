"""Arrow rows in a temporary file, for tables that grow with a collection."""

import os
import tempfile
import weakref
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

PART_ROWS = 32_768
_PART_BYTES = 16_000_000


class Spool:
    """Rows are appended, and then read in that order. The file goes when the last reference does.

    >>> numbers = Spool.of(pa.table({"number": range(5)}))
    >>> len(numbers), numbers.slice(1, 2).to_pydict(), list(numbers.values("number"))
    (5, {'number': [1, 2]}, [0, 1, 2, 3, 4])
    """

    def __init__(self, schema: pa.Schema, parts: Iterable[pa.Table] = ()) -> None:
        self.schema = schema
        descriptor, self._path = tempfile.mkstemp(".parquet", "leafflow-")
        os.close(descriptor)
        weakref.finalize(self, _remove, self._path)
        self._writer = pq.ParquetWriter(self._path, schema, compression="lz4")
        self._waiting: list[pa.Table] = []
        self._rows = self._waiting_bytes = 0
        self._starts = [0]
        self._last_read = -1, schema.empty_table()
        for part in parts:
            self.append(part)

    @classmethod
    def of(cls, rows: pa.Table) -> Spool:
        return cls(rows.schema, [rows])

    def __len__(self) -> int:
        return self._rows

    def append(self, rows: pa.Table) -> None:
        if len(rows):
            self._waiting.append(rows)
            self._rows += len(rows)
            self._waiting_bytes += rows.nbytes
        if self._rows - self._starts[-1] >= PART_ROWS or self._waiting_bytes >= _PART_BYTES:
            self._flush()

    @cached_property
    def path(self) -> str:
        """Of the Parquet file, to which nothing can be appended any more."""
        self._flush()
        self._writer.close()
        del self._writer
        return self._path

    def parts(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        with pq.ParquetFile(self.path, pre_buffer=False) as file:
            for number in range(file.num_row_groups):
                yield file.read_row_group(number, columns, use_threads=False)

    def values(self, column: str) -> Iterator[str]:
        for part in self.parts([column]):
            yield from part[0].to_pylist()

    def slice(self, start: int, length: int) -> pa.Table:
        """It is quick if the last slice lay nearby."""
        path, pieces, stop = self.path, [], min(start + length, len(self))
        while start < stop:
            number = bisect_right(self._starts, start) - 1
            if self._last_read[0] != number:
                with pq.ParquetFile(path, pre_buffer=False) as file:
                    self._last_read = number, file.read_row_group(number, use_threads=False)
            pieces.append(self._last_read[1].slice(start - self._starts[number], stop - start))
            start += len(pieces[-1])
        return pa.concat_tables(pieces or [self.schema.empty_table()])

    def sample(self, size: int) -> list[dict[str, Any]]:
        """Up to that many rows, evenly spread."""
        places = np.unique(np.linspace(0, len(self) - 1, size).astype(int)).tolist() if len(self) else []
        return [self.slice(place, 1).to_pylist()[0] for place in places]

    def _flush(self) -> None:
        if self._waiting:
            rows = pa.concat_tables(self._waiting)
            self._waiting, self._waiting_bytes = [], 0
            for start in range(0, len(rows), 2 * PART_ROWS):
                self._writer.write_table(part := rows.slice(start, 2 * PART_ROWS))
                self._starts.append(self._starts[-1] + len(part))


type Rows = pa.Table | Spool


def parts_of(rows: Rows) -> Iterator[pa.Table]:
    if isinstance(rows, Spool):
        return rows.parts()
    return (rows.slice(start, PART_ROWS) for start in range(0, len(rows), PART_ROWS))


def _remove(path: str) -> None:
    with suppress(OSError):
        os.remove(path)
