"""Near-duplicates: the same photograph saved again, resized or in another format."""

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
_NEIGHBOURS = 20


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

    A k-d tree on the leading principal axes finds the candidates, so not every pair is compared.
    """
    from scipy.spatial import KDTree

    points = signatures.view(np.int8).astype(np.float32)
    points *= np.abs(points)
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-6
    points -= points.mean(axis=0)
    leading = points @ np.linalg.eigh(points.T @ points)[1][:, -_SEARCH_AXES:]
    tree = KDTree(leading)

    def neighbours(rows: Array, reach: float, slack: float) -> tuple[Array, Array]:
        _, nearest = tree.query(leading[rows], k=_NEIGHBOURS, eps=slack, distance_upper_bound=reach)
        distances = np.full(nearest.shape, np.inf)
        for rank, others in enumerate(nearest.T):
            found = np.flatnonzero((others < len(points)) & (others != rows))
            distances[found, rank] = np.linalg.norm(points[rows[found]] - points[others[found]], axis=1)
        return nearest, distances

    nearest, distances = neighbours(np.arange(len(points)), _SEARCH_RADIUS, 0)
    close = np.flatnonzero(distances.min(axis=1) < _RADIUS)
    # Small leaves before one backdrop all look alike, so in a crowd a copy must be far nearer than the rest.
    crowd = np.median(neighbours(close, _CROWDED, 3)[1], axis=1, keepdims=True)
    rows, ranks = np.nonzero(
        distances[close] < np.clip(_RADIUS * (crowd / _CROWDED) ** 1.5, _SURELY_SAME, _RADIUS)
    )
    return np.column_stack([close[rows], nearest[close[rows], ranks]])
