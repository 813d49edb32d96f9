"""A checked recipe, built from plain data."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import Any

from leafcore.descriptors import DESCRIPTORS
from leafcore.errors import RecipeError, suggest
from leafcore.parts import BatchedDescriptor, Descriptor, Preparation, Segmenter
from leafcore.preparation import PREPARATIONS
from leafcore.recipes.fingerprint import fingerprints
from leafcore.recipes.schema import Document, Training, validate
from leafcore.segmentation import SEGMENTERS

_KEY = re.compile(r"[a-z][a-z0-9_]*")


@dataclass(frozen=True, eq=False)
class Recipe:
    """A checked recipe. `document` spells out every default, so `parse_recipe` gives the same recipe back."""

    name: str
    subject: str
    size: int
    segmenter: Segmenter
    preparation: Preparation
    descriptors: dict[str, Descriptor]
    training: Training
    document: dict[str, Any]

    @property
    def fingerprint(self) -> str:
        """Names its feature table. It covers all that changes their values, and nothing of training."""
        return self.fingerprints[0]

    @cached_property
    def fingerprints(self) -> list[str]:
        """`fingerprint`, and then those of earlier code, whose features and models are still good."""
        return list(self.segmenter_versions)

    @cached_property
    def segmenter_versions(self) -> dict[str, int]:
        """For each of `fingerprints`."""
        tables = self.document["descriptors"]
        return fingerprints(
            self.size,
            (self.document["segmentation"]["method"], self.segmenter),
            (self.document["preparation"]["method"], self.preparation),
            {key: (tables[key]["method"], part) for key, part in self.descriptors.items()},
        )

    @property
    def runs_network(self) -> bool:
        """Whether a pretrained network describes its images."""
        return any(isinstance(descriptor, BatchedDescriptor) for descriptor in self.descriptors.values())

    @cached_property
    def columns(self) -> dict[str, str]:
        """Name and meaning of every feature, in order."""
        columns = {}
        for key, descriptor in self.descriptors.items():
            for column, meaning in descriptor.columns().items():
                if (name := f"{key}_{column}") in columns:
                    raise RecipeError(f"descriptors.{key}: another descriptor has a {name} too; rename one")
                columns[name] = meaning
        return columns

    @cached_property
    def spans(self) -> dict[str, slice]:
        """The columns of each descriptor."""
        spans, start = {}, 0
        for key, descriptor in self.descriptors.items():
            spans[key] = slice(start, start := start + len(descriptor.columns()))
        return spans


type RecipeInput = str | os.PathLike[str] | Recipe


def parse_recipe(document: Mapping[str, Any]) -> Recipe:
    """Check a recipe given as plain data. An error names the key.

    >>> parse_recipe({"name": "mine", "descriptors": {"glcm": {"level": 8}}})
    Traceback (most recent call last):
    leafcore.errors.RecipeError: descriptors.glcm.level: unknown key; did you mean 'levels'?
    """
    checked = validate(Document, document, "")
    segmenter, segmentation_table = _build(SEGMENTERS, checked.segmentation, "segmentation.")
    preparation, preparation_table = _build(PREPARATIONS, checked.preparation, "preparation.")
    for key in checked.descriptors:
        if not _KEY.fullmatch(key):
            raise RecipeError(f"descriptors.{key}: write a key in lower-case letters, digits and underscores")
    built = {
        key: _build(DESCRIPTORS, {"method": key} | table, f"descriptors.{key}.")
        for key, table in checked.descriptors.items()
    }
    training = validate(Training, checked.training, "training.")
    spelt_out = checked.model_dump() | {
        "segmentation": segmentation_table,
        "preparation": preparation_table,
        "descriptors": {key: table for key, (_, table) in built.items()},
        "training": training.model_dump(),
    }
    descriptors = {key: descriptor for key, (descriptor, _) in built.items()}
    return Recipe(
        checked.name, checked.subject, checked.size, segmenter, preparation, descriptors, training, spelt_out
    )


def _build(methods: Mapping[str, str], table: Mapping[str, Any], prefix: str) -> tuple[Any, dict[str, Any]]:
    settings = dict(table)
    method = str(settings.pop("method", ""))
    if method not in methods:
        cause = f"there is no {method!r}" if method else "is missing"
        raise RecipeError(f"{prefix}method: {cause}; {suggest(method, methods)}")
    part = validate(resolve_name(methods[method]), settings, prefix)
    return part, {"method": method, **part.model_dump(mode="json")}
