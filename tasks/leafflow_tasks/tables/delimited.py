"""Delimited text as numbered rows, where a damaged row costs no other."""

import csv
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from leafcore.errors import InputError
from leafflow_tasks.tables.text import UNDECODED

type Report = Callable[[str], None]

MAX_LINE = 4 << 20
_BLOCK_ROWS = 4096

# The module's own limit is lower than an outline of a locality can be long.
csv.field_size_limit(MAX_LINE)


class Row(NamedTuple):
    """The line on which a row starts, and its cells. If there is a `fault`, it has none."""

    line: int
    cells: list[str]
    fault: str = ""


@dataclass(frozen=True)
class Block:
    """Some rows of a table: their lines, and each column as trimmed text that is never null."""

    lines: pa.Array
    columns: list[pa.Array]


def pack_rows(rows: Iterable[Row], width: int, least: int, source: str, report: Report) -> Iterator[Block]:
    """Blocks of `width` columns. A row with more values, or fewer than `least` cells, is reported instead."""
    lines: list[int] = []
    # Row after row in one list. Thousands of lists that live on would keep the garbage collector busy.
    packed: list[str] = []
    for line, cells, fault in rows:
        if fault:
            report(f"{source}, line {line}: {fault}")
        elif not any(map(str.strip, cells)):
            continue
        elif len(cells) < least or any(map(str.strip, cells[width:])):
            report(
                f"{source}, line {line}: {len(cells)} values for {width} columns; "
                "quote a value that holds the separator, and name every column"
            )
        else:
            lines.append(line)
            packed += cells if len(cells) == width else cells[:width] + [""] * (width - len(cells))
        if len(lines) == _BLOCK_ROWS:
            yield _block(lines, packed)
            lines, packed = [], []
    if lines:
        yield _block(lines, packed)


def _block(lines: list[int], cells: list[str]) -> Block:
    by_column = np.arange(len(cells)).reshape(len(lines), -1).T.ravel()
    texts = pc.utf8_trim_whitespace(pa.array(cells, pa.string())).take(by_column)
    columns = [texts.slice(start, len(lines)) for start in range(0, len(texts), len(lines))]
    return Block(pa.array(lines, pa.int64()), columns)


def split_rows(stream: TextIO, separator: str, quote: str, source: str, start: int = 1) -> Iterator[Row]:
    r"""The rows of a stream whose first line is number `start`. `quote` is "" if cells are never quoted.

    >>> import io
    >>> [row.cells or row.fault for row in split_rows(io.StringIO('1,"open\n2,shut\n'), ",", '"', "a.csv")]
    ['a quotation mark is not closed', ['2', 'shut']]
    """
    number, width = start, 0
    # The lines of the row being parsed, and those that a runaway quote took and had to give back.
    taken: list[str] = []
    again: deque[str] = deque()

    def lines() -> Iterator[str]:
        while line := again.popleft() if again else stream.readline(MAX_LINE):
            if len(line) >= MAX_LINE:
                raise InputError(
                    f"{source}, line {number}: longer than {MAX_LINE:,} characters; is it a table?"
                )
            taken.append(line)
            yield line

    parse = partial(csv.reader, delimiter=separator, quotechar=quote or None, skipinitialspace=True)
    reader = parse(lines(), strict=True)
    while True:
        try:
            if (cells := next(reader, None)) is None:
                return
            if len(taken) > 1 and len(cells) != width > 1 and _are_whole_rows(taken, separator, width):
                raise csv.Error
            row, width = Row(number, cells), len(cells)
        except csv.Error:
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
            reader = parse(lines(), strict=True)
            # Quotes that pair up within the line are part of the text, as in: "Big" tree.
            paired = taken[0].count(quote) % 2 == 0
            row = (
                Row(number, next(parse(taken)))
                if paired
                else Row(number, [], "a quotation mark is not closed")
            )
        if not (text := "".join(taken)).isascii() and UNDECODED.search(text):
            row = Row(number, [], "it holds bytes that are not of the encoding that the file declares")
        yield row
        number += len(taken)
        taken.clear()


def _are_whole_rows(lines: list[str], separator: str, width: int) -> bool:
    """Then a stray quote has swallowed them, and a later one only happened to close it."""
    return all(line.count(separator) >= width - 1 for line in lines)
