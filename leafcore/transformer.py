"""A recipe's features as a scikit-learn transformer."""

import os
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from leafcore.arrays import Array
from leafcore.errors import ImageError
from leafcore.extraction import extract, name_of
from leafcore.images import ImageInput
from leafcore.recipes import RecipeInput, load_recipe


class LeafFeatures(TransformerMixin, BaseEstimator):
    """Images (paths, bytes or arrays) to a float32 matrix with a row each. It learns nothing from `fit`.

    An image that cannot be measured raises ImageError, naming it: no row is ever filled with zeros.
    """

    def __init__(self, recipe: RecipeInput = "leaf") -> None:
        self.recipe = recipe

    def fit(self, X: Iterable[ImageInput], y: Any = None) -> Self:
        load_recipe(self.recipe)
        return self

    def transform(self, X: Iterable[ImageInput]) -> Array:
        if isinstance(X, str | bytes | os.PathLike):
            raise TypeError("LeafFeatures takes a list of images; put a single one in brackets")
        recipe, images = load_recipe(self.recipe), list(X)
        matrix = np.empty((len(images), len(recipe.columns)), np.float32)
        for position, result in enumerate(extract(images, recipe)):
            if isinstance(result, ImageError):
                raise ImageError(f"{name_of(images[position], position)}: {result}")
            matrix[position] = result.features
        return matrix

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array(list(load_recipe(self.recipe).columns), dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.string = True
        return tags
