"""Delimited text as numbered rows, where a damaged row costs no other."""

import csv
import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from leafcore.errors import InputError

type Row = tuple[int, list[str] | None]
"""The line on which a row starts, and its cells, or None if its quotes do not pair up."""

type Report = Callable[[str], None]

MAX_LINE = 4 << 20
_BLOCK_CHARACTERS = 2 << 20
_BLOCK_ROWS = 4096
_MOST_LINES_IN_A_CELL = 200


@dataclass(frozen=True)
class Block:
    """Some rows of a table: their lines, and each column as trimmed text that is never null."""

    lines: pa.Array
    columns: list[pa.Array]


def pack_rows(rows: Iterable[Row], width: int, least: int, source: str, report: Report) -> Iterator[Block]:
    """Blocks of `width` columns. A row with more values, or fewer than `least` cells, is reported instead."""

    def even() -> Iterator[tuple[int, list[str]]]:
        for line, cells in rows:
            if cells is None:
                report(f"{source}, line {line}: a quotation mark is not closed")
            elif not any(map(str.strip, cells)):
                continue
            elif len(cells) == width:
                yield line, cells
            elif len(cells) < least or any(map(str.strip, cells[width:])):
                report(
                    f"{source}, line {line}: {len(cells)} values for {width} columns; "
                    "quote a value that holds the separator, and name every column"
                )
            else:
                yield line, cells[:width] + [""] * (width - len(cells))

    kept = even()
    while some := list(islice(kept, _BLOCK_ROWS)):
        lines, cells = zip(*some, strict=True)
        columns = [pa.array(column, pa.string()) for column in zip(*cells, strict=True)]
        yield Block(pa.array(lines, pa.int64()), [pc.utf8_trim_whitespace(column) for column in columns])


def read_blocks(
    stream: TextIO, separator: str, quote: str, width: int, start: int, source: str, report: Report
) -> Iterator[Block]:
    """The rest of a stream, from line `start`, in which every row should have `width` cells.

    Arrow parses a stretch several times faster, but cannot tell on which line a row is unless each has
    its own. Any other stretch is left to `split_rows`.
    """
    names = [str(position) for position in range(width)]
    parse = partial(
        pyarrow.csv.read_csv,
        read_options=pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 26),
        parse_options=pyarrow.csv.ParseOptions(delimiter=separator, quote_char=quote or False),
        convert_options=pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    for text, paired in _stretches(stream, quote, source):
        count, table = text.count("\n"), None
        with suppress(pa.ArrowInvalid):
            table = parse(pa.BufferReader(text.encode())) if paired else None
        if table is not None and table.num_rows == count:
            columns = [pc.utf8_trim_whitespace(column.combine_chunks()) for column in table.columns]
            yield Block(pa.array(np.arange(start, start + count)), columns)
        else:
            rows = split_rows(io.StringIO(text), separator, quote, source, start)
            yield from pack_rows(rows, width, width, source, report)
        start += count


def _stretches(stream: TextIO, quote: str, source: str) -> Iterator[tuple[str, bool]]:
    """Whole lines that end outside a quoted cell if they can, and whether they do."""
    while text := stream.read(_BLOCK_CHARACTERS):
        quotes = text.count(quote) if quote else 0
        for _ in range(_MOST_LINES_IN_A_CELL):
            line = stream.readline(MAX_LINE)
            if len(line) == MAX_LINE:
                raise InputError(f"{source} has a line of over {MAX_LINE:,} characters; is it a table?")
            text += line
            quotes += line.count(quote) if quote else 0
            if quotes % 2 == 0 or len(text) > 2 * MAX_LINE:
                break
        yield text.removesuffix("\n") + "\n", quotes % 2 == 0


def split_rows(stream: TextIO, separator: str, quote: str, source: str, start: int = 1) -> Iterator[Row]:
    """The rows of a stream in universal newline mode. `quote` is "" if cells are never quoted."""
    lines = enumerate(iter(partial(stream.readline, MAX_LINE), ""), start)
    again: deque[tuple[int, str]] = deque()
    taken: list[tuple[int, str]] = []

    def next_line() -> str:
        """Feed the csv module, noting what it takes so that a runaway quote can give its lines back."""
        entry = again.popleft() if again else next(lines, None)
        if entry is None:
            raise csv.Error
        taken.append(entry)
        return entry[1]

    parse = partial(csv.reader, delimiter=separator, quotechar=quote or None, skipinitialspace=True)
    reader = parse(iter(next_line, None), strict=True)
    width = 0
    while entry := again.popleft() if again else next(lines, None):
        number, line = entry
        if len(line) >= MAX_LINE:
            raise InputError(f"{source}, line {number}: longer than {MAX_LINE:,} characters; is it a table?")
        if not quote or quote not in line:
            cells = line.rstrip("\r\n").split(separator)
            width = len(cells)
            yield number, cells
            continue
        again.appendleft(entry)
        taken.clear()
        try:
            cells = next(reader)
            # A stray quote that a later one happens to close has swallowed lines that are whole rows.
            if (
                len(cells) != width > 1
                and len(taken) > 1
                and min(text.count(separator) for _, text in taken) >= width - 1
            ):
                raise csv.Error
        except csv.Error:
            again.extendleft(reversed(taken[1:]))
            # Quotes that pair up within the line are part of the text, as in: "Big" tree.
            paired = line.count(quote) % 2 == 0 and len(line) < csv.field_size_limit()
            yield number, next(parse([line])) if paired else None
        else:
            width = len(cells)
            yield number, cells
