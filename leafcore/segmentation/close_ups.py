"""A second look at leaves that are small in their frame, with more of the file's pixels."""

from collections.abc import Iterator
from contextlib import suppress

import cv2
import numpy as np

from leafcore.arrays import Mask
from leafcore.errors import NoPlantError
from leafcore.images.decoding import Picture, decode, halved_size
from leafcore.parts import Segmentation, Segmenter

# A leaf that spans less of the frame than this is enlarged, if the file has that much more to show.
_SMALL, _LEAST_ZOOM = 0.35, 1.5
# The share of the working size that it then spans.
_ENLARGED = 0.6
_MARGIN = 0.2
_LEAST_OVERLAP = 0.5


def close_ups(picture: Picture, found: Segmentation, segmenter: Segmenter) -> Iterator[tuple[Picture, Mask]]:
    """For each leaf, a picture that holds it and its mask there."""
    side = max(picture.rgb.shape)
    spans = [max(cv2.boundingRect(leaf.view(np.uint8))[2:]) / side for leaf in found.masks()]
    size = halved_size(picture, below=2 * _ENLARGED * side / min(spans))
    finer = decode(picture.source, size) if min(spans) < _SMALL and size > _LEAST_ZOOM * side else None
    for leaf, span in zip(found.masks(), spans, strict=True):
        closer = _close_up(finer, leaf, segmenter) if finer and span < _SMALL else None
        yield closer or (picture, leaf)


def _close_up(finer: Picture, leaf: Mask, segmenter: Segmenter) -> tuple[Picture, Mask] | None:
    """None if the segmenter does not find the same leaf again."""
    x, y, width, height = cv2.boundingRect(leaf.view(np.uint8))
    margin, zoom = 4 + round(_MARGIN * max(width, height)), len(finer.rgb) / len(leaf)
    box = np.s_[max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin]
    rows, columns = (slice(round(span.start * zoom), round(span.stop * zoom)) for span in box)
    pixels = finer.rgb[rows, columns]
    pixels = pixels if finer.alpha is None else np.dstack([pixels, finer.alpha[rows, columns]])
    view = decode(pixels, max(leaf.shape))
    rough = cv2.resize(leaf[box] * np.uint8(255), view.rgb.shape[1::-1]) > 127
    with suppress(NoPlantError):
        labels = segmenter.segment(view).labels
        again = labels == 1 + np.bincount(labels[rough], minlength=2)[1:].argmax()
        if np.count_nonzero(again & rough) > _LEAST_OVERLAP * np.count_nonzero(again | rough):
            return view, again
    return None
