"""One path from an image to its features: decode, segment, prepare, describe."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, repeat, starmap

import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.errors import ImageError, NoPlantError
from leafcore.images.copies import signature
from leafcore.images.decoding import ImageInput, Picture, decode, decode_mask
from leafcore.images.files import failing_alone
from leafcore.parts import BatchedDescriptor, Segmentation
from leafcore.recipes import Recipe, RecipeInput, load_recipe
from leafcore.segmentation.plain.pieces import count_objects
from leafcore.segmentation.quality import Quality, assess
from leafcore.shape.traits import Measurements, measure_pieces
from leafcore.specimen import Specimen
from leafcore.threads import one_thread

_NETWORK_BATCH = 16


@dataclass(frozen=True)
class Extraction:
    """`features` is float32, in the order of the recipe's columns. `signature` finds near-duplicates."""

    features: Array
    quality: Quality
    signature: bytes


def segment(image: ImageInput, recipe: RecipeInput = "leaf") -> Mask:
    """Boolean (height, width) mask of the whole upright frame, at the recipe's working size.

    `image` is a path, the bytes of a file, or an array. Raises ImageError if it holds no leaf.

    >>> image = np.full((200, 300, 3), 255, np.uint8)
    >>> image[50:150, 50:250] = (40, 120, 40)
    >>> mask = segment(image)
    >>> mask.shape, bool(mask[100, 150]), bool(mask[10, 10])
    ((200, 300), True, False)
    """
    try:
        return find_mask(image, load_recipe(recipe))[1].mask
    except ImageError as error:
        raise type(error)(f"{name_of(image, 0)}: {error}") from error


def find_mask(
    image: ImageInput, recipe: Recipe, mask: ImageInput | None = None
) -> tuple[Picture, Segmentation]:
    """Decode an image and find the plant in it, or take the user's `mask` for it."""
    picture = decode(image, recipe.size)
    if mask is None:
        found = recipe.segmenter.segment(picture)
    else:
        given = decode_mask(mask, picture)
        found = Segmentation(given, count_objects(given) if recipe.subject == "leaf" else 1)
    if not found.mask.any():
        raise NoPlantError("no leaf found: the mask is empty")
    return picture, found


def extract(
    images: Iterable[ImageInput], recipe: Recipe, masks: Iterable[ImageInput | None] | None = None
) -> Iterator[Extraction | ImageError]:
    """Features of each image in turn, or the error that says why it has none.

    >>> list(extract([b""], load_recipe("leaf")))
    [ImageError('the file is empty')]
    """
    return extract_pairs(
        zip(images, repeat(None) if masks is None else masks, strict=masks is not None), recipe
    )


def extract_pairs(
    pairs: Iterable[tuple[ImageInput, ImageInput | None]], recipe: Recipe
) -> Iterator[Extraction | ImageError]:
    """`extract` for a stream of images, each with the user's mask or None."""
    batched = {key: part for key, part in recipe.descriptors.items() if isinstance(part, BatchedDescriptor)}
    # A generator expression would hold one file's bytes while the next is read.
    measured = starmap(partial(_measure, recipe=recipe), pairs)
    while batch := list(islice(measured, _NETWORK_BATCH if batched else 1)):
        good = [item for item in batch if not isinstance(item, ImageError)]
        for key, descriptor in batched.items() if good else ():
            rows = descriptor.describe_batch([specimen for _, specimen in good])
            for (extraction, _), row in zip(good, rows, strict=True):
                extraction.features[recipe.spans[key]] = row
        for item in batch:
            yield item if isinstance(item, ImageError) else _checked(item[0], recipe)


@failing_alone()
def measure_traits(image: ImageInput, recipe: RecipeInput, mask: ImageInput | None = None) -> Measurements:
    """Sizes and ratios of the leaf or, with a recipe for sheets, of each piece, in the image's own pixels.

    The recipe finds the plant, unless the user's `mask` gives it. Raises ImageError if there is none.

    >>> image = np.full((200, 300, 3), 255, np.uint8)
    >>> image[50:150, 50:250] = (40, 120, 40)
    >>> [leaf] = measure_traits(image, "leaf")
    >>> round(leaf["length"]), round(leaf["width"]), round(leaf["area"], -2)
    (200, 100, 20000.0)
    """
    recipe = load_recipe(recipe)
    picture, found = find_mask(image, recipe, mask)
    return measure_pieces(picture, found.mask, mask, separately=recipe.subject == "sheet")


def shows_sheet(image: ImageInput) -> bool:
    """Whether this is a whole herbarium sheet, which no recipe for single leaves can make sense of."""
    from leafcore.segmentation.sheet.detection import looks_like_sheet

    return bool(looks_like_sheet(decode(image, 512)))


def name_of(image: ImageInput, position: int) -> str:
    """What to call an image in a message: its path, if it has one."""
    return os.fspath(image) if isinstance(image, str | os.PathLike) else f"image {position}"


def _measure(
    image: ImageInput, mask: ImageInput | None, recipe: Recipe
) -> tuple[Extraction, Specimen] | ImageError:
    try:
        with failing_alone():
            picture, found = find_mask(image, recipe, mask)
            specimen = recipe.preparation.prepare(picture, found.mask)
            features = np.empty(len(recipe.columns), np.float32)
            for key, descriptor in recipe.descriptors.items():
                if not isinstance(descriptor, BatchedDescriptor):
                    features[recipe.spans[key]] = descriptor.describe(specimen)
            return Extraction(features, assess(picture, found), signature(picture)), specimen
    except ImageError as error:
        # A new error, since the old one's traceback would keep the pixels alive.
        return type(error)(str(error))


def _checked(extraction: Extraction, recipe: Recipe) -> Extraction | ImageError:
    finite = np.isfinite(extraction.features)
    if finite.all():
        return extraction
    return ImageError(f"{list(recipe.columns)[finite.argmin()]} cannot be measured on this image")


@one_thread()
def feature_matrix(images: list[ImageInput], recipe: Recipe, first: int) -> Array:
    """A row per image. The first that fails raises ImageError, numbered from `first` if it has no path."""
    matrix = np.empty((len(images), len(recipe.columns)), np.float32)
    for row, result in enumerate(extract(images, recipe)):
        if isinstance(result, ImageError):
            raise type(result)(f"{name_of(images[row], first + row)}: {result}")
        matrix[row] = result.features
    return matrix
