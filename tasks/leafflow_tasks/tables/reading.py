"""Reads tables as people save them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from leafcore.errors import InputError
from leafflow_tasks.tables.delimited import Block, Report, Row, pack_rows
from leafflow_tasks.tables.formats import Reading, readings
from leafflow_tasks.tables.zips import READ_ERRORS

type Aliases = Mapping[str, Sequence[str]]
_HEADER_SEARCH_ROWS = 50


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
    """Turn damage that the block meets into an InputError that names the file."""
    try:
        yield
    except (*READ_ERRORS, UnicodeError, pa.ArrowInvalid) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged ({str(error).splitlines()[0]})"
        raise InputError(f"{path} cannot be read: {cause}") from error


def find_records(source: str, ways: Sequence[Reading], wanted: Aliases, report: Report) -> Records:
    """The table below the header that shows the most `wanted` columns, in any of the `ways` to read it."""
    headers = [(*found, way) for way in ways if (found := _find_header(way, wanted))]
    if not headers:
        raise InputError(f"{source} is empty; a table needs a row of column names")
    _, line, header, way = max(headers, key=lambda candidate: candidate[0])
    width = max(position for position, cell in enumerate(header, 1) if cell.strip())
    # Notes to the right of the last named column are not part of the table.
    below = (
        Row(number, cells[:width] if len(cells) <= len(header) else cells, fault)
        for number, cells, fault in way()
        if number > line and cells != header
    )
    return Records(source, _distinct(header[:width]), pack_rows(below, width, 0, source, report))


def _null_if_empty(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(texts, ""), None, texts)


def find_columns(columns: Sequence[str], wanted: Aliases) -> dict[str, int]:
    """The position of each wanted column that is present. Case, accents and punctuation do not count."""
    found = {key: columns.index(key) for key in wanted if key in columns}
    headers = [folded(column) for column in columns]
    for key, aliases in wanted.items():
        for alias in map(folded, (key, *aliases)):
            if key not in found and alias in headers and headers.index(alias) not in found.values():
                found[key] = headers.index(alias)
    return found


def folded(header: str) -> str:
    term = re.sub(r"^(?:https?://\S+/|(?:dwc|dc|dcterms|ac):)", "", header.strip())
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", term).casefold()))


def _find_header(way: Reading, wanted: Aliases) -> tuple[tuple[int, bool, int], int, list[str]] | None:
    """How much the likeliest header row looks like one, its line and its cells."""
    filled = ((line, cells) for line, cells, _ in way() if any(map(str.strip, cells)))
    rows = list(islice(filled, _HEADER_SEARCH_ROWS))
    if not rows:
        return None
    names = {folded(name) for key, aliases in wanted.items() for name in (key, *aliases)}
    widths = Counter(len(cells) for _, cells in rows)

    def likeness(row: tuple[int, list[str]]) -> tuple[int, bool]:
        return len(names.intersection(map(folded, row[1]))), sum(bool(cell.strip()) for cell in row[1]) > 1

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
