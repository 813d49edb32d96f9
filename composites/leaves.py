"""The forms of leaves. Each starts at 0 and runs along the real axis, about one unit long."""

import cmath
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from composites.chance import Array, Dice
from composites.painting import ring


@dataclass(frozen=True)
class Blade:
    """`veins` is (count, points), the midrib first. An `organ` is a flower or fruit, in its own colour."""

    outline: Array
    veins: Array
    organ: bool = False


@dataclass(frozen=True)
class Stalk:
    """A `green` one, such as a needle, has the blades' colour."""

    line: Array
    width: float
    green: bool = False


@dataclass
class Sketch:
    blades: list[Blade] = field(default_factory=list)
    stalks: list[Stalk] = field(default_factory=list)

    def bent(self, move: Callable[[Array], Array], widening: float = 1) -> Sketch:
        return Sketch(
            [Blade(move(blade.outline), move(blade.veins), blade.organ) for blade in self.blades],
            [Stalk(move(stalk.line), stalk.width * widening, stalk.green) for stalk in self.stalks],
        )

    def add(self, other: Sketch, base: complex = 0, turn: complex = 1) -> Sketch:
        moved = other.bent(lambda points: base + turn * points, abs(turn))
        self.blades += moved.blades
        self.stalks += moved.stalks
        return self

    def points(self) -> Array:
        return np.concatenate(
            [blade.outline for blade in self.blades] + [stalk.line for stalk in self.stalks]
        )


def curve(dice: Dice, length: float, waviness: float, points: int = 14) -> Array:
    """A line from 0 that sets out along the real axis."""
    bends = dice.gauss(0, waviness) + dice.arrays.normal(0, 1.5 * waviness, points - 1)
    return np.append(0, np.exp(1j * bends.cumsum() / points).cumsum()) * length / (points - 1)


def blade(dice: Dice, half_width: float | None = None, points: int = 200) -> Sketch:
    """One simple blade: entire, toothed or lobed, with a base from wedge to heart."""
    half_width = half_width or (dice.uniform(0.15, 0.55) if dice.chance(0.75) else dice.scale(0.02, 0.2))
    along = (1 - np.cos(np.linspace(0, np.pi, points))) / 2
    skew = np.log(0.5) / np.log(dice.uniform(0.25, 0.72))
    profile = np.abs(np.sin(np.pi * along**skew)) ** np.interp(
        along, (0, 1), dice.arrays.uniform(0.4, 1.6, 2)
    )
    heart = dice.uniform(0.2, 1.2) * 2.5 * half_width if dice.chance(0.3) else 0
    notchings = [(dice.uniform(2, 7), dice.uniform(0.15, 0.85))] if dice.chance(0.25) else []
    if points > 60 and dice.chance(0.55):
        notchings.append((dice.scale(7, points / 5), dice.scale(0.02, 0.2)))
    rounded, lean, pairs = dice.chance(0.5), dice.uniform(0, 0.7), dice.randint(3, 14)
    margins, veins = [], [np.linspace(0, 0.96, 6)[None] + 0j]
    for side in (-1, 1):
        across = half_width * dice.uniform(0.9, 1.1) * profile
        for count, depth in notchings:
            phase = (along * count + dice.uniform(0, 0.4)) % 1
            notch = (
                1 - np.sin(np.pi * phase) ** 0.8
                if rounded
                else np.maximum(1 - phase / 0.7, phase / 0.3 - 7 / 3)
            )
            across = across * (1 - depth * notch)
        across *= 1 + np.interp(
            along, np.linspace(0, 1, 12), dice.arrays.normal(0, dice.scale(0.005, 0.06), 12)
        )
        margin = (
            along
            - heart * profile * (1 - along) ** 4
            + lean * across * along * (1 - along)
            + 1j * side * across
        )
        margins.append(margin[::side])
        starts = (np.arange(pairs) + dice.random()) / pairs * 0.8
        ends, steps = margin[np.searchsorted(along, starts + 0.15)], np.linspace(0, 0.9, 6)
        veins.append(
            starts[:, None] + np.outer(ends.real - starts, steps**1.4) + 1j * np.outer(ends.imag, steps)
        )
    return Sketch([Blade(np.concatenate(margins), np.concatenate(veins))])


def palmate(dice: Dice, points: int = 200) -> Sketch:
    """Maple, ivy, ginkgo, violet: veins fan out from the stalk."""
    spread, lobes = dice.uniform(0.8, 3.05), dice.choice((1, 2, 3, 3, 5, 5, 5, 7, 9))
    angles = np.linspace(-1, 1, 2 * points)
    phase = np.abs((angles + 1) / 2 * lobes % 1 * 2 - 1)
    radii = (1 - dice.uniform(0.1, 0.65) * np.abs(angles) ** 1.5) * (
        1 - dice.uniform(0.02, 0.75) * phase ** dice.scale(0.7, 4)
    )
    radii *= 1 - dice.scale(0.005, 0.2) * np.abs((angles * dice.scale(6, 40)) % 1 * 2 - 1)
    outline = radii * np.exp(1j * spread * angles)
    count = max(lobes, 5)
    tips = outline[((np.arange(count) + 0.5) / count * len(outline)).astype(int)]
    veins = np.outer(np.roll(tips, -(count // 2)), np.linspace(0, 0.9, 6))
    return Sketch([Blade(np.append(outline, -0.02), veins)])


def pinnate(dice: Dice, points: int = 70, twice: bool = False) -> Sketch:
    pairs = dice.choice((1, 1, 2, 2, 3, 3, 4, 5, 6, 8, 11, 15))
    leaflet = pinnate(dice, 8) if twice else blade(dice, dice.uniform(0.09, 0.33), points)
    if twice or points < 20:
        pairs = dice.randint(3, 8)
    width = np.ptp(leaflet.points().imag)
    step = width * dice.uniform(0.7, 2.1)
    stalklet, angle = dice.choice((0, 0.03, dice.uniform(0, 0.2))), dice.uniform(0.6, 1.5)
    length, thickness, offset = step * (pairs - 0.4), dice.scale(0.012, 0.05), dice.choice((0, 0, 0.5))
    leaflet = Sketch([], [Stalk(np.array([0, stalklet + 0.1 + 0j]), 0.7 * thickness)]).add(leaflet, stalklet)
    leaf = Sketch([], [Stalk(np.linspace(-0.1, length, 12) + 0j, thickness)])
    taper, disorder = dice.uniform(-0.4, 0.45), dice.scale(0.03, 0.25)
    for pair in range(pairs):
        for side in (-1, 1):
            if pairs < 3 or dice.chance(0.95):
                size = (1 + taper * (pair / pairs - 0.5)) * dice.uniform(0.85, 1.1)
                base = min(length, (pair + offset * (side > 0)) * step)
                leaf.add(leaflet, base, size * cmath.exp(1j * side * angle) * dice.heading(disorder))
    if dice.chance(0.8):
        leaf.add(leaflet, length, dice.uniform(0.9, 1.3) * dice.heading(disorder))
    return Sketch().add(leaf, 0, 1 / (length + 1))


def digitate(dice: Dice, points: int = 70) -> Sketch:
    """Clover and horse chestnut."""
    pairs, stalklet = dice.choice((1, 1, 2, 2, 3, 4)), dice.choice((0, dice.uniform(0, 0.25)))
    leaflet = Sketch([], [Stalk(np.array([0, stalklet + 0.1 + 0j]), dice.scale(0.01, 0.035))])
    leaflet.add(blade(dice, dice.uniform(0.08, 0.38) / pairs**0.3, points), stalklet)
    spread, leaf = dice.uniform(0.9, 1.7 + 0.25 * pairs), Sketch()
    for place in np.linspace(-1, 1, 2 * pairs + 1).tolist():
        size = (1 - 0.35 * place**2) * dice.uniform(0.85, 1.1)
        leaf.add(leaflet, 0, size * cmath.exp(1j * spread * place) * dice.heading(0.1))
    return leaf


def needles(dice: Dice) -> Sketch:
    """One needle, or a pine's bundle."""
    count = dice.choice((1, 1, 1, 2, 2, 3, 3, 5))
    width, spread = dice.scale(0.012, 0.11) if count == 1 else dice.scale(0.004, 0.025), dice.scale(0.04, 0.4)
    lines = [curve(dice, dice.uniform(0.85, 1), 0.2) * dice.heading(spread) for _ in range(count)]
    sheath = [Stalk(np.array([-0.03, 0.05 + 0j]), 1.6 * width)] if count > 1 else []
    return Sketch([], [Stalk(line, width, green=True) for line in lines] + sheath)


def spray(dice: Dice, depth: int = 1) -> Sketch:
    """A fir's shoot, or with more depth a cypress's."""
    axis, width = (
        curve(dice, 1, 0.25, dice.randint(14, 60) if depth == 1 else dice.randint(5, 10)),
        dice.scale(0.008, 0.035),
    )
    shoot, length, angle = (
        Sketch([], [Stalk(axis, width, depth > 1)]),
        dice.uniform(0.08, 0.3),
        dice.uniform(0.4, 1.4),
    )
    for index, base in enumerate(axis[1:].tolist()):
        turn = cmath.exp(1j * angle * (-1) ** index) * dice.heading(0.15)
        if depth == 1:
            shoot.stalks.append(
                Stalk(base + turn * length * np.array([0, dice.uniform(0.7, 1)]), width, True)
            )
        else:
            twigs = [
                Stalk(at + 0.4 * dice.heading(0.7) * np.array([0, 1]), 2.5 * width, True)
                for at in (0, 0.2, 0.4, 0.6)
            ]
            twig = Sketch([], [Stalk(np.array([0, 1 + 0j]), 2.5 * width, True), *twigs])
            shoot.add(twig, base, turn * (0.6 - 0.4 * index / len(axis)))
    return shoot


def cutting(dice: Dice) -> Sketch:
    """A length cut from a grass, or a punched disc."""
    if dice.chance(0.3):
        outline = 0.5 + 0.5 * ring(90).real + 1j * dice.uniform(0.15, 0.5) * ring(90).imag
        return Sketch([Blade(outline, np.linspace(0.1, 0.9, 6)[None] + 0j)])
    first = dice.scale(0.03, 0.3)
    second = first * dice.choice((1, dice.uniform(0.5, 1)))
    corners = np.array([-1j * first, 1 - 1j * second, 1 + 1j * second, 1j * first, -1j * first])
    outline = np.interp(np.linspace(0, 4, 41), np.arange(5), corners)
    veins = np.linspace(0.02, 0.98, 6) + 1j * second * np.array([0, -0.7, -0.35, 0.35, 0.7])[:, None]
    return Sketch([Blade(outline, veins)])


FORMS: dict[Callable[[Dice], Sketch], float] = {
    blade: 42,
    palmate: 13,
    pinnate: 16,
    digitate: 7,
    needles: 13,
    spray: 3,
    lambda dice: spray(dice, 2): 2,
    lambda dice: pinnate(dice, twice=True): 2,
    cutting: 3,
}


def leaf(dice: Dice, form: Callable[[Dice], Sketch]) -> Sketch:
    """A leaf of that form, usually with a petiole, whose free end is then at 0."""
    whole = form(dice)
    if whole.blades and form is not cutting and dice.chance(0.85):
        petiole = curve(dice, dice.scale(0.04, 0.9 if form in (palmate, digitate) else 0.5), 0.35)
        whole.stalks.append(Stalk(0.03 - petiole, dice.scale(0.006, 0.028)))
        return Sketch().add(whole, petiole[-1] - 0.03)
    return whole


def varied(dice: Dice, sketch: Sketch) -> Sketch:
    """Bent and stretched, as another leaf of the same plant."""
    bend, stretch = dice.gauss(0, dice.scale(0.03, 0.22)), dice.uniform(0.85, 1.15) * dice.choice((-1, 1))
    return sketch.bent(lambda points: points.real + 1j * (stretch * points.imag + bend * points.real**2))
