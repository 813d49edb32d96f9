"""Records claim images, and the surest claim to each image wins if it has no rival."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from leafcore.arrays import Mask
from tasks.labels.image_index import Fit, ImageIndex
from tasks.tables import Report

_TEXTS = (
    *("image", "specimen", "gathering", "occurrence_id", "record_id", "catalog_number", "institution"),
    *("licence", "extra", "verbatim", "name", "species", "genus", "family"),
)
SCHEMA = pa.schema([*((name, pa.string()) for name in _TEXTS), ("certain", pa.bool_())])
_PACKED = pa.schema([("line", pa.int64()), ("key", pa.string()), ("link", pa.string()), *SCHEMA])
_BATCH_ROWS = 4096
_RIVALS_SHOWN = 4


class Settlement(NamedTuple):
    """`outbid` has the line, key and link of each claim by a record that lost all its images to surer ones."""

    rows: pa.Table
    images_without_row: list[str]
    outbid: list[dict[str, Any]]


class Claims:
    """Rows are packed into Arrow as they come, since a million of them as objects would not fit."""

    def __init__(self, index: ImageIndex) -> None:
        self._index = index
        self._batches: list[pa.RecordBatch] = []
        self._pending: list[tuple[Any, ...]] = []
        self._positions, self._fits, self._records = array("i"), array("b"), array("i")

    def add(self, line: int, key: str, claims: Iterable[tuple[int, Fit, str, tuple[Any, ...]]]) -> None:
        """One record's claims: the image's position, its fit, the link that led to it, and a row of SCHEMA."""
        record = len(self._records)
        for position, fit, link, row in claims:
            self._positions.append(position)
            self._fits.append(fit)
            self._records.append(record)
            self._pending.append((line, key, link, *row))
            if len(self._pending) == _BATCH_ROWS:
                self._pack()

    def settle(self, source: str, report: Report) -> Settlement:
        self._pack()
        images = self._index.images
        positions, fits, records = np.array(self._positions), np.array(self._fits), np.array(self._records)
        best = np.full(len(images), Fit.VIEW, np.int8)
        np.minimum.at(best, positions, fits)
        won = fits == best[positions]
        for claim in np.flatnonzero(won & (fits == Fit.VIEW)).tolist():
            won[claim] = not self._index.is_own_number(self._positions[claim])
        outbid = self._read(~np.isin(records, records[won]), "line", "key", "link")

        contested = won & (np.bincount(positions[won], minlength=len(images))[positions] > 1)
        won &= ~contested
        rivals: dict[int, list[dict[str, Any]]] = defaultdict(list)
        rows = self._read(contested, "line", "link", "verbatim", "name", "certain", "specimen")
        for claim, row in zip(np.flatnonzero(contested).tolist(), rows, strict=True):
            rivals[self._positions[claim]].append(row | {"claim": claim})
        for position, claims in rivals.items():
            if problem := _dispute(claims, images[position], by_file=best[position] <= Fit.FILE_STEM):
                report(f"{source}, {problem}; it gets no label")
            else:
                won[next((claim for claim in claims if claim["name"]), claims[0])["claim"]] = True

        # In place, so that the rows are never held twice.
        for number in range(len(self._batches)):
            self._batches[number] = self._part(number, won, SCHEMA.names)
        unlabelled = np.flatnonzero(np.bincount(positions[won], minlength=len(images)) == 0).tolist()
        return Settlement(
            pa.Table.from_batches(self._batches, SCHEMA), [images[i] for i in unlabelled], outbid
        )

    def _pack(self) -> None:
        if self._pending:
            self._batches.append(pa.record_batch(list(zip(*self._pending, strict=True)), schema=_PACKED))
            self._pending = []

    def _part(self, number: int, chosen: Mask, columns: Iterable[str]) -> pa.RecordBatch:
        batch, kept = (
            self._batches[number].select(list(columns)),
            chosen[number * _BATCH_ROWS :][:_BATCH_ROWS],
        )
        return batch if kept.all() else batch.filter(pa.array(kept))

    def _read(self, chosen: Mask, *columns: str) -> list[dict[str, Any]]:
        parts = (self._part(number, chosen, columns) for number in range(len(self._batches)))
        return [row for part in parts for row in part.to_pylist()]


def _dispute(rivals: list[dict[str, Any]], image: str, by_file: bool) -> str | None:
    """Records that give one file or link may share it, as on a mixed sheet. A number belongs to one."""
    shown = rivals[:_RIVALS_SHOWN]
    more = f" and {len(rivals) - len(shown)} more" if len(rivals) > len(shown) else ""
    lines = f"lines {', '.join(str(rival['line']) for rival in shown)}{more}"

    def listed(column: str, word: str) -> str:
        return f" {word} ".join(dict.fromkeys(repr(rival[column]) for rival in shown))

    identity = "link" if by_file else "specimen"
    if len({rival[identity] for rival in rivals} - {""}) > 1:
        return f"{lines}: {image} is ambiguous, as it could be {listed(identity, 'or')}"
    if len({(rival["name"], rival["certain"]) for rival in rivals if rival["name"]}) > 1:
        return f"{lines}: the rows disagree about {image} ({listed('verbatim', 'against')})"
    return None
