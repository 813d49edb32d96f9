"""Herbarium sheets, as digitisation lines and cameras record them."""

from dataclasses import replace

import cv2
import numpy as np

from composites import camera, grounds, things
from composites.chance import Array, Dice
from composites.foliage import paint, palette
from composites.herbs import HABITS
from composites.leaves import FORMS, Sketch, blade, leaf, varied
from composites.painting import blurred, box, lay, layer, placed, tinge
from composites.stage import Example, Stage, fitted

# How common each is, and its shortest and longest length as a share of the frame.
_MOUNTED = {
    (things.label, 0.12, 0.36): 34,
    (things.packet, 0.08, 0.3): 15,
    (things.barcode, 0.07, 0.16): 14,
    (things.stamp, 0.05, 0.15): 14,
    (things.writing, 0.08, 0.35): 14,
    (things.photograph, 0.12, 0.3): 4,
    (things.tag, 0.1, 0.25): 5,
}
_LOOSE = {
    (things.ruler, 0.15, 0.5): 30,
    (things.chart, 0.12, 0.4): 25,
    (things.scale_card, 0.12, 0.4): 15,
    (things.coin, 0.025, 0.09): 12,
    (things.weight, 0.04, 0.2): 12,
    (things.label, 0.08, 0.25): 6,
}


def sheet_scene(seed: int, cells: int) -> Example:
    dice = Dice(seed)
    size = round(1024 / dice.uniform(1.25, 1.7)), 1024
    colour = dice.colour(*dice.weighted(grounds.MOUNTS))
    stage = Stage(
        dice, grounds.paper(dice, size, colour, dice.choice((0.1, 0.5, 0.9))), 0.6, dice.choice((3, 8))
    )
    if dice.chance(0.8):
        _add_border(dice, stage)
    _add_things(dice, stage, _MOUNTED, dice.randint(0, 4))
    if dice.chance(0.97):
        _mount(dice, stage, colour)
    _add_things(dice, stage, _MOUNTED, dice.randint(0, 3))
    _add_things(dice, stage, _LOOSE, dice.choice((0, 0, 1, 1, 2, 3)))
    if dice.chance(0.05):
        _add_sleeve(dice, stage)
    if dice.chance(0.04):
        stage.rgb = camera.passing_shadow(dice, stage.rgb)
    stage.rgb = camera.light(dice, stage.rgb, dice.scale(0.02, 0.45))
    stage.rgb = camera.expose(dice, stage.rgb, dice.uniform(0.8, 1.2), dice.scale(0.01, 0.06))
    if dice.chance(0.04):
        stage.rgb = camera.colourless(stage.rgb)
    if dice.chance(0.08):
        # One leaf may fill the frame, or a sheet be shown in part.
        left, top = dice.randint(0, size[0] // 3), dice.randint(0, 400)
        stage.crop(left, top, left + dice.randint(350, 600), top + dice.randint(400, 600))
    if dice.chance(0.04):
        stage.turn()
    if dice.chance(0.2):
        factor = dice.uniform(0.45, 0.9)
        stage.rgb = cv2.resize(stage.rgb, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    stage.rgb = camera.record(dice, stage.rgb)
    return stage.example(cells)


def _add_border(dice: Dice, stage: Stage) -> None:
    """The stand around the sheet, and a strip with a ruler and colours along one side."""
    width, height = stage.size
    margins = dice.arrays.uniform(0.002, dice.scale(0.01, 0.1), 4) * (dice.arrays.random(4) < 0.8)
    edge = dice.randint(0, 3)
    margins[edge] += (breadth := dice.choice((0, dice.uniform(0.04, 0.12), dice.uniform(0.04, 0.12))))
    border = grounds.surround(dice, stage.size, margins, dice.scale(0.0005, 0.008))
    upright = edge % 2 == 0
    along, across = (height, width) if upright else (width, height)
    if breadth:
        strip = layer(
            (along, round(breadth * across)),
            dice.colour(saturation=(0, dice.choice((0, 0.1, 0.8)))) if dice.chance(0.3) else None,
        )
        if dice.chance(0.4):
            box(strip, along * dice.uniform(0, 0.6), complex(along, across), np.full(3, 255))
        for _ in range(dice.randint(1, 3)):
            sprite = dice.choice((things.ruler, things.chart, things.scale_card, things.stamp))(dice)
            factor = min(len(strip) / len(sprite) * dice.uniform(0.6, 1.1), along / things.SIDE)
            lay(
                strip,
                placed(sprite, (along, len(strip)), complex(along * dice.random(), len(strip) / 2), factor),
            )
        depth = len(strip) / 2 if edge < 2 else across - len(strip) / 2
        centre = complex(depth, along / 2) if upright else complex(along / 2, depth)
        lay(border, placed(strip, stage.size, centre, (1j if upright else 1) * dice.choice((-1, 1))))
    stage.add_clutter(border, dice.choice((0, 0.5)))


def _add_things(
    dice: Dice, stage: Stage, kinds: dict[tuple[things.Thing, float, float], int], count: int
) -> None:
    for _ in range(count):
        thing, shortest, longest = dice.weighted(kinds)
        turn = dice.heading() if dice.chance(0.08) else dice.choice((1, 1, 1, 1j, -1j)) * dice.heading(0.015)
        stage.add_thing(thing, dice.uniform(shortest, longest), turn, 0.07, dice.choice((3, 10, 25)))


def _mount(dice: Dice, stage: Stage, ground: Array) -> None:
    loose = dice.chance(0.2)
    habit = dice.weighted(HABITS)
    count, sketch = dice.choice((1, 1, 1, 2, 2, 3, 5)) + 3 * loose * dice.chance(0.7), Sketch()
    for _ in range(count):
        plant = leaf(dice, dice.weighted(FORMS)) if loose else habit(dice)
        share = dice.weighted({dice.uniform(0.7, 1.05): 3, dice.scale(0.15, 0.7): 1}) / count ** dice.uniform(
            0, 0.6
        )
        turn = dice.heading() if dice.chance(0.15) else -1j * dice.heading(0.25)
        centre = dice.point(stage.size, min(0.5, 0.03 + share / 2.2))
        sketch.add(fitted(varied(dice, plant), turn, centre, np.array(stage.size) * share))
        if len(sketch.blades) + len(sketch.stalks) > 1500:
            break
    for _ in range(dice.choice((0, 0, 1, 2))):
        room = np.array(stage.size) * dice.scale(0.04, 0.25)
        sketch.add(fitted(leaf(dice, blade), dice.heading(), dice.point(stage.size, 0.12), room))
    colours = palette(dice, dice.chance(0.55 if loose else 0.88), ground)
    top, blades = paint(dice, sketch, replace(colours, flat=dice.chance(0.25 if loose else 0.05)), stage.size)
    if dice.chance(0.25):
        # A plant browns the paper that it lies on, and the sheet above it in the pile.
        ghost = top[:, :: dice.choice((1, -1)), 3]
        share = blurred(ghost.copy(), dice.scale(2.5, 20)) * np.float32(dice.uniform(0.1, 0.6) / 255)
        stage.rgb = tinge(stage.rgb, ground * (0.8, 0.7, 0.55), share)
    stage.add_plant(top)
    if dice.chance(0.65):
        _tape(dice, stage, sketch, blades)


def _tape(dice: Dice, stage: Stage, sketch: Sketch, blades: Array) -> None:
    strips, sprite = layer(stage.size), things.strip(dice)
    width = dice.uniform(2.5, 14)
    for _ in range(round(dice.scale(2, 16))):
        part = dice.choice(
            sketch.blades[:40]
            if sketch.blades and dice.chance(0.6)
            else [*sketch.stalks[:12], *sketch.blades[:2]]
        )
        line = part.line if hasattr(part, "line") else part.veins[0]
        at = dice.randrange(1, len(line))
        length = (
            dice.scale(25, 70)
            if hasattr(part, "line")
            else max(25, abs(line[-1] - line[0]) * dice.uniform(0.5, 1.3))
        )
        piece = cv2.resize(sprite, (round(length), max(2, round(width * dice.uniform(0.8, 1.2)))))
        across = 1j * np.exp(1j * np.angle(line[at] - line[at - 1])) * dice.heading(0.35)
        lay(strips, placed(piece, stage.size, line[at], across))
    stage.add_clutter(strips, dice.choice((0, 0.3)))
    broad = cv2.morphologyEx(blades, cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))
    stage.hidden = cv2.min(cv2.extractChannel(strips, 3), broad)


def _add_sleeve(dice: Dice, stage: Stage) -> None:
    """Film or tissue over part of the plant, which shows through it."""
    film = np.zeros(stage.size[::-1], np.float32)
    corner = dice.point(stage.size) - 150 - 150j
    box(film, corner, dice.point(stage.size) / 2 + 150 + 150j, np.full(3, dice.uniform(0.15, 0.55)))
    film *= (1 + 0.3 * dice.clouds(stage.size, 80, 10)).clip(0, 1.5)
    stage.rgb = tinge(stage.rgb, dice.colour(saturation=(0, 0.12), value=(0.75, 1)), film)
