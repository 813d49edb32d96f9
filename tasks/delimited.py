"""Delimited text as numbered rows, where a damaged row costs no other."""

import csv
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import TextIO, TypeAlias

from leafcore.errors import InputError

Row: TypeAlias = tuple[int, list[str] | None]
"""The line on which a row starts, and its cells, or None if its quotes do not pair up."""

MAX_LINE = 4 << 20


def split_rows(stream: TextIO, separator: str, quote: str, source: str) -> Iterator[Row]:
    """The rows of a stream in universal newline mode. `quote` is "" if cells are never quoted."""
    lines = enumerate(iter(partial(stream.readline, MAX_LINE), ""), 1)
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
        if len(line) == MAX_LINE:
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
