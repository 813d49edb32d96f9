"""Finds the images that a path, a link or a catalogue number stands for."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple
from urllib.parse import unquote

from leafcore.errors import InputError
from leafcore.images.decoding import SUFFIXES
from leafflow_tasks.labels.links import LINK, MARK, file_names, is_generic, mark_of
from leafflow_tasks.storage.on_disk import DiskDict, DiskGroups, DiskList

# A table may still name the camera's file.
_SUFFIXES = frozenset(suffix[1:] for suffix in SUFFIXES) | {"dng", "cr2", "cr3", "nef"}
# `IMG_0001 (2)` is no view, but another photograph that came by the same name.
_VIEW = re.compile(
    r"(?!_?(?:im?g|mg|dsc[nf]?)_?\d+ ?\(\d+\)$)(.+?)"
    # Symbiota adds the time of the upload.
    r"(?:_1\d{9}(?:_lg|_tn|_web)?|[_\- ](?:[a-z]|\d\d?|lg|sm|tn|med|web)|\(\d\d?\))"
)
_NUMBERED = re.compile(r"(.+)[_\- ]\d\d?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[,. ']\d{3})+")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d+", re.IGNORECASE)
_RUNS = re.compile(r"[^\W\d_]+|[1-9]\d*|0(?!\d)")


class Fit(IntEnum):
    """How a record names an image, from the surest way to the loosest."""

    PATH = 0
    FILE_NAME = 1
    FILE_STEM = 2
    NUMBER_IN_INSTITUTIONS_FOLDER = 3
    NUMBER = 4
    NUMBER_RESPELT = 5
    OTHER_NUMBER = 6
    VIEW = 7
    BARCODE = 8
    BARCODE_OF_OTHER_NUMBER = 9


class Shown(NamedTuple):
    """The `texts` of a sheet's barcodes, and the `number_key` of all that they may stand for."""

    texts: list[str]
    keys: frozenset[str]
    confirms_name: bool


type Found = list[tuple[int, int]]
"""The Fit and the position of each of some images."""


class ImageIndex:
    """`shown` has the barcodes of some of the images. Its groups hold positions in `images`."""

    def __init__(
        self, images: Iterable[str], pattern: str | None, shown: Mapping[str, Shown] | None = None
    ) -> None:
        self.images, self.shown = DiskList[str](), shown or {}
        self._pattern = _compile(pattern) if pattern else None
        self._by_stem, self._by_parent, self._by_number, self._views, self._by_mark, self._by_code = (
            DiskGroups[str, int]() for _ in range(6)
        )
        self._numbered = DiskDict[None]()
        for position, image in enumerate(images):
            self._add(position, image)
        last = None
        for stem, position in self._by_stem.by_key():
            if stem == last:
                folder = _split(self.images[position])[0]
                self._by_parent.add(f"{folder.rpartition('/')[2]}/{stem}", position)
            last = stem

    def _add(self, position: int, image: str) -> None:
        stem = _split(image)[1]
        self.images.append(image)
        self._by_stem.add(stem, position)
        if marked := MARK.search(stem):
            self._by_mark.add(marked[1], position)
        if shown := self.shown.get(image):
            for key in shown.keys:
                self._by_code.add(key, position)
        if number := self._number(image, stem):
            self._by_number.add(_loose(number), position)
            if view := _VIEW.fullmatch(number):
                self._views.add(_loose(view[1]), position)

    def _by_link(self, link: str) -> Found:
        """The images with a link's file name. Its folders only choose among namesakes."""
        if self._by_mark and (marked := self._by_mark.of(mark_of(link))):
            return [(Fit.PATH, position) for position in marked]
        for name in file_names(link):
            folder, stem, suffix = _split(name)
            if not self._has_stem(stem):
                continue
            if not is_generic(stem):
                found = self._best(self._near(folder, stem), folder, suffix, link)
                return found or [(Fit.FILE_STEM, position) for position in self._by_stem.of(stem)]
            # Only its folders can tell which `original.jpg` a file is.
            inside = [at for at in self._near(folder, stem) if "/" in self.images[at]]
            if "?" not in link and (found := self._best(inside, folder, suffix, link)):
                return found
        return []

    def has_name(self, name: str) -> bool:
        return self._has_stem(_split(name)[1])

    def _has_stem(self, stem: str) -> bool:
        return bool(self._by_stem.of(stem, most=2))

    def by_file(self, reference: str) -> Found:
        """The images that fit a link or a path best. A path must agree on every folder that both state."""
        if LINK.match(reference):
            return self._by_link(reference)
        folder, stem, suffix = _split(reference.replace("\\", "/"))
        if not self._has_stem(stem):
            return self.by_file(unquote(reference)) if unquote(reference) != reference else []
        candidates = self._near(folder, stem) if folder.strip("./") else self._by_stem.of(stem)
        return self._best(candidates, folder, suffix, reference)

    def by_number(self, number: str, institution: str) -> Found:
        """The images named for a catalogue number, with or without the institution's code before it."""
        number, institution = _fold(number), _fold(institution)
        key = _loose(number)
        found: Found = []
        if self._views and (view := _NUMBERED.fullmatch(number)) and self._views.of(base := _loose(view[1])):
            self._numbered[base] = None
        for position in self._by_number.of(key):
            folder, stem, _ = _split(image := self.images[position])
            fit = Fit.NUMBER if self._number(image, stem) == number else Fit.NUMBER_RESPELT
            found.append(
                (
                    Fit.NUMBER_IN_INSTITUTIONS_FOLDER
                    if institution in folder.split("/") and institution
                    else fit,
                    position,
                )
            )
        found += self._views_of(key)
        if institution and not number.startswith(institution):
            key = f"{_loose(institution)} {key}"
            found += [(Fit.NUMBER_RESPELT, position) for position in self._by_number.of(key)]
            found += self._views_of(key)
        return found

    def by_barcode(self, number: str, institution: str) -> set[int]:
        """The images that show a number. Either may have the institution's code before it."""
        if not self._by_code or not number:
            return set()
        key, code = number_key(number), number_key(institution)
        keys = (key, f"{code} {key}", key.removeprefix(f"{code} ")) if institution else (key,)
        return {position for key in keys for position in self._by_code.of(key)}

    def by_identifier(self, identifier: str) -> Found:
        """The images named for an occurrence id."""
        return [
            (Fit.OTHER_NUMBER, at) for at in self._by_stem.of(identifier.lower().removeprefix("urn:uuid:"))
        ]

    def views_beside(self, position: int) -> Found:
        """The images in this one's folder that add a suffix such as `_a` or `_2` to its name."""
        if not self._views:
            return []
        views = self._views_of(_loose(self._number_at(position)))
        return views and [view for view in views if self._are_neighbours(view[1], position)]

    def is_own_number(self, position: int) -> bool:
        """Whether a name like `ABC_2` is no view, because `by_number` has met a number like `ABC_1`."""
        view = self._numbered and _NUMBERED.fullmatch(self._number_at(position))
        return bool(view and _loose(view[1]) in self._numbered)

    def captured(self, position: int) -> str | None:
        return self.number_in(self.images[position])

    def number_in(self, image: str) -> str | None:
        """What the user's pattern takes from an image's name or, failing that, from its path."""
        if self._pattern is None:
            return None
        image = unicodedata.normalize("NFC", image)
        name = image.rpartition("/")[2]
        texts = (name, name.rpartition(".")[0], image if "/" in self._pattern.pattern else "")
        return next((found[1] for text in texts if (found := self._pattern.search(text))), None)

    def specimen_name(self, position: int) -> str:
        folder, stem, _ = _split(self.images[position])
        return _specimen_name(
            folder,
            stem,
            lambda other: any(self._are_neighbours(at, position) for at in self._near(folder, other)),
        )

    def _near(self, folder: str, stem: str) -> Sequence[int]:
        """The images with this stem that could lie in this folder, without a look at all the others."""
        everywhere = self._by_stem.of(stem, most=2)
        if len(everywhere) < 2:
            return everywhere
        inside = self._by_parent.of(f"{folder.rpartition('/')[2]}/{stem}")
        return [everywhere[0], *inside, *self._by_parent.of(f"/{stem}")]

    def _best(self, candidates: Sequence[int], folder: str, suffix: str, reference: str) -> Found:
        if not candidates:
            return []
        folder = "/" + folder.removeprefix("./").strip(".")
        ranked = {}
        for position in candidates:
            own, _, own_suffix = _split(self.images[position])
            whole = folder.endswith(f"/{own}")
            if whole or not own or folder == "/" or own.endswith(folder):
                fit = Fit.FILE_STEM if suffix != own_suffix else Fit.PATH if whole else Fit.FILE_NAME
                shared = min(len(own) + 1, len(folder))
                ranked[position] = (-shared, fit, not whole, not reference.endswith(self.images[position]))
        best = min(ranked.values()) if ranked else None
        return [(rank[1], position) for position, rank in ranked.items() if rank == best]

    def _views_of(self, key: str) -> Found:
        return [(Fit.VIEW, position) for position in self._views.of(key)]

    def _are_neighbours(self, one: int, other: int) -> bool:
        return self.images[one].rpartition("/")[0] == self.images[other].rpartition("/")[0]

    def _number(self, image: str, stem: str) -> str:
        return MARK.sub("", stem) if self._pattern is None else _fold(self.number_in(image) or "")

    def _number_at(self, position: int) -> str:
        return self._number(image := self.images[position], _split(image)[1])


def shared_stem(image: str) -> str:
    """What an image's name has in common with all that `specimen_names` looks at for it.

    >>> [shared_stem(name) for name in ("x/V01_2_a.jpg", "x/v01_2.tif", "x/V01.jpg")]
    ['v01', 'v01', 'v01']
    """
    stem = _split(image)[1]
    while (view := _VIEW.fullmatch(stem)) and view[1].rstrip():
        stem = view[1].rstrip()
    return stem


def specimen_names(neighbours: Sequence[str]) -> list[str]:
    """`ImageIndex.specimen_name` for the images of one folder, without the cost of an index."""
    parts = list(map(_split, neighbours))
    is_there = {stem for _, stem, _ in parts}.__contains__
    return [_specimen_name(folder, stem, is_there) for folder, stem, _ in parts]


def _specimen_name(folder: str, stem: str, is_there: Callable[[str], bool]) -> str:
    """An image's path less its extension, and less its suffix if it is plainly one of several views."""
    if view := _VIEW.fullmatch(stem):
        base = view[1].rstrip() or stem
        # Acer_1 and Acer_2 are two leaves, and so are V01_1 and V01_2 unless there is a V01 or V01_a.
        lettered = (f"{base}_a", f"{base}_b") if base[-1].isdigit() else ()
        if (lettered or stem[-1].isalpha()) and any(map(is_there, (base, *lettered))):
            stem = base
    return f"{folder}/{stem}".lstrip("/")


def _compile(pattern: str) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise InputError(f"the pattern '{pattern}' is not a regular expression: {error}") from error
    if not compiled.groups:
        raise InputError(
            f"the pattern '{pattern}' needs brackets round the catalogue number, as in '^(\\d+)_'"
        )
    return compiled


def _fold(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def _split(path: str) -> tuple[str, str, str]:
    """Folder, stem and image extension, folded."""
    folder, _, name = _fold(path).rpartition("/")
    stem, dot, suffix = name.rpartition(".")
    return (folder, stem, suffix) if dot and suffix in _SUFFIXES else (folder, name, "")


def number_key(number: str) -> str:
    """The same for all ways of writing a number."""
    return _loose(_fold(number))


def _loose(number: str) -> str:
    """A number without its punctuation and leading zeros: `abc-007` and `abc7` give `abc 7`."""
    return " ".join(_RUNS.findall(ungrouped(number))) or number


def ungrouped(number: str) -> str:
    """Without the thousands separators that a spreadsheet may have added."""
    return "".join(filter(str.isdigit, number)) if _THOUSANDS.fullmatch(number) else number


def is_rounded(number: str) -> bool:
    """Whether a spreadsheet has saved it in exponent form, as 1.23457E+11, and so lost its last digits."""
    return "+" in number and _ROUNDED.fullmatch(number) is not None
