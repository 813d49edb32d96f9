"""Scans, photographs and silhouettes of single leaves."""

import math

import cv2
import numpy as np

from composites import camera, grounds, things
from composites.chance import Array, Dice
from composites.foliage import paint, palette
from composites.leaves import FORMS, Sketch, blade, leaf, varied
from composites.painting import box, fill, lay, layer, placed, size_of
from composites.stage import Example, Stage, fitted

# How common each is, and its shortest and longest length as a share of the frame.
_THINGS = {
    (things.ruler, 0.25, 1.1): 28,
    (things.scale_card, 0.15, 0.45): 10,
    (things.chart, 0.15, 0.6): 10,
    (things.coin, 0.05, 0.25): 14,
    (things.label, 0.1, 0.45): 10,
    (things.tag, 0.2, 0.5): 5,
    (things.writing, 0.1, 0.5): 8,
    (things.barcode, 0.1, 0.3): 3,
    (things.weight, 0.05, 0.3): 8,
    (things.packet, 0.1, 0.35): 4,
}


def leaf_scene(seed: int, cells: int) -> Example:
    dice = Dice(seed)
    longer = dice.randint(420, 800)
    size = longer, round(longer / dice.choice((1, 4 / 3, 4 / 3, dice.uniform(1, 1.9))))
    size = size if dice.chance(0.5) else size[::-1]
    scanned, colour = dice.chance(0.35), dice.colour(*dice.weighted(grounds.BACKDROPS))
    ground = grounds.paper(dice, size, colour, dice.choice((0, 0.2, 0.5)))
    stage = Stage(dice, ground, 0.3 if scanned else 0.8, 4 if scanned else longer / 22)
    bare = dice.chance(0.4)
    if not bare and dice.chance(0.3):
        margins = dice.arrays.uniform(0.003, dice.scale(0.01, 0.22), 4) * (
            dice.arrays.random(4) < dice.choice((0.35, 1))
        )
        stage.add_clutter(grounds.surround(dice, size, margins, 0.001 if scanned else 0.025))
    if not bare and dice.chance(0.25):
        _add_bench_edges(dice, stage)
    count = dice.weighted({0: 3, 1: 68, 2: 12, 3: 6, 4: 4, 5: 2, 6: 2, 9: 2, 16: 1})
    _add_leaves(dice, stage, count, colour)
    if count and dice.chance(0.04):
        return _silhouette(dice, stage, cells)
    if not bare:
        _add_things(dice, stage)
    if count == 1 and dice.chance(0.15):
        _crop_closely(dice, stage)
    _photograph(dice, stage, scanned)
    return stage.example(cells)


def _add_leaves(dice: Dice, stage: Stage, count: int, ground: Array) -> None:
    width, height = stage.size
    columns = max(1, min(count, round(math.sqrt(count * width / height) * dice.choice((1, 1, 2)))))
    cell = np.array([width / columns, height / math.ceil(max(1, count) / columns)])
    dried, alike, heading = dice.chance(0.15), dice.chance(0.6), dice.choice((None, None, 1, 1j, -1j))
    filling, disorder, crowded = dice.uniform(0.5, 1.2), dice.scale(0.01, 0.15), dice.chance(0.55)
    for index in range(count):
        if index == 0 or not alike:
            form = blade if count > 1 and dice.chance(0.5) else dice.weighted(FORMS)
            sketch, colours = leaf(dice, form), palette(dice, dried, ground)
        share = filling * dice.uniform(0.6, 1.1)
        if count == 1:
            share = dice.weighted(
                {dice.uniform(0.45, 1): 60, dice.scale(0.04, 0.45): 30, dice.uniform(1, 1.5): 10}
            )
            disorder = 0.04 + abs(1 - share) * 0.17
        place = complex(
            *(np.array([index % columns, index // columns]) + dice.arrays.normal(0.5, disorder, 2)) * cell
        )
        turn = dice.heading() if heading is None else heading * dice.heading(0.1)
        posed = fitted(varied(dice, sketch), turn, place, cell * share * (1 + 0.25 * (crowded and count > 1)))
        if crowded and index:
            posed = Sketch().add(posed, _nudge(dice, stage, posed, place))
        top, blades = paint(dice, posed, colours, stage.size)
        if blades.any() and dice.chance(0.15):
            # Light from behind washes stalks out.
            faded = cv2.convertScaleAbs(top, alpha=dice.uniform(0.12, 0.6))
            broad = cv2.morphologyEx(cv2.extractChannel(top, 3), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
            cv2.copyTo(top, cv2.max(blades, broad), faded)
            stage.add_plant(faded)
            stage.plants[-1] = cv2.extractChannel(top, 3)
        else:
            stage.add_plant(top)


def _nudge(dice: Dice, stage: Stage, posed: Sketch, place: complex) -> complex:
    """How far to push a leaf so that it nearly or just touches those that lie there already."""
    taken = stage.plant() > 50
    if not taken.any():
        return 0
    clearance = cv2.distanceTransform((~taken).view(np.uint8), cv2.DIST_L2, 3)
    towards = np.sign(complex(*np.argwhere(taken[::4, ::4]).mean(axis=0)[::-1] * 4) - place)
    steps, points = np.arange(-60, 300, 2), posed.points()
    moved = points[:: 1 + len(points) // 300] + towards * steps[:, None]
    rows, columns = (
        axis.clip(0, side - 1).astype(int)
        for axis, side in zip((moved.imag, moved.real), taken.shape, strict=True)
    )
    step = steps[np.argmax(clearance[rows, columns].min(axis=1) < dice.scale(1, 25))]
    return complex(towards * (step + dice.scale(2, 30) * dice.chance(0.15))) if step > steps[0] else 0


def _add_bench_edges(dice: Dice, stage: Stage) -> None:
    """Slivers of what the frame cuts off: a ruler, a chart, a scanner's lid, a pane of glass."""
    width, height = stage.size
    for _ in range(dice.randint(1, 3)):
        lying = dice.chance(0.5)
        along, across = (width, height) if lying else (height, width)
        depth = across * dice.scale(0.003, 0.14)
        place = along * dice.uniform(0.1, 0.9), depth if dice.chance(0.5) else across - depth
        centre = complex(*place) if lying else complex(*place[::-1])
        turn = (1 if lying else 1j) * dice.choice((-1, 1)) * dice.heading(0.015)
        if dice.chance(0.45):
            thing = dice.choice((things.ruler, things.chart, things.scale_card, things.label))
            sprite = thing(dice)[: dice.choice((999, dice.randint(4, 40)))]
            stage.add_clutter(
                placed(sprite, stage.size, centre, turn * along * dice.scale(0.15, 1.1) / things.SIDE)
            )
            continue
        sliver, thickness = layer(stage.size), across * dice.scale(0.002, 0.06)
        length = along * dice.uniform(0.2, 0.6)
        wedge = np.array(
            [-length, length, length + 1j * thickness, -length + 1j * thickness * dice.choice((0, 1))]
        )
        fill(sliver, centre + turn * wedge, dice.colour(saturation=(0, 0.25), value=(0, 0.35)))
        stage.add_clutter(cv2.convertScaleAbs(sliver, alpha=dice.choice((1, dice.uniform(0.15, 1)))))


def _add_things(dice: Dice, stage: Stage) -> None:
    for _ in range(dice.choice((0, 1, 1, 1, 2, 2, 3))):
        thing, shortest, longest = dice.weighted(_THINGS)
        turn = (
            dice.heading()
            if dice.chance(0.3)
            else 1j ** dice.randint(0, 3) * dice.heading(dice.choice((0, 0.04)))
        )
        stage.add_thing(thing, dice.uniform(shortest, longest), turn, 0.04, dice.choice((3, 12, 30)))
    if dice.chance(0.16):
        heading, span = dice.heading(), max(stage.size)
        held = cv2.findNonZero(stage.plant())
        tip = dice.point(stage.size, 0.05)
        if held is not None and dice.chance(0.6):
            points = held.reshape(-1, 2) @ (1, 1j)
            tip = points[(points / heading).real.argmin()] + heading * span * dice.gauss(0, 0.025)
        length = span * dice.uniform(0.3, 0.6)
        for beside in range(dice.choice((1, 1, 2, 3))):
            centre = tip - heading * length * (0.5 + 0.12 * beside + 0.27j * beside)
            stage.add_clutter(
                placed(things.finger(dice), stage.size, centre, heading * length / things.SIDE), 1
            )


def _crop_closely(dice: Dice, stage: Stage) -> None:
    x, y, width, height = cv2.boundingRect(stage.plant())
    if max(width, height) > 200:
        left, top, right, bottom = (
            round(dice.scale(1, 50)) + 12 * (min(width, height) < 30) for _ in range(4)
        )
        stage.crop(x - left, y - top, x + width + right, y + height + bottom)


def _silhouette(dice: Dice, stage: Stage, cells: int) -> Example:
    if dice.chance(0.6):
        _crop_closely(dice, stage)
    stage.plants = [(plant > 100) * np.uint8(255) for plant in stage.plants]
    stage.clutter[:] = 0
    stage.rgb = cv2.cvtColor(stage.plant() ^ np.uint8(dice.choice((0, 0, 255))), cv2.COLOR_GRAY2RGB)
    return stage.example(cells)


def _photograph(dice: Dice, stage: Stage, scanned: bool) -> None:
    if not scanned and dice.chance(0.3):
        stage.rgb = camera.passing_shadow(dice, stage.rgb)
    if not scanned or dice.chance(0.3):
        stage.rgb = camera.light(dice, stage.rgb, dice.scale(0.05, 0.7))
    gain = (
        dice.uniform(0.95, 1.15)
        if scanned
        else dice.weighted({dice.uniform(0.7, 1.35): 3, dice.uniform(0.4, 0.7): 0.7})
    )
    stage.rgb = camera.expose(dice, stage.rgb, gain, 0.01 if scanned else dice.scale(0.02, 0.1))
    if dice.chance(0.3 if scanned else 0.03):
        stage.rgb = camera.colourless(stage.rgb)
    if dice.chance(0.15):
        _pad(dice, stage)
    if dice.chance(0.09):
        stage.turn()
    if dice.chance(0.35):
        factor = min(1, dice.uniform(150, 330) / max(stage.size))
        stage.rgb = cv2.resize(stage.rgb, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    if dice.chance(0.93):
        stage.rgb = camera.record(dice, stage.rgb)


def _pad(dice: Dice, stage: Stage) -> None:
    """Bars of one colour, as data sets add to make their pictures square."""
    usual = np.array(cv2.mean(stage.rgb)[:3])
    colour = np.full(3, dice.choice((0, 255, usual.mean(), usual.mean() * dice.uniform(0.7, 1.4))))
    bars, whole = layer(stage.size), complex(*size_of(stage.rgb))
    share = dice.uniform(0.05, 0.28)
    extent = (
        complex(whole.real, whole.imag * share)
        if dice.chance(0.5)
        else complex(whole.real * share, whole.imag)
    )
    for corner in dice.choice(([0], [whole - extent], [0, whole - extent])):
        box(bars, corner, extent, colour)
    lay(stage.rgb, bars)
    stage.plants = [cv2.subtract(plant, cv2.extractChannel(bars, 3)) for plant in stage.plants]
    stage.clutter = cv2.subtract(stage.clutter, cv2.extractChannel(bars, 3))
