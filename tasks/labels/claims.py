"""Records claim images, and the surest claim to each image wins if it has no rival."""

from array import array
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tasks.labels.image_index import Fit, ImageIndex
from tasks.tables import Report

_TEXTS = (
    *("image", "specimen", "gathering", "occurrence_id", "record_id", "catalog_number", "institution"),
    *("licence", "extra", "verbatim", "name", "species", "genus", "family"),
)
SCHEMA = pa.schema([*((name, pa.string()) for name in _TEXTS), ("certain", pa.bool_())])
_BATCH_ROWS = 8192
_RIVALS_SHOWN = 4


class _Rival(NamedTuple):
    claim: int
    line: int
    verbatim: str | None
    determination: tuple[str | None, bool]
    specimen: str


class Claims:
    """Rows are packed into Arrow as they come, since a million of them as objects would not fit."""

    def __init__(self, index: ImageIndex) -> None:
        self._index = index
        self._batches: list[pa.RecordBatch] = []
        self._pending: list[tuple[Any, ...]] = []
        self._positions, self._fits, self._lines = array("q"), array("b"), array("q")
        self._keys: list[str] = []

    def add(self, position: int, fit: Fit, line: int, key: str, row: tuple[Any, ...]) -> None:
        """`row` follows SCHEMA, and `key` is what to call the record if it ends up with no image."""
        self._positions.append(position)
        self._fits.append(fit)
        self._lines.append(line)
        self._keys.append(key)
        self._pending.append(row)
        if len(self._pending) == _BATCH_ROWS:
            self._pack()

    def settle(self, source: str, report: Report) -> tuple[pa.Table, list[str], list[tuple[int, str]]]:
        """The winning rows, the images that have none, and the line and key of records that lost all."""
        self._pack()
        images = self._index.images
        positions, fits, lines = np.array(self._positions), np.array(self._fits), np.array(self._lines)
        best = np.full(len(images), Fit.VIEW, np.int8)
        np.minimum.at(best, positions, fits)
        won = fits == best[positions]
        for claim in np.flatnonzero(won & (fits == Fit.VIEW)).tolist():
            won[claim] = not self._index.is_own_number(positions[claim])
        losers = dict.fromkeys(np.flatnonzero(~np.isin(lines, lines[won])).tolist())

        contested: dict[int, list[_Rival]] = defaultdict(list)
        rivals = np.bincount(positions[won], minlength=len(images))
        for claim in np.flatnonzero(won & (rivals[positions] > 1)).tolist():
            contested[positions[claim]].append(self._rival(claim))
            won[claim] = False
        for position, claims in contested.items():
            named = [claim for claim in claims if claim.determination[0]] or claims
            if problem := _dispute(named, images[position], by_file=best[position] <= Fit.FILE_STEM):
                report(f"{source}, {problem}")
            else:
                won[named[0].claim] = True

        for number, batch in enumerate(self._batches):
            kept = won[number * _BATCH_ROWS :][:_BATCH_ROWS]
            self._batches[number] = batch if kept.all() else batch.filter(pa.array(kept))
        unlabelled = np.flatnonzero(np.bincount(positions[won], minlength=len(images)) == 0)
        return (
            pa.Table.from_batches(self._batches, SCHEMA),
            [images[position] for position in unlabelled.tolist()],
            list({(self._lines[claim], self._keys[claim]) for claim in losers}),
        )

    def _pack(self) -> None:
        if self._pending:
            self._batches.append(pa.record_batch(list(zip(*self._pending, strict=True)), schema=SCHEMA))
            self._pending = []

    def _rival(self, claim: int) -> _Rival:
        batch, offset = self._batches[claim // _BATCH_ROWS], claim % _BATCH_ROWS
        verbatim, name, certain, specimen = (
            batch[column][offset].as_py() for column in ("verbatim", "name", "certain", "specimen")
        )
        return _Rival(claim, self._lines[claim], verbatim, (name, certain), specimen)


def _dispute(rivals: list[_Rival], image: str, by_file: bool) -> str | None:
    shown = rivals[:_RIVALS_SHOWN]
    more = f" and {len(rivals) - len(shown)} more" if len(rivals) > len(shown) else ""
    lines = f"lines {', '.join(str(rival.line) for rival in shown)}{more}"
    if not by_file and len({rival.specimen for rival in rivals}) > 1:
        specimens = " or ".join(dict.fromkeys(repr(rival.specimen) for rival in shown))
        return f"{lines}: {image} is ambiguous, as it could be {specimens}; it gets no label"
    if len({rival.determination for rival in rivals}) > 1:
        names = " against ".join(dict.fromkeys(repr(rival.verbatim) for rival in shown))
        return f"{lines}: the rows disagree about {image} ({names}); it gets no label"
    return None
