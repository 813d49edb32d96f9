"""A recipe's features as a scikit-learn transformer."""

import math
import os
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from sklearn.base import BaseEstimator, TransformerMixin

from leafcore.arrays import Array
from leafcore.extraction import feature_matrix
from leafcore.images.decoding import ImageInput
from leafcore.recipes import RecipeInput, load_recipe

_IMAGES_PER_TASK = 16


class LeafFeatures(TransformerMixin, BaseEstimator):
    """Images (paths, bytes or arrays) to a float32 matrix with a row each. It learns nothing from `fit`.

    An image that cannot be measured raises ImageError, naming it: no row is ever filled with zeros. It works
    on one thread, or in `n_jobs` processes; -1 means one for each core.

    >>> from leafcore.images.drawing import SPECIES, draw_leaf
    >>> features = LeafFeatures("sandalwood")
    >>> features.transform([draw_leaf(SPECIES[0], seed) for seed in range(3)]).shape
    (3, 62)
    >>> features.get_feature_names_out()[0]
    'polar_fourier_r0_a0'
    """

    def __init__(self, recipe: RecipeInput = "leaf", n_jobs: int | None = None) -> None:
        self.recipe = recipe
        self.n_jobs = n_jobs

    def fit(self, X: Iterable[ImageInput], y: Any = None) -> Self:
        load_recipe(self.recipe)
        return self

    def transform(self, X: Iterable[ImageInput]) -> Array:
        if isinstance(X, str | bytes | os.PathLike):
            raise TypeError("LeafFeatures takes a list of images; put a single one in brackets")
        recipe, images = load_recipe(self.recipe), list(X)
        jobs = effective_n_jobs(self.n_jobs)
        if jobs == 1 or len(images) < 2:
            return feature_matrix(images, recipe, first=0)
        # A worker that was started earlier may have another working folder.
        images = [
            os.path.abspath(image) if isinstance(image, str | os.PathLike) else image for image in images
        ]
        size = min(_IMAGES_PER_TASK, math.ceil(len(images) / jobs))
        tasks = (
            delayed(feature_matrix)(images[at : at + size], recipe, at) for at in range(0, len(images), size)
        )
        return np.concatenate(Parallel(jobs, batch_size=1)(tasks))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array(list(load_recipe(self.recipe).columns), dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags
