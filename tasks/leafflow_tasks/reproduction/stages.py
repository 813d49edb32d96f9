"""Pictures of the preprocessing, by caption: RGB or grey uint8, or boolean."""

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.descriptors.lbp import binary_patterns
from leafcore.descriptors.phog import canny
from leafcore.images.decoding import Picture
from leafcore.recipes import Recipe
from leafcore.specimen import Specimen


def segmentation_stages(picture: Picture, recipe: Recipe) -> dict[str, Array]:
    leaf = Specimen(picture.rgb, recipe.segmenter.segment(picture).mask)
    boundary = cv2.polylines(np.zeros_like(leaf.grey), [leaf.contour], True, [255], 2)
    return {
        "Scaled": leaf.rgb,
        "Grey": leaf.grey,
        "Mask": leaf.mask,
        "Leaf pixels": leaf.rgb * leaf.mask[..., None],
        "Boundary": boundary,
    }


def filtering_stages(picture: Picture, recipe: Recipe) -> dict[str, Array]:
    frame = Specimen(picture.rgb, recipe.segmenter.segment(picture).mask)
    square = recipe.preparation.prepare(picture, frame.mask).grey
    return {
        "Original": frame.rgb,
        "Grey": frame.grey,
        "Median filter, 200×200": square,
        "Binary patterns": binary_patterns(square),
        "Canny edges": canny(square),
    }
