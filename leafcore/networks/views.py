"""What a network is shown of a plant: on white or where it lies, at some scale and orientation."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from leafcore.arrays import Array
from leafcore.images.morphology import SQUARE
from leafcore.specimen import Specimen

PATCH = 14
"""The side of DINOv2's patches in pixels."""

LEAST_COVER = 0.01
"""A patch with less of the plant than this is background."""

_MOST_PATCHES_ACROSS = 100
_TURNS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}
_PALEST = 128
# Beyond this a network sees only blur, and a tiny leaf should look tiny.
_MOST_ENLARGED = 3
_MARGIN_IN_PLACE = 10
# Along the frame. Light and stains vary across a sheet.
_PAPER_CELLS = 16


@dataclass(frozen=True, eq=False)
class Canvas:
    """`rgb` is (height, width, 3) uint8. `cover` is (height, width) uint8: the plant's share, of 255."""

    rgb: Array
    cover: Array

    def cover_by_cell(self, rows: int, columns: int) -> Array:
        """(rows, columns) float32, from 0 to 1."""
        return cv2.resize(self.cover, (columns, rows), interpolation=cv2.INTER_AREA) / np.float32(255)


class View(BaseModel):
    """The plant in a square of `size` pixels, or in a close-up where it touches about `patches` patches.

    `turn` is anticlockwise in degrees, after any mirroring.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    size: int | None = Field(default=None, ge=70, le=1400, multiple_of=PATCH)
    patches: int | None = Field(default=None, ge=16, le=4096)
    turn: Literal[0, 90, 180, 270] = 0
    mirror: bool = False

    @model_validator(mode="after")
    def _one_scale(self) -> Self:
        if (self.size is None) == (self.patches is None):
            raise ValueError("give either size or patches")
        return self

    def render(self, plant: Canvas, background_is_free: bool) -> Canvas:
        """Centre a `cut_out` on white, with a margin of one patch.

        The network takes positions relative to the canvas. A close-up's canvas has the plant's proportions,
        so that how a plant was spread on its sheet counts for less.
        """
        side = self.size or self._close_up_side(plant, background_is_free)
        scale = (side - 2 * PATCH) / max(plant.cover.shape)
        height, width = (max(1, round(length * scale)) for length in plant.cover.shape)
        tight = self.patches and background_is_free
        down, across = (2 * PATCH + -used % PATCH if tight else side - used for used in (height, width))
        margins = down // 2, down - down // 2, across // 2, across - across // 2
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC

        def drawn(layer: Array, ground: int) -> Array:
            scaled = cv2.resize(layer, (width, height), interpolation=method)
            return self._posed(cv2.copyMakeBorder(scaled, *margins, cv2.BORDER_CONSTANT, value=(ground,) * 3))

        return Canvas(drawn(plant.rgb, 255), drawn(plant.cover, 0))

    def render_in_place(self, specimen: Specimen, align: bool) -> Canvas:
        """The plant with the pixels around it, in which stalks and teeth too fine for a mask still show."""
        assert self.size
        rgb, mask = specimen.frame
        cover = cv2.dilate(mask.view(np.uint8), SQUARE) * np.uint8(255)
        turn = cv2.getRotationMatrix2D((0, 0), _tilt(cover) + 90 if align else 0, 1)[:, :2]
        hull = _hull(cover) @ turn.T
        scale = min(_MOST_ENLARGED, (self.size - 2 * _MARGIN_IN_PLACE) / (np.ptp(hull, axis=0).max() + 1))
        size = self.size, self.size
        # Turning only interpolates, so the picture is reduced first.
        reduced = min(1.0, float(scale))
        shift = (self.size - 1) / 2 - scale * (hull.min(axis=0) + hull.max(axis=0)) / 2
        matrix = np.column_stack([turn * scale / reduced, shift])

        def drawn(layer: Array, border: int) -> Array:
            if min(layer.shape[:2]) * reduced >= 1:
                layer = cv2.resize(layer, None, fx=reduced, fy=reduced, interpolation=cv2.INTER_AREA)
            return self._posed(cv2.warpAffine(layer, matrix, size, flags=cv2.INTER_CUBIC, borderMode=border))

        return Canvas(drawn(rgb, cv2.BORDER_REPLICATE), drawn(cover, cv2.BORDER_CONSTANT))

    def posed(self, canvas: Canvas) -> Canvas:
        """A canvas that was rendered upright and unmirrored, as this view would have it."""
        return Canvas(self._posed(canvas.rgb), self._posed(canvas.cover))

    def _posed(self, layer: Array) -> Array:
        mirrored = cv2.flip(layer, 1) if self.mirror else layer
        return cv2.rotate(mirrored, _TURNS[self.turn]) if self.turn else mirrored

    def _close_up_side(self, plant: Canvas, background_is_free: bool) -> int:
        assert self.patches
        across = math.sqrt(2 * self.patches)
        longest = max(plant.cover.shape)
        # Patches grow in number with the scale on a stem and with its square on a blade, so iterate.
        for _ in range(4 if background_is_free else 0):
            rows, columns = (max(1, round(length * across / longest)) for length in plant.cover.shape)
            touched = max(1, int(np.count_nonzero(plant.cover_by_cell(rows, columns) > LEAST_COVER)))
            across = min(across * (self.patches / touched) ** 0.6, _MOST_PATCHES_ACROSS)
        return (round(across) + 2) * PATCH


def cut_out(specimen: Specimen, clean_edges: bool = True) -> Canvas:
    """The plant's bounding box, white wherever the mask is not set.

    A pale plant is dimmed, or a white silhouette would vanish.
    """
    x, y, width, height = cv2.boundingRect(specimen.mask.view(np.uint8))
    box = np.s_[y : y + height, x : x + width]
    mask = np.ascontiguousarray(specimen.mask[box]).view(np.uint8)
    rgb = _without_fringe(specimen.rgb[box], mask) if clean_edges else specimen.rgb[box]
    brightness = np.mean(cv2.mean(rgb, mask)[:3])
    dimmed = cv2.convertScaleAbs(rgb, alpha=_PALEST / max(_PALEST, float(brightness)))
    return Canvas(cv2.copyTo(dimmed, mask, np.full_like(dimmed, 255)), mask * np.uint8(255))


def with_rim(specimen: Specimen, rim: int) -> Specimen:
    """The plant and so many pixels around it, in which the paper is made white."""
    rgb, mask = specimen.frame
    plant = mask.view(np.uint8)
    wider = cv2.dilate(plant, SQUARE, iterations=rim)
    paper = cv2.mean(rgb, cv2.dilate(wider, SQUARE, iterations=rim) - wider)[:3]
    whitened = cv2.transform(rgb, np.diag(255 / np.maximum(paper, _PALEST)))
    return Specimen(cv2.copyTo(rgb, plant, whitened), wider.view(np.bool_))


def blended(specimen: Specimen, rim: int) -> Canvas:
    """The plant at a standard exposure. The paper is made white, and fades out `rim` pixels from the mask.

    A network would make much of a hard edge or a grey halo.
    """
    rgb, mask = specimen.frame
    cell, margin = max(mask.shape) / _PAPER_CELLS, 2 * rim + 2
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    box = np.s_[max(0, y - margin) : y + height + margin, max(0, x - margin) : x + width + margin]
    rgb, plant = rgb[box], mask[box].view(np.uint8)
    cover = cv2.dilate(plant * np.uint8(255), SQUARE, iterations=rim)
    shown = cv2.dilate(cover, SQUARE)
    bare = cv2.dilate(shown, SQUARE, iterations=rim + 1) - shown
    whitened = cv2.divide(rgb, _paper_colour(rgb, bare, cell), scale=255)
    # Paper browns with age but keeps its red, so its brightest channel tells the exposure and not the tint.
    exposed = cv2.convertScaleAbs(rgb, alpha=255 / max(_PALEST, *cv2.mean(rgb, bare)[:3]))
    darkness = cv2.bitwise_not(cv2.copyTo(exposed, plant, whitened))
    opacity = cv2.cvtColor(cv2.GaussianBlur(shown, (0, 0), 1), cv2.COLOR_GRAY2RGB)
    faded = cv2.bitwise_not(cv2.multiply(darkness, opacity, scale=1 / 255))
    x, y, width, height = cv2.boundingRect(shown)
    return Canvas(faded[y : y + height, x : x + width], cover[y : y + height, x : x + width])


def _paper_colour(rgb: Array, bare: Array, cell: float) -> Array:
    """For each pixel, the colour of the `bare` ones within about a `cell`."""
    # Alpha keeps count of the pixels that are known.
    known = cv2.copyTo(cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA), bare).astype(np.float32)
    cells = [math.ceil(side / cell) for side in bare.shape[::-1]]
    coarse = cv2.resize(known, cells, interpolation=cv2.INTER_AREA)
    filled = coarse + 0.3 * cv2.blur(coarse, (3, 3)) + 0.02 * coarse.mean(axis=(0, 1)) + 1e-9
    colours = (255 * filled[..., :3] / filled[..., 3:]).clip(_PALEST).round().astype(np.uint8)
    paper: Array = cv2.resize(colours, bare.shape[::-1])
    return paper


def upright(plant: Canvas) -> Canvas:
    """Turned so that its long axis is vertical. Either end may come out on top."""
    matrix = cv2.getRotationMatrix2D((0, 0), _tilt(plant.cover) + 90, 1)
    hull = _hull(plant.cover) @ matrix[:, :2].T
    size = np.ptp(hull, axis=0).round().astype(int) + 1
    matrix[:, 2] = (size - 1 - hull.min(axis=0) - hull.max(axis=0)) / 2
    return Canvas(
        cv2.warpAffine(plant.rgb, matrix, size.tolist(), borderValue=(255, 255, 255)),
        cv2.warpAffine(plant.cover, matrix, size.tolist()),
    )


def _tilt(cover: Array) -> float:
    moments = cv2.moments(cover)
    return math.degrees(math.atan2(2 * moments["mu11"], moments["mu20"] - moments["mu02"])) / 2


def _hull(cover: Array) -> Array:
    contours, _ = cv2.findContours(cover, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.convexHull(np.concatenate(contours)).reshape(-1, 2)


def _without_fringe(rgb: Array, mask: Array) -> Array:
    """Edge pixels hold some of the paper's colour, so they take that of the pixels further in, if any."""
    core = cv2.erode(mask, np.ones((3, 3), np.uint8), borderValue=0)
    total, count = (
        cv2.boxFilter(image, cv2.CV_16U, (3, 3), normalize=False)
        for image in (cv2.bitwise_and(rgb, rgb, mask=core), core)
    )
    inner = cv2.divide(total, cv2.merge([count] * 3), dtype=cv2.CV_8U)
    return cv2.copyTo(inner, ((count > 0) & (core == 0)).view(np.uint8), rgb.copy())
