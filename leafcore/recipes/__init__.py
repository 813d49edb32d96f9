"""Recipes: which parts turn an image into features, and how a model is trained on them."""

import hashlib
import json
import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from leafcore.descriptors import DESCRIPTORS
from leafcore.errors import RecipeError, suggest
from leafcore.images import VERSION as DECODER_VERSION
from leafcore.parts import Descriptor, Preparation, Segmenter
from leafcore.preparation import PREPARATIONS
from leafcore.segmentation import SEGMENTERS

_BUILT_IN = Path(__file__).parent
_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]*$"
_Model = TypeVar("_Model", bound=BaseModel)


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Training(_Table):
    """The steps in front of the classifiers, and the classifiers with the values to tune over."""

    scaling: Literal["standard", "minmax"] = "standard"
    selector: Literal["nca", "relieff", "mrmr"] | None = None
    keep: int = Field(1000, ge=1)
    projection: Literal["lda", "none"] = "lda"
    classifiers: list[str] = Field(["lda", "svm", "ann", "knn", "rf", "pnn"], min_length=1)
    grids: dict[str, dict[str, Any]] = {}


class _Document(_Table):
    name: str = Field(pattern=_NAME)
    description: str = ""
    subject: Literal["leaf", "sheet"] = "leaf"
    size: int = Field(512, ge=32, le=20_000)
    segmentation: dict[str, Any] = {"method": "plain"}
    preparation: dict[str, Any] = {"method": "crop"}
    descriptors: dict[str, dict[str, Any]] = Field(min_length=1)
    training: dict[str, Any] = {}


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

    @cached_property
    def fingerprint(self) -> str:
        """Covers all that changes a feature's value, and nothing about training."""
        parts = self.document["descriptors"]
        identity = [
            DECODER_VERSION,
            self.size,
            [self.document["segmentation"]["method"], self.segmenter.identity()],
            [self.document["preparation"]["method"], self.preparation.identity()],
            {key: [parts[key]["method"], part.identity()] for key, part in self.descriptors.items()},
        ]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]

    @cached_property
    def columns(self) -> dict[str, str]:
        """Name and meaning of every feature, in order."""
        return {
            f"{key}_{column}": meaning
            for key, descriptor in self.descriptors.items()
            for column, meaning in descriptor.columns().items()
        }

    @cached_property
    def spans(self) -> dict[str, slice]:
        """The columns of each descriptor."""
        spans, start = {}, 0
        for key, descriptor in self.descriptors.items():
            spans[key] = slice(start, start := start + len(descriptor.columns()))
        return spans


RecipeInput: TypeAlias = str | os.PathLike[str] | Recipe


def built_in_recipes() -> list[str]:
    return sorted(path.stem for path in _BUILT_IN.glob("*.toml"))


def load_recipe(recipe: RecipeInput) -> Recipe:
    """A built-in recipe by name, or a user's by the path of its TOML file."""
    if isinstance(recipe, Recipe):
        return recipe
    path = _BUILT_IN / f"{recipe}.toml" if recipe in built_in_recipes() else Path(recipe)
    if not path.is_file():
        if path.suffix.lower() == ".toml":
            raise RecipeError(f"{recipe}: no such recipe file; check the path")
        raise RecipeError(f"no recipe {str(recipe)!r}: {suggest(str(recipe), built_in_recipes())}")
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if "extends" in document:
            document = _extend(document)
        return parse_recipe({"name": path.stem.replace(" ", "-")} | document)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise RecipeError(f"{recipe}: not valid TOML in UTF-8: {error}") from error
    except RecipeError as error:
        raise RecipeError(f"{recipe}: {error}") from error


def parse_recipe(document: Mapping[str, Any]) -> Recipe:
    """Check a recipe given as plain data. An error names the key."""
    checked = validate(_Document, document, "")
    segmenter, segmentation_table = _build(SEGMENTERS, checked.segmentation, "segmentation.")
    preparation, preparation_table = _build(PREPARATIONS, checked.preparation, "preparation.")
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


def validate(model: type[_Model], table: Mapping[str, Any], prefix: str) -> _Model:
    """Build `model` from a table of the recipe whose keys start with `prefix`."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        # A mistyped key also makes the right one go missing; the mistyped one is the news.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        key = ".".join(map(str, first["loc"]))
        cause = first["msg"]
        if first["type"] == "extra_forbidden":
            cause = f"unknown key; {suggest(key, model.model_fields) if model.model_fields else 'remove it'}"
        raise RecipeError(f"{prefix}{key}".rstrip(".") + f": {cause}") from error


def _build(methods: Mapping[str, str], table: Mapping[str, Any], prefix: str) -> tuple[Any, dict[str, Any]]:
    settings = dict(table)
    method = str(settings.pop("method", ""))
    if method not in methods:
        raise RecipeError(f"{prefix}method: there is no {method!r}; {suggest(method, methods)}")
    part = validate(resolve_name(methods[method]), settings, prefix)
    return part, {"method": method, **part.model_dump(mode="json")}


def _extend(document: dict[str, Any]) -> dict[str, Any]:
    """Lay a document over the built-in recipe that it extends. `descriptors` and `training` merge by key."""
    parent = str(document.pop("extends"))
    if parent not in built_in_recipes():
        raise RecipeError(f"extends: there is no built-in {parent!r}; {suggest(parent, built_in_recipes())}")
    base = {key: value for key, value in load_recipe(parent).document.items() if key != "name"}
    merged = {
        key: base[key] | document[key]
        for key in ("descriptors", "training")
        if isinstance(document.get(key), dict)
    }
    return base | document | merged
