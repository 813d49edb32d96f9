"""Near-duplicates: the same photograph saved again, resized, turned, mirrored or in another format.

A signature has two halves. That of the frame needs no mask, and knows quarter turns. That of the plant
outlasts any turn, and the cropping or padding that comes with it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.decoding import Picture
from leafcore.images.morphology import halve
from leafcore.point_index import PointIndex
from leafcore.progress import tracked

_SIDE = 16
_HALF = _SIDE * _SIDE
SIGNATURE_BYTES = 2 * _HALF
HALVES = slice(_HALF), slice(_HALF, SIGNATURE_BYTES)
# Weighting by frequency makes detail count for as much as the lighting and the broad outline.
_FREQUENCIES = np.hypot(*np.indices((_SIDE, _SIDE)))
# The sign that each frequency takes in the picture as it is, and mirrored either way or both.
_SIGNS = np.ones(_SIDE), (-1.0) ** np.arange(_SIDE)
_MIRRORINGS = np.array([np.outer(*signs).ravel() for signs in product(_SIGNS, _SIGNS)], np.float32)

# The plant is sampled on rings about its centroid, out to this many times its radius of gyration.
_RINGS, _SPOKES, _REACH = 16, 64, 1.7
_RADIAL, _ANGULAR = 8, 16
_POLAR = np.outer((np.arange(_RINGS) + 0.5) / _RINGS, np.exp(2j * np.pi * np.arange(_SPOKES) / _SPOKES))
_COSINES = np.cos(np.pi * np.outer(np.arange(_RADIAL), np.arange(_RINGS) + 0.5) / _RINGS)
_POLAR_FREQUENCIES = np.hypot(1.5 * np.arange(_RADIAL)[:, None], np.arange(_ANGULAR))
_TEXTURE_WEIGHT = 8
_TURNS = np.exp(2j * np.pi * np.outer(np.arange(_ANGULAR), np.arange(360)) / 360).astype(np.complex64)

_SEARCH_AXES = 16
# The tree may pass over neighbours beyond half of its radius, which saves most of its time.
_SEARCH_SLACK = 1
_NEIGHBOURS = 20
_CROWDED = 0.4
_AT_ONCE = 10_000
# With more points than this, a k-d tree on so many axes looks at most of them.
_MOST_IN_A_TREE, _PROBED_CELLS = 20_000, 8


@dataclass(frozen=True)
class _Half:
    """How to compare one half, as points of unit length.

    `sizes` gives what no pose changes, and `match` the products of rows in the pose that fits best. Copies
    of a point lie within its `radii`, and within `search` in their sizes.
    """

    sizes: Callable[[Array], Array]
    match: Callable[[Array, Array], Array]
    radii: Callable[[Array], Array]
    search: float


def signature(picture: Picture, mask: Mask) -> bytes:
    """The lowest frequencies of the whole frame in grey, and those of the plant in polar form."""
    grey = cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2GRAY)
    return _as_bytes(_frame_waves(grey)) + _as_bytes(_plant_waves(grey, mask.view(np.uint8)))


def near_duplicates(signatures: Array) -> Array:
    """(pairs, 2) row numbers of near-duplicates among (n, SIGNATURE_BYTES) uint8 signatures.

    A half that is all zeros matches nothing. An index finds the candidates, so not every pair is compared.
    """
    return np.concatenate([duplicates_by_half(signatures[:, part], half) for half, part in enumerate(HALVES)])


def duplicates_by_half(roots: Array, half: int) -> Array:
    """`near_duplicates` by one of the HALVES alone. `roots` is that part of the signatures."""
    frame = _Half(_frame_sizes, _frame_match, _frame_radii, search=0.08)
    plant = _Half(_plant_sizes, _plant_match, _plant_radii, search=0.2)
    rows = np.flatnonzero(roots.any(axis=1))
    return rows[_pairs(roots, rows, (frame, plant)[half])] if len(rows) else np.empty((0, 2), int)


def _frame_waves(grey: Array) -> Array:
    # Two steps are several times faster, since OpenCV has a quick path for whole-number ratios.
    even = cv2.resize(grey, (16 * _SIDE, 16 * _SIDE))
    small = cv2.resize(even.astype(np.float32), (4 * _SIDE, 4 * _SIDE), interpolation=cv2.INTER_AREA)
    waves: Array = cv2.dct(small)[:_SIDE, :_SIDE] * _FREQUENCIES
    return waves


def _plant_waves(grey: Array, mask: Array) -> Array:
    """Outlines within a species are much alike, so the shading inside them counts several times."""
    x, y, width, height = cv2.boundingRect(mask)
    inside = mask[y : y + height, x : x + width] * np.uint8(255)
    layers = [inside, cv2.bitwise_and(grey[y : y + height, x : x + width], inside)]
    while max(layers[0].shape) > 200:
        layers = [halve(layer) for layer in layers]
    cover, light = (np.pad(layer, max(layer.shape) // 16 + 2).astype(np.float32) for layer in layers)
    moments = cv2.moments(cover)
    if not moments["m00"]:
        return np.zeros(_HALF)
    radius = _REACH * ((moments["mu20"] + moments["mu02"]) / moments["m00"] + 0.2) ** 0.5
    usual = float(light.sum()) / moments["m00"]
    relief = cover + _TEXTURE_WEIGHT * (light - usual * cover) / (usual + 0.5)
    places = complex(moments["m10"], moments["m01"]) / moments["m00"] + radius * _POLAR
    smooth = cv2.GaussianBlur(relief, (0, 0), radius / 20, borderType=cv2.BORDER_CONSTANT)
    rings = cv2.remap(
        smooth, places.real.astype(np.float32), places.imag.astype(np.float32), cv2.INTER_LINEAR
    )
    waves: Array = _COSINES @ np.fft.rfft(rings)[:, :_ANGULAR] * _POLAR_FREQUENCIES
    return waves.view(np.float64)


def _as_bytes(waves: Array) -> bytes:
    # Square roots keep the small waves of a leaf beside the large ones of a table's edge.
    roots = np.sign(waves) * np.sqrt(np.abs(waves) / (np.abs(waves).max() + 1))
    return bytes(np.rint(127 * roots).astype(np.int8))


def _points(roots: Array) -> Array:
    points = roots.view(np.int8).astype(np.float32)
    points *= np.abs(points)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return points


def _leading_sizes(pieces: Callable[[], Iterator[Array]], count: int) -> Array:
    """The sizes that `pieces` gives, along their principal axes."""
    mean = sum(sizes.sum(axis=0) for sizes in pieces()) / count
    products = sum((centred := sizes - mean).T @ centred for sizes in pieces())
    axes = np.linalg.eigh(products)[1][:, -_SEARCH_AXES:]
    return np.concatenate([(sizes - mean) @ axes for sizes in pieces()])


def _searcher(points: Array) -> Callable[[Array, float, float], Array]:
    """Gives some rows' nearest points within a reach, with a slack. `len(points)` stands for none."""
    if len(points) <= _MOST_IN_A_TREE:
        from scipy.spatial import KDTree

        tree = KDTree(points)
        return lambda rows, reach, slack: tree.query(points[rows], _NEIGHBOURS, slack, 2, reach)[1]
    index = PointIndex.of(points)

    def search(rows: Array, reach: float, _: float) -> Array:
        distances, nearest = index.search(points[rows], _NEIGHBOURS, _PROBED_CELLS)
        return np.where(distances < reach**2, nearest, len(points))

    return search


def _pairs(roots: Array, chosen: Array, half: _Half) -> Array:
    """Positions in the `chosen` rows. Points are four times as large as roots, so they are made as needed."""

    def points(rows: Array) -> Array:
        return _points(roots[chosen[rows]])

    parts = np.array_split(np.arange(len(chosen)), 1 + len(chosen) // _AT_ONCE)
    leading = _leading_sizes(lambda: (half.sizes(points(rows)) for rows in parts), len(chosen))
    search = _searcher(leading)

    def neighbours(rows: Array, reach: float, slack: float, within: Array | float) -> tuple[Array, Array]:
        """A distance beyond `within` may come out as infinite."""
        nearest, own = search(rows, reach, slack), points(rows)
        distances, sizes = np.full(nearest.shape, np.inf), half.sizes(own)
        for rank, others in enumerate(nearest.T):
            found = np.flatnonzero((others < len(chosen)) & (others != rows))
            theirs = points(others[found])
            # No pose brings two points nearer than their sizes are, and poses are slow to try.
            gaps = np.linalg.norm(sizes[found] - half.sizes(theirs), axis=1)
            if (near := gaps < np.broadcast_to(within, len(rows))[found]).any():
                products = half.match(own[found[near]], theirs[near])
                distances[found[near], rank] = np.sqrt(np.maximum(2 - 2 * products, 0))
        return nearest, distances

    pairs = []
    for part in tracked(parts):
        radii = half.radii(points(part))
        nearest, distances = neighbours(part, half.search, _SEARCH_SLACK, radii)
        close = np.flatnonzero(distances.min(axis=1) < radii)
        # Small leaves before one backdrop all look alike, so in a crowd a copy must be nearer by far.
        crowd = np.median(neighbours(part[close], _CROWDED, 3, np.inf)[1], axis=1)
        radius = (radii[close] * np.clip((crowd / _CROWDED) ** 1.5, 0.02, 1))[:, None]
        rows, ranks = np.nonzero(distances[close] < radius)
        pairs.append(np.column_stack([part[close[rows]], nearest[close[rows], ranks]]))
    return np.concatenate(pairs)


def _frame_sizes(points: Array) -> Array:
    """Mirroring changes the signs of the odd frequencies along that axis, and transposing transposes them."""
    sizes = np.abs(points).reshape(-1, _SIDE, _SIDE)
    transposed = sizes.swapaxes(1, 2)
    ordered = np.where(
        np.tri(_SIDE, dtype=bool), np.maximum(sizes, transposed), np.minimum(sizes, transposed)
    )
    return ordered.reshape(points.shape)


def _frame_match(first: Array, second: Array) -> Array:
    transposed = second.reshape(-1, _SIDE, _SIDE).swapaxes(1, 2).reshape(second.shape)
    products: Array = np.maximum((first * second) @ _MIRRORINGS.T, (first * transposed) @ _MIRRORINGS.T)
    best: Array = products.max(axis=1)
    return best


def _frame_radii(points: Array) -> Array:
    """Real copies lie within 0.08, and other leaves beyond 0.27."""
    return np.full(len(points), 0.14)


def _plant_radii(points: Array) -> Array:
    """Two leaves of a species differ about as much as the halves of one. A plain ellipse has no copies."""
    waves = points.view(np.complex64).reshape(-1, _RADIAL, _ANGULAR)
    mirrored = (np.square(waves).sum(axis=1) @ _TURNS).real.max(axis=1)
    asymmetry = np.sqrt(np.maximum(2 - 2 * mirrored, 0))
    return np.where(asymmetry > 0.1, np.minimum(0.4 * asymmetry, 0.4), 0)


def _plant_sizes(points: Array) -> Array:
    """Turning shifts the phase of each wave, and mirroring reverses it."""
    sizes: Array = np.abs(points.view(np.complex64))
    return sizes


def _plant_match(first: Array, second: Array) -> Array:
    first, second = (points.view(np.complex64).reshape(-1, _RADIAL, _ANGULAR) for points in (first, second))
    turned, mirrored = (((first * other).sum(axis=1) @ _TURNS).real for other in (second.conj(), second))
    best: Array = np.maximum(turned, mirrored).max(axis=1)
    return best
