"""Near-duplicates: the same photograph saved again, resized or in another format."""

import cv2
import numpy as np

from leafcore.arrays import Array
from leafcore.images import Picture

_SIDE = 16
SIGNATURE_BYTES = _SIDE * _SIDE
# Between signatures of unit length. It is a correlation of 0.9996.
_RADIUS = 0.028
_SEARCH_AXES = 12
_NEIGHBOURS = 8


def signature(picture: Picture) -> bytes:
    """A grey thumbnail of the whole frame."""
    grey = cv2.cvtColor(picture.rgb, cv2.COLOR_RGB2GRAY)
    # Two steps are several times faster, since OpenCV has a quick path for whole-number ratios.
    even = cv2.resize(grey, (16 * _SIDE, 16 * _SIDE), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(even, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).tobytes()


def near_duplicates(signatures: Array) -> Array:
    """(pairs, 2) row numbers of near-duplicates among (n, SIGNATURE_BYTES) uint8 signatures.

    A k-d tree on the leading principal axes finds the candidates, so time grows as n log n.
    """
    from scipy.spatial import KDTree

    points = signatures.astype(np.float32)
    points -= points.mean(axis=1, keepdims=True)
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-6
    points -= points.mean(axis=0)
    leading = points @ np.linalg.eigh(points.T @ points)[1][:, -_SEARCH_AXES:]
    _, nearest = KDTree(leading).query(leading, k=_NEIGHBOURS, distance_upper_bound=_RADIUS)
    pairs = []
    for others in nearest.T:
        rows = np.flatnonzero((others < len(points)) & (others != np.arange(len(points))))
        rows = rows[np.linalg.norm(points[rows] - points[others[rows]], axis=1) < _RADIUS]
        pairs.append(np.column_stack([rows, others[rows]]))
    return np.concatenate(pairs)
