"""Light, lens and file: what comes between a scene and its picture."""

import cv2
import numpy as np

from composites.chance import Array, Dice
from composites.painting import blurred, fill, ring, shade, size_of, tinge


def cast_shadow(
    dice: Dice, image: Array, cover: Array, offset: complex, softness: float, depth: float
) -> Array:
    """The image under the shadow of a uint8 `cover`. A curled leaf casts it further in some places."""
    size = size_of(cover)
    matrix = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), dice.gauss(0, abs(offset) / 10), 1)
    matrix[:, 2] += offset.real, offset.imag
    shadow = blurred(cv2.warpAffine(cover, matrix, size), softness)
    # What light reaches a shadow comes from the sky, or has bounced off the paper or through the leaf.
    usual = np.array(cv2.mean(image)[:3]) + 20
    tint = dice.gauss(0, 0.07) * np.array([1, 0, -1]) - dice.uniform(0, 0.8) * (usual / usual.mean() - 1)
    losses = (depth * (1 + tint + dice.arrays.normal(0, 0.015, 3))).clip(0, 0.95)
    light = cv2.merge([cv2.convertScaleAbs(shadow, alpha=-loss, beta=255) for loss in losses.tolist()])
    return cv2.multiply(image, light, scale=1 / 255)


def passing_shadow(dice: Dice, image: Array) -> Array:
    """Of a hand, a phone or a tree, over plant and paper alike."""
    size = size_of(image)
    span, cover = max(size), np.zeros(size[::-1], np.uint8)
    if dice.chance(0.25):
        cover = cv2.convertScaleAbs(
            dice.patches(size, span / dice.scale(2, 7), dice.uniform(-1, 0.7), 0.4), alpha=255
        )
        softness = dice.scale(0.006, 0.03)
    else:
        heading, corners = dice.heading(), dice.choice((4, 4, 7, 30))
        centre = complex(*size) / 2 + heading * span * dice.uniform(0.4, 0.9)
        outline = ring(corners) * dice.heading()
        outline = outline.real * dice.uniform(0.5, 0.9) + 1j * outline.imag * dice.scale(0.1, 0.9)
        fill(cover, centre + heading * span * outline, np.full(3, 255))
        softness = dice.scale(0.002, 0.06)
    return cast_shadow(dice, image, cover, 0, softness * span, dice.uniform(0.15, 0.7))


def light(dice: Dice, image: Array, unevenness: float) -> Array:
    """Dim corners, a colour that drifts across the frame, and glare."""
    size = size_of(image)
    y, x = np.mgrid[-1:1:24j, -1:1:24j]
    distance = np.hypot(x - dice.gauss(0, 0.5), y - dice.gauss(0, 0.5))
    dimming = (distance / distance.max()) ** dice.scale(1.5, 7)
    losses = unevenness * (1 + dice.arrays.normal(0, 0.13, 3))
    drift = dice.arrays.normal(0, unevenness / 25, (3, 3, 3))
    field = (1 - dimming[..., None] * losses) * (
        1 + cv2.resize(drift, (24, 24), interpolation=cv2.INTER_CUBIC)
    )
    image = cv2.multiply(image, cv2.resize((field * 200).clip(0, 255).astype(np.uint8), size), scale=1 / 200)
    if dice.chance(0.3):
        image = shade(image, 1 + unevenness / 6 * dice.clouds(size, max(size) / 2, max(size) / 8))
    if dice.chance(0.1):
        glare = np.zeros(size[::-1], np.uint8)
        radius = max(size) * dice.scale(0.02, 0.25)
        fill(
            glare,
            dice.point(size)
            + radius * (ring().real + 1j * dice.uniform(0.3, 1) * ring().imag) * dice.heading(),
            np.full(3, 255),
        )
        share = blurred(glare, radius * dice.uniform(0.15, 0.6)) * np.float32(dice.uniform(0.2, 0.8) / 255)
        image = tinge(image, np.full(3, 255), share)
    return image


def record(dice: Dice, image: Array) -> Array:
    """Focus, sharpening, noise and JPEG."""
    if dice.chance(0.55):
        image = blurred(image, dice.scale(0.4, 1.1) if dice.chance(0.93) else dice.uniform(1, 3.5))
    if dice.chance(0.25):
        amount = dice.uniform(0.2, 1.2)
        image = cv2.addWeighted(image, 1 + amount, blurred(image, dice.uniform(0.8, 2.5)), -amount, 0)
    if dice.chance(0.6):
        noise = dice.arrays.integers(0, 256, image.shape[:2], np.uint8)
        amount = dice.scale(0.008, 0.07)
        image = cv2.addWeighted(image, 1, cv2.merge([noise] * 3), amount, -127.5 * amount)
    if dice.chance(0.8):
        content = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, dice.randint(55, 96)])[1]
        image = cv2.imdecode(content, cv2.IMREAD_COLOR_RGB)
    return image


def expose(dice: Dice, image: Array, gain: float, cast: float) -> Array:
    """Exposure, white balance and the tone curve."""
    gains = gain * np.exp(dice.arrays.normal(0, cast, 3))
    levels = 255 * (np.linspace(0, 1, 256)[:, None] * gains) ** dice.scale(0.85, 1.3)
    return cv2.LUT(image, levels.clip(0, 255).round().astype(np.uint8)[None])


def colourless(image: Array) -> Array:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
