"""What lies beside plants. Each is a layer about `SIDE` pixels long."""

import string
from collections.abc import Callable

import cv2
import numpy as np

from composites.chance import Array, Dice
from composites.painting import box, fill, ink, lay, layer, placed, ring, shade, size_of, stroke, tinge

SIDE = 320
_LETTERS = 3 * string.ascii_lowercase + string.ascii_uppercase + string.digits + 18 * " "

type Thing = Callable[[Dice], Array]


def card_colour(dice: Dice) -> Array:
    """White, aged or tan, and seldom coloured."""
    ranges = {((0, 360), (0, 0.06), (0.8, 1)): 40, ((32, 58), (0.05, 0.3), (0.7, 1)): 32}
    ranges |= {((26, 48), (0.25, 0.55), (0.5, 0.9)): 20, ((0, 360), (0.1, 0.85), (0.5, 1)): 8}
    return dice.colour(*dice.weighted(ranges))


def _ink_colour(dice: Dice) -> Array:
    ranges = {((0, 360), (0, 0.3), (0.02, 0.45)): 60, ((15, 40), (0.3, 0.7), (0.15, 0.5)): 20}
    return dice.colour(*dice.weighted(ranges | {((210, 370), (0.4, 0.9), (0.3, 0.85)): 20}))


def _print(dice: Dice, image: Array, start: complex, height: float, letters: int, colour: Array) -> None:
    text, origin = "".join(dice.choices(_LETTERS, k=max(1, letters))), (round(start.real), round(start.imag))
    cv2.putText(
        image,
        text,
        origin,
        cv2.FONT_HERSHEY_SIMPLEX,
        height / 24,
        ink(colour),
        dice.choice((1, 1, 2)),
        cv2.LINE_AA,
    )


def _scrawl(dice: Dice, image: Array, start: complex, height: float, length: float, colour: Array) -> None:
    end, slant, width = start.real + length, dice.uniform(0, 0.8), dice.choice((1, 1, 2))
    while start.real < end:
        letters = dice.randint(2, 9)
        turn = np.linspace(0, letters, 9 * letters)
        tall = np.interp(
            turn, np.arange(letters + 1), dice.choices((0.4, 0.4, 0.5, 1.3, -0.9), k=letters + 1)
        )
        rise = tall * (1 - np.cos(2 * np.pi * turn)) / 2
        word = 0.5 * turn + 0.2 * np.sin(2 * np.pi * turn) + slant * rise - 1j * rise
        stroke(image, [start + height * word], colour, width)
        start += height * (0.5 * letters + 0.6)


def _write(dice: Dice, image: Array) -> None:
    (width, height), colour = size_of(image), _ink_colour(dice)
    line, by_hand, y = dice.scale(8, 26), dice.choice((0, 0, 0.5, 1)), 0.0
    while (y := y + line * dice.uniform(1.2, 2.6)) < height:
        start = complex(width * dice.scale(0.03, 0.4), y)
        length = (0.93 * width - start.real) * dice.uniform(0.5, 1)
        if dice.chance(by_hand):
            _scrawl(dice, image, start, 1.2 * line, length - 3 * line, colour)
        else:
            _print(dice, image, start, line, int(1.6 * length / line), colour)
        if dice.chance(0.15):
            stroke(image, [np.array([start + 3j, 0.95 * width + 1j * (y + 3)])], colour, 1)


def writing(dice: Dice) -> Array:
    """Straight on the paper."""
    image = layer((SIDE, round(SIDE * dice.scale(0.15, 0.7))))
    _write(dice, image)
    return image


def label(dice: Dice) -> Array:
    image = layer((SIDE, round(SIDE * dice.scale(0.2, 1))), card_colour(dice))
    _write(dice, image)
    for inset in range(4, 4 + 5 * dice.choice((0, 0, 0, 1, 2)), 5):
        box(
            image,
            inset * (1 + 1j),
            complex(*size_of(image)) - 2 * inset * (1 + 1j),
            _ink_colour(dice),
            dice.randint(1, 3),
        )
    if dice.chance(0.2):
        lay(
            image,
            placed(dice.choice((stamp, barcode))(dice), size_of(image), dice.point(size_of(image)), 0.35),
        )
    return _worn(dice, image)


def packet(dice: Dice) -> Array:
    """Folded paper, an envelope or a blank card."""
    colour, height = card_colour(dice), round(SIDE * dice.uniform(0.4, 1))
    image = layer((SIDE, height), colour)
    flap, inset = height * dice.uniform(0.2, 0.9), dice.choice((0, 20, SIDE / 2))
    fold = np.array([0, inset + 1j * flap, SIDE - inset + 1j * flap, SIDE])
    if dice.chance(0.7):
        fill(image, fold, dice.near(colour, 0.04))
        stroke(image, [fold], colour * dice.uniform(0.5, 0.95), dice.scale(1, 5))
    if dice.chance(0.3):
        _write(dice, image)
    return _worn(dice, image)


def tag(dice: Dice) -> Array:
    """On its thread."""
    image, card = layer((SIDE, SIDE // 2)), label(dice)
    fill(card, 25 + 0.5j * len(card) + 9 * ring(), None)
    lay(image, placed(card, size_of(image), 0.75 * SIDE + 0.25j * SIDE, 0.45))
    thread = np.linspace(5, 0.55 * SIDE, 20) + 1j * (SIDE / 4 + dice.arrays.normal(0, 3, 20).cumsum()[::-1])
    stroke(image, [thread], dice.colour((20, 60), (0, 0.15), (0.7, 1)), 2)
    return image


def barcode(dice: Dice) -> Array:
    image = layer((SIDE, dice.randint(90, 190)), dice.colour(saturation=(0, 0.06), value=(0.85, 1)))
    dark, height = dice.colour(saturation=(0, 0.2), value=(0, 0.3)), len(image)
    square = dice.chance(0.3)
    cells, extent = ((16, 16), (height - 40, height - 40)) if square else ((1, 90), (SIDE - 50, height - 50))
    bars = cv2.resize(dice.arrays.integers(0, 2, cells, np.uint8), extent, interpolation=cv2.INTER_NEAREST)
    image[15 : 15 + extent[1], 25 : 25 + extent[0]][bars > 0] = ink(dark)
    _print(dice, image, complex(height if square else 70, height - 12), 16, 12, dark)
    return image


def stamp(dice: Dice) -> Array:
    """A herbarium's seal or emblem."""
    image, colour, centre = layer((SIDE, SIDE)), _ink_colour(dice), SIDE / 2 * (1 + 1j)
    outline = ring(dice.choice((4, 48, 48))) * dice.choice((1, np.exp(0.25j * np.pi)))
    outline = (outline.real + 1j * outline.imag * dice.choice((1, dice.uniform(0.5, 1)))) * SIDE * 0.47
    stroke(
        image,
        [centre + outline * share for share in (1, 0.93, 0.62)[: dice.randint(1, 3)]],
        colour,
        dice.scale(2, 8),
    )
    for point in outline[:: dice.randint(2, 4)].tolist():
        _print(dice, image, centre + 0.78 * point - 9 + 9j, 24, 1, colour)
    for row in range(dice.randint(1, 3)):
        _print(dice, image, centre - 75 + 36j * (row - 0.5), 28, 8, colour)
    return cv2.convertScaleAbs(image, alpha=dice.uniform(0.4, 1))


def ruler(dice: Dice) -> Array:
    """With ticks or blocks; of plastic, steel, wood or card."""
    grounds = {((0, 360), (0, 0.3), (0.02, 0.2)): 35, ((0, 360), (0, 0.08), (0.35, 1)): 35}
    grounds |= {((25, 55), (0.3, 0.8), (0.5, 0.95)): 18, ((0, 360), (0.3, 1), (0.3, 1)): 12}
    ground, height = dice.colour(*dice.weighted(grounds)), round(2 * SIDE * dice.scale(0.04, 0.25))
    image = layer((2 * SIDE, height), None if dice.chance(0.1) else ground)
    marks = np.full(3, dice.uniform(170, 255) if ground.mean() < 90 else dice.uniform(0, 80))
    step, blocks, both = 2 * SIDE / dice.scale(4, 25), dice.chance(0.3), dice.chance(0.4)
    fine, coloured = dice.choice((2, 5, 10, 10)), dice.chance(0.25)
    for number, x in enumerate(np.arange(10, 2 * SIDE - 10, step).tolist()):
        if blocks:
            box(image, x + 0.5j * height * (number % 2), step + 0.45j * height, marks)
            continue
        for tick in range(fine):
            length = height * (0.4 if tick == 0 else 0.2)
            for top in (0, height - length)[: 1 + both]:
                box(image, x + tick * step / fine + 1j * top, (step > 50) + 1j * length, marks)
        if coloured:
            box(image, x + 0.55j * height, 0.8 * step + 0.35j * height, dice.colour())
        else:
            _print(dice, image, complex(x, 0.7 * height), min(0.25 * height, step / 2), 1, marks)
    image = cv2.resize(_worn(dice, image), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return cv2.convertScaleAbs(image, alpha=dice.uniform(0.3, 0.7)) if dice.chance(0.06) else image


def chart(dice: Dice) -> Array:
    """Colour patches, or a wedge of greys."""
    rows = dice.choice((1, 1, 2, 2, 3, 4, 4, 6))
    columns = dice.randint(rows + 1, 20 if rows < 3 else 10)
    step, gap, grey = SIDE / (columns + 0.4), dice.choice((0, dice.uniform(0.05, 0.4))), dice.chance(0.2)
    tall = step * (dice.uniform(0.6, 2) if rows == 1 else 1)
    image = layer((SIDE, round(tall * (rows + 0.4))), np.full(3, dice.choice((15, 35, 120, 235))))
    for row, column in np.ndindex(rows, columns):
        colour = np.full(3, 255 * column / columns) if grey else dice.colour(value=(0.2, 1))
        box(
            image,
            complex(step * (column + 0.2 + gap / 2), tall * (row + 0.2 + gap / 2)),
            complex(step, tall) * (1 - gap),
            colour,
        )
    return image


def scale_card(dice: Dice) -> Array:
    """A ruler, patches and a name on one card."""
    ground = np.full(3, dice.choice((10, 25, 45, 120, 240)))
    image = layer((SIDE, round(SIDE * dice.uniform(0.2, 0.7))), ground)
    for thing, place in ((ruler, 0.2), (chart, 0.85)):
        lay(
            image,
            placed(
                thing(dice), size_of(image), complex(SIDE / 2, place * len(image)), dice.uniform(0.5, 0.95)
            ),
        )
    _print(dice, image, complex(20, 0.6 * len(image)), len(image) / dice.uniform(3, 9), 9, 255 - ground)
    return image


def coin(dice: Dice) -> Array:
    """Also a washer or a weight."""
    metals = (
        ((0, 360), (0, 0.1), (0.2, 0.85)),
        ((14, 30), (0.4, 0.7), (0.35, 0.8)),
        ((38, 52), (0.35, 0.75), (0.5, 0.9)),
    )
    colour, image, centre = dice.colour(*dice.choice(metals)), layer((SIDE, SIDE)), SIDE / 2 * (1 + 1j)
    fill(image, centre + 0.49 * SIDE * ring(), colour)
    if dice.chance(0.3):
        fill(image, centre + 0.33 * SIDE * ring(), dice.colour(*dice.choice(metals)))
    if dice.chance(0.85):
        stroke(image, [centre + 0.45 * SIDE * ring()], dice.near(colour, 0.35), dice.scale(3, 14))
    if dice.chance(0.2):
        fill(image, centre + dice.uniform(0.1, 0.3) * SIDE * ring(), None)
    elif dice.chance(0.8):
        _print(dice, image, centre - 60 + 40j, dice.uniform(50, 110), 2, dice.near(colour, 0.3))
        image = shade(image, 1 + dice.scale(0.03, 0.25) * dice.clouds((SIDE, SIDE), 40, 8))
    return shade(image, 1 + dice.scale(0.01, 0.2) * dice.clouds((SIDE, SIDE), SIDE, SIDE / 2))


def weight(dice: Dice) -> Array:
    """A bar or block of metal, wood or glass, or a square for scale."""
    colours = {
        ((0, 360), (0, 0.15), (0.03, 0.8)): 6,
        ((15, 48), (0.3, 0.7), (0.3, 0.85)): 2,
        ((175, 375), (0.5, 1), (0.3, 1)): 2,
    }
    colour = dice.colour(*dice.weighted(colours))
    image = layer((SIDE, round(SIDE * dice.choice((1, dice.scale(0.12, 1))))), colour)
    if dice.chance(0.5):
        box(image, 4 + 4j, complex(*size_of(image)) - 8 - 8j, dice.near(colour, 0.3), dice.randint(2, 10))
    return _worn(dice, image)


def photograph(dice: Dice) -> Array:
    """A print of the living plant, or a map."""
    size = SIDE, round(SIDE * dice.uniform(0.6, 1))
    if dice.chance(0.4):
        image = layer(size, card_colour(dice))
        lines = [
            dice.point(size) + dice.arrays.normal(0, 6, 120).view(complex).cumsum()
            for _ in range(dice.randint(2, 9))
        ]
        stroke(image, lines, _ink_colour(dice), 1)
    else:
        image = layer(size, dice.colour((20, 130), (0.2, 0.7), (0.2, 0.6)))
        for hues in ((70, 130), (20, 50), (0, 360)):
            image = tinge(
                image,
                dice.colour(hues, (0, 0.7)),
                dice.patches(size, dice.scale(12, 70), dice.uniform(0, 1), 0.3),
            )
        image = shade(image, 1 + 0.4 * dice.clouds(size, 30))
    box(
        image,
        0,
        complex(*size) - 1 - 1j,
        dice.choice((np.full(3, 245), _ink_colour(dice))),
        dice.choice((1, 3, 14)),
    )
    return image


def finger(dice: Dice) -> Array:
    """Its tip points along the real axis."""
    skin = (
        dice.colour((8, 28), (0.22, 0.6), (0.3, 0.98))
        if dice.chance(0.88)
        else dice.colour((190, 270), (0, 0.6), (0.6, 1))
    )
    radius = dice.randint(25, 55)
    image, tip = layer((SIDE, 2 * radius + 6)), SIDE - radius - 3 + 1j * (radius + 3)
    fill(
        image,
        np.concatenate([[3j - 5], tip + 0.9 * radius * np.roll(ring()[:-1], 12)[:25], [2j * radius - 5]]),
        skin,
    )
    if dice.chance(0.7):
        fill(
            image,
            tip - 0.1 * radius + radius * (0.75 * ring().real + 0.55j * ring().imag),
            dice.near(skin * (1.05, 1.02, 1.1), 0.08),
        )
    for x in dice.arrays.uniform(40, 190, 5).tolist():
        stroke(image, [x + 1j * radius * np.array([0.5, 1.5])], skin * 0.88, 1)
    roundness = 1 - dice.uniform(0.1, 0.5) * np.linspace(-1, 1, len(image), dtype=np.float32)[:, None] ** 2
    return shade(image, roundness + 0.04 * dice.clouds(size_of(image), 60))


def strip(dice: Dice) -> Array:
    """Mounting tape, opaque or translucent."""
    colour = dice.colour((30, 60), (0, 0.4), (0.68, 1))
    image = layer((SIDE, round(SIDE * dice.scale(0.035, 0.3))), colour)
    return cv2.convertScaleAbs(image, alpha=dice.choice((1, 1, dice.uniform(0.35, 1))))


def _worn(dice: Dice, image: Array) -> Array:
    size = size_of(image)
    if dice.chance(0.25):
        image = tinge(
            image,
            dice.colour((25, 45), (0.3, 0.6), (0.5, 0.8)),
            dice.uniform(0.1, 0.6) * dice.patches(size, 90, 0.3, 1.5),
        )
    if dice.chance(0.15):
        fill(
            image,
            dice.choice((0, size[0])) + dice.uniform(10, 50) * ring(12) * dice.arrays.uniform(0.6, 1.3, 13),
            None,
        )
    return shade(image, 1 + dice.scale(0.004, 0.06) * dice.clouds(size, dice.scale(10, 200), 4))
