"""What plants lie on: paper, and what shows around it."""

import cv2
import numpy as np

from composites.chance import Array, Dice, Size
from composites.painting import fill, layer, ring, shade, stroke, tinge

# Ranges of hue, saturation and value, and how common each is.
BACKDROPS = {
    ((0, 360), (0, 0.01), (0.99, 1)): 14,
    ((0, 360), (0, 0.08), (0.75, 1)): 34,
    ((0, 360), (0, 0.18), (0.35, 0.8)): 16,
    ((0, 360), (0, 0.3), (0, 0.15)): 9,
    ((170, 375), (0.2, 0.85), (0.4, 1)): 22,
    ((22, 55), (0.1, 0.5), (0.5, 0.95)): 8,
    ((55, 170), (0.05, 0.35), (0.45, 1)): 2,
}
MOUNTS = {
    ((0, 360), (0, 0.05), (0.85, 1)): 30,
    ((28, 75), (0.04, 0.2), (0.75, 1)): 28,
    ((28, 50), (0.2, 0.55), (0.5, 0.92)): 28,
    ((0, 360), (0, 0.15), (0.5, 0.85)): 14,
}


def paper(dice: Dice, size: Size, colour: Array, age: float) -> Array:
    """RGB. `age`, from 0 to 1, is how likely stains, creases and dirt are."""
    image, span = cv2.cvtColor(layer(size, colour), cv2.COLOR_RGBA2RGB), max(size)
    if dice.chance(age):
        stain = colour * dice.choice(((0.85, 0.72, 0.5), (0.8, 0.75, 0.66), (0.75, 0.75, 0.75)))
        share = dice.patches(size, span / dice.scale(1.5, 25), dice.uniform(0, 1.8), dice.scale(0.3, 3))
        image = tinge(image, stain, share * dice.uniform(0.15, 0.9))
    if dice.chance(age / 2):
        for _ in range(dice.randint(1, 4)):
            line = dice.point(size) + dice.heading() * np.linspace(-1, 1, 9) * span * dice.random()
            stroke(
                image,
                [line + dice.arrays.normal(0, 1, 9)],
                colour * dice.uniform(0.82, 1.05),
                dice.scale(1, 3),
            )
    if dice.chance(age):
        dirt = dice.colour((15, 60), (0, 0.5), (0.1, 0.7))
        for _ in range(round(dice.scale(2, 120))):
            speck = ring(5) * dice.arrays.uniform(0.3, 1.3, 6) * dice.scale(0.2, span / 400)
            fill(image, dice.point(size) + speck, colour + (dirt - colour) * dice.uniform(0.2, 1))
    if dice.chance(0.3 + age):
        image = shade(
            image, 1 + dice.scale(0.003, 0.035) * dice.clouds(size, dice.scale(3, span / 3), 2.5, 0.85)
        )
    return image


def table(dice: Dice, size: Size) -> Array:
    """RGB: a copy stand, wood, cork, cloth or stone."""
    ranges = {((0, 360), (0, 0.3), (0, 0.2)): 45, ((15, 45), (0.3, 0.8), (0.2, 0.85)): 25}
    ranges |= {((0, 360), (0, 0.1), (0.2, 1)): 22, ((0, 360), (0, 0.8), (0.1, 0.9)): 8}
    image = cv2.cvtColor(layer(size, dice.colour(*dice.weighted(ranges))), cv2.COLOR_RGBA2RGB)
    if dice.chance(0.45):
        return image
    stretch = dice.choice(((1, 1), (1, 1), (1, 14), (14, 1)))
    grain = dice.clouds((size[0] // stretch[0], size[1] // stretch[1]), dice.scale(3, 40), 2, 0.9)
    return shade(image, 1 + dice.scale(0.03, 0.3) * cv2.resize(grain, size))


def surround(dice: Dice, size: Size, margins: Array, askew: float) -> Array:
    """A layer of table, open where the paper lies. `margins` are shares: left, top, right and bottom."""
    around = cv2.cvtColor(table(dice, size), cv2.COLOR_RGB2RGBA)
    left, top, right, bottom = np.abs(
        [0, 0, 1, 1] - margins + 0.1 * (margins == 0) * np.array([0, 0, 1, 1])
    ) * (size * 2)
    left, top = (edge or -0.1 * max(size) for edge in (left, top))
    corners = np.array([left + 1j * top, right + 1j * top, right + 1j * bottom, left + 1j * bottom])
    corners += dice.arrays.normal(0, askew * max(size), 8).view(complex)
    edge = np.interp(np.linspace(0, 4, 160), np.arange(5), np.append(corners, corners[0]))
    fill(around, edge + dice.arrays.normal(0, dice.scale(0.05, 0.8), 320).view(complex), None)
    return around
