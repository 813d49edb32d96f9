"""The barcodes that a collection's sheets show, and whether the files' names agree with them."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from leafflow_tasks.labels.image_index import ImageIndex, Shown, number_key
from leafflow_tasks.labels.links import LINK
from leafflow_tasks.storage.on_disk import DiskDict, DiskList
from leafflow_tasks.storage.spool import Spool
from leafflow_tasks.store.catalogue import Snapshot, hashes_of
from leafflow_tasks.store.collections import Collection

CAMERA_NAME = re.compile(
    r"(?:_?(?:im?g|mg|dsc[nf]?|pict?|dcp|scan|image|photo|file|pxl|sheet)[-_ ]?\d)", re.IGNORECASE
)
# A number as herbaria print them, and what cameras and people add after it.
_NUMBER = re.compile(r"((?:[^\W\d_]+[-_. ]*){0,2}?)(\d{4,})(?:[-_ (].*)?")
_FEWEST_FOR_A_RULE = 3


@dataclass(frozen=True)
class Barcodes:
    """By path: `shown` has those that are not just the file's name, and `misnamed` why they conflict."""

    shown: Mapping[str, Shown] = field(default_factory=dict)
    misnamed: Mapping[str, str] = field(default_factory=dict)


def stored_barcodes(
    current: Snapshot, collection: Collection, images: Spool, readings: Spool | None
) -> Barcodes:
    """Of the LISTED rows whose files have been read since they last changed."""
    if not readings:
        return Barcodes()
    current.attach("readings", readings, distinct="sha256")
    coded = current.spool(
        """SELECT row, texts FROM hashed JOIN (
               SELECT sha256, list_transform(barcodes, lambda code: code.text) AS texts
               FROM readings WHERE len(barcodes) > 0) USING (sha256)""",
        hashed=hashes_of(current, images, collection.name),
    )
    parts = current.parts("SELECT path, texts FROM listed JOIN coded USING (row)", listed=images, coded=coded)
    sheets = (pair for part in parts for pair in zip(*part.to_pydict().values(), strict=True))
    return compare_with_names(sheets, collection.pattern)


def compare_with_names(sheets: Iterable[tuple[str, list[str]]], pattern: str | None) -> Barcodes:
    """`sheets` are paths, each with the texts of its barcodes.

    >>> found = compare_with_names([("K0012.jpg", ["K0013"]), ("IMG_0012.jpg", ["K0012"])], None)
    >>> dict(found.misnamed)
    {'K0012.jpg': 'it is named for K0012, but its barcode is K0013'}
    """
    number_in = ImageIndex([], pattern).number_in
    shown, misnamed, numbered = DiskDict[Shown](), DiskDict[str](), DiskList[tuple[str, str]]()
    agreeing = 0
    for path, texts in sheets:
        name = number_in(path) or path.rpartition("/")[2].rpartition(".")[0]
        is_number = not CAMERA_NAME.match(name)
        others = [text for text in texts if not (is_number and repeats(name, text))]
        agreeing += len(others) < len(texts)
        # Even a name that repeats its code may not be the number that the record has.
        if others or number_key(name) != number_key(texts[0]) or len(texts) > 1:
            keys = frozenset(number_key(number) for text in texts for number in numbers_in(text))
            shown[path] = Shown(texts, keys, confirms_name=len(others) < len(texts))
        if is_number and others == texts and _NUMBER.fullmatch(name):
            numbered.append((path, name))
    # Where names are another numbering, such as a portal's, only one of the barcodes' own series is wrong.
    named_for_codes = agreeing >= _FEWEST_FOR_A_RULE and agreeing > len(numbered)
    for path, name in numbered:
        texts = [text for text in shown[path].texts if not LINK.match(text)]
        series = _series(name)
        alike = any(_series(text) == series for text in texts)
        unmistakable = bool(series[0]) or len(numbered) <= max(agreeing, _FEWEST_FOR_A_RULE)
        if texts and (named_for_codes or (alike and unmistakable)):
            misnamed[path] = f"it is named for {name}, but its barcode is {' and '.join(texts)}"
    return Barcodes(shown, misnamed)


def repeats(name: str, text: str) -> bool:
    """Whether a file's name is a barcode's number, but for punctuation, zeros, a prefix or a suffix.

    >>> [repeats(name, "NY 0123") for name in ("ny123_a", "Viola_NY0123", "0123", "NY1234", "K123")]
    [True, True, True, False, False]
    """
    own = number_key(name)
    return any(
        f" {key} " in f" {own} " or f" {key}".endswith(f" {own}") for key in map(number_key, numbers_in(text))
    )


def numbers_in(text: str) -> list[str]:
    """The numbers that a barcode may stand for. A URL ends in one, or has it in its query."""
    numbers = [text]
    if LINK.match(text):
        with suppress(ValueError):
            parts = urlsplit(text)
            numbers += [
                unquote(parts.path.rstrip("/").rpartition("/")[2]),
                *dict(parse_qsl(parts.query)).values(),
            ]
    elif framed := re.fullmatch(r"[A-D](\d{4,})[A-D]", text):
        numbers.append(framed[1])  # Codabar's start and stop.
    return [number for number in numbers if number is text or re.search(r"\d{3}", number)]


def _series(number: str) -> tuple[str, int]:
    """Its letters, and how many digits it has."""
    parts = _NUMBER.fullmatch(number.strip())
    return ("".join(filter(str.isalpha, parts[1])).lower(), len(parts[2])) if parts else ("", 0)
