"""Whether the claims to an image agree, and what speaks against the one that wins."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Literal, NamedTuple

from leafflow_tasks.labels.image_index import Fit, ImageIndex, Shown
from leafflow_tasks.storage.on_disk import DiskGroups, DiskList
from leafflow_tasks.tables.delimited import Report

_RIVALS_SHOWN, _FEWEST_BY_CHANCE = 4, 20
_BARCODE = re.compile(r"[A-Za-z]+[-_. ]*\d|\d{5}")


class Dispute(NamedTuple):
    """Why an image has no record: `rows` disagree, or its `link` or `barcode` leads to a second one."""

    kind: Literal["rows", "link", "barcode"]
    text: str


class Claim(NamedTuple):
    """Of one record to one image. Claims and records are counted from 0, in the table's order.

    `by_number` says whether the image is named for the record's catalogue number, however else it fits,
    and `by_code` whether it shows one of the record's numbers. The rest are its values of CLAIM_SCHEMA.
    """

    number: int
    record: int
    fit: int
    by_number: bool
    by_code: bool
    line: int
    key: str | None
    link: str
    verbatim: str | None
    name: str | None
    certain: bool
    specimen: str


class Objection(NamedTuple):
    """A dispute about an image. A `weak` one may be a coincidence, which only all the images can show."""

    position: int
    dispute: Dispute
    weak: bool = False


class Judge:
    """Looks at one image after another. Its groups are by a claim's number, to keep the table's order."""

    def __init__(self, index: ImageIndex, source: str, misnamed: Mapping[str, str]) -> None:
        self._shown, self._source, self._misnamed = index.shown, source, misnamed
        self.unplaced = DiskGroups[int, Claim]()
        self._of_rows, self._of_links = DiskGroups[int, Objection](), DiskGroups[int, Objection]()
        self._of_names, self._of_codes = DiskList[Objection](), DiskList[Objection]()
        self._linked = self._linked_to_others = self._named_and_shown = 0

    def winner(self, position: int, image: str, claims: list[Claim], best: list[Claim]) -> Claim | None:
        """Of the `best` claims to an image. It holds only if none of the `objections` is about the image."""
        by_file = bool(best) and best[0].fit <= Fit.FILE_STEM
        winner = next((claim for claim in best if claim.name), best[0] if best else None)
        if len(best) > 1 and (problem := _dispute(best, image, by_file)):
            winner = None
            self._of_rows.add(best[0].number, Objection(position, self._about("rows", problem)))
            if by_file and len({claim.link for claim in best}) > 1:
                for claim in best:
                    self.unplaced.add(best[0].number, claim)
        self._linked += by_file
        if by_file and not any(claim.by_number for claim in best):
            self._linked_to_others += 1
            if winner and any(claim.by_number for claim in claims):
                self._check_link(
                    position, image, [it for it in claims if it.by_number or it.fit == best[0].fit]
                )
        if shown := self._shown.get(image):
            self._check_codes(position, image, shown, claims, winner)
        return winner

    def objections(self, report: Report) -> Iterator[Objection]:
        """Those that count, now that all images have been seen. Of several about one image, the last does."""
        yield from self._of_names
        # Bare numbers of two numberings coincide by chance, and then they do so on most sheets.
        crossed = len(self._of_codes)
        by_chance = crossed > _FEWEST_BY_CHANCE and 2 * crossed > self._named_and_shown
        yield from (objection for objection in self._of_codes if not (by_chance and objection.weak))
        # Short numbers coincide by chance, unless the files are named for their records as a rule.
        by_chance = 2 * self._linked_to_others >= self._linked
        for _, objection in chain(self._of_rows.by_key(), self._of_links.by_key()):
            if not (by_chance and objection.weak):
                report(f"{objection.dispute.text}; none of them is used")
                yield objection

    def _check_link(self, position: int, image: str, claims: list[Claim]) -> None:
        """A file that one record links to, and that is named for another's number."""
        linked, *_, numbered = sorted(claims, key=lambda claim: claim.by_number)
        text = (
            f"lines {linked.line}, {numbered.line}: {image} is linked to {linked.specimen} "
            f"({linked.verbatim!r}) but named for {numbered.specimen} ({numbered.verbatim!r})"
        )
        weak = not _BARCODE.match(image.rpartition("/")[2])
        self._of_links.add(claims[0].number, Objection(position, self._about("link", text), weak))

    def _check_codes(
        self, position: int, image: str, shown: Shown, claims: list[Claim], winner: Claim | None
    ) -> None:
        """An image that a name or a link gives to one record, and its barcode to another or to none."""
        owner = winner if winner and winner.fit < Fit.BARCODE else None
        self._named_and_shown += owner is not None
        # One record may have both numbers.
        if owner and owner.by_code:
            return
        if misnamed := self._misnamed.get(image):
            self._of_names.append(Objection(position, Dispute("barcode", misnamed)))
        coded = next((claim for claim in reversed(claims) if claim.fit == Fit.BARCODE), None)
        if owner and coded and not shown.confirms_name:
            text = (
                f"lines {owner.line}, {coded.line}: its name or link is that of {owner.specimen} "
                f"({owner.verbatim!r}), but its barcode that of {coded.specimen} ({coded.verbatim!r})"
            )
            weak = all(map(str.isdigit, shown.texts))
            self._of_codes.append(Objection(position, self._about("barcode", text), weak))

    def _about(self, kind: Literal["rows", "link", "barcode"], text: str) -> Dispute:
        return Dispute(kind, f"{self._source}, {text}")


def _dispute(rivals: list[Claim], image: str, by_file: bool) -> str | None:
    """Records that give one file or link may share it, as on a mixed sheet. A number belongs to one."""
    shown = rivals[:_RIVALS_SHOWN]
    more = f" and {len(rivals) - len(shown)} more" if len(rivals) > len(shown) else ""
    lines = f"lines {', '.join(str(rival.line) for rival in shown)}{more}"

    def listed(column: str, word: str) -> str:
        return f" {word} ".join(dict.fromkeys(repr(getattr(rival, column)) for rival in shown))

    identity = "link" if by_file else "specimen"
    if len({getattr(rival, identity) for rival in rivals} - {""}) > 1:
        return f"{lines}: {image} is ambiguous, as it could be {listed(identity, 'or')}"
    if len({(rival.name, rival.certain) for rival in rivals if rival.name}) > 1:
        return f"{lines}: the rows disagree about {image} ({listed('verbatim', 'against')})"
    return None
