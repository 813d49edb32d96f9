"""Photographs staged from a cut-out leaf, so that the true mask is known."""

from dataclasses import dataclass

import cv2
import numpy as np

from leafcore.images.drawing import draw_leaf, draw_mask

PAPERS = {
    "white": (238, 236, 230),
    "grey": (150, 150, 153),
    "black": (24, 23, 26),
    "blue": (72, 112, 190),
    "pink": (236, 96, 150),
    "kraft": (196, 160, 116),
}


@dataclass(frozen=True)
class Scene:
    """`shadow` and `uneven` are the shares of light lost beside the leaf and across the frame."""

    paper: tuple[int, int, int] = PAPERS["white"]
    shadow: float = 0.0
    uneven: float = 0.0
    noise: float = 1.5
    angle: float = 0.0
    span: float = 0.75
    size: tuple[int, int] = (640, 480)


def drawn(species, seed=0, size=512):
    """A drawn leaf and its mask."""
    return draw_leaf(species, seed, size), draw_mask(species, seed, size)


def phone_scene(paper, random, size=(1024, 768)):
    """A hand-held photograph: any angle and distance, a cast shadow, uneven light and sensor noise."""
    shadow, uneven, noise, angle, span = random.uniform((0.2, 0.1, 1, 0, 0.55), (0.5, 0.35, 4, 360, 0.9))
    return Scene(paper, shadow, uneven, noise, angle, span, size)


def stage(rgb, mask, scene, seed=0):
    """Lay the masked part of `rgb` on the scene's paper. Returns the photograph and its true mask."""
    random = np.random.default_rng(seed)
    width, height = scene.size
    leaf, cover = _place(rgb, mask, scene)

    offset = random.uniform(0.005, 0.025) * width * np.exp(2j * np.pi * random.random())
    moved = cv2.warpAffine(cover, np.array([[1, 0, offset.real], [0, 1, offset.imag]]), scene.size)
    penumbra = int(random.uniform(0.003, 0.012) * width * 2.5) * 2 + 1
    shade = float(scene.shadow) * cv2.stackBlur(moved, (penumbra, penumbra))
    # What light reaches a shadow comes from the sky or the room, so it has another colour.
    tint = random.uniform(-0.1, 0.1)
    paper = cv2.merge(
        [
            level * (1 - shade * float(1 + tint * warmth))
            for level, warmth in zip(scene.paper, (1, 0, -1), strict=True)
        ]
    )

    lamp = random.uniform(-1, 1, 2)
    distance = np.add.outer((np.linspace(-1, 1, 32) - lamp[0]) ** 2, (np.linspace(-1, 1, 32) - lamp[1]) ** 2)
    light = cv2.resize((1 - scene.uneven * distance / distance.max()).astype(np.float32), scene.size)
    photograph = cv2.blendLinear(leaf, paper, cover, 1 - cover) * light[..., None]
    photograph += (random.random((height, width, 3), np.float32) - 0.5) * np.float32(scene.noise * 12**0.5)
    return np.clip(photograph + 0.5, 0, 255).astype(np.uint8), cover > 0.5


def laid_out(species, gap, paper=PAPERS["white"], size=360):
    """Drawn leaves in a row, with `gap` pixels between their boxes, and their numbers from the left."""
    images, numbers = [], []
    for seed, name in enumerate(species):
        rgb, mask = drawn(name, seed, size)
        used = np.flatnonzero(mask.any(axis=0))
        columns, padding = np.s_[:, used[0] : used[-1] + 1], ((20, 20), (gap // 2, gap // 2))
        numbers.append(np.pad(mask[columns] * (seed + 1), padding))
        images.append(np.pad(rgb[columns], (*padding, (0, 0))))
    truth = np.pad(np.hstack(numbers), ((0, 0), (20, 20)))
    image = np.pad(np.hstack(images), ((0, 0), (20, 20), (0, 0)))
    image[truth == 0] = paper
    return cv2.GaussianBlur(image, (3, 3), 0.5), truth


def surround(photograph, truth, colour, margins, grain=0.0):
    """Add padding or a table. `margins` are the pixels added at the top, bottom, left and right."""
    padding = margins[:2], margins[2:]
    outside = np.pad(np.zeros_like(truth), padding, constant_values=True)
    streaks = np.random.default_rng(0).normal(1, grain, (outside.shape[0] // 4, 6))
    table = cv2.resize(streaks, outside.shape[::-1])[..., None] * colour
    framed = np.pad(photograph, (*padding, (0, 0)))
    framed[outside] = np.clip(table[outside], 0, 255)
    return framed, np.pad(truth, padding)


def jpeg(rgb):
    """The file that a phone would save."""
    return cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


def overlap(found, truth):
    """Intersection over union, at the size of `found`."""
    truth = cv2.resize(truth.astype(np.float32), found.shape[::-1], interpolation=cv2.INTER_AREA) > 0.5
    return (found & truth).sum() / (found | truth).sum()


def _place(rgb, mask, scene):
    """The leaf's colours and its coverage from 0 to 1, turned, scaled and centred."""
    solid = mask.astype(np.uint8)
    centre, radius = cv2.minEnclosingCircle(cv2.findNonZero(solid))
    matrix = cv2.getRotationMatrix2D(centre, scene.angle, scene.span * min(scene.size) / (2 * radius))
    matrix[:, 2] += np.array(scene.size) / 2 - centre
    # The leaf's edge pixels hold some of the old paper, so they take the colour of those further in.
    core = cv2.erode(solid, np.ones((3, 3), np.uint8)).astype(np.float32) + 0.01 * solid + 1e-6
    inner = cv2.blur(rgb * core[..., None], (5, 5)) / cv2.blur(core, (5, 5))[..., None]
    colours = np.where(core[..., None] > 1, rgb, inner).astype(np.float32)
    return (
        cv2.warpAffine(colours, matrix, scene.size),
        cv2.warpAffine(solid.astype(np.float32), matrix, scene.size),
    )
