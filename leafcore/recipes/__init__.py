"""Recipes: which parts turn an image into features, and how a model is trained on them."""

import hashlib
import json
import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from leafcore.descriptors import DESCRIPTORS
from leafcore.errors import RecipeError, suggest
from leafcore.images import VERSION as DECODER_VERSION
from leafcore.parts import Descriptor, Preparation, Segmenter
from leafcore.preparation import PREPARATIONS
from leafcore.segmentation import SEGMENTERS

_BUILT_IN = Path(__file__).parent
_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]*$"
_KEY = re.compile(r"[a-z][a-z0-9_]*")
# Pydantic's words for these are Python's, not TOML's.
_CAUSES = {
    "dict_type": "must be a table, such as {} or { key = value }",
    "list_type": "must be a list in square brackets",
    "tuple_type": "must be a list in square brackets",
    "missing": "is missing",
    "too_short": "needs at least one entry",
    "string_pattern_mismatch": "may hold only ASCII letters, digits, dots, dashes and underscores",
}


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Training(_Table):
    """The steps in front of the classifiers, and the classifiers with the values to tune over."""

    scaling: Literal["standard", "minmax"] = "standard"
    selector: Annotated[
        Literal["nca", "relieff", "mrmr"] | None,
        BeforeValidator(lambda name: None if name == "none" else name),  # TOML has no null.
    ] = None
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
        name = re.sub(r"[^A-Za-z0-9_.]+", "-", path.stem).strip("-_.") or "recipe"
        loaded = parse_recipe({"name": name} | document)
        if path.parent != _BUILT_IN:
            _check_classifiers(loaded.training)
        return loaded
    except OSError as error:
        raise RecipeError(f"{recipe}: cannot be read: {error.strerror}") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise RecipeError(f"{recipe}: not valid TOML in UTF-8: {error}") from error
    except RecipeError as error:
        raise RecipeError(f"{recipe}: {error}") from error


def parse_recipe(document: Mapping[str, Any]) -> Recipe:
    """Check a recipe given as plain data. An error names the key."""
    checked = validate(_Document, document, "")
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


def validate[Model: BaseModel](model: type[Model], table: Mapping[str, Any], prefix: str) -> Model:
    """Build `model` from a table of the recipe whose keys start with `prefix`."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        # A mistyped key also makes the right one go missing; the mistyped one is the news.
        first = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        key = ".".join(map(str, first["loc"]))
        cause = _CAUSES.get(first["type"], first["msg"].removeprefix("Value error, "))
        if first["type"] == "extra_forbidden":
            known = model.model_fields if len(first["loc"]) == 1 else {}
            cause = f"unknown key; {suggest(key, known) if known else 'remove it'}"
        raise RecipeError(f"{prefix}{key}".rstrip(".") + f": {cause}") from error


def _build(methods: Mapping[str, str], table: Mapping[str, Any], prefix: str) -> tuple[Any, dict[str, Any]]:
    settings = dict(table)
    method = str(settings.pop("method", ""))
    if method not in methods:
        cause = f"there is no {method!r}" if method else "is missing"
        raise RecipeError(f"{prefix}method: {cause}; {suggest(method, methods)}")
    part = validate(resolve_name(methods[method]), settings, prefix)
    return part, {"method": method, **part.model_dump(mode="json")}


def _check_classifiers(training: Training) -> None:
    """Now, and not after hours of ingesting. The import is slow, so built-in recipes are spared it."""
    from leafcore.classifiers.learner import candidates

    candidates(training, [*training.classifiers, *training.grids])


def _extend(document: dict[str, Any]) -> dict[str, Any]:
    """Lay a document over the built-in recipe that it extends. A descriptor set to false is left out."""
    parent = str(document.pop("extends"))
    if parent not in built_in_recipes():
        raise RecipeError(f"extends: there is no built-in {parent!r}; {suggest(parent, built_in_recipes())}")
    base = {key: value for key, value in load_recipe(parent).document.items() if key != "name"}
    merged: dict[str, Any] = _merged(base, document)
    if isinstance(descriptors := merged["descriptors"], dict):
        dropped = {key for key in base["descriptors"] if descriptors[key] is False}
        merged["descriptors"] = {key: table for key, table in descriptors.items() if key not in dropped}
    return merged


def _merged(base: Any, change: Any) -> Any:
    """Tables merge key by key, unless they name different methods."""
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return change
    if "method" in base and change.get("method", base["method"]) != base["method"]:
        return change
    return base | {key: _merged(base.get(key), value) for key, value in change.items()}
