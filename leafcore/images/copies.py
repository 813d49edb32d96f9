"""Near-duplicates: the same photograph saved again, resized, turned, mirrored or in another format."""

from itertools import product

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.images.decoding import Picture

_SIDE = 16
SIGNATURE_BYTES = _SIDE * _SIDE
# Weighting by frequency makes detail count for as much as the lighting and the broad outline.
_FREQUENCIES = np.hypot(*np.indices((_SIDE, _SIDE)))

# Between signatures of unit length. Real copies lie within 0.08, and other leaves beyond 0.27.
_RADIUS = 0.14
_SURELY_SAME = 0.003
_CROWDED = 0.4
_SEARCH_AXES = 16
_SEARCH_RADIUS = 0.08
# The tree may pass over neighbours beyond half of that radius, which saves most of its time.
_SEARCH_SLACK = 1
_NEIGHBOURS = 20
# The sign that each frequency takes in the picture as it is, and mirrored either way or both.
_SIGNS = np.ones(_SIDE), (-1.0) ** np.arange(_SIDE)
_MIRRORINGS = np.array([np.outer(*signs).ravel() for signs in product(_SIGNS, _SIGNS)], np.float32)


def signature(picture: Picture) -> bytes:
    """The lowest frequencies of the whole frame in grey, as signed bytes."""
    # Two steps are several times faster, since OpenCV has a quick path for whole-number ratios.
    even = cv2.resize(cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2GRAY), (16 * _SIDE, 16 * _SIDE))
    small = cv2.resize(even.astype(np.float32), (4 * _SIDE, 4 * _SIDE), interpolation=cv2.INTER_AREA)
    waves = cv2.dct(small)[:_SIDE, :_SIDE] * _FREQUENCIES
    # Square roots keep the small waves of a leaf beside the large ones of a table's edge.
    roots = np.sign(waves) * np.sqrt(np.abs(waves) / (np.abs(waves).max() + 1))
    return bytes(np.rint(127 * roots).astype(np.int8))


def near_duplicates(signatures: Array) -> Array:
    """(pairs, 2) row numbers of near-duplicates among (n, SIGNATURE_BYTES) uint8 signatures.

    One of a pair may be mirrored, or turned by quarters. A k-d tree on the leading principal axes finds the
    candidates, so not every pair is compared.
    """
    from scipy.spatial import KDTree

    points = signatures.view(np.int8).astype(np.float32)
    points *= np.abs(points)
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-6
    leading = _leading_axes(points)
    tree = KDTree(leading)

    def neighbours(rows: Array, reach: float, slack: float) -> tuple[Array, Array]:
        _, nearest = tree.query(leading[rows], k=_NEIGHBOURS, eps=slack, distance_upper_bound=reach)
        distances = np.full(nearest.shape, np.inf)
        for rank, others in enumerate(nearest.T):
            found = np.flatnonzero((others < len(points)) & (others != rows))
            distances[found, rank] = _distances(points[rows[found]], points[others[found]])
        return nearest, distances

    nearest, distances = neighbours(np.arange(len(points)), _SEARCH_RADIUS, _SEARCH_SLACK)
    close = np.flatnonzero(distances.min(axis=1) < _RADIUS)
    # Small leaves before one backdrop all look alike, so in a crowd a copy must be far nearer than the rest.
    crowd = np.median(neighbours(close, _CROWDED, 3)[1], axis=1, keepdims=True)
    radius = np.clip(_RADIUS * (crowd / _CROWDED) ** 1.5, _SURELY_SAME, _RADIUS)
    rows, ranks = np.nonzero(distances[close] < radius)
    return np.column_stack([close[rows], nearest[close[rows], ranks]])


def _leading_axes(points: Array) -> Array:
    """Coordinates that are the same in all eight poses of a picture, and no further apart than the points.

    Mirroring a picture changes the signs of its odd frequencies along that axis, and transposing it
    transposes them.
    """
    sizes = np.abs(points).reshape(-1, _SIDE, _SIDE)
    transposed = sizes.swapaxes(1, 2)
    ordered = np.where(
        np.tri(_SIDE, dtype=bool), np.maximum(sizes, transposed), np.minimum(sizes, transposed)
    )
    centred = ordered.reshape(len(points), -1)
    centred -= centred.mean(axis=0)
    leading: Array = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -_SEARCH_AXES:]
    return leading


def _distances(first: Array, second: Array) -> Array:
    """Row by row, with the second picture in the pose that fits best."""
    transposed = second.reshape(-1, _SIDE, _SIDE).swapaxes(1, 2).reshape(second.shape)
    products = np.maximum((first * second) @ _MIRRORINGS.T, (first * transposed) @ _MIRRORINGS.T).max(axis=1)
    squares = np.square(first).sum(axis=1) + np.square(second).sum(axis=1)
    distances: Array = np.sqrt(np.maximum(squares - 2 * products, 0))
    return distances
