"""Giving a sketched plant its colours, veins, gloss and damage."""

from dataclasses import dataclass

import cv2
import numpy as np

from composites.chance import Array, Dice, Size
from composites.leaves import Sketch
from composites.painting import fill, layer, ring, shade, size_of, stroke, tinge

# Ranges of hue, saturation and value, and how common each is.
_FRESH = {
    ((70, 150), (0.3, 0.95), (0.12, 0.65)): 50,
    ((55, 100), (0.15, 0.8), (0.35, 0.85)): 18,
    ((60, 180), (0.03, 0.3), (0.25, 0.75)): 7,
    ((15, 60), (0.35, 0.9), (0.2, 0.9)): 13,
    ((-70, 20), (0.3, 0.85), (0.15, 0.7)): 5,
    ((20, 170), (0, 0.8), (0.02, 0.15)): 7,
}
_DRIED = {
    ((18, 50), (0.25, 0.8), (0.18, 0.68)): 42,
    ((45, 100), (0.2, 0.7), (0.18, 0.62)): 30,
    ((32, 62), (0.3, 0.8), (0.55, 0.88)): 11,
    ((15, 90), (0.03, 0.25), (0.25, 0.65)): 7,
    ((0, 25), (0.3, 0.8), (0.25, 0.7)): 4,
    ((10, 90), (0.05, 0.6), (0.06, 0.2)): 6,
}


@dataclass(frozen=True)
class Palette:
    """`variety` is how much one blade differs from the next. A `flat` plant looks like a drawing."""

    blade: Array
    stalk: Array
    organ: Array
    rim: Array | None
    underside: Array
    veins: float
    variety: float
    flat: bool


def palette(dice: Dice, dried: bool, ground: Array) -> Palette:
    """Colours that can be told from the `ground`."""
    while True:
        colour = dice.colour(*dice.weighted(_DRIED if dried else _FRESH))
        if np.abs(colour - ground).max() > 14 + 0.1 * ground.max():
            break
    stalks = [
        dice.near(colour, 0.2),
        dice.near(colour, 0.3),
        colour * 1.2 + (30, 20, 5),
        dice.colour((5, 55), (0.3, 0.8), (0.05, 0.7)),
    ]
    stalk = dice.colour(saturation=(0, 0.4), value=(0.03, 0.15)) if dice.chance(0.08) else dice.choice(stalks)
    if np.abs(stalk - ground).max() < 20:
        stalk = colour
    organ = dice.colour((-100, 60), (0.2, 0.8), (0.2, 0.85)) if dice.chance(0.35) else dice.near(stalk, 0.2)
    veins = np.exp(dice.gauss(0.15 * (not dried), 0.25))
    rim = _rim_colour(dice, colour) if dice.chance(0.03 if dried else 0.2) else None
    if rim is not None and dice.chance(0.4):
        stalk = rim
    pallor = dice.uniform(0.1, 0.55) * dice.chance(0.5 if dried else 0.15)
    underside = colour + pallor * (dice.colour((35, 90), (0.05, 0.35), (0.6, 0.85)) - colour)
    variety = dice.scale(0.03, 0.22 if dried else 0.12)
    return Palette(colour, stalk, organ, rim, underside, veins, variety, flat=dice.chance(0.07))


def paint(dice: Dice, sketch: Sketch, colours: Palette, size: Size) -> tuple[Array, Array]:
    """A layer with the plant, and a uint8 map of its blades. The sketch is in pixels."""
    plant, blades = layer(size), np.zeros(size[::-1], np.uint8)
    stalks_on_top = dice.chance(0.5)
    if not stalks_on_top:
        _paint_stalks(dice, plant, sketch, colours)
    rim = colours.rim
    rim_width, two_toned = dice.uniform(0.03, 0.38), dice.chance(0.4) and not colours.flat
    # A variegated centre, or a highlight.
    blotched, blotch_size = dice.chance(0.07), dice.uniform(0.1, 0.5)
    blotch = dice.choice((_rim_colour(dice, colours.blade), dice.colour(saturation=(0, 0.1), value=(0.8, 1))))
    midrib = dice.uniform(0, 130) * dice.chance(0.2)
    for blade in sketch.blades:
        face = colours.underside if dice.chance(0.3) else colours.blade
        colour = dice.near(colours.organ if blade.organ else face, colours.variety)
        outline, veins = blade.outline, blade.veins
        length = abs(veins[0, -1] - veins[0, 0])
        fill(plant, outline, colour if rim is None or blade.organ else rim)
        if length < 12:
            continue
        fill(blades, outline, np.full(3, 255))
        if rim is not None:
            middle = veins[0].mean()
            outline, veins = (middle + (1 - rim_width) * (points - middle) for points in (outline, veins))
            fill(plant, outline, colour)
        if two_toned:
            fill(plant, outline[: len(outline) // 2], dice.near(colour, 0.15))
        if dice.chance(0.85):
            stroke(plant, veins[1:], colour * colours.veins**0.6, length / 260)
            stroke(plant, veins[:1], colour * colours.veins + midrib, length / dice.scale(40, 130))
        if blotched:
            place = dice.choice(veins[0]) + 0.4 * (dice.choice(outline) - veins[0].mean()) * dice.chance(0.5)
            fill(plant, place + (outline - veins[0].mean()) * blotch_size, blotch)
    if stalks_on_top:
        _paint_stalks(dice, plant, sketch, colours)
    x, y, width, height = cv2.boundingRect(cv2.extractChannel(plant, 3))
    if min(width, height) > 2 and not colours.flat:
        window = np.s_[y : y + height, x : x + width]
        plant[window] = _weathered(dice, plant[window].copy(), colours)
        if sketch.blades and dice.chance(0.3):
            _bite(dice, plant, sketch)
    return plant, cv2.min(blades, cv2.extractChannel(plant, 3))


def _rim_colour(dice: Dice, blade: Array) -> Array:
    cream = dice.colour((42, 70), (0.12, 0.45), (0.78, 0.97))
    return (
        cream
        if dice.chance(0.7)
        else dice.choice((dice.colour((0, 50), (0.4, 0.9), (0.15, 0.7)), blade * 0.6))
    )


def _paint_stalks(dice: Dice, plant: Array, sketch: Sketch, colours: Palette) -> None:
    for stalk in sketch.stalks:
        colour = dice.near(colours.blade if stalk.green else colours.stalk, colours.variety / 2)
        stroke(plant, [stalk.line], colour, stalk.width)
        if stalk.width > 4 and not colours.flat:
            stroke(plant, [stalk.line], dice.near(colour, 0.25), stalk.width / 4)


def _weathered(dice: Dice, plant: Array, colours: Palette) -> Array:
    size = size_of(plant)
    span = max(size)
    if dice.chance(0.5):
        other = dice.choice(
            (
                dice.colour(*dice.weighted(_DRIED)),
                dice.near(colours.blade, 0.5),
                _rim_colour(dice, colours.blade),
            )
        )
        share = dice.patches(size, span / dice.scale(2, 40), dice.uniform(0, 2), dice.scale(0.1, 2))
        plant = tinge(plant, other, share * dice.uniform(0.3, 1))
    light = dice.scale(0.03, 0.25) * dice.clouds(
        size, span / dice.scale(1.5, 12), dice.scale(1.5, 8), dice.uniform(0.5, 1)
    )
    if dice.chance(0.25):
        light += dice.gauss(0, 0.2) * np.exp(-8 * np.abs(dice.clouds(size, dice.scale(6, 50), 4)))
    plant = shade(plant, 1 + light)
    if dice.chance(0.3):
        gloss = dice.patches(size, span / dice.scale(2, 8), dice.uniform(0.3, 1.5), dice.scale(0.5, 2))
        gloss *= (0.7 + dice.uniform(0, 0.4) * dice.clouds(size, dice.scale(3, 14))).clip(0, 1)
        # It mirrors the lamp, the sky or the backdrop.
        mirrored = dice.choice(
            (dice.colour((120, 360), (0, 0.25), (0.5, 1)), dice.colour((160, 215), (0.3, 0.8), (0.35, 0.8)))
        )
        plant = tinge(plant, mirrored, gloss * dice.uniform(0.3, 0.95))
    return plant


def _bite(dice: Dice, plant: Array, sketch: Sketch) -> None:
    for _ in range(round(dice.scale(1, 25))):
        blade = dice.choice(sketch.blades)
        base, edge = dice.choice(blade.veins[0]), dice.choice(blade.outline)
        radius = abs(edge - blade.outline.mean()) * dice.scale(0.02, 0.16)
        fill(
            plant,
            base
            + (edge - base) * dice.uniform(0.3, 1)
            + radius * ring(9) * dice.arrays.uniform(0.5, 1.4, 10),
            None,
        )
