"""A scene while it is put together, and the truth about it."""

from dataclasses import dataclass

import cv2
import numpy as np

from composites import camera
from composites.chance import Array, Dice, Size
from composites.leaves import Sketch
from composites.painting import lay, placed, size_of
from composites.things import SIDE, Thing

MAPS = ("body", "seam", "clutter")
"""A leaf with the gaps between its parts; where two leaves meet, or a strip hides a blade; and what is
neither plant nor paper."""

_CLOSING = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (11, 11))
_NEARBY = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Example:
    """All uint8. `rgb` and `plant` have one size. `maps` has a square grid for each of `MAPS`."""

    rgb: Array
    plant: Array
    maps: Array


class Stage:
    """`shadows` is how likely it is that things cast any, and `lift` their longest offset in pixels."""

    def __init__(self, dice: Dice, ground: Array, shadows: float, lift: float) -> None:
        self.dice, self.rgb, self.size = dice, ground, size_of(ground)
        self.plants: list[Array] = []
        self.clutter = np.zeros(ground.shape[:2], np.uint8)
        self.hidden = np.zeros_like(self.clutter)
        self._depth = dice.uniform(0.1, 0.65) if dice.chance(shadows) else 0
        self._offset = dice.heading() * dice.scale(1, lift)
        self._softness = max(0.6, abs(self._offset) * dice.scale(0.08, 1.5))

    def plant(self) -> Array:
        return np.maximum.reduce([np.zeros_like(self.clutter), *self.plants])

    def add_plant(self, top: Array) -> None:
        self._cover(top, self._offset, self._softness)
        self.plants.append(cv2.extractChannel(top, 3))
        self.clutter = cv2.subtract(self.clutter, self.plants[-1])

    def add_clutter(self, top: Array, thickness: float = 0) -> None:
        """`thickness` scales its shadow."""
        self._cover(top, self._offset * thickness, self._softness * thickness)
        self.clutter = cv2.max(self.clutter, cv2.extractChannel(top, 3))

    def add_thing(self, thing: Thing, length: float, turn: complex, margin: float, patience: int) -> None:
        """Of `patience` places, the first that is free. `length` is a share of the frame's longer side."""
        sprite, factor = thing(self.dice), length * max(self.size) / SIDE
        taken = cv2.max(self.plant(), self.clutter // 4)
        reach = (
            np.abs(np.array([[turn.real, turn.imag], [turn.imag, turn.real]])) @ size_of(sprite) * factor / 2
        )

        def crowding(point: complex) -> float:
            left, top = np.maximum((point.real, point.imag) - reach, 0).astype(int)
            right, bottom = ((point.real, point.imag) + reach + 1).astype(int)
            return float(taken[top:bottom:3, left:right:3].sum())

        centre = min((self.dice.point(self.size, margin) for _ in range(patience)), key=crowding)
        self.add_clutter(placed(sprite, self.size, centre, turn * factor), self.dice.choice((0, 0.3, 0.6)))

    def crop(self, left: int, top: int, right: int, bottom: int) -> None:
        window = np.s_[max(0, top) : bottom, max(0, left) : right]
        self.rgb, self.clutter, self.hidden = (
            part[window].copy() for part in (self.rgb, self.clutter, self.hidden)
        )
        self.plants, self.size = [plant[window].copy() for plant in self.plants], size_of(self.rgb)

    def turn(self) -> None:
        """The whole picture by any angle, with its corners filled, as data sets are enlarged."""
        size, degrees = (
            np.array(self.size),
            self.dice.choice((self.dice.uniform(0, 90), self.dice.gauss(0, 10))),
        )
        matrix = cv2.getRotationMatrix2D((size / 2).tolist(), degrees, 1)
        if self.dice.chance(0.7):
            around = np.abs(matrix[:, :2]) @ size
            matrix[:, 2] += (around - size) / 2
            matrix *= size.max() / around.max()
            self.size = (
                round(around[0] * size.max() / around.max()),
                round(around[1] * size.max() / around.max()),
            )
        corners = self.dice.choice(
            ((0, 0, 0), (0, 0, 0), (255, 255, 255), (128, 128, 128), self.rgb[0, 0].tolist())
        )
        self.rgb = cv2.warpAffine(self.rgb, matrix, self.size, borderValue=corners)
        parts = self.clutter, self.hidden, *self.plants
        self.clutter, self.hidden, *self.plants = (cv2.warpAffine(part, matrix, self.size) for part in parts)

    def example(self, cells: int) -> Example:
        """`rgb` may have been made smaller than the rest."""
        cover = cv2.resize(self.plant(), size_of(self.rgb), interpolation=cv2.INTER_AREA)
        # A stalk thinner than a pixel is plant along its ridge.
        plant = cv2.divide(cover, cv2.max(cv2.dilate(cover, _NEIGHBOURS), 70), scale=255)
        leaves = [(_averaged(leaf, cells) > 6).view(np.uint8) for leaf in self.plants]
        nothing = np.zeros((cells, cells), np.uint8)
        body = sum((cv2.morphologyEx(leaf, cv2.MORPH_CLOSE, _CLOSING) for leaf in leaves), nothing) > 0
        seam = sum((cv2.dilate(leaf, _NEARBY) for leaf in leaves), nothing) > 1
        seam |= cv2.dilate(_averaged(self.hidden, cells), _NEIGHBOURS) > 50
        maps = np.stack([body * np.uint8(255), seam * np.uint8(255), _averaged(self.clutter, cells)])
        return Example(self.rgb, cv2.addWeighted(plant, 3, plant, 0, -255), maps)

    def _cover(self, top: Array, offset: complex, softness: float) -> None:
        cover = cv2.extractChannel(top, 3)
        if self._depth and offset:
            self.rgb = camera.cast_shadow(self.dice, self.rgb, cover, offset, softness, self._depth)
        lay(self.rgb, top)
        self.plants = [cv2.subtract(plant, cover) for plant in self.plants]


def fitted(sketch: Sketch, turn: complex, centre: complex, room: Size | Array) -> Sketch:
    """Turned, and as large as fits a box of the size `room` around `centre`."""
    points = sketch.points() * turn
    low, high = (complex(pick(points.real), pick(points.imag)) for pick in (np.min, np.max))
    factor = min(room[0] / ((high - low).real + 1e-3), room[1] / ((high - low).imag + 1e-3))
    return Sketch().add(sketch, centre - factor * (low + high) / 2, turn * factor)


def squeezed(image: Array, side: int) -> Array:
    """A square, by the steps that the product takes."""
    return cv2.resize(cv2.resize(image, (2 * side, 2 * side)), (side, side), interpolation=cv2.INTER_AREA)


def _averaged(image: Array, cells: int) -> Array:
    return cv2.resize(squeezed(image, 2 * cells), (cells, cells), interpolation=cv2.INTER_AREA)
