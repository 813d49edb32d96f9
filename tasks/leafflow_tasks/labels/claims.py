"""Records claim images, and the surest claim to each image wins if it has no rival."""

import re
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa

from leafcore.arrays import Array, Mask
from leafflow_tasks.labels.image_index import Fit, ImageIndex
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
_RIVALS_SHOWN, _FEWEST_BY_CHANCE = 4, 20
_BARCODE = re.compile(r"[A-Za-z]+[-_. ]*\d|\d{5}")


class PackedRows:
    """Batches of CLAIM_SCHEMA, compressed: a million records with all their columns take a gigabyte."""

    def __init__(self) -> None:
        self._batches: list[tuple[int, int, bytes]] = []

    def __len__(self) -> int:
        return len(self._batches)

    def append(self, batch: pa.RecordBatch) -> None:
        content = batch.serialize()
        self._batches.append((len(batch), len(content), pa.compress(content, "lz4", asbytes=True)))

    def read(self, chosen: Mask, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for rows, size, content in self._batches:
            kept, chosen = chosen[:rows], chosen[rows:]
            if kept.any():
                batch = pa.ipc.read_record_batch(pa.decompress(content, size, "lz4"), CLAIM_SCHEMA)
                yield batch.select(columns).filter(pa.array(kept))


class Dispute(NamedTuple):
    """Why an image has no record: `rows` disagree, or its `link` or `barcode` leads to a second one."""

    kind: Literal["rows", "link", "barcode"]
    text: str


class Settlement(NamedTuple):
    """`outbid` has the line, key and link of each claim by a record that won no image.

    `unplaced` are the key and link of those whose file may just as well be another link's.
    """

    batches: Callable[[Sequence[str]], Iterator[pa.RecordBatch]]
    images_without_row: list[str]
    disputes: dict[str, Dispute]
    outbid: list[dict[str, Any]]
    unplaced: list[dict[str, Any]]


class Claims:
    def __init__(self, index: ImageIndex) -> None:
        self._index = index
        self._batches = PackedRows()
        self._positions, self._records = array("i"), array("q")
        self._fits, self._by_number, self._by_code = array("b"), array("b"), array("b")

    def add(
        self,
        batch: pa.RecordBatch,
        records: Iterable[int],
        positions: Iterable[int],
        fits: Iterable[int],
        by_number: Iterable[bool],
        by_code: Iterable[bool],
    ) -> None:
        """Rows of CLAIM_SCHEMA, each with its record's place in the block, its image and how that fits.

        `by_number` says whether the image is named for the record's catalogue number, however else it fits,
        and `by_code` whether it shows one of the record's numbers.
        """
        self._records.extend(len(self._batches) << 32 | record for record in records)
        self._positions.extend(positions)
        self._fits.extend(fits)
        self._by_number.extend(by_number)
        self._by_code.extend(by_code)
        self._batches.append(batch)

    def settle(self, source: str, report: Report, misnamed: Mapping[str, str]) -> Settlement:
        """`misnamed` says of some images why their name and their barcode disagree."""
        images = self._index.images
        positions, fits, records = np.array(self._positions), np.array(self._fits), np.array(self._records)
        best = np.full(len(images), max(Fit), np.int8)
        np.minimum.at(best, positions, fits)
        won = fits == best[positions]
        for claim in np.flatnonzero(won & (fits == Fit.VIEW)).tolist():
            won[claim] = not self._index.is_own_number(self._positions[claim])
        outbid = self._read(~np.isin(records, records[won]), "line", "key", "link")
        crossed = self._crossed(won, best)

        contested = won & (np.bincount(positions[won], minlength=len(images))[positions] > 1)
        won &= ~contested
        disputes: dict[int, Dispute] = {}
        unplaced: list[dict[str, Any]] = []
        for position, claims in self._by_image(contested).items():
            by_file = best[position] <= Fit.FILE_STEM
            if problem := _dispute(claims, images[position], by_file):
                disputes[position] = Dispute("rows", f"{source}, {problem}")
                unplaced += claims if by_file and len({claim["link"] for claim in claims}) > 1 else ()
            else:
                won[next((claim for claim in claims if claim["name"]), claims[0])["claim"]] = True
        for position, claims in crossed.items():
            disputes.setdefault(position, Dispute("link", f"{source}, {_crossing(claims, images[position])}"))
        for dispute in disputes.values():
            report(f"{dispute.text}; none of them is used")
        disputes = self._miscoded(won, source, misnamed) | disputes
        won &= ~np.isin(positions, list(disputes))

        unlabelled = np.flatnonzero(np.bincount(positions[won], minlength=len(images)) == 0).tolist()
        return Settlement(
            partial(self._batches.read, won),
            [images[position] for position in unlabelled],
            {images[position]: dispute for position, dispute in disputes.items()},
            outbid,
            unplaced,
        )

    def _crossed(self, won: Mask, best: Array) -> dict[int, list[dict[str, Any]]]:
        """The claims to each file that one record links to, and that is named for another's number."""
        positions, by_number = np.array(self._positions, int), np.array(self._by_number, bool)
        linked = won & (best[positions] <= Fit.FILE_STEM)
        foreign = np.setdiff1d(positions[linked], positions[linked & by_number])
        suspects = np.intersect1d(foreign, positions[by_number & ~won])
        # Short numbers coincide by chance, unless the files are named for their records as a rule.
        if 2 * len(foreign) >= len(np.unique(positions[linked])):
            names = (self._index.images[at].rpartition("/")[2] for at in suspects)
            suspects = suspects[np.fromiter(map(_BARCODE.match, names), bool)]
        return self._by_image(np.isin(positions, suspects) & (won | by_number))

    def _miscoded(self, won: Mask, source: str, misnamed: Mapping[str, str]) -> dict[int, Dispute]:
        """Images that a name or a link gives to one record, and their barcode to another or to none."""
        images, shown = self._index.images, self._index.shown
        if not shown:
            return {}
        positions, fits = np.array(self._positions, int), np.array(self._fits, int)
        named = won & (fits < Fit.BARCODE)
        # One record may have both numbers.
        vouched = set(positions[named & np.array(self._by_code, bool)].tolist())
        disputes = {
            at: Dispute("barcode", misnamed[image])
            for at, image in enumerate(images)
            if image in misnamed and at not in vouched
        }
        crossed = set(np.intersect1d(positions[named], positions[fits == Fit.BARCODE]).tolist()) - vouched
        crossed = {at for at in crossed if not shown[images[at]].confirms_name}
        # Bare numbers of two numberings coincide by chance, and then they do so on most sheets.
        if len(crossed) > _FEWEST_BY_CHANCE and 2 * len(crossed) > sum(
            images[at] in shown for at in positions[named]
        ):
            crossed = {at for at in crossed if not all(map(str.isdigit, shown[images[at]].texts))}
        for at, claims in self._by_image(
            np.isin(positions, list(crossed)) & (named | (fits == Fit.BARCODE))
        ).items():
            owner, *_, coded = sorted(claims, key=lambda claim: not named[claim["claim"]])
            disputes[at] = Dispute(
                "barcode",
                f"{source}, lines {owner['line']}, {coded['line']}: its name or link is that of "
                f"{owner['specimen']} ({owner['verbatim']!r}), but its barcode that of "
                f"{coded['specimen']} ({coded['verbatim']!r})",
            )
        return disputes

    def _by_image(self, chosen: Mask) -> dict[int, list[dict[str, Any]]]:
        claims: dict[int, list[dict[str, Any]]] = defaultdict(list)
        rows = self._read(chosen, "line", "key", "link", "verbatim", "name", "certain", "specimen")
        for claim, row in zip(np.flatnonzero(chosen).tolist(), rows, strict=True):
            claims[self._positions[claim]].append(row | {"claim": claim, "by_number": self._by_number[claim]})
        return claims

    def _read(self, chosen: Mask, *columns: str) -> list[dict[str, Any]]:
        return [row for part in self._batches.read(chosen, columns) for row in part.to_pylist()]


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


def _crossing(claims: list[dict[str, Any]], image: str) -> str:
    linked, *_, numbered = sorted(claims, key=lambda claim: claim["by_number"])
    return (
        f"lines {linked['line']}, {numbered['line']}: {image} is linked to {linked['specimen']} "
        f"({linked['verbatim']!r}) but named for {numbered['specimen']} ({numbered['verbatim']!r})"
    )
