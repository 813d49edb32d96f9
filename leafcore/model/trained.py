"""A trained model: images or features in, ranked species out."""

import os
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.classifiers.predictors import (
    KEEP_KNOWN,
    Weights,
    chunks,
    squared_distances,
    squashed,
)
from leafcore.errors import ImageError, InputError
from leafcore.extraction import extract
from leafcore.images.decoding import ImageInput, name_of
from leafcore.model.answers import (
    RANKED_FOR_A_MEAN,
    Identification,
    Ranked,
    Similar,
    identification_of,
    of_several_leaves,
    on_checklist,
)
from leafcore.model.checklist import listed_classes
from leafcore.recipes import Recipe
from leafcore.threads import one_thread


@dataclass(eq=False)
class Model:
    """`card` holds the name, version, metrics and lineage."""

    recipe: Recipe
    species: list[str]
    weights: Weights
    card: dict[str, Any]

    @one_thread()
    def identify(
        self,
        images: ImageInput | Iterable[ImageInput],
        *,
        top: int = 5,
        similar: int = 0,
        keep_known: float = KEEP_KNOWN,
        masks: Iterable[ImageInput | None] | None = None,
        checklist: Iterable[str] | None = None,
    ) -> list[Identification]:
        """One answer per image, in order. A bad image gets the status "failed" and stops nothing.

        An image of several leaves is answered from them all.
        `keep_known` is the share of leaves of known species that should not come back "unknown".
        `similar` asks for that many of the most similar training images.
        With a `checklist` of names, only those species are ranked.
        """
        several = not isinstance(images, str | bytes | os.PathLike | np.ndarray)
        stacked = isinstance(images, np.ndarray) and (images.ndim == 4 or images.dtype.kind in "OU")
        listed: list[Any] = list(images) if several or stacked else [images]  # type: ignore[arg-type]
        allowed = None if checklist is None else listed_classes(self.species, checklist)
        answers = []
        for position, result in enumerate(extract(listed, self.recipe, masks)):
            source = name_of(listed[position], position)
            if isinstance(result, ImageError):
                answers.append(Identification(source, "failed", reason=str(result)))
            else:
                flags = [list(result.quality.flags)]
                answers += self.answer([source], [result.leaves], flags, top, similar, keep_known, allowed)
        return answers

    def answer(
        self,
        sources: Sequence[str],
        leaves: Sequence[Array],
        flags: Sequence[list[str]],
        top: int,
        similar: int,
        keep_known: float,
        allowed: Container[str] | None = None,
    ) -> list[Identification]:
        """`identify` for features that are already computed: for each image, a row per leaf."""
        if not 0 < keep_known <= 1 or top < 1 or similar < 0:
            raise InputError(
                "keep_known must be above 0 and at most 1, top at least 1, and similar at least 0"
            )
        likenesses = self.most_similar(measured := np.concatenate(leaves), similar)
        features = squashed(measured, self.weights.pipeline.squash)
        probabilities = self.weights.pipeline.probabilities_of_squashed(features)
        familiarity = self.familiarity(features)
        listed = np.array([allowed is None or name in allowed for name in self.species])

        def answer_leaf(source: str, row: int, ranked: int, flags: list[str]) -> Identification:
            # Sorting thousands of species would take longer than all the rest.
            lowest = (
                np.partition(probabilities[row, listed], -ranked)[-ranked] if listed.sum() >= ranked else 0
            )
            leaders = np.flatnonzero(probabilities[row] >= lowest)
            order = leaders[np.argsort(-probabilities[row, leaders], kind="stable")]
            order = order[: np.searchsorted(listed[order].cumsum(), ranked) + 1]
            ranking = [Ranked(self.species[label], float(probabilities[row, label])) for label in order]
            answer = identification_of(
                source, ranking, float(familiarity[row]), keep_known, likenesses[row], flags
            )
            return answer if allowed is None else on_checklist(answer, allowed, keep_known)

        answers, first = [], 0
        for source, own_flags, count in zip(sources, flags, map(len, leaves), strict=True):
            if count == 1:
                answers.append(answer_leaf(source, first, top, own_flags))
            else:
                ranked = max(top, RANKED_FOR_A_MEAN)
                each = [answer_leaf(source, row, ranked, own_flags) for row in range(first, first + count)]
                answers.append(of_several_leaves(each, top, keep_known))
            first += count
        return answers

    def familiarity(self, features: Array) -> Array:
        """For each row of `squashed` features, the share of known leaves that looked stranger."""
        levels = self.weights.novelty_levels
        novelty = self.weights.novelty.score(features)
        # The last level stays above 0: the strangest of a few known leaves is not the strangest possible.
        shares = np.linspace(1, 0, len(levels) + 1)[:-1]
        familiarity: Array = np.interp(novelty, levels, shares, right=0)
        return familiarity

    @cached_property
    def examples(self) -> list[str]:
        """The sources of the training images that `most_similar` searches, as they were in training."""
        return self.weights.gallery.sources.tobytes().decode().split("\0")

    def most_similar(self, features: Array, count: int, among: Mask | None = None) -> list[list[Similar]]:
        """For each row of stored features, the nearest of the `examples`, or of some `among` them."""
        gallery = self.weights.gallery
        if not (count := min(count, len(gallery.points) if among is None else int(among.sum()))):
            return [[] for _ in features]
        sources, found = self.examples, []
        points = gallery.projection.apply(squashed(features, self.weights.pipeline.squash))
        for rows in chunks(len(points), len(gallery.points)):
            for distances in np.sqrt(squared_distances(points[rows], gallery.points) / points.shape[1]):
                eligible = distances if among is None else np.where(among, distances, np.inf)
                nearest = np.argpartition(eligible, count - 1)[:count]
                found.append(
                    [
                        Similar(sources[at], self.species[gallery.labels[at]], float(distances[at]))
                        for at in nearest[np.argsort(distances[nearest])]
                    ]
                )
        return found
