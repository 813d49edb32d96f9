"""Writes tables that are safe to open in a spreadsheet."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from leafcore.errors import InputError, suggest
from leafflow_tasks.storage.uris import locate
from leafflow_tasks.tables.formats import (
    EXCEL_COLUMNS,
    EXCEL_ROWS,
    FORMULA_START,
    cell_text,
)

WRITABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".json")
_BATCH_ROWS = 8192
_ROW_GROUP_BYTES = 64 << 20


def check_writable(suffix: str) -> None:
    if suffix.lower() not in WRITABLE_SUFFIXES:
        raise InputError(f"a table cannot be written as {suffix!r}; {suggest(suffix, WRITABLE_SUFFIXES)}")


def write_table(batches: pa.RecordBatchReader | pa.Table, stream: BinaryIO, suffix: str) -> None:
    """Write a batch at a time, in the format that `suffix` names. The stream stays open."""
    check_writable(suffix)
    reader = batches.to_reader(_BATCH_ROWS) if isinstance(batches, pa.Table) else batches
    match suffix.lower():
        case ".csv":
            _write_delimited(reader, stream, ",")
        case ".tsv":
            _write_delimited(reader, stream, "\t")
        case ".xlsx":
            _write_workbook(reader, stream)
        case ".json":
            _write_json(reader, stream)
        case ".parquet":
            _write_parquet(reader, stream)


def _write_parquet(reader: pa.RecordBatchReader, stream: BinaryIO) -> None:
    """Small batches are gathered: with thousands of columns, each row group costs much in the footer."""
    waiting, size = [], 0
    with pq.ParquetWriter(stream, reader.schema, compression="zstd") as writer:
        for batch in reader:
            waiting.append(batch)
            # Each column of a batch also holds some memory of its own.
            if (size := size + batch.nbytes + 256 * batch.num_columns) > _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(waiting))
                waiting, size = [], 0
        writer.write_table(pa.Table.from_batches(waiting, reader.schema))


def _write_workbook(reader: pa.RecordBatchReader, stream: BinaryIO) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, Cell

    table = reader.read_all()
    if len(table) >= EXCEL_ROWS or table.num_columns > EXCEL_COLUMNS:
        raise InputError("the table is larger than a sheet of Excel can be; write .csv or .parquet")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: object) -> object:
        if value is None or isinstance(value, int | float):
            return value
        text = Cell(sheet, 1, 1, ILLEGAL_CHARACTERS_RE.sub("\ufffd", cell_text(value)))
        text.data_type = "s"  # Never a formula.
        return text

    sheet.freeze_panes = "A2"
    sheet.append(list(map(cell, table.column_names)))
    for batch in table.to_batches(_BATCH_ROWS):
        for row in batch.to_pylist():
            sheet.append([cell(_finite(value)) for value in row.values()])
    book.save(stream)


def _write_delimited(reader: pa.RecordBatchReader, stream: BinaryIO, separator: str) -> None:
    names = _for_spreadsheet(pa.array(reader.schema.names, pa.string())).to_pylist()
    types = [_for_spreadsheet(pa.array([], kind)).type for kind in reader.schema.types]
    schema = pa.schema(zip(names, types, strict=True))
    options = pyarrow.csv.WriteOptions(delimiter=separator)
    with pyarrow.csv.CSVWriter(stream, schema, write_options=options) as writer:
        for batch in reader:
            writer.write_batch(pa.record_batch([_for_spreadsheet(column) for column in batch], schema=schema))


def _for_spreadsheet(column: pa.Array) -> pa.Array:
    """Lists become JSON, and text that would run as a formula gets a leading apostrophe."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _for_spreadsheet(column.dictionary_decode())
    if pa.types.is_nested(kind):
        return pa.array([cell_text(_finite(value)) or None for value in column.to_pylist()], pa.string())
    if kind not in (pa.string(), pa.large_string(), pa.string_view()):
        return column
    text = column.cast(pa.string())
    guarded = pc.replace_substring_regex(text, f"^({FORMULA_START})", r"'\1")
    return pc.if_else(pc.match_substring_regex(text, r"^-\d+(\.\d+)?$"), text, guarded)


def _write_json(reader: pa.RecordBatchReader, stream: BinaryIO) -> None:
    stream.write(b"[")
    separator = "\n"
    for batch in reader:
        for row in batch.to_pylist():
            stream.write(
                (separator + json.dumps(_finite(row), ensure_ascii=False, default=cell_text)).encode()
            )
            separator = ",\n"
    stream.write(b"\n]\n")


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@contextmanager
def writing(file: str) -> Iterator[tuple[BinaryIO, str]]:
    """A stream for a user's output file, and the suffix that decides its format."""
    with locate(file).writing() as stream:
        yield stream, PurePath(file).suffix
