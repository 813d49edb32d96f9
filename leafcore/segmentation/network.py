"""The small networks that tell plant from all else. `composites/` draws their examples and trains them."""

import threading
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.images.morphology import SQUARE, halve

type Window = tuple[slice, slice]

_PAPER_CELLS, _PAPER_RANGE = 14, 50
# A network keeps its input and its buffers between calls, so each thread has its own.
_networks = threading.local()


@dataclass(frozen=True, eq=False)
class Survey:
    """What a network makes of a frame, on a square grid of cells. `thumbnail` is the uint8 RGB that it saw.

    `rules` is (cells, cells, 4): weights for red, green and blue, and an offset, which give the log odds
    that a pixel in that cell is plant. The others are log odds too: `body` of a leaf or a gap between its
    parts, `seam` of a place where two leaves meet or a strip hides a blade, and `clutter` of what is
    neither plant nor paper.
    """

    thumbnail: Array
    rules: Array
    body: Array
    seam: Array
    clutter: Array

    def log_odds(self, rgb: Array, shape: tuple[int, ...], window: Window) -> Array:
        """For each pixel of uint8 `rgb`, which shows a window in a frame of `shape`, at any size."""
        rules = magnified(self.rules, shape, window, rgb.shape)
        terms = cv2.multiply(rules, cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), dtype=cv2.CV_32F)
        return cv2.transform(terms, np.full((1, 4), 1 / 255, np.float32))

    def paper(self, shape: tuple[int, ...], window: Window) -> Array:
        """The paper's uint8 colour in a window of the frame, carried under all that lies on it."""
        colours = halve(self.thumbnail)
        bare: Array = ((self.body < 0) & (self.clutter < 0)).view(np.uint8)
        # A table, padding and deep shadows may pass for no clutter, but paper is what lies around the plant.
        around = cv2.min(bare, cv2.dilate((self.body > 0).view(np.uint8), SQUARE, iterations=4))
        if len(sample := colours[around > 0][::3]):
            usual = np.sort(sample, axis=0)[len(sample) // 2].astype(float)
            bare = cv2.min(bare, cv2.inRange(colours, usual - _PAPER_RANGE, usual + _PAPER_RANGE))
        # Alpha keeps count of the cells that are known.
        weighted = cv2.cvtColor(colours, cv2.COLOR_RGB2RGBA)
        known = cv2.copyTo(weighted, cv2.erode(bare, SQUARE)).astype(np.float32)
        coarse = cv2.resize(known, (_PAPER_CELLS,) * 2, interpolation=cv2.INTER_AREA)
        filled = coarse + 0.01 * cv2.blur(coarse, (5, 5)) + 1e-4 * coarse.mean(axis=(0, 1)) + 1e-9
        return magnified((255 * filled[..., :3] / filled[..., 3:] + 0.5).astype(np.uint8), shape, window)


def survey(rgb: Array, file: Path, side: int) -> Survey:
    """Show a (height, width, 3) uint8 frame to the network in `file`, squeezed to a square of `side`."""
    # Interpolating is quicker than averaging, and as good while it skips no pixels.
    method = cv2.INTER_LINEAR if max(rgb.shape) < 5 * side else cv2.INTER_AREA
    doubled = cv2.resize(rgb, (2 * side, 2 * side), interpolation=method)
    thumbnail = halve(doubled)
    network = _load(file)
    network.setInput(cv2.dnn.blobFromImage(thumbnail, 1 / 255))
    *rules, body, seam, clutter = network.forward()[0].copy()
    return Survey(thumbnail, cv2.merge(rules), body, seam, clutter)


def magnified(cells: Array, shape: tuple[int, ...], window: Window, shown: tuple[int, ...] = ()) -> Array:
    """A grid that covers a frame of `shape`, interpolated for a window, at its own size or that `shown`."""
    spans = [span.stop - span.start for span in window]
    height, width = shown[:2] or spans
    # In cells: where the window begins, and the length of a pixel.
    top, left = (window[axis].start * cells.shape[axis] / shape[axis] for axis in (0, 1))
    down, across = (spans[axis] / (height, width)[axis] * cells.shape[axis] / shape[axis] for axis in (0, 1))
    to_cells = np.array([[across, 0, left + across / 2 - 0.5], [0, down, top + down / 2 - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(cells, to_cells, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def window_over(cells: Array, shape: tuple[int, ...], margin: int) -> Window:
    """The part of a frame of `shape` that holds the set cells of a 0/1 grid, and `margin` more."""
    x, y, width, height = cv2.boundingRect(cells)

    def span(start: int, count: int, axis: int) -> slice:
        scale = shape[axis] / cells.shape[axis]
        return slice(
            max(0, int((start - margin) * scale)), min(shape[axis], int((start + count + margin) * scale) + 1)
        )

    return span(y, height, 0), span(x, width, 1)


def probabilities(log_odds: Array) -> Array:
    """From 0 to 1."""
    shares: Array = 0.5 + 0.5 * np.tanh(0.5 * log_odds)
    return shares


def expected_overlap(log_odds: Array, mask: Array) -> float:
    """The IoU that a `mask` should have with the truth, by the odds of its pixels and all the others."""
    step = max(1, int((mask.size / 20_000) ** 0.5))
    plant, chosen = probabilities(log_odds[::step, ::step]), mask[::step, ::step] > 0
    shared = float((plant * chosen).sum())
    return shared / (float(plant.sum()) + int(np.count_nonzero(chosen)) - shared + 1e-6)


def _load(file: Path) -> cv2.dnn.Net:
    loaded: dict[str, cv2.dnn.Net] = vars(_networks)
    if str(file) not in loaded:
        loaded[str(file)] = cv2.dnn.readNetFromONNX(np.frombuffer(file.read_bytes(), np.uint8))
    return loaded[str(file)]
