"""The keys of a recipe, and their checks."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from leafcore.errors import RecipeError, first_problem, suggest

_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]*$"


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Training(_Strict):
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


class Document(_Strict):
    name: str = Field(pattern=_NAME)
    description: str = ""
    subject: Literal["leaf", "sheet"] = "leaf"
    size: int = Field(512, ge=32, le=20_000)
    segmentation: dict[str, Any] = {"method": "plain"}
    preparation: dict[str, Any] = {"method": "crop"}
    descriptors: dict[str, dict[str, Any]] = Field(min_length=1)
    training: dict[str, Any] = {}


def validate[Model: BaseModel](model: type[Model], table: Mapping[str, Any], prefix: str) -> Model:
    """Build `model` from a table of the recipe whose keys start with `prefix`."""

    def describe_unknown(place: list[str]) -> str:
        known = model.model_fields if len(place) == 1 else {}
        return f"unknown key; {suggest(place[0], known) if known else 'remove it'}"

    try:
        return model.model_validate(table)
    except ValidationError as error:
        place, cause = first_problem(error, describe_unknown)
        key = (prefix + ".".join(place)).rstrip(".")
        raise RecipeError(f"{key}: {cause}") from error
