"""The patches of a canvas that hold plant, and the tokens that DINOv2 makes of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.networks.views import LEAST_COVER, PATCH, Canvas

EMBEDDING_WEIGHTS = (
    "embeddings.patch_embeddings.projection.weight",
    "embeddings.patch_embeddings.projection.bias",
    "embeddings.cls_token",
    "embeddings.position_embeddings",
)
_PATCH_STEP = 8


def takes_patches(config: Mapping[str, Any]) -> bool:
    """DINOv2 adds each patch's position to its token, so its layers need not see every patch."""
    return config.get("model_type") == "dinov2" and config.get("patch_size") == PATCH


@dataclass(frozen=True, eq=False)
class Patches:
    """Some patches of a canvas with a `grid` of rows and columns. `rgb` is (count, PATCH, PATCH, 3)."""

    rgb: Array
    cover: Array
    rows: Array
    columns: Array
    grid: tuple[int, int]


def fullest_patches(canvas: Canvas) -> Patches:
    """The patches that hold plant, and a few beside them, so that many canvases have equally many."""
    down, across = (side // PATCH for side in canvas.cover.shape)
    cover = canvas.cover_by_cell(down, across)
    count = _PATCH_STEP * max(1, math.ceil(np.count_nonzero(cover > LEAST_COVER) / _PATCH_STEP))
    rank = (cover + cv2.blur(cover, (3, 3)) / 256).round(6)
    rows, columns = np.divmod(np.sort(np.argsort(-rank, axis=None, kind="stable")[:count]), across)
    pixels = canvas.rgb.reshape(down, PATCH, across, PATCH, 3)[rows, :, columns]
    return Patches(pixels, cover[rows, columns], rows, columns, (down, across))


@dataclass(frozen=True, eq=False)
class PatchEmbedding:
    """The EMBEDDING_WEIGHTS, in the shapes that transformers stores them in."""

    projection: Array
    bias: Array
    class_token: Array
    positions: Array

    def tokens(self, patches: Patches, pixels: Array) -> Array:
        """(1 + count, width): the class token, then one for each patch, from its normalised `pixels`."""
        width = len(self.bias)
        content = pixels.transpose(0, 3, 1, 2).reshape(len(pixels), -1) @ self.projection.reshape(width, -1).T
        first, learnt = self.positions[0, :1], self.positions[0, 1:]
        side = math.isqrt(len(learnt))
        down, across = (_bicubic(side, length) for length in patches.grid)
        positions = across @ (down @ learnt.reshape(side, -1)).reshape(-1, side, width)
        return np.vstack(
            [self.class_token[0] + first, content + self.bias + positions[patches.rows, patches.columns]]
        )


@cache
def _bicubic(old: int, new: int) -> Array:
    """The (new, old) matrix that resamples one axis. OpenCV's kernel is PyTorch's."""
    return cv2.resize(np.eye(old, dtype=np.float32), (old, new), interpolation=cv2.INTER_CUBIC)
