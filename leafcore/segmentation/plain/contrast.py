"""How pixels differ from the paper, in terms that tell a leaf from its shadow."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.morphology import SQUARE

# The offset keeps the noise of dark pixels small. A difference of 72 is a factor of two.
_OFFSET = 24
_LOG_GAIN = 255 / np.log1p(255 / _OFFSET)
_TO_LOG = np.rint(_LOG_GAIN * np.log1p(np.arange(256) / _OFFSET)).astype(np.uint8)

_SHADOW_TINT = 0.06
_SHADE_WEIGHT = 0.18
_DEEPEST_SHADOW = 90
_DEEP_WEIGHT = 0.6
_GLARE_WEIGHT = 0.6
_BOUNCE = 0.015

# The most that a colour adds to the log odds of plant, and takes away.
_FOR, _AGAINST = 3, 5.5
# The percentage of a leaf that looks like shadow, above which colour counts for less.
_CONFUSABLE = 0.5
# With less hue than this, a leaf cannot be told from a shadow by its colour.
_COLOURLESS = 8
# A leaf whose hue is under this share of its darkness stands out by darkness alone.
_DULL = 0.4
# Its shadow is at most this share as dark, but this much darkness may always be one.
_SHADOW_SHARE, _ANY_SHADOW = 0.65, 55
# Half the leaf's contrast is leaf, and so is this much, with more on paper whose shadows change hue.
_SURELY_LEAF, _PER_SATURATION = 26, 0.36
# Hue that makes a patch leaf though it is hardly darker than the paper, if that is nearly neutral.
_PALE_HUE, _PALE_DARKNESS, _NEUTRAL = 7, 30, 20


def colour_evidence(rgb: Array, paper: Array, plant: Mask, no_clutter: Mask) -> tuple[Array, Mask]:
    """Log odds for each colour that no shadow explains, and against the others; and where paper may show.

    `plant` is a first guess.
    """
    # A line of a pixel or two takes on the paper's colour.
    broad = cv2.erode(plant.view(np.uint8), SQUARE)
    if not cv2.hasNonZero(broad):
        return np.zeros(plant.shape, np.float32), ~plant
    contrast = Contrast.between(_to_log(rgb), _to_log(paper))
    evidence = contrast.beyond_shadow()
    level = min(cv2.mean(evidence, broad)[0] / 2, _SURELY_LEAF + _PER_SATURATION * contrast.saturation)
    # From 0 to 100 as the evidence rises from the level by half, or falls by as much.
    steepness = 200 / (level + 1)
    above, below = (
        np.minimum(cv2.addWeighted(evidence, sign * steepness, evidence, 0, -sign * 200), 100)
        for sign in (1, -1)
    )
    # Shadows lie beside blades. A stalk further off may well have their colour.
    beside = cv2.dilate(cv2.erode(broad, SQUARE), SQUARE, iterations=4)
    hue, darkness = (cv2.mean(values, broad)[0] for values in (contrast.hue, contrast.darker))
    against = _AGAINST if hue > _COLOURLESS else 0
    if contrast.saturation > _NEUTRAL and cv2.mean(below, cv2.erode(broad, SQUARE))[0] > _CONFUSABLE:
        # On brown paper, parts of an olive leaf have the colour of shadow too.
        against /= 4
    if hue < _DULL * darkness:
        # A brown leaf on brown paper has a shadow's hue, but is darker than its own shadow.
        deep = (contrast.darker > max(_ANY_SHADOW, int(_SHADOW_SHARE * darkness))) & (beside > 0)
        above[deep], below[deep] = 100, 0
    if contrast.saturation < _NEUTRAL:
        pale = contrast.pale_patches()
        above[pale], below[pale] = 150, 0
    gain, loss = above * no_clutter, below * beside
    return cv2.addWeighted(gain, _FOR / 100, loss, -against / 100, 0, dtype=cv2.CV_32F), below > 50


def _to_log(rgb: Array) -> Array:
    """uint8 colours on a scale on which less light lowers all channels by the same amount."""
    return cv2.LUT(rgb, _TO_LOG)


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

    def beyond_shadow(self) -> Array:
        """The difference with darkness discounted, unless it is deeper than shadows are."""
        shade = cv2.addWeighted(self.darker, _SHADE_WEIGHT, self.lighter, _GLARE_WEIGHT, 0)
        deep = cv2.addWeighted(self.darker, _DEEP_WEIGHT, shade, 0, -_DEEP_WEIGHT * _DEEPEST_SHADOW)
        return cv2.add(cv2.add(self.hue, shade), deep)

    def pale_patches(self) -> Mask:
        """Cream on white paper is weak evidence beside green, but no shadow changes hue without darkening."""
        tinted = cv2.blur(cv2.subtract(self.hue, self.darker // 3), (3, 3)) > _PALE_HUE
        pale = tinted & (self.darker < _PALE_DARKNESS)
        return cv2.morphologyEx(pale.view(np.uint8), cv2.MORPH_OPEN, SQUARE).view(np.bool_)
