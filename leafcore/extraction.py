"""One path from an image to its features: decode, segment, prepare, describe."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, repeat, starmap
from typing import TYPE_CHECKING

import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.errors import ImageError, NoPlantError
from leafcore.images.copies import signature
from leafcore.images.decoding import ImageInput, Picture, decode, decode_mask, name_of, naming
from leafcore.images.files import failing_alone
from leafcore.parts import BatchedDescriptor, Segmentation
from leafcore.recipes import Recipe, RecipeInput, load_recipe
from leafcore.segmentation.close_ups import close_ups
from leafcore.segmentation.quality import Quality, assess
from leafcore.shape.traits import Measurements, measure_pieces, number_pieces
from leafcore.specimen import Specimen
from leafcore.threads import one_thread

if TYPE_CHECKING:
    from leafcore.sheets.leaves.measuring import SingleLeaf

_NETWORK_BATCH = 16


@dataclass(frozen=True)
class Extraction:
    """`leaves` has a float32 row of the recipe's columns for each leaf, largest first. A sheet has one.

    `signature` finds near-duplicates.
    """

    leaves: Array
    quality: Quality
    signature: bytes

    @property
    def features(self) -> Array:
        """Those of the largest leaf, which stands for the image in training."""
        largest: Array = self.leaves[0]
        return largest


def segment(image: ImageInput, recipe: RecipeInput = "leaf") -> Mask:
    """Boolean (height, width) mask of the whole upright frame, at the recipe's working size.

    `image` is a path, the bytes of a file, or an array. Raises ImageError if it holds no leaf.

    >>> image = np.full((200, 300, 3), 255, np.uint8)
    >>> image[50:150, 50:250] = (40, 120, 40)
    >>> mask = segment(image)
    >>> mask.shape, bool(mask[100, 150]), bool(mask[10, 10])
    ((200, 300), True, False)
    """
    recipe = load_recipe(recipe)
    with naming(image):
        return find_mask(image, recipe)[1].mask


def find_leaves(image: ImageInput, recipe: RecipeInput = "leaf") -> Array:
    """Integer labels over the same frame as `segment`: 0 is no leaf, 1 the largest, and so on.

    A compound leaf has one number. On a sheet, only the blades that are whole and in plain view have one.

    >>> from leafcore.images.drawing import SPECIES, draw_leaf
    >>> labels = find_leaves(np.hstack([draw_leaf(species, 0, 300) for species in (SPECIES[-1], SPECIES[1])]))
    >>> labels.shape, int(labels.max())
    ((300, 600), 2)
    """
    recipe = load_recipe(recipe)
    with naming(image):
        picture, found = find_mask(image, recipe)
        if recipe.subject != "sheet":
            return found.labels.astype(np.int32)
        from leafcore.sheets.leaves.search import find_blades

        return find_blades(picture.rgb, found.mask).labels


def _pieces(found: Segmentation, recipe: Recipe) -> Array:
    return number_pieces(found.mask) if recipe.subject == "sheet" else found.labels


def find_mask(
    image: ImageInput, recipe: Recipe, mask: ImageInput | None = None
) -> tuple[Picture, Segmentation]:
    """Decode an image and find the plant in it, or take the user's `mask` for it."""
    picture = decode(image, recipe.size)
    if mask is None:
        found = recipe.segmenter.segment(picture)
    else:
        found = recipe.segmenter.divide(decode_mask(mask, picture))
    if not found.count:
        raise NoPlantError("no leaf found: the mask is empty")
    if recipe.subject == "sheet":
        # Whichever segmenter finds it, the plant on a sheet is described as one.
        found = Segmentation(found.mask.view(np.uint8), confidence=found.confidence)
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
            rows = descriptor.describe_batch([specimen for _, specimens in good for specimen in specimens])
            for leaf, row in zip(
                (leaf for extraction, _ in good for leaf in extraction.leaves), rows, strict=True
            ):
                leaf[recipe.spans[key]] = row
        for item in batch:
            yield item if isinstance(item, ImageError) else _checked(item[0], recipe)


@failing_alone()
def measure_traits(image: ImageInput, recipe: RecipeInput, mask: ImageInput | None = None) -> Measurements:
    """Sizes and ratios of each leaf or, with a recipe for sheets, of each piece, in the image's own pixels.

    The recipe finds the plant, unless the user's `mask` gives it. Raises ImageError if there is none.

    >>> image = np.full((200, 300, 3), 255, np.uint8)
    >>> image[50:150, 50:250] = (40, 120, 40)
    >>> [leaf] = measure_traits(image, "leaf")
    >>> round(leaf["length"]), round(leaf["width"]), round(leaf["area"], -2)
    (200, 100, 20000.0)
    """
    recipe = load_recipe(recipe)
    picture, found = find_mask(image, recipe, mask)
    return measure_pieces(picture, _pieces(found, recipe), mask)


@failing_alone()
def measure_leaves(
    image: ImageInput, recipe: RecipeInput, mask: ImageInput | None = None
) -> list[SingleLeaf]:
    """The leaves that `find_leaves` numbers on a sheet, measured. Raises ImageError if it holds no plant."""
    from leafcore.sheets.leaves.measuring import measure_blades

    picture, found = find_mask(image, load_recipe(recipe), mask)
    return measure_blades(picture, found.mask)


def shows_sheet(image: ImageInput) -> bool:
    """Whether this is a whole herbarium sheet, which no recipe for single leaves can make sense of."""
    from leafcore.segmentation.sheet.detection import looks_like_sheet

    return bool(looks_like_sheet(decode(image, 512)))


def _measure(
    image: ImageInput, mask: ImageInput | None, recipe: Recipe
) -> tuple[Extraction, Sequence[Specimen]] | ImageError:
    try:
        with failing_alone():
            picture, found = find_mask(image, recipe, mask)
            largest, *others = _specimens(picture, found, recipe, given=mask is not None)
            described = {largest: _describe(largest, recipe)}
            for specimen in others:
                # One that is too small to describe must not cost the image its answer.
                with suppress(ImageError):
                    described[specimen] = _describe(specimen, recipe)
            leaves, likeness = np.array(list(described.values())), signature(picture, found.labels == 1)
            return Extraction(leaves, assess(picture, found), likeness), list(described)
    except ImageError as error:
        # A new error, since the old one's traceback would keep the pixels alive.
        return type(error)(str(error))


def _specimens(picture: Picture, found: Segmentation, recipe: Recipe, given: bool) -> list[Specimen]:
    if recipe.segmenter.looks_closer and recipe.subject == "leaf" and not given:
        return list(starmap(recipe.preparation.prepare, close_ups(picture, found, recipe.segmenter)))
    return [recipe.preparation.prepare(picture, leaf) for leaf in found.masks()]


def _describe(specimen: Specimen, recipe: Recipe) -> Array:
    """The columns of batched descriptors are left for later."""
    features = np.empty(len(recipe.columns), np.float32)
    for key, descriptor in recipe.descriptors.items():
        if not isinstance(descriptor, BatchedDescriptor):
            features[recipe.spans[key]] = descriptor.describe(specimen)
    return features


def _checked(extraction: Extraction, recipe: Recipe) -> Extraction | ImageError:
    finite = np.isfinite(extraction.leaves)
    if finite[0].all():
        return replace(extraction, leaves=extraction.leaves[finite.all(axis=1)])
    return ImageError(f"{list(recipe.columns)[finite[0].argmin()]} cannot be measured on this image")


@one_thread()
def feature_matrix(images: list[ImageInput], recipe: Recipe, first: int) -> Array:
    """A row per image. The first that fails raises ImageError, numbered from `first` if it has no path."""
    matrix = np.empty((len(images), len(recipe.columns)), np.float32)
    for row, result in enumerate(extract(images, recipe)):
        if isinstance(result, ImageError):
            raise type(result)(f"{name_of(images[row], first + row)}: {result}")
        matrix[row] = result.features
    return matrix
