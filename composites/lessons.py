"""From a scene to what a network learns from: its thumbnail, and a sample of its pixels."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from composites.chance import Array
from composites.leaf_scenes import leaf_scene
from composites.sheet_scenes import sheet_scene
from composites.stage import Example, squeezed

_FAINTEST = 12


@dataclass(frozen=True)
class Design:
    """The network sees a square of `side` pixels. `maps` weights each of `stage.MAPS` in the loss."""

    scene: Callable[[int, int], Example]
    side: int
    widths: tuple[int, ...]
    pixels: int
    maps: tuple[float, ...]


DESIGNS = {
    "plain": Design(leaf_scene, 224, (16, 24, 32, 64, 96), 8_000, (1, 3, 0.7)),
    "sheet": Design(sheet_scene, 448, (16, 24, 40, 64, 80, 96), 40_000, (0.3, 8, 0.5)),
}


def lesson(design: Design, seed: int) -> list[Array] | None:
    """The thumbnail and the maps; and for some pixels their places, colours, truth and share of the frame.

    None if shadow and exposure have left nothing to see of the plant.
    """
    cv2.setNumThreads(1)
    example = design.scene(seed, design.side // 2)
    plant, kernel = (example.plant > 127).view(np.uint8), np.ones((5, 5), np.uint8)
    around = cv2.dilate(plant, kernel, iterations=2) - plant
    contrast = np.subtract(cv2.mean(example.rgb, plant), cv2.mean(example.rgb, around))
    if plant.any() and np.abs(contrast).max() < _FAINTEST:
        return None
    # Mistakes are made at the plant's edge and at other edges, so those are sampled most.
    edge = cv2.morphologyEx(plant, cv2.MORPH_GRADIENT, kernel) > 0
    busy = cv2.morphologyEx(cv2.cvtColor(example.rgb, cv2.COLOR_RGB2GRAY), cv2.MORPH_GRADIENT, kernel) > 20
    strata = [np.flatnonzero(kind) for kind in (edge, edge, busy & ~edge, ~busy & ~edge)]
    random, count = np.random.default_rng(seed), design.pixels // len(strata)
    picked = np.concatenate([random.choice(pixels if len(pixels) else 1, count) for pixels in strata])
    shares = np.repeat([len(pixels) / count / plant.size for pixels in strata], count)
    places = (np.array(np.divmod(picked, plant.shape[1])) + 0.5) / np.array(plant.shape)[:, None] * 2 - 1
    return [
        squeezed(example.rgb, design.side),
        example.maps,
        np.rint(places[::-1] * 32767).astype(np.int16),
        np.ascontiguousarray(example.rgb.reshape(-1, 3)[picked].T),
        example.plant.ravel()[picked],
        shares[::count].astype(np.float32),
    ]


class Stock:
    """The latest lessons. Drawing is slower than learning, so each is used several times, altered."""

    def __init__(self, first: list[Array], gigabytes: float, device: torch.device) -> None:
        self.room, self.drawn = int(gigabytes * 1e9 / sum(part.nbytes for part in first)), 0
        self.shelves = [
            torch.empty((self.room, *part.shape), dtype=part.dtype, device=device)
            for part in map(torch.from_numpy, first)
        ]

    def add(self, parts: list[Array]) -> None:
        for shelf, part in zip(self.shelves, map(torch.from_numpy, parts), strict=True):
            shelf[self.drawn % self.room].copy_(
                part.pin_memory() if shelf.is_cuda else part, non_blocking=True
            )
        self.drawn += 1

    def batch(self, count: int) -> list[Tensor]:
        """Lessons as floats, mirrored or turned, and in slightly other colours."""
        device = self.shelves[0].device
        rows = torch.randint(min(self.drawn, self.room), (count,), device=device)
        thumbnail, maps, places, colours, truth, shares = (shelf[rows] for shelf in self.shelves)
        thumbnail, places = thumbnail.permute(0, 3, 1, 2), places / 32767
        if torch.rand(()) < 0.5:
            thumbnail, maps, places = thumbnail.mT, maps.mT, places.flip(1)
        for axis in (0, 1):
            if torch.rand(()) < 0.5:
                thumbnail, maps = thumbnail.flip(-1 - axis), maps.flip(-1 - axis)
                places[:, axis] *= -1

        def jitter(spread: float, *shape: int) -> Tensor:
            return torch.exp(spread * torch.randn(count, *shape, device=device))

        vividness = jitter(0.2, 1, 1)
        mixing = (vividness * torch.eye(3, device=device) + (1 - vividness) / 3) * jitter(0.02, 3, 1)
        mixing *= jitter(0.08, 1, 1) / 255
        thumbnail = (thumbnail.flatten(2).mT.float() @ mixing.mT).mT.unflatten(2, thumbnail.shape[2:])
        colours = mixing @ colours.float()
        shares = shares.repeat_interleave(truth.shape[1] // shares.shape[1], dim=1)
        return [thumbnail.clamp(0, 1), maps / 255, places, colours.clamp(0, 1), truth / 255, shares]


def cropped(batch: list[Tensor], side: int) -> list[Tensor]:
    """A square of each lesson. For the same work, parts of many scenes teach more than a few whole ones."""
    thumbnail, maps, places, colours, truth, shares = batch
    whole = thumbnail.shape[-1]
    corners = 2 * torch.randint(-16, (whole - side) // 2 + 17, (len(thumbnail), 2)).clamp(
        0, (whole - side) // 2
    )

    def cut(images: Tensor, step: int) -> Tensor:
        boxes = zip(images, (corners // step).tolist(), strict=True)
        parts = [image[:, y : y + side // step, x : x + side // step] for image, (x, y) in boxes]
        return torch.stack(parts).contiguous(memory_format=torch.channels_last)

    places = ((places + 1) * whole - 2 * corners.to(places)[..., None]) / side - 1
    shares = shares * (places.abs() <= 1).all(dim=1) * (whole / side) ** 2
    return [cut(thumbnail, 1), cut(maps, 2), places, colours, truth, shares]
