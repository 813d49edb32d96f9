"""Records claim images, and the surest claim to each image wins if it has no rival."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from leafcore.arrays import Mask
from leafflow_tasks.labels.disputes import Claim, Dispute, Judge
from leafflow_tasks.labels.image_index import Fit, ImageIndex
from leafflow_tasks.storage.on_disk import DiskDict, DiskGroups, DiskList
from leafflow_tasks.storage.spool import Spool
from leafflow_tasks.tables.delimited import Report

_TEXTS = (
    *("image", "specimen", "gathering", "occurrence_id", "record_id", "catalog_number", "institution"),
    *("licence", "verbatim", "name", "species", "genus", "family"),
)
SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in _TEXTS),
        ("certain", pa.bool_()),
        *((name, pa.string()) for name in ("rival", "determined", "extra")),
    ]
)
CLAIM_SCHEMA = pa.schema([("line", pa.int64()), ("key", pa.string()), ("link", pa.string()), *SCHEMA])


class Settlement(NamedTuple):
    """`rows` are the claims that won, in SCHEMA. `outbid` are those of the records that won no image.

    `unplaced` are those whose file may just as well be another link's.
    """

    rows: Callable[[], Iterator[pa.Table]]
    images_without_row: DiskList[str]
    disputes: Mapping[str, Dispute]
    outbid: Iterator[Claim]
    unplaced: Iterator[Claim]


class Claims:
    def __init__(self, index: ImageIndex) -> None:
        self._index, self._rows, self._records = index, Spool(SCHEMA), 0
        self._by_image = DiskGroups[int, tuple[Any, ...]]()

    def add(self, rows: pa.Table, marks: Iterable[tuple[int, int, int, bool, bool]]) -> None:
        """Rows of CLAIM_SCHEMA. Each has its image, its record's place in the block, and more of a Claim."""
        values = zip(*(rows[name].to_pylist() for name in Claim._fields[5:]), strict=True)
        first = self._records
        for number, ((position, offset, fit, *named), own) in enumerate(
            zip(marks, values, strict=True), len(self._rows)
        ):
            self._by_image.add(position, (number, first + offset, int(fit), *named, *own))
            self._records = first + offset + 1
        self._rows.append(rows.select(SCHEMA.names))

    def settle(self, source: str, report: Report, misnamed: Mapping[str, str]) -> Settlement:
        """`misnamed` says of some images why their name and their barcode disagree."""
        images, judge = self._index.images, Judge(self._index, source, misnamed)
        # A few bytes for each image and record are all that memory holds.
        winners, placed = np.full(len(images), -1, np.int32), np.zeros(self._records, bool)
        losers = DiskGroups[int, Claim]()
        for position, image in enumerate(images):
            claims = list(map(Claim._make, self._by_image.of(position)))
            best = self._best(position, claims)
            for claim in claims:
                if best and claim.fit == best[0].fit:
                    placed[claim.record] = True
                else:
                    losers.add(claim.number, claim)
            if winner := judge.winner(position, image, claims, best):
                winners[position] = winner.number
        disputes = DiskDict[Dispute]()
        for position, dispute, _ in judge.objections(report):
            disputes[images[position]], winners[position] = dispute, -1
        won = np.zeros(len(self._rows), bool)
        won[winners[winners >= 0]] = True
        return Settlement(
            partial(_chosen_rows, self._rows, won),
            DiskList(compress(images, winners < 0)),
            disputes,
            (claim for _, claim in losers.by_key() if not placed[claim.record]),
            (claim for _, claim in judge.unplaced.by_key()),
        )

    def _best(self, position: int, claims: list[Claim]) -> list[Claim]:
        fit = min((claim.fit for claim in claims), default=None)
        if fit == Fit.VIEW and self._index.is_own_number(position):
            return []
        return [claim for claim in claims if claim.fit == fit]


def _chosen_rows(rows: Spool, chosen: Mask) -> Iterator[pa.Table]:
    for part in rows.parts():
        yield part.filter(chosen[: len(part)])
        chosen = chosen[len(part) :]
