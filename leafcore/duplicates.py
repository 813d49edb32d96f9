"""Near-duplicates: the same photograph saved again, resized or in another format."""

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.images import Picture

_SIDE = 16
SIGNATURE_BYTES = _SIDE * _SIDE
# Weighting by frequency makes detail count for as much as the lighting and the broad outline.
_FREQUENCIES = np.hypot(*np.indices((_SIDE, _SIDE)))

# Between signatures of unit length. Copies of real leaves and sheets lie within 0.08, other leaves beyond 0.27.
_RADIUS = 0.14
_SURELY_SAME = 0.02
_CROWD_SHARE = 0.35
_SEARCH_AXES = 16
_SEARCH_RADIUS = 0.08
_NEIGHBOURS = 12


def signature(picture: Picture) -> bytes:
    """The lowest frequencies of the whole frame in grey, as signed bytes."""
    # Two steps are several times faster, since OpenCV has a quick path for whole-number ratios.
    even = cv2.resize(cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2GRAY), (16 * _SIDE, 16 * _SIDE))
    small = cv2.resize(even.astype(np.float32), (4 * _SIDE, 4 * _SIDE), interpolation=cv2.INTER_AREA)
    waves = cv2.dct(small)[:_SIDE, :_SIDE] * _FREQUENCIES
    return bytes(np.rint(waves * 127 / (np.abs(waves).max() + 1)).astype(np.int8))


def near_duplicates(signatures: Array) -> Array:
    """(pairs, 2) row numbers of near-duplicates among (n, SIGNATURE_BYTES) uint8 signatures.

    A k-d tree on the leading principal axes finds the candidates, so not every pair is compared.
    """
    from scipy.spatial import KDTree

    points = signatures.view(np.int8).astype(np.float32)
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-6
    points -= points.mean(axis=0)
    leading = points @ np.linalg.eigh(points.T @ points)[1][:, -_SEARCH_AXES:]
    _, nearest = KDTree(leading).query(leading, k=_NEIGHBOURS, distance_upper_bound=_SEARCH_RADIUS)
    distances = np.full(nearest.shape, np.inf)
    for rank, others in enumerate(nearest.T):
        rows = np.flatnonzero(others < len(points))
        distances[rows, rank] = np.linalg.norm(points[rows] - points[others[rows]], axis=1)
    # Small leaves before one backdrop all look alike, so in a crowd a copy must be far nearer than the rest.
    limits = np.clip(_CROWD_SHARE * distances.max(axis=1, keepdims=True), _SURELY_SAME, _RADIUS)
    rows, ranks = np.nonzero((distances < limits) & (nearest != np.arange(len(points))[:, None]))
    return np.column_stack([rows, nearest[rows, ranks]])
