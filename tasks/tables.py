"""Tables as people save them, in; tables that are safe to open in a spreadsheet, out."""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from leafcore.errors import InputError, suggest
from tasks.delimited import Block, Report, pack_rows
from tasks.table_formats import EXCEL_COLUMNS, EXCEL_ROWS, FORMULA_START, Reading, cell_text, readings
from tasks.zips import READ_ERRORS

type Aliases = Mapping[str, Sequence[str]]

WRITABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".json")
_HEADER_SEARCH_ROWS = 50
_BATCH_ROWS = 8192
_ROW_GROUP_BYTES = 64 << 20


@dataclass(frozen=True)
class Records:
    """A table being read."""

    source: str
    columns: list[str]
    blocks: Iterator[Block]


def read_table(path: Path, wanted: Aliases) -> pa.Table:
    """A CSV, TSV, xlsx or Parquet file as string columns, with null for empty, and `_line`.

    A column headed by a key of `wanted`, or else by the earliest of its aliases, is renamed to that key.
    """

    def refuse(problem: str) -> None:
        raise InputError(problem)

    with open_table(path, wanted, refuse) as records:
        names = list(records.columns)
        for key, position in find_columns(names, wanted).items():
            names[position] = key
        schema = pa.schema([*((name, pa.string()) for name in names), ("_line", pa.int64())])
        batches = [
            pa.record_batch([*map(_null_if_empty, block.columns), block.lines], schema=schema)
            for block in records.blocks
        ]
    return pa.Table.from_batches(batches, schema)


@contextmanager
def open_table(path: Path, wanted: Aliases, report: Report) -> Iterator[Records]:
    """Stream a table from the sheet, separator and header row that show the most `wanted` columns."""
    with reading_errors(path), ExitStack() as stack:
        yield find_records(path.name, readings(path, stack), wanted, report)


@contextmanager
def reading_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (*READ_ERRORS, UnicodeError, pa.ArrowInvalid) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged ({str(error).splitlines()[0]})"
        raise InputError(f"{path} cannot be read: {cause}") from error


def find_records(source: str, ways: Sequence[Reading], wanted: Aliases, report: Report) -> Records:
    headers = [(*found, way) for way in ways if (found := _find_header(way, wanted))]
    if not headers:
        raise InputError(f"{source} is empty; a table needs a row of column names")
    _, line, header, way = max(headers, key=lambda candidate: candidate[0])
    width = max(position for position, cell in enumerate(header, 1) if cell.strip())
    # Notes to the right of the last named column are not part of the table.
    below = (
        (number, cells[:width] if cells and len(cells) <= len(header) else cells)
        for number, cells in way()
        if number > line and cells != header
    )
    return Records(source, _distinct(header[:width]), pack_rows(below, width, 0, source, report))


def _null_if_empty(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(texts, ""), None, texts)


def find_columns(columns: Sequence[str], wanted: Aliases) -> dict[str, int]:
    """The position of each wanted column that is present. Case, accents and punctuation do not count."""
    found = {key: columns.index(key) for key in wanted if key in columns}
    folded = [_fold(column) for column in columns]
    for key, aliases in wanted.items():
        for alias in map(_fold, (key, *aliases)):
            if key not in found and alias in folded and folded.index(alias) not in found.values():
                found[key] = folded.index(alias)
    return found


def _fold(header: str) -> str:
    term = re.sub(r"^(?:https?://\S+/|(?:dwc|dc|dcterms|ac):)", "", header.strip())
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", term).casefold()))


def _find_header(way: Reading, wanted: Aliases) -> tuple[tuple[int, bool, int], int, list[str]] | None:
    """How much the likeliest header row looks like one, its line and its cells."""
    filled = ((line, cells) for line, cells in way() if cells and any(map(str.strip, cells)))
    rows = list(islice(filled, _HEADER_SEARCH_ROWS))
    if not rows:
        return None
    names = {_fold(name) for key, aliases in wanted.items() for name in (key, *aliases)}
    widths = Counter(len(cells) for _, cells in rows)

    def likeness(row: tuple[int, list[str]]) -> tuple[int, bool]:
        return len(names.intersection(map(_fold, row[1]))), sum(bool(cell.strip()) for cell in row[1]) > 1

    line, cells = best = max(rows, key=likeness)
    return (*likeness(best), widths[len(cells)]), line, cells


def _distinct(header: list[str]) -> list[str]:
    names = {"_line": None}
    for position, cell in enumerate(header, 1):
        name = " ".join(cell.split()) or f"column {position}"
        while name in names:
            name = f"{name} ({position})"
        names[name] = None
    return list(names)[1:]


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
