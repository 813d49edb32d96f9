"""What an archive's extensions say about each record: its images, its determinations and their doubts."""

import re
from array import array
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from leafcore.taxa import is_doubtful, is_placeholder, parse_name
from leafflow_tasks.labels.archives import Archive
from leafflow_tasks.labels.columns import COLUMNS, Cells
from leafflow_tasks.labels.determinations import (
    Determination,
    by_machine,
    casts_doubt,
    determine,
)
from leafflow_tasks.labels.image_index import Found, ImageIndex
from leafflow_tasks.labels.links import LINK
from leafflow_tasks.tables.reading import Aliases, find_columns

MEDIA = frozenset({"Multimedia", "Image"})
HISTORY = "Identification"

# Audubon Core's accessURI is the image, while its identifier may be any id; GBIF has only the latter.
_LINKS = ("accessURI", "identifier", "goodQualityAccessURI", "bestQualityAccessURI", "mediumQualityAccessURI")
_LICENCES = ("license", "rights", "WebStatement", "UsageTerms")
_MEDIA_COLUMNS: Aliases = dict.fromkeys(("id", "type", "format", *_LINKS, *_LICENCES), ())
_HISTORY_COLUMNS: Aliases = {
    **{key: aliases for key, aliases in COLUMNS.items() if key != "label"},
    "current": ("identificationIsCurrent", "isCurrent"),
}
_FLAGS = dict.fromkeys(("1", "true", "yes", "y"), True) | dict.fromkeys(("0", "false", "no", "n"), False)
_NOT_AN_IMAGE = re.compile(r"sound|moving|audio/|video/|/pdf|text/", re.IGNORECASE)


class Lookup(NamedTuple):
    """One of a record's media: its link and licence, which may be "", and the images it fits."""

    link: str
    licence: str
    found: Found


def look_up(index: ImageIndex, references: Sequence[str], licence: str = "") -> Lookup:
    """`references` lead to one picture, perhaps in several sizes. The first link is the one to fetch."""
    found = next(filter(None, map(index.by_file, references)), [])
    return Lookup(next(filter(LINK.match, references), ""), licence, found)


class Media:
    """The images of each record, from the multimedia extensions."""

    def __init__(self, archive: Archive, index: ImageIndex) -> None:
        ids = array("q")
        self._links: list[str] = []
        self._licences: list[str] = []
        self._fits, self._positions, self._starts = array("b"), array("i"), array("i", [0])
        for cells in _blocks(archive, MEDIA, _MEDIA_COLUMNS):
            kinds = map(_is_image, cells.texts("type"), cells.texts("format"), strict=True)
            licences = map(_first, *map(cells.texts, _LICENCES), strict=True)
            links = zip(*map(cells.texts, _LINKS), strict=True)
            for record, is_image, licence, sizes in zip(
                cells.texts("id"), kinds, licences, links, strict=True
            ):
                if record and is_image and any(sizes):
                    link, _, found = look_up(index, [link for link in dict.fromkeys(sizes) if link])
                    ids.append(hash(record))
                    self._links.append(link)
                    self._licences.append(licence)
                    for fit, position in found:
                        self._fits.append(fit)
                        self._positions.append(position)
                    self._starts.append(len(self._fits))
        self._by_id = _ById(ids)

    def of(self, ids: Sequence[str]) -> Iterator[list[Lookup]]:
        for rows in self._by_id.rows(ids):
            yield [Lookup(self._links[row], self._licences[row], self._found(row)) for row in rows]

    def _found(self, row: int) -> Found:
        return [
            (self._fits[at], self._positions[at]) for at in range(self._starts[row], self._starts[row + 1])
        ]


class History:
    """The determinations of each record that may be its current one, from the identification extension."""

    def __init__(self, archive: Archive) -> None:
        ids = array("q")
        self._determinations: list[Determination] = []
        self._flagged = array("b")
        self._dates: list[str] = []
        for cells in _blocks(archive, {HISTORY}, _HISTORY_COLUMNS):
            columns = (*map(cells.texts, ("id", "current")), by_machine(cells), determine(cells))
            for record, flag, machine, determination in zip(*columns, strict=True):
                flagged = _FLAGS.get(flag.lower())
                if record and _says_something(determination) and flagged is not False and not machine:
                    ids.append(hash(record))
                    self._determinations.append(determination)
                    self._flagged.append(bool(flagged))
                    self._dates.append(determination.determined or "")
        self._by_id = _ById(ids)

    def current(self, cells: Cells, cores: Sequence[Determination]) -> Iterator[Determination]:
        """The record's own name wins: Symbiota leaves the history as it is when that name is edited."""
        can_doubt = "qualifier" in cells.positions
        for core, rows in zip(cores, self._by_id.rows(cells.texts("id")), strict=True):
            yield self._choose(core, rows, can_doubt) if rows else core

    def _choose(self, core: Determination, rows: list[int], can_doubt: bool) -> Determination:
        flagged = [row for row in rows if self._flagged[row]]
        latest = self._determinations[max(reversed(flagged or rows), key=self._dates.__getitem__)]
        if flagged and (date := max(map(self._dates.__getitem__, flagged))) > (core.determined or ""):
            core = core._replace(determined=date)
        # Symbiota can flag several.
        for same in map(self._determinations.__getitem__, flagged):
            if same.name in (core.name, parse_name(core.verbatim or "").name or ""):
                if same.certain or not core.certain:
                    return core
                # A record with no column for a qualifier could not have shown the doubt.
                return core._replace(
                    certain=can_doubt, rival="its history doubts that" if can_doubt else None
                )
        if _says_something(core):
            return core._replace(rival=f"its history calls {latest.verbatim!r} current") if flagged else core
        return latest._replace(family=latest.family or (core.family if latest.genus == core.genus else None))


class Verbatim:
    """The records of a GBIF download that their publisher doubted, from the rows as they were published."""

    def __init__(self, archive: Archive) -> None:
        self._doubted = {
            record
            for cells in _blocks(archive, {"Occurrence"}, COLUMNS)
            for record, name, qualifier in zip(
                *map(cells.texts, ("id", "scientific_name", "qualifier")), strict=True
            )
            if casts_doubt(name) or is_doubtful(qualifier)
        }

    def qualified(self, ids: Sequence[str], cores: Iterable[Determination]) -> list[Determination]:
        return [
            core._replace(certain=False) if record in self._doubted else core
            for record, core in zip(ids, cores, strict=True)
        ]


class _ById:
    """Rows by the 64-bit hash of their record's id, in a tenth of the memory of a dictionary."""

    def __init__(self, hashes: Sequence[int]) -> None:
        self._order = np.argsort(hashes, kind="stable")
        self._sorted = np.asarray(hashes)[self._order]

    def rows(self, ids: Sequence[str]) -> Iterator[list[int]]:
        hashes = np.fromiter(map(hash, ids), np.int64, len(ids))
        starts, ends = (self._sorted.searchsorted(hashes, side).tolist() for side in ("left", "right"))
        return (self._order[start:end].tolist() for start, end in zip(starts, ends, strict=True))


def _blocks(archive: Archive, kinds: Container[str], wanted: Aliases) -> Iterator[Cells]:
    for kind, records in archive.extensions:
        if kind in kinds:
            positions = find_columns(records.columns, wanted)
            yield from (Cells(block, positions) for block in records.blocks)


@lru_cache(maxsize=1024)
def _is_image(kind: str, media_type: str) -> bool:
    return _NOT_AN_IMAGE.search(f"{kind} {media_type}") is None


@lru_cache(maxsize=1024)
def _first(*texts: str) -> str:
    """Cached, so that a million rows share a few strings."""
    return next(filter(None, texts), "")


def _says_something(determination: Determination) -> bool:
    return bool(determination.name) or not is_placeholder(determination.verbatim or "")
