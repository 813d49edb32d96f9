"""What a network is shown of a plant: the plant alone on white, at some scale and orientation."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from leafcore.arrays import Array
from leafcore.specimen import Specimen

PATCH = 14
"""The side of DINOv2's patches in pixels."""

_LEAST_COVER = 0.02
_LONGEST_CLOSE_UP = 1400


@dataclass(frozen=True, eq=False)
class Canvas:
    """`rgb` is (height, width, 3) uint8. `cover` is (height, width) float32: the plant's share of a pixel."""

    rgb: Array
    cover: Array

    def cover_by_cell(self, rows: int, columns: int) -> Array:
        return cv2.resize(self.cover, (columns, rows), interpolation=cv2.INTER_AREA).ravel()


class View(BaseModel):
    """The whole plant in a square of `size` pixels, or a close-up in which it covers about `patches` patches.

    `turn` is anticlockwise in degrees, after any mirroring.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    size: int | None = Field(None, ge=64, le=2048)
    patches: int | None = Field(None, ge=16, le=8192)
    turn: Literal[0, 90, 180, 270] = 0
    mirror: bool = False

    @model_validator(mode="after")
    def _one_scale(self) -> Self:
        if (self.size is None) == (self.patches is None):
            raise ValueError("give either size or patches")
        return self

    def render(self, plant: Canvas, square: bool) -> Canvas:
        """Draw a `cut_out` with a margin. A close-up is only as large as it must be, unless `square`."""
        rgb, cover = (
            np.ascontiguousarray(np.rot90(layer[:, ::-1] if self.mirror else layer, self.turn // 90))
            for layer in (plant.rgb, plant.cover)
        )
        scale = (self.size - 2 * PATCH) / max(cover.shape) if self.size else self._close_up_scale(cover)
        drawn = [max(1, round(side * scale)) for side in cover.shape]
        sides = [self.size or (math.ceil(side / PATCH) + 2) * PATCH for side in drawn]
        sides = [max(sides)] * 2 if square else sides
        margins = [((side - used) // 2, (side - used + 1) // 2) for side, used in zip(sides, drawn, strict=True)]
        rgb = cv2.resize(rgb, drawn[::-1], interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
        cover = cv2.resize(cover, drawn[::-1], interpolation=cv2.INTER_AREA)
        return Canvas(np.pad(rgb, [*margins, (0, 0)], constant_values=255), np.pad(cover, margins))

    def _close_up_scale(self, cover: Array) -> float:
        """Patches grow in number with the scale on a stem and with its square on a blade, so iterate."""
        assert self.patches
        scale = PATCH * math.sqrt(self.patches / cover.size)
        for _ in range(4):
            grid = [max(1, round(side * scale / PATCH)) for side in cover.shape[::-1]]
            touched = np.count_nonzero(cv2.resize(cover, grid, interpolation=cv2.INTER_AREA) > _LEAST_COVER)
            scale *= (self.patches / max(1, int(touched))) ** 0.6
            scale = min(scale, _LONGEST_CLOSE_UP / max(cover.shape))
        return scale


def cut_out(specimen: Specimen) -> Canvas:
    """The plant's bounding box, white wherever the mask is not set."""
    x, y, width, height = cv2.boundingRect(specimen.mask.view(np.uint8))
    box = np.s_[y : y + height, x : x + width]
    mask = specimen.mask[box]
    return Canvas(np.where(mask[..., None], specimen.rgb[box], np.uint8(255)), mask.astype(np.float32))
