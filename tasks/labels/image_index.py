"""Finds the images that a path, a link or a catalogue number stands for."""

import re
import unicodedata
from collections.abc import Sequence
from enum import IntEnum
from typing import TypeAlias
from urllib.parse import unquote

from leafcore.errors import InputError

LINK = re.compile(r"(?:https?|ftp)://", re.IGNORECASE)
_SUFFIX = re.compile(r"\.(?:jpe?g|png|tiff?|jp2|webp|bmp|hei[cf]|dng|cr[23]|nef)$")
_VIEW = re.compile(r"(.+?)(?:[_\- ](?:[a-z]|(\d\d?)|lg|sm|tn|med|web)| ?\(\d\d?\))")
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


Found: TypeAlias = list[tuple[Fit, int]]
"""Images, by their position, each with how it fits."""


class _Groups:
    """Positions by key. A key with one position, the usual case, costs no list."""

    def __init__(self) -> None:
        self._groups: dict[str, int | list[int]] = {}

    def add(self, key: str, position: int) -> None:
        group = self._groups.setdefault(key, position)
        if isinstance(group, list):
            group.append(position)
        elif group != position:
            self._groups[key] = [group, position]

    def __getitem__(self, key: str) -> Sequence[int]:
        group = self._groups.get(key, ())
        return (group,) if isinstance(group, int) else group


class ImageIndex:
    def __init__(self, images: Sequence[str], pattern: str | None) -> None:
        self.images = images
        self._pattern = _compile(pattern) if pattern else None
        self._by_stem, self._by_parent = _Groups(), _Groups()
        self._by_number, self._views = _Groups(), _Groups()
        self._numbered: set[str] = set()
        for position, image in enumerate(images):
            folder, stem, _ = _split(image)
            self._by_stem.add(stem, position)
            if len(self._by_stem[stem]) > 1:
                self._by_parent.add(f"{folder.rpartition('/')[2]}/{stem}", position)
            if number := self._number(position, stem):
                self._by_number.add(_loose(number), position)
                if view := _VIEW.fullmatch(number):
                    self._views.add(_loose(view[1]), position)

    def by_file(self, reference: str) -> Found:
        """The images that fit a path or link best. A path must agree on every folder that both state."""
        link = LINK.match(reference) is not None
        if link:
            reference = unquote(reference.partition("#")[0].partition("?")[0]).rstrip("/")
        folder, stem, suffix = _split(reference.replace("\\", "/"))
        candidates = self._by_stem[stem]
        if not candidates and not link and "%" in reference and unquote(reference) != reference:
            return self.by_file(unquote(reference))
        folders = [part for part in folder.split("/") if part.strip(".")]
        if len(candidates) > 1 and folders and not link:
            candidates = [candidates[0], *self._by_parent[f"{folders[-1]}/{stem}"], *self._at_top(stem)]
        ranked = {}
        for position in candidates:
            image = self.images[position]
            own_folder, _, own_suffix = _split(image)
            own = own_folder.split("/") if own_folder else []
            shared = min(len(own), len(folders))
            agree = own[len(own) - shared :] == folders[len(folders) - shared :]
            if agree or link:
                whole = agree and shared == len(own) and (shared > 0 or not folders)
                fit = Fit.FILE_STEM if suffix != own_suffix else Fit.PATH if whole else Fit.FILE_NAME
                ranked[position] = (-shared * agree, fit, not whole, not reference.endswith(image))
        best = min(ranked.values(), default=None)
        return [(rank[1], position) for position, rank in ranked.items() if rank == best]

    def by_number(self, number: str, institution: str) -> Found:
        """The images named for a catalogue number, with or without the institution's code before it."""
        number, institution = _fold(number), _fold(institution)
        key = _loose(number)
        if (view := _VIEW.fullmatch(number)) and view[2] and self._views[base := _loose(view[1])]:
            self._numbered.add(base)
        found = [(Fit.VIEW, position) for position in self._views[key]]
        for position in self._by_number[key]:
            folder, stem, _ = _split(self.images[position])
            if institution and institution in folder.split("/"):
                found.append((Fit.NUMBER_IN_INSTITUTIONS_FOLDER, position))
            else:
                found.append(
                    (Fit.NUMBER if self._number(position, stem) == number else Fit.NUMBER_RESPELT, position)
                )
        if institution and not number.startswith(institution):
            key = f"{_loose(institution)} {key}"
            found += [(Fit.NUMBER_RESPELT, position) for position in self._by_number[key]]
            found += [(Fit.VIEW, position) for position in self._views[key]]
        return found

    def views_of(self, position: int) -> Found:
        """The images beside this one that add a suffix such as `_a` or `_2` to its name."""
        folder, stem, _ = _split(self.images[position])
        views = self._views[_loose(self._number(position, stem))]
        return [(Fit.VIEW, view) for view in views if _split(self.images[view])[0] == folder]

    def is_own_number(self, position: int) -> bool:
        """Whether a name like `ABC_2` is no view, because `by_number` has met a number like `ABC_1`."""
        view = _VIEW.fullmatch(self._number(position, _split(self.images[position])[1]))
        return bool(view and view[2] and _loose(view[1]) in self._numbered)

    def captured(self, position: int) -> str | None:
        """What the user's pattern takes from an image's name or, failing that, from its path."""
        if self._pattern is None:
            return None
        image = unicodedata.normalize("NFC", self.images[position])
        name = image.rpartition("/")[2]
        texts = (
            (name, name.rpartition(".")[0], image)
            if "/" in self._pattern.pattern
            else (name, name.rpartition(".")[0])
        )
        return next((found[1] for text in texts if (found := self._pattern.search(text))), None)

    def specimen_name(self, position: int) -> str:
        """The image's path less its extension, and less its suffix if it is plainly one of several views."""
        folder, stem, _ = _split(self.images[position])
        if view := _VIEW.fullmatch(stem):
            base = view[1]
            # Acer_1 and Acer_2 are two leaves, unless there is an Acer; 123_a and 123_2 are one sheet.
            lettered = (
                [*self._by_stem[f"{base}_a"], *self._by_stem[f"{base}_b"]] if base[-1].isdigit() else []
            )
            if any(_split(self.images[other])[0] == folder for other in (*self._by_stem[base], *lettered)):
                stem = base
        return f"{folder}/{stem}".lstrip("/")

    def _number(self, position: int, stem: str) -> str:
        return stem if self._pattern is None else _fold(self.captured(position) or "")

    def _at_top(self, stem: str) -> Sequence[int]:
        return self._by_parent[f"/{stem}"]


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
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text).casefold()


def _split(path: str) -> tuple[str, str, str]:
    """Folder, stem and image extension, folded."""
    folder, _, name = _fold(path).rpartition("/")
    suffix = _SUFFIX.search(name)
    return (folder, name[: suffix.start()], suffix[0]) if suffix else (folder, name, "")


def _loose(number: str) -> str:
    """A number without its punctuation and leading zeros: `abc-007` and `abc7` give `abc 7`."""
    return " ".join(_RUNS.findall(number)) or number
