"""The cells of a text, Excel or Parquet file as text, before anything is known of its header."""

import json
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import date, datetime, time
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from leafcore.errors import InputError
from leafflow_tasks.tables.delimited import Row, split_rows
from leafflow_tasks.tables.text import Opener, as_text, encoding_of
from leafflow_tasks.tables.zips import open_zip

type Reading = Callable[[], Iterator[Row]]
"""One way to read a file from its start: with one separator, or one sheet of a workbook."""

_SEPARATORS = ",\t;|"
# What a spreadsheet would run, after any apostrophes that already guard it.
FORMULA_START = r"'*[\s]*[=+\-@]"
_GUARDED = re.compile(f"'{FORMULA_START}")
_MOST_PADDING = 256
EXCEL_ROWS, EXCEL_COLUMNS = 1 << 20, 1 << 14


def readings(path: Path, stack: ExitStack) -> list[Reading]:
    """The ways to read a file, whose kind is told by its first bytes. `stack` closes what they open."""
    with path.open("rb") as stream:
        magic = stream.read(4)
    if magic == b"PAR1":
        return [partial(_parquet_rows, stack.enter_context(pq.ParquetFile(path)))]
    if magic == b"PK\x03\x04":
        return [
            partial(_sheet_rows, sheet, sheet.max_column or 0, path.name) for sheet in _sheets(path, stack)
        ]
    if magic == b"\xd0\xcf\x11\xe0":
        raise InputError(f"{path.name} is an old or password-protected Excel file; save it as .xlsx or CSV")
    return text_readings(lambda: stack.enter_context(path.open("rb")), path.name)


def text_readings(opened: Opener, source: str) -> list[Reading]:
    """One for each separator."""
    encoding = encoding_of(opened, source)
    return [partial(_text_rows, opened, encoding, separator, source) for separator in _SEPARATORS]


def cell_text(value: object) -> str:
    """A typed value as a person would type it: 123 and not 123.0, a date without its midnight."""
    match value:
        case None:
            return ""
        case str():
            return value
        case bool():
            return str(value).lower()
        case float():
            return "" if value != value else str(int(value) if value.is_integer() else value)
        case datetime() if value.time() == time() and value.tzinfo is None:
            return value.date().isoformat()
        case date() | time():
            return value.isoformat()
        case bytes():
            return value.decode(errors="backslashreplace")
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=cell_text)
    return str(value)


def _unguarded(cells: list[str]) -> list[str]:
    if "'" not in "".join(cells):
        return cells
    return [cell[1:] if _GUARDED.match(cell) else cell for cell in cells]


def _text_rows(opened: Opener, encoding: str, separator: str, source: str) -> Iterator[Row]:
    with opened() as stream:
        # In GBIF's downloads a quotation mark is a character like any other.
        quote = "" if stream.read(7) == b"gbifID\t" else '"'
    with as_text(opened(), encoding) as text:
        for line, cells, fault in split_rows(text, separator, quote, source):
            yield Row(line, _unguarded(cells), fault)


def _parquet_rows(file: pq.ParquetFile) -> Iterator[Row]:
    """Lines count as in a spreadsheet, where the header is the first."""
    yield Row(1, list(file.schema_arrow.names))
    line = 1
    for batch in file.iter_batches(4096):
        # Through text, so that a float32 of 0.1 does not become 0.10000000149.
        columns = [c.cast(pa.string()).cast(pa.float64()) if c.type == pa.float32() else c for c in batch]
        for values in zip(*(column.to_pylist() for column in columns), strict=True):
            line += 1
            yield Row(line, [cell_text(value) for value in values])


def _sheets(path: Path, stack: ExitStack) -> list[Any]:
    from openpyxl import load_workbook

    open_zip(path).close()
    # openpyxl warns of each style and extension that it would lose on saving.
    stack.enter_context(warnings.catch_warnings())
    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        book = load_workbook(stack.enter_context(path.open("rb")), read_only=True, data_only=True)
    except MemoryError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file.
        raise InputError(f"{path.name} is not a readable workbook; save it again as .xlsx or CSV") from error
    return [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]


def _sheet_rows(sheet: Any, width: int, source: str) -> Iterator[Row]:
    """Rows padded to the sheet's `width`, as Excel pads them when it saves text."""
    sheet.reset_dimensions()  # Some programs write wrong ones.
    line = 0
    try:
        for line, cells in zip(range(1, EXCEL_ROWS + 1), sheet.iter_rows(), strict=False):
            padding = [""] * min(width - len(cells), _MOST_PADDING)
            yield Row(line, _unguarded([_sheet_text(cell) for cell in cells]) + padding)
    except (SyntaxError, ValueError, LookupError) as error:
        raise InputError(f"{source}, line {line + 1}: the sheet is damaged; save it again") from error


def _sheet_text(cell: Any) -> str:
    if cell.value is None or cell.data_type == "e":
        return ""
    text = cell_text(cell.value)
    # The format 000000 is how a number keeps its leading zeros in Excel.
    if cell.data_type == "n" and text.isdigit() and re.fullmatch("0+", cell.number_format):
        return text.zfill(len(cell.number_format))
    return text
