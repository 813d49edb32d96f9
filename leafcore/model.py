"""A trained model: images or features in, ranked species out."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from leafcore.arrays import Array
from leafcore.errors import ImageError, InputError
from leafcore.extraction import extract, name_of
from leafcore.images import ImageInput
from leafcore.predictors import Novelty, Pipeline, Projection, chunks, squared_distances
from leafcore.recipes import Recipe

KEEP_KNOWN = 0.95


@dataclass(frozen=True)
class Ranked:
    species: str
    probability: float


@dataclass(frozen=True)
class Similar:
    """A training image, and its distance in units of the spread within a species."""

    source: str
    species: str
    distance: float


@dataclass(frozen=True)
class Identification:
    """One answer. `species` is None unless `status` is "identified"; `reason` says why an image failed.

    `confidence` is the probability of `top[0]`, if the leaf is of a species that the model knows.
    `familiarity` is the share of known leaves that looked stranger in cross-validation.
    """

    source: str
    status: Literal["identified", "unknown", "failed"]
    species: str | None = None
    confidence: float | None = None
    familiarity: float | None = None
    top: list[Ranked] = field(default_factory=list)
    similar: list[Similar] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)
    reason: str | None = None


@dataclass(eq=False)
class Gallery:
    """Training images as points, for finding the most similar ones. `sources` is UTF-8, split at NUL."""

    projection: Projection
    points: Array
    labels: Array
    sources: Array


@dataclass(eq=False)
class Weights:
    """All that training learnt. `novelty_levels` are evenly spaced quantiles of out-of-fold novelty."""

    pipeline: Pipeline
    novelty: Novelty
    novelty_levels: Array
    gallery: Gallery


@dataclass(eq=False)
class Model:
    """`card` holds the name, version, metrics and lineage."""

    recipe: Recipe
    species: list[str]
    weights: Weights
    card: dict[str, Any]

    def identify(
        self,
        images: ImageInput | Iterable[ImageInput],
        *,
        top: int = 5,
        similar: int = 0,
        keep_known: float = KEEP_KNOWN,
        masks: Iterable[ImageInput | None] | None = None,
    ) -> list[Identification]:
        """One answer per image, in order. A bad image gets the status "failed" and stops nothing.

        `keep_known` is the share of leaves of known species that should not come back "unknown".
        `similar` asks for that many of the most similar training images.
        """
        several = not isinstance(images, str | bytes | os.PathLike | np.ndarray)
        stacked = isinstance(images, np.ndarray) and (images.ndim == 4 or images.dtype.kind in "OU")
        listed: list[Any] = list(images) if several or stacked else [images]  # type: ignore[arg-type]
        answers = []
        for position, result in enumerate(extract(listed, self.recipe, masks)):
            source = name_of(listed[position], position)
            if isinstance(result, ImageError):
                answers.append(Identification(source, "failed", reason=str(result)))
            else:
                flags = [list(result.quality.flags)]
                answers += self.answer([source], result.features[None], flags, top, similar, keep_known)
        return answers

    def answer(
        self,
        sources: Sequence[str],
        features: Array,
        flags: Sequence[list[str]],
        top: int,
        similar: int,
        keep_known: float,
    ) -> list[Identification]:
        """`identify` for rows of features that are already computed."""
        if not 0 < keep_known <= 1 or top < 1 or similar < 0:
            raise InputError(
                "keep_known must be above 0 and at most 1, top at least 1, and similar at least 0"
            )
        probabilities = self.weights.pipeline.probabilities(features)
        familiarity = self.familiarity(features)
        likenesses = self.most_similar(features, similar)
        answers = []
        for row, order in enumerate(np.argsort(-probabilities, axis=1, kind="stable")[:, :top]):
            ranking = [Ranked(self.species[label], float(probabilities[row, label])) for label in order]
            answers.append(
                decide(
                    sources[row], ranking, float(familiarity[row]), keep_known, likenesses[row], flags[row]
                )
            )
        return answers

    def familiarity(self, features: Array) -> Array:
        levels = self.weights.novelty_levels
        novelty = self.weights.novelty.score(self.weights.pipeline.squashed(features))
        # The last level stays above 0: the strangest of a few known leaves is not the strangest possible.
        shares = np.linspace(1, 0, len(levels) + 1)[:-1]
        familiarity: Array = np.interp(novelty, levels, shares, right=0)
        return familiarity

    def most_similar(self, features: Array, count: int) -> list[list[Similar]]:
        if not count:
            return [[] for _ in features]
        gallery = self.weights.gallery
        sources = gallery.sources.tobytes().decode().split("\0")
        points, found = gallery.projection.apply(self.weights.pipeline.squashed(features)), []
        for rows in chunks(len(points), len(gallery.points)):
            for distances in np.sqrt(squared_distances(points[rows], gallery.points) / points.shape[1]):
                nearest = np.argpartition(distances, min(count, len(distances)) - 1)[:count]
                found.append(
                    [
                        Similar(sources[at], self.species[gallery.labels[at]], float(distances[at]))
                        for at in nearest[np.argsort(distances[nearest])]
                    ]
                )
        return found


def decide(
    source: str,
    ranking: list[Ranked],
    familiarity: float,
    keep_known: float,
    similar: list[Similar],
    flags: list[str],
) -> Identification:
    best = ranking[0]
    if familiarity < round(1 - keep_known, 9):
        return Identification(source, "unknown", None, best.probability, familiarity, ranking, similar, flags)
    return Identification(
        source, "identified", best.species, best.probability, familiarity, ranking, similar, flags
    )


def combine(name: str, answers: Sequence[Identification], keep_known: float = KEEP_KNOWN) -> Identification:
    """One answer for several leaves of a plant: their mean probabilities and their median familiarity.

    A mean, since leaves of one plant are not independent witnesses. Failed images have no say.
    """
    usable = [answer for answer in answers if answer.status != "failed"]
    if not usable:
        return Identification(name, "failed", reason=answers[0].reason)
    # A stray leaf or a photograph of a label should not sway the leaves that the model recognises.
    voters = [answer for answer in usable if answer.status == "identified"] or usable
    totals: dict[str, float] = {}
    for ranked in (ranked for answer in voters for ranked in answer.top):
        totals[ranked.species] = totals.get(ranked.species, 0) + ranked.probability / len(voters)
    ranking = [Ranked(*item) for item in sorted(totals.items(), key=lambda item: -item[1])]
    familiarity = sorted(answer.familiarity or 0.0 for answer in usable)[len(usable) // 2]
    nearest = sorted((like for answer in usable for like in answer.similar), key=lambda like: like.distance)
    similar = list({like.source: like for like in reversed(nearest)}.values())[::-1]
    similar.sort(key=lambda like: like.distance)
    flags = sorted({flag for answer in usable for flag in answer.flags})
    first = usable[0]
    return decide(
        name, ranking[: len(first.top)], familiarity, keep_known, similar[: len(first.similar)], flags
    )
