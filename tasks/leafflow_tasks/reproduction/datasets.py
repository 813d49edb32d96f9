"""The papers' data sets: the species behind the official file names, and telling a copy from the original."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from posixpath import basename, splitext

from leafcore.taxa import folder_class

# In the order of the official folders, leaf1 to leaf15 (Söderkvist 2001).
_SWEDISH = (
    *("Ulmus carpinifolia", "Acer", "Salix aurita", "Quercus", "Alnus incana", "Betula pubescens"),
    *("Salix alba Sericea", "Populus tremula", "Ulmus glabra", "Sorbus aucuparia", "Salix cinerea"),
    *("Populus", "Tilia", "Sorbus intermedia", "Fagus silvatica"),
)


@dataclass(frozen=True)
class Dataset:
    """`name` is None for a collection that no paper used. `original` means whole and at full size."""

    name: str | None
    original: bool = False


def published_table(name: str) -> list[dict[str, str]]:
    text = (files("leafflow_tasks.reproduction") / "published" / f"{name}.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


def official_species(paths: Sequence[str]) -> tuple[str, list[str]] | None:
    """The data set and each file's species, if all the files are named as in one official download."""
    stems = [splitext(basename(path))[0].lower() for path in paths]
    for name, species_of in (("Flavia", _flavia), ("Swedish", _swedish)):
        species = [found for stem in stems if (found := species_of(stem))]
        if len(species) == len(stems):
            return name, species
    return None


def recognise(paths: Sequence[str], species: Sequence[str], size: tuple[int, int]) -> Dataset:
    """From all the labelled files, the distinct species, and the width and height of one image."""
    named = official_species(paths)
    # Plenty of collections number their files from 1001, so the species must agree too.
    for name, known in (("Flavia", set(_flavia_numbers().values())), ("Swedish", set(_SWEDISH))):
        by_files = named is not None and named[0] == name
        renamed = by_files and len(species) == len(known)
        if renamed or (set(species) <= known and (by_files or len(species) > len(known) / 2)):
            if name == "Flavia":
                return Dataset(name, len(paths) == 1907 and size == (1600, 1200))
            return Dataset(name, len(paths) == 1125 and paths[0].lower().endswith((".tif", ".tiff")))
    if (len(paths), len(species), size) == (1290, 43, (250, 250)):
        return Dataset("D-Leaf", True)
    return Dataset(None)


def _flavia(stem: str) -> str | None:
    return _flavia_numbers().get(stem)


def _swedish(stem: str) -> str | None:
    found = re.fullmatch(r"l([1-9]|1[0-5])nr\d{3}", stem)
    return _SWEDISH[int(found[1]) - 1] if found else None


@cache
def _flavia_numbers() -> dict[str, str]:
    return {
        str(number): folder_class(row["species"])
        for row in published_table("flavia_files")
        for number in range(int(row["first"]), int(row["last"]) + 1)
    }
