"""The forms of whole pressed plants. Each starts at 0 and grows along the real axis, about one unit long."""

import cmath
from collections.abc import Callable

import numpy as np

from composites.chance import Dice
from composites.leaves import (
    Blade,
    Sketch,
    Stalk,
    blade,
    curve,
    digitate,
    leaf,
    palmate,
    pinnate,
    spray,
    varied,
)
from composites.painting import ring


def _foliage(dice: Dice) -> Sketch:
    forms: dict[Callable[[Dice], Sketch], float] = {
        lambda dice: blade(dice, points=70): 70,
        lambda dice: palmate(dice, 50): 10,
        lambda dice: pinnate(dice, 14): 8,
        lambda dice: digitate(dice, 30): 10,
        spray: 2,
    }
    return leaf(dice, dice.weighted(forms))


def _flower(dice: Dice) -> Sketch:
    """Or a fruit, a bud or a cone."""
    petals = 1 - dice.choice((0, 0.3, 0.7)) * np.abs(np.sin(np.linspace(0, dice.randint(4, 9) * np.pi, 25)))
    outline = ring(24) * petals * dice.arrays.normal(1, 0.06, 25)
    return Sketch(
        [Blade(outline.real + 1j * outline.imag * dice.uniform(0.35, 1), np.zeros((1, 2), complex), True)]
    )


def _inflorescence(dice: Dice) -> Sketch:
    flower, axis = _flower(dice), curve(dice, 1, 0.4, 20)
    count = round(dice.scale(1, 90))
    size, reach, start = dice.uniform(0.08, 0.22) / count**0.4, dice.scale(0.02, 0.4), dice.randint(4, 19)
    whole = Sketch([], [Stalk(axis, dice.scale(0.005, 0.02))])
    for _ in range(count):
        base, turn = axis[dice.randint(start, 19)], dice.heading(0.9)
        tip = base + turn * reach * dice.random()
        whole.stalks.append(Stalk(np.array([base, tip]), 0.004))
        whole.add(flower, tip, turn * size * dice.uniform(0.6, 1.2))
    return whole


def _roots(dice: Dice) -> Sketch:
    main = -curve(dice, dice.scale(0.03, 0.3), 0.7)
    roots = Sketch([], [Stalk(main, dice.scale(0.003, 0.04))])
    for _ in range(round(dice.scale(2, 50))):
        base = dice.choice(dice.choice(roots.stalks).line)
        line = base - curve(dice, dice.scale(0.03, 0.3), 1.6) * dice.heading(0.7)
        roots.stalks.append(Stalk(line, dice.scale(0.0008, 0.004)))
    return roots


def branch(dice: Dice) -> Sketch:
    """A twig or an upright herb, from a few great leaves to hundreds of small ones."""
    foliage, flowers = _foliage(dice), _inflorescence(dice)
    size = dice.scale(0.025, 0.45) if len(foliage.blades) == 1 else dice.uniform(0.12, 0.4)
    spacing = size * dice.scale(0.15, 0.9) * (1 if len(foliage.blades) == 1 else 1.5)
    width, waviness, angle = dice.scale(0.002, 0.018), dice.scale(0.15, 1.2), dice.uniform(0.4, 1.4)
    stems = [Stalk(curve(dice, 1 - size, waviness, 40), width)]
    for _ in range(dice.randint(0, 2 + int(0.25 / size))):
        base = dice.choice(dice.choice(stems).line[:30])
        line = base + curve(dice, dice.uniform(0.15, 0.6), waviness, 40) * dice.heading(0.6)
        stems.append(Stalk(line, width * dice.uniform(0.4, 0.9)))
    plant, bare, flowering = Sketch([], list(stems)), dice.uniform(0, 0.5), dice.chance(0.5)
    for stem in stems:
        step = stem.line[1] - stem.line[0]
        nodes = np.arange(39, 39 * bare, -max(1.0, spacing / abs(step))).astype(int).tolist()
        for order, node in enumerate(nodes if len(plant.blades) < 400 else []):
            heading = np.sign(stem.line[node] - stem.line[node - 1]) * cmath.exp(1j * angle * (-1) ** order)
            plant.add(
                varied(dice, foliage),
                stem.line[node],
                heading * dice.heading(0.35) * size * dice.uniform(0.5, 1.1),
            )
        if flowering and len(plant.blades) < 500:
            plant.add(flowers, stem.line[-1], dice.heading(0.4) * dice.uniform(0.08, 0.3))
    return plant.add(_roots(dice)) if dice.chance(0.35) else plant


def rosette(dice: Dice) -> Sketch:
    """Leaves on long stalks from one rootstock."""
    foliage, flowers, plant = _foliage(dice), _inflorescence(dice), _roots(dice)
    size, spread, width = dice.scale(0.08, 0.4), dice.uniform(0.3, 1.3), dice.scale(0.002, 0.008)
    for _ in range(dice.randint(3, 16 if len(foliage.blades) == 1 else 6)):
        line = curve(dice, dice.uniform(0.05, 0.7 - size), 0.6) * dice.heading(spread)
        plant.stalks.append(Stalk(line, width))
        top = flowers if dice.chance(0.15) and len(plant.blades) < 200 else varied(dice, foliage)
        plant.add(
            top, line[-1], np.sign(line[-1] - line[-2]) * dice.heading(0.3) * size * dice.uniform(0.5, 1.1)
        )
    return plant


def tuft(dice: Dice) -> Sketch:
    """A grass, a sedge or a leafless stem, folded where it is too long for the sheet."""
    flowers, plant = _inflorescence(dice), _roots(dice) if dice.chance(0.7) else Sketch()
    width, spread, waviness = dice.scale(0.0015, 0.012), dice.scale(0.06, 0.4), dice.scale(0.05, 0.7)
    for _ in range(round(dice.scale(2, 35))):
        line = curve(dice, dice.uniform(0.25, 1), waviness, 24) * dice.heading(spread)
        if dice.chance(0.2):
            line[14:] = line[14] - (line[14:] - line[14]) * dice.heading(0.5)
        plant.stalks.append(Stalk(line, width * dice.uniform(0.5, 1.3), green=True))
        if dice.chance(0.3) and len(plant.blades) < 300:
            plant.add(flowers, line[-1], np.sign(line[-1] - line[-2]) * dice.uniform(0.05, 0.2))
    return plant


def fern(dice: Dice) -> Sketch:
    twice = dice.chance(0.5)
    frond, plant = (
        leaf(dice, lambda dice: pinnate(dice, 24, twice)),
        _roots(dice) if dice.chance(0.5) else Sketch(),
    )
    for _ in range(dice.randint(1, 3 if twice else 6)):
        plant.add(varied(dice, frond), 0, dice.heading(0.35) * dice.uniform(0.5, 0.9))
    return plant


def cushion(dice: Dice) -> Sketch:
    """A moss, or any dense tangle."""
    plant, reach = Sketch(), dice.uniform(0.1, 0.3)
    for _ in range(dice.randint(40, 250)):
        line = curve(dice, reach * dice.uniform(0.3, 1), 2, 6) * dice.heading()
        plant.stalks.append(
            Stalk(line + dice.heading() * 0.4 * dice.random(), dice.scale(0.004, 0.025), dice.chance(0.7))
        )
    return plant


HABITS: dict[Callable[[Dice], Sketch], float] = {
    branch: 52,
    rosette: 16,
    tuft: 15,
    fern: 8,
    cushion: 3,
    _foliage: 6,
}
