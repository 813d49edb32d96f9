"""Errors that a user can act on. Each message is one line: the cause, then what to do."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import ValidationError

# Pydantic's words for these are Python's, not TOML's.
_CAUSES = {
    "dict_type": "must be a table, such as {} or { key = value }",
    "list_type": "must be a list in square brackets",
    "tuple_type": "must be a list in square brackets",
    "missing": "is missing",
    "too_short": "needs at least one entry",
    "string_pattern_mismatch": "may hold only ASCII letters, digits, dots, dashes and underscores",
}


class LeafflowError(Exception):
    """Base of every error that is not a bug. `result` is what its run had done by then, if anything."""

    result: Any = None


class ImageError(LeafflowError, ValueError):
    """One image cannot be decoded, segmented or measured."""


class NoPlantError(ImageError):
    """An image was read, but the segmenter finds nothing in it."""


class OutOfMemoryError(ImageError):
    """There was too little memory for an image. That is no fault of the file's, so it is never remembered."""

    def __init__(self, message: str = "there was too little memory for it; it will be tried again") -> None:
        super().__init__(message)


class RecipeError(LeafflowError, ValueError):
    """A recipe is unknown, malformed or needs something that is not installed."""


class TrainingError(LeafflowError, ValueError):
    """The labelled images cannot support a model."""


class ModelError(LeafflowError):
    """A model is missing, damaged or from a newer release."""


class InputError(LeafflowError, ValueError):
    """A path, setting, table or archive cannot be used as given."""


class ServiceError(LeafflowError):
    """Storage, the cluster or the Prefect server is not answering. Running again later may work."""


class TooManyFailures(LeafflowError):
    """A run finished, but too many of its images failed. `result` is what it would have returned."""

    def __init__(self, message: str, result: object = None) -> None:
        super().__init__(message)
        self.result = result


def suggest(wrong: str, choices: Iterable[str]) -> str:
    """The end of a message about a mistyped name: the nearest choice, or else all of them.

    >>> suggest("leef", ["leaf", "sheet"])
    "did you mean 'leaf'?"
    """
    names = sorted(choices)
    near = get_close_matches(wrong, names, n=1)
    return f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(names)}"


def first_problem(
    error: ValidationError, describe_unknown: Callable[[list[str]], str] | None = None
) -> tuple[list[str], str]:
    """The path to the first key that pydantic refused, and why. `describe_unknown` words a mistyped key."""
    # A mistyped key also makes the right one go missing; the mistyped one is the news.
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    place = [str(part) for part in problem["loc"]]
    if describe_unknown and problem["type"] == "extra_forbidden":
        return place, describe_unknown(place)
    return place, _CAUSES.get(problem["type"], problem["msg"].removeprefix("Value error, "))
