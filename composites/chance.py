"""Random numbers, colours and textures."""

import cmath
import colorsys
import math
import random
from typing import Any

import cv2
import numpy as np

type Array = np.ndarray[Any, Any]
type Size = tuple[int, int]


class Dice(random.Random):
    """Single numbers come from Python's generator, which is quicker at them, and arrays from NumPy's."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.arrays = np.random.default_rng(seed)

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def scale(self, low: float, high: float) -> float:
        """Evenly spread on a log scale."""
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def weighted[Option](self, options: dict[Option, float]) -> Option:
        return self.choices(list(options), list(options.values()))[0]

    def heading(self, spread: float | None = None) -> complex:
        """A turn of about `spread` radians, or of any angle."""
        return cmath.exp(1j * (self.uniform(0, math.tau) if spread is None else self.gauss(0, spread)))

    def point(self, size: Size, margin: float = 0) -> complex:
        width, height = size
        return complex(width * self.uniform(margin, 1 - margin), height * self.uniform(margin, 1 - margin))

    def colour(
        self,
        hue: tuple[float, float] = (0, 360),
        saturation: tuple[float, float] = (0, 1),
        value: tuple[float, float] = (0.05, 1),
    ) -> Array:
        """Red, green and blue from 0 to 255."""
        picked = self.uniform(*hue) / 360 % 1, self.uniform(*saturation), self.uniform(*value)
        return 255 * np.array(colorsys.hsv_to_rgb(*picked))

    def near(self, colour: Array, spread: float) -> Array:
        """Mostly lighter or darker, and a little tinted."""
        return (colour * np.exp(self.gauss(0, spread) + self.arrays.normal(0, spread / 3.5, 3))).clip(0, 255)

    def clouds(self, size: Size, coarsest: float, finest: float = 2, falloff: float = 0.65) -> Array:
        """(height, width) float32 noise of deviation about 1, with grains between two sizes in pixels."""
        width, height = size
        field, weight, power, grain = np.zeros((2, 2), np.float32), 1.0, 0.0, max(coarsest, finest)
        while grain >= finest:
            cells = int(height / grain) + 2, int(width / grain) + 2
            field = cv2.resize(field, cells[::-1], interpolation=cv2.INTER_CUBIC)
            field += (self.arrays.random(cells, np.float32) - 0.5) * (3.5 * weight)
            weight, power, grain = weight * falloff, power + weight**2, grain / 2.3
        return cv2.resize(field / math.sqrt(power), size, interpolation=cv2.INTER_CUBIC)

    def patches(self, size: Size, grain: float, level: float, softness: float) -> Array:
        """From 0 to 1: where clouds rise above `level`."""
        field = self.clouds(size, grain, max(2, grain / self.scale(2, 20)))
        return ((field - level) / softness).clip(0, 1)
