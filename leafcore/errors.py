"""Errors that a user can act on. Each message is one line: the cause, then what to do."""

from collections.abc import Iterable
from difflib import get_close_matches


class LeafflowError(Exception):
    """Base of every error that is not a bug."""


class ImageError(LeafflowError, ValueError):
    """One image cannot be decoded, segmented or measured."""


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
    """The end of a message about a mistyped name: the nearest choice, or else all of them."""
    names = sorted(choices)
    near = get_close_matches(wrong, names, n=1)
    return f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(names)}"
