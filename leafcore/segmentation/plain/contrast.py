"""How pixels differ from the paper, in terms that tell a leaf from its shadow."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from leafcore.arrays import Array

# The offset keeps the noise of dark pixels small. A difference of 72 is a factor of two.
_OFFSET = 24
_LOG_GAIN = 255 / np.log1p(255 / _OFFSET)
_TO_LOG = np.rint(_LOG_GAIN * np.log1p(np.arange(256) / _OFFSET)).astype(np.uint8)
_FROM_LOG = np.rint(_OFFSET * np.expm1(np.arange(256) / _LOG_GAIN)).astype(np.uint8)

_SHADOW_TINT = 0.06
_SHADE_WEIGHT = 0.18
DEEPEST_SHADOW = 90
_DEEP_WEIGHT = 0.6
_GLARE_WEIGHT = 0.6
_BOUNCE = 0.015


def to_log(rgb: Array) -> Array:
    """uint8 colours on a scale on which less light lowers all channels by the same amount."""
    return cv2.LUT(rgb, _TO_LOG)


def from_log(levels: Array) -> Array:
    """The inverse of `to_log`."""
    return cv2.LUT(levels, _FROM_LOG)


@dataclass(frozen=True)
class Contrast:
    """uint8 maps on the log scale. `hue` is the change of colour that no shadow explains.

    `saturation` is the paper's own.
    """

    hue: Array
    darker: Array
    lighter: Array
    saturation: float

    @classmethod
    def between(cls, pixels: Array, paper: Array) -> Self:
        """Both are (height, width, 3) on the log scale."""
        usual = paper[len(paper) // 2, paper.shape[1] // 2]
        tint = usual - usual.mean() + (1e-3, 0, -1e-3)
        saturation = float(np.linalg.norm(tint))
        red, green, blue = along = tint / saturation
        across = np.array([green - blue, blue - red, red - green]) / np.sqrt(3)
        # Differences are halved and centred on 128 to fit in a byte.
        axes = np.array([[*(1.3 * along), 128], [*(1.3 * across), 128], [1 / 3, 1 / 3, 1 / 3, 0]])
        richer, aside, light = cv2.split(cv2.transform(cv2.addWeighted(pixels, 0.5, paper, -0.5, 128), axes))
        darker = cv2.addWeighted(light, -2, light, 0, 256)
        # Light in a shadow has bounced off the paper, so a shadow may be richer in the paper's own colour.
        first = cv2.max(
            cv2.addWeighted(richer, 2, darker, -_SHADOW_TINT - _BOUNCE * saturation, -256),
            cv2.addWeighted(richer, -2, darker, -_SHADOW_TINT, 256),
        )
        second = cv2.addWeighted(cv2.absdiff(aside, np.full_like(aside, 128)), 2, darker, -_SHADOW_TINT, 0)
        hue = cv2.addWeighted(cv2.max(first, second), 1, cv2.min(first, second), 0.4, 0)
        return cls(hue, darker, cv2.addWeighted(light, 2, light, 0, -256), saturation)

    def plain(self) -> Array:
        """Any difference, shadows included."""
        return cv2.addWeighted(self.hue, 1, cv2.max(self.darker, self.lighter), 0.5, 0)

    def beyond_shadow(self, deepest: float = DEEPEST_SHADOW) -> Array:
        """The difference with darkness discounted, unless it is deeper than shadows are."""
        shade = cv2.addWeighted(self.darker, _SHADE_WEIGHT, self.lighter, _GLARE_WEIGHT, 0)
        weight = _DEEP_WEIGHT * (DEEPEST_SHADOW / deepest) ** 2
        deep = cv2.addWeighted(self.darker, weight, shade, 0, -weight * deepest)
        return cv2.add(cv2.add(self.hue, shade), deep)
