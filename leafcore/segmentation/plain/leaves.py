"""Which separate pieces of plant make one leaf."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.images.morphology import SQUARE, components, to_complex
from leafcore.segmentation.network import Window
from leafcore.shape.outline import as_pairs

_MOST_PIECES = 300
# In a view of fewer pixels than this, stalks can be too fine to show.
_FEW_PIXELS = 300
# Gaps as shares of a leaf's length, and pieces as shares of its area.
_BREAK, _OUT_OF_VIEW = 0.04, 0.2
_DUST, _LARGEST_SCRAP, _LARGEST_LEAFLET = 0.001, 0.02, 0.6
# A compound leaf fills less of its convex hull than this.
_OPEN = 0.7
# In pixels: the least reach at which a point is told from a flank, and the shortest straight side.
_TIP, _CUT_SIDE = 3, 5


@dataclass(frozen=True, eq=False)
class Group:
    """A 0/1 map of the pixels of one leaf, which covers `box` of a larger map."""

    found: Array
    box: Window

    @classmethod
    def within(cls, found: Array, top: int = 0, left: int = 0) -> Group:
        """The set pixels of a 0/1 map whose corner lies at that place."""
        x, y, width, height = cv2.boundingRect(found)
        box = np.s_[top + y : top + y + height, left + x : left + x + width]
        return cls(found[y : y + height, x : x + width], box)

    @classmethod
    def union(cls, groups: list[Group]) -> Group:
        top, left = (min(group.box[axis].start for group in groups) for axis in (0, 1))
        found = np.zeros([max(group.box[axis].stop for group in groups) for axis in (0, 1)], np.uint8)
        for group in groups:
            found[group.box] |= group.found
        return cls.within(found[top:, left:], top, left)

    @cached_property
    def area(self) -> int:
        return cv2.countNonZero(self.found)

    @property
    def length(self) -> int:
        return int(max(self.found.shape))

    @property
    def solidity(self) -> float:
        """The share of its convex hull that it fills."""
        return self.area / (cv2.contourArea(cv2.convexHull(as_pairs(self.outline))) + 1e-9)

    @cached_property
    def outline(self) -> Array:
        """Some hundred complex points, in the larger map."""
        corner = self.box[1].start, self.box[0].start
        contours, _ = cv2.findContours(self.found, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=corner)
        points = np.concatenate(contours)
        return to_complex(points[:: 1 + len(points) // 400])


def group_pixels(found: Array, faint_lines: Mask, marked: Mask) -> list[Group]:
    """Divide a 0/1 map, largest first. Pieces that a stalk joins, however faint or dotted, are one leaf.

    `marked` is all that is not clean paper.
    """
    outlines, _ = cv2.findContours(found, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(outline) + 1 for outline in outlines]
    dust = _DUST * max(areas, default=0)
    outlines = [
        outline
        for area, outline in sorted(zip(areas, outlines, strict=True), key=lambda pair: -pair[0])
        if area > dust
    ]
    if len(outlines) < 2:
        boxes = (
            np.s_[y : y + height, x : x + width] for x, y, width, height in map(cv2.boundingRect, outlines)
        )
        return [Group(found[box], box) for box in boxes]
    coarse = max(found.shape) < _FEW_PIXELS
    leaves: list[Group] = []
    for piece in _pieces(found, outlines, _stalks(found, faint_lines, coarse)):
        owners = [leaf for leaf in leaves if _is_part(piece, leaf, marked, coarse)]
        # A leaflet can join two halves of a leaf, but a crumb between two leaves must not.
        owners = owners if coarse and piece.length >= _CUT_SIDE else owners[:1]
        leaves = [leaf for leaf in leaves if leaf not in owners]
        leaves.append(Group.union([piece, *owners]) if owners else piece)
    return sorted(leaves, key=lambda leaf: -leaf.area)


def _pieces(found: Array, outlines: Sequence[Array], stalks: Array) -> list[Group]:
    """What hangs together through `stalks`, largest first."""
    _, linked = components(found | stalks)
    members = defaultdict(list)
    for outline in outlines[: 10 * _MOST_PIECES]:
        members[int(linked[tuple(outline[0, 0, ::-1])])].append(outline)
    pieces = []
    for label, own in islice(members.items(), _MOST_PIECES):
        x, y, width, height = cv2.boundingRect(np.concatenate(own))
        box = np.s_[y : y + height, x : x + width]
        pieces.append(Group(found[box] & (linked[box] == label), box))
    return sorted(pieces, key=lambda piece: -piece.area)


def _stalks(found: Array, faint_lines: Mask, coarse: bool) -> Array:
    """Where pixels are few a stalk breaks up into dots, which are joined again."""
    lines = faint_lines.view(np.uint8)
    # The rim of a blade and the teeth on it are thin too, but no stalks.
    near_blades = cv2.dilate(cv2.morphologyEx(found, cv2.MORPH_OPEN, SQUARE), SQUARE, iterations=2)
    thin = cv2.dilate(cv2.subtract(found | lines, near_blades), SQUARE, iterations=2)
    return thin if coarse else cv2.bitwise_and(thin, lines)


def _is_part(piece: Group, leaf: Group, marked: Mask, coarse: bool) -> bool:
    """True of a scrap, and of a leaflet whose stalk is outside the picture or too fine to show in it."""
    spans = zip(piece.box, leaf.box, strict=True)
    if (
        max(max(own.start - other.stop, other.start - own.stop) for own, other in spans)
        > _OUT_OF_VIEW * leaf.length + 2
    ):
        return False
    gaps = np.abs(piece.outline[:, None] - leaf.outline)
    gap, share = (float(gaps.min()) - 2) / leaf.length, piece.area / leaf.area
    if share < _LARGEST_LEAFLET and _cut_sides(piece) & _cut_sides(leaf):
        return gap < _OUT_OF_VIEW
    if share < _LARGEST_SCRAP:
        return gap < _BREAK
    # A leaflet is attached where it comes nearest, or by one of its ends.
    first_end = np.abs(piece.outline - piece.outline.mean()).argmax()
    places = gaps.min(axis=1).argmin(), first_end, np.abs(piece.outline - piece.outline[first_end]).argmax()
    ways = ((piece.outline[place], leaf.outline[gaps[place].argmin()]) for place in places)
    return any(_is_attached(piece, leaf, start, end, marked, coarse) for start, end in ways)


def _is_attached(piece: Group, leaf: Group, start: complex, end: complex, marked: Mask, coarse: bool) -> bool:
    """Whether a stalk that was missed may run from `start` on the piece to `end` on the leaf."""
    gap = (abs(end - start) - 2) / leaf.length
    if gap > (2 * _BREAK if coarse else _OUT_OF_VIEW):
        return False
    between = np.linspace(start, end, 2 + int(abs(end - start)))
    if not coarse and not marked[between.imag.round().astype(int), between.real.round().astype(int)].all():
        return False
    reach = max(_TIP, piece.length // 25)
    tapers = _tapers(piece, start, reach)
    compound = leaf.solidity < _OPEN
    if compound and piece.area < _LARGEST_LEAFLET * leaf.area and (coarse or (tapers and gap < 2 * _BREAK)):
        return True
    return tapers and _tapers(leaf, end, reach)


def _tapers(group: Group, point: complex, reach: int) -> bool:
    """Whether a point of the outline is on a stalk or a point, and not on a flank."""
    x, y = int(point.real) - group.box[1].start, int(point.imag) - group.box[0].start
    around = group.found[max(0, y - reach) : y + reach + 1, max(0, x - reach) : x + reach + 1]
    return bool(np.count_nonzero(around) < 0.45 * (2 * reach + 1) ** 2)


def _cut_sides(group: Group) -> set[tuple[int, int]]:
    """The sides of its box at which it ends bluntly, as where a frame cuts it, with their places."""
    (rows, columns), found = group.box, group.found
    views = found, found[::-1], found.T, found.T[::-1]
    sides = set()
    for side, (place, view) in enumerate(
        zip((rows.start, rows.stop, columns.start, columns.stop), views, strict=True)
    ):
        widths = np.count_nonzero(view[:4], axis=1)
        if widths[0] >= max(_CUT_SIDE, 0.65 * widths[-1]):
            sides.add((side, place))
    return sides
