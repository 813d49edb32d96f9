"""What an archive's extensions say about each record: its images, its determinations and their doubts."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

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
from leafflow_tasks.storage.on_disk import DiskDict, DiskGroups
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
        self._by_id = DiskGroups[str, tuple[str, str, Found]]()
        for cells in _blocks(archive, MEDIA, _MEDIA_COLUMNS):
            kinds = map(_is_image, cells.texts("type"), cells.texts("format"), strict=True)
            licences = map(_first, *map(cells.texts, _LICENCES), strict=True)
            links = zip(*map(cells.texts, _LINKS), strict=True)
            for record, is_image, licence, sizes in zip(
                cells.texts("id"), kinds, licences, links, strict=True
            ):
                if record and is_image and any(sizes):
                    link, _, found = look_up(index, [link for link in dict.fromkeys(sizes) if link])
                    # Plain values, which are far quicker to store.
                    self._by_id.add(record, (link, licence, [(int(fit), at) for fit, at in found]))

    def of(self, ids: Sequence[str]) -> Iterator[list[Lookup]]:
        return (list(map(Lookup._make, self._by_id.of(record))) for record in ids)


class History:
    """The determinations of each record that may be its current one, from the identification extension."""

    def __init__(self, archive: Archive) -> None:
        self._by_id = DiskGroups[str, tuple[bool, tuple[Any, ...]]]()
        for cells in _blocks(archive, {HISTORY}, _HISTORY_COLUMNS):
            columns = (*map(cells.texts, ("id", "current")), by_machine(cells), determine(cells))
            for record, flag, machine, determination in zip(*columns, strict=True):
                flagged = _FLAGS.get(flag.lower())
                if record and _says_something(determination) and flagged is not False and not machine:
                    self._by_id.add(record, (bool(flagged), tuple(determination)))

    def current(self, cells: Cells, cores: Sequence[Determination]) -> Iterator[Determination]:
        """The record's own name wins: Symbiota leaves the history as it is when that name is edited."""
        can_doubt = "qualifier" in cells.positions
        for core, rows in zip(cores, map(self._by_id.of, cells.texts("id")), strict=True):
            history = [Determination._make(values) for _, values in rows]
            flagged = list(compress(history, (is_flagged for is_flagged, _ in rows)))
            yield self._choose(core, history, flagged, can_doubt) if rows else core

    def _choose(
        self, core: Determination, history: list[Determination], flagged: list[Determination], can_doubt: bool
    ) -> Determination:
        latest = max(reversed(flagged or history), key=_date)
        if flagged and _date(latest) > _date(core):
            core = core._replace(determined=latest.determined)
        # Symbiota can flag several.
        for same in flagged:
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
        self._doubted = DiskDict(
            (record, None)
            for cells in _blocks(archive, {"Occurrence"}, COLUMNS)
            for record, name, qualifier in zip(
                *map(cells.texts, ("id", "scientific_name", "qualifier")), strict=True
            )
            if casts_doubt(name) or is_doubtful(qualifier)
        )

    def qualified(self, ids: Sequence[str], cores: Iterable[Determination]) -> list[Determination]:
        return [
            core._replace(certain=False) if record in self._doubted else core
            for record, core in zip(ids, cores, strict=True)
        ]


def _date(determination: Determination) -> str:
    return determination.determined or ""


def _blocks(archive: Archive, kinds: Container[str], wanted: Aliases) -> Iterator[Cells]:
    for kind, records in archive.extensions:
        if kind in kinds:
            positions = find_columns(records.columns, wanted)
            yield from (Cells(block, positions) for block in records.blocks)


@lru_cache(maxsize=1024)
def _is_image(kind: str, media_type: str) -> bool:
    return _NOT_AN_IMAGE.search(f"{kind} {media_type}") is None


def _first(*texts: str) -> str:
    return next(filter(None, texts), "")


def _says_something(determination: Determination) -> bool:
    return bool(determination.name) or not is_placeholder(determination.verbatim or "")
