"""What an archive's extensions say about each record: its images and its current determination."""

import re
import sys
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from tasks.labels.archives import Archive
from tasks.labels.columns import COLUMNS
from tasks.labels.determinations import MACHINE, Determination, determine
from tasks.tables import Aliases, Records, find_columns

MEDIA = frozenset({"Multimedia", "Image"})
HISTORY = "Identification"

# Audubon Core's accessURI is the image, while its identifier may be any id; GBIF has only the latter.
_LINKS = ("accessURI", "identifier", "goodQualityAccessURI", "bestQualityAccessURI", "mediumQualityAccessURI")
_LICENCES = ("license", "rights", "WebStatement", "UsageTerms")
_MEDIA_COLUMNS: Aliases = dict.fromkeys(("id", "type", "format", *_LINKS, *_LICENCES), ())
_HISTORY_COLUMNS: Aliases = {
    **{key: aliases for key, aliases in COLUMNS.items() if key != "label"},
    "current": ("identificationIsCurrent", "isCurrent"),
    "date": ("dateIdentified",),
}
_NOT_AN_IMAGE = re.compile(r"sound|moving|audio/|video/|/pdf|text/", re.IGNORECASE)


class Redetermination(NamedTuple):
    """`current` tells one that is flagged so from one that is only the latest."""

    current: bool
    date: tuple[int, ...]
    determination: Determination


def media(archive: Archive) -> Iterator[tuple[str, tuple[str, ...], str | None]]:
    """For each image: its record's id, the link to fetch it by and any to other sizes, and its licence."""
    for kind, records in archive.extensions:
        for row in _rows(records, _MEDIA_COLUMNS) if kind in MEDIA else ():
            links = tuple(dict.fromkeys(filter(None, map(row.get, _LINKS))))
            if links and not _NOT_AN_IMAGE.search(row.get("type", "") + row.get("format", "")):
                licence = next(filter(None, map(row.get, _LICENCES)), None)
                yield row["id"], links, licence and sys.intern(licence)


def redeterminations(archive: Archive) -> dict[str, Redetermination]:
    """By record id, the determination flagged as current or, where there are no flags, the latest."""
    best: dict[str, Redetermination] = {}
    for kind, records in archive.extensions:
        for row in _rows(records, _HISTORY_COLUMNS) if kind == HISTORY else ():
            flag = row.get("current", "").lower()
            if flag in ("0", "false", "no") or row.get("identified_by", "").startswith(MACHINE):
                continue
            found = Redetermination(flag in ("1", "true", "yes"), _date(row.get("date", "")), determine(row))
            earlier = best.get(row["id"])
            if found.determination.verbatim and (earlier is None or found[:2] >= earlier[:2]):
                best[row["id"]] = found
    return best


def current(core: Determination, other: Redetermination | None) -> Determination:
    """The core record holds the current name, unless it has none or the history flags another."""
    if other is None or (core.verbatim and not other.current):
        return core
    found = other.determination
    if found.name == core.name:
        return core if found.certain else core._replace(certain=False)
    return found._replace(family=found.family or (core.family if found.genus == core.genus else None))


@lru_cache(maxsize=1 << 16)
def _date(text: str) -> tuple[int, ...]:
    """Year, month and day of an ISO date, or the year alone of any other."""
    found = re.search(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?", text)
    return tuple(map(int, found.groups("0"))) if found else ()


def _rows(records: Records, wanted: Aliases) -> Iterator[dict[str, str]]:
    positions = list(find_columns(records.columns, wanted).items())
    for _, cells in records.rows:
        row = {key: text for key, position in positions if (text := cells[position].strip())}
        if "id" in row:
            yield row
