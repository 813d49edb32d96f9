"""One leaf on a plain background of any colour."""

from dataclasses import dataclass

import cv2
import numpy as np

from leafcore.arrays import Array, Mask
from leafcore.errors import NoPlantError
from leafcore.images.decoding import Picture
from leafcore.images.morphology import SQUARE, components, disc, halve, rim_of, shrink
from leafcore.parts import Segmentation, Segmenter
from leafcore.segmentation.plain.contrast import DEEPEST_SHADOW, Contrast, from_log, to_log
from leafcore.segmentation.plain.paper import find_paper_area, fit_paper
from leafcore.segmentation.plain.pieces import PAPER_SHARE, SIZEABLE, join_pieces

# "Evidence" is a pixel's difference from the paper with shadows discounted. It and the hue are on the log
# scale of `contrast`, where 72 is a factor of two. "Difference" is in plain grey levels.

# Sizes, in pixels.
_SMALLEST_SIDE = 8  # A narrower image has no rim of paper to learn from.
_THUMBNAIL = 128  # The longer side of the picture on which the paper is modelled.
_MARGIN = 1  # Thumbnail pixels kept around the leaf, since rounding may cut its edge.
_COLOUR_DETAIL = 400  # A larger view has its colour judged at half size.

# Finding the leaf on the thumbnail.
_TABLE_CONTACT = 0.35  # An object with more of its outline on the paper's rim is the table.
_SPECK = 50  # An object of fewer pixels has to stand out more clearly, since noise makes such.
_LEAST_EVIDENCE = 2.5  # What a leaf must exceed the noise by, however clean the paper.
_FAINT_SHARE = 0.1  # The view extends over all that joins the leaf with this share of its evidence.

# Telling the leaf from its shadow.
_COLOURLESS = 4  # With less hue than this the image is in effect grey, and all darkness counts.
_DULL = 0.5  # A leaf whose hue is under this share of its darkness stands out by darkness alone.
_SHADOW_SHARE = 0.5  # Beside such a leaf, a shadow is at most this share as dark as the leaf,
_DEEP_SHADOW = 55  # but this much darkness may always be shadow.

# The evidence above which a pixel is leaf.
_LEAF_SHARE = 0.5  # A share of the leaf's median, which puts the edge halfway up its step.
_SCAN_SHARE = 0.2  # The same on a grey scan, which has no shadows to keep out.
_WHITE = 240  # Paper that is lighter than this everywhere is a scan's.
_SURELY_LEAF = 26  # The most that is asked on neutral paper, so that a vivid leaf keeps its pale parts.
_SURELY_SLOPE = 0.36  # Added for each unit of the paper's saturation, as shadows on it change hue.
_PALE_HUE = 12  # Hue above the noise that makes a patch leaf though it is hardly darker than the paper.

# Placing the edge, by the difference within five pixels.
_STEP_RATIO = 10  # A step is sharp if its top is this many times its foot,
_STEP_FLOOR = 24  # and this much more. No thin line that is lower counts as leaf either.
_LINE_SHARE = 0.55  # A thin line is leaf if it rises by this share of the leaf's mean difference.

# Joining pieces, and keeping or filling gaps.
_FAINT_LINE = 10  # A line that rises by this much may be a stalk that joins two pieces.
_FAINT_STALK = 0.4  # So may anything with this share of the evidence that makes a leaf.
_HOLE = 0.7  # In a hole, a pixel with under this share of that evidence shows paper.
_BARE = 1.5  # In a grey image, so does one whose difference is under this many times the noise.
_SLIT = disc(7)  # In a grey image, a gap too narrow for this disc may be a highlight.
_SMALLEST_SLIT = 8  # Such a gap of fewer pixels is the notch of a tooth, and stays.


@dataclass(frozen=True)
class _Survey:
    """What the thumbnail tells. The maps are at its size, and the levels are those of `_evidence`."""

    paper: Array
    usable: Array
    box: tuple[int, int, int, int]
    colourless: bool
    deepest_shadow: float
    noise: float
    leaf_level: float
    objects_elsewhere: int


class PlainBackground(Segmenter):
    """Model the paper and its shadows on a thumbnail, then trace what differs from it at full size."""

    def segment(self, picture: Picture) -> Segmentation:
        if min(picture.rgb.shape[:2]) < _SMALLEST_SIDE:
            raise NoPlantError(f"no leaf found: the image is under {_SMALLEST_SIDE} pixels wide or high")
        if picture.alpha is not None and _is_cut_out(picture.alpha):
            opaque = picture.alpha > 127
            mask, left_out = join_pieces(opaque.view(np.uint8), ~opaque, picture.alpha > 0)
            return Segmentation(mask, 1 + left_out)
        survey = _survey(to_log(shrink(picture.rgb, _THUMBNAIL)))
        left, top, right, bottom = survey.box
        (height, width), (rows, columns) = picture.rgb.shape[:2], survey.usable.shape
        view = np.s_[
            top * height // rows : bottom * height // rows, left * width // columns : right * width // columns
        ]
        mask = np.zeros((height, width), np.bool_)
        mask[view], left_out = _trace(picture.rgb[view], survey)
        return Segmentation(mask, 1 + left_out + survey.objects_elsewhere)


def _is_cut_out(alpha: Array) -> bool:
    """Transparent corners or padding around a photograph leave its paper still to be removed."""
    opaque = (alpha > 127).view(np.uint8)
    contours, _ = cv2.findContours(opaque, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return False
    _, (length, breadth), _ = cv2.minAreaRect(np.concatenate(contours))
    return (
        cv2.countNonZero(opaque) < 0.93 * length * breadth and cv2.countNonZero(opaque) < 0.82 * opaque.size
    )


def _evidence(contrast: Contrast, colourless: bool, deepest_shadow: float) -> Array:
    """A leaf of the paper's own hue cannot be told from a shadow, so there all darkness counts."""
    return contrast.plain() if colourless else contrast.beyond_shadow(deepest_shadow)


def _survey(thumbnail: Array) -> _Survey:
    sheet = find_paper_area(thumbnail)
    paper = fit_paper(thumbnail, sheet)
    contrast = Contrast.between(thumbnail, paper)
    rim = rim_of(sheet)
    surely_leaf = _SURELY_LEAF + _SURELY_SLOPE * contrast.saturation
    leaf, usable = _strongest_object(contrast.beyond_shadow(), sheet, rim, surely_leaf)
    hue, darkness = _median(contrast.hue[leaf]), _median(contrast.darker[leaf])
    colourless = hue < _COLOURLESS
    # A brown leaf on brown paper stands out by its darkness alone, so less of that is put down to shadow.
    dull = hue < _DULL * darkness
    deepest = min(max(_SHADOW_SHARE * darkness, _DEEP_SHADOW), DEEPEST_SHADOW) if dull else DEEPEST_SHADOW
    evidence = _evidence(contrast, colourless, DEEPEST_SHADOW) * usable
    noise = _noise(evidence, rim)
    typical = _median(evidence[leaf])
    # Noise can make a few pixels stand out, so a speck has to do so more clearly.
    if (typical - noise) * min(1, leaf.sum() / _SPECK) ** 0.5 < max(noise / 2, _LEAST_EVIDENCE):
        raise NoPlantError("no leaf found: nothing stands out from the background; use plain paper")
    # Paper that is white throughout is a scan's, with no shadow to keep out.
    share = _SCAN_SHARE if colourless and paper.min() > _WHITE else _LEAF_SHARE
    leaf_level = max(min(share * typical, surely_leaf), noise)
    faint_level = min(max(_FAINT_SHARE * typical, noise), leaf_level)

    lines = cv2.morphologyEx(contrast.plain(), cv2.MORPH_TOPHAT, SQUARE) * usable > noise + 2
    reach = cv2.dilate(((evidence > faint_level) | lines).view(np.uint8), SQUARE, iterations=5)
    count, labels = components(reach)
    own = np.bincount(labels[leaf & (reach > 0)]).argmax()
    x, y, width, height = cv2.boundingRect((labels == own).view(np.uint8))
    rows, columns = sheet.shape
    left, top = max(0, x - _MARGIN), max(0, y - _MARGIN)
    right, bottom = min(columns, x + width + _MARGIN), min(rows, y + height + _MARGIN)
    elsewhere = evidence > leaf_level
    elsewhere[top:bottom, left:right] = False
    others = int((np.bincount(labels[elsewhere], minlength=count) > SIZEABLE * leaf.sum()).sum())
    return _Survey(paper, usable, (left, top, right, bottom), colourless, deepest, noise, leaf_level, others)


def _median(values: Array) -> float:
    return float(np.searchsorted(np.bincount(values).cumsum(), len(values) / 2))


def _noise(evidence: Array, rim: Mask) -> float:
    """The level that bare paper stays under."""
    return 2 * _median(evidence[rim]) + 2


def _strongest_object(evidence: Array, sheet: Array, rim: Mask, ceiling: float) -> tuple[Mask, Array]:
    """The most striking object, and the sheet without those that hug its rim, as a table's edge does."""
    usable, noise = sheet, _noise(evidence, rim)
    # The second round sets the threshold without the table.
    for _ in range(2):
        split, _ = cv2.threshold(np.minimum(evidence[usable > 0], 100), 0, 1, cv2.THRESH_OTSU)
        found: Array = (evidence > max(min(split, ceiling), noise)) * usable
        count, labels = components(found)
        if count == 1:
            raise NoPlantError("no leaf found: the image is blank, or the leaf has the background's colour")
        edge = rim_of(found)
        edge_lengths = np.maximum(np.bincount(labels[edge], minlength=count), 1)
        contact = np.bincount(labels[edge & rim], minlength=count) / edge_lengths
        table = contact > _TABLE_CONTACT
        strength = np.bincount(labels[found > 0], np.square(evidence[found > 0] - noise), count)
        weights = strength * np.where(table, 0.02, 1 - 2 * contact)
        best = 1 + weights[1:].argmax()
        table[best] = False
        if not table.any():
            break
        usable = usable * ~table.take(labels)
    return labels == best, usable


def _trace(rgb: Array, survey: _Survey) -> tuple[Mask, int]:
    """The leaf in the part of the frame that the survey's box covers, and the number of objects left out."""
    left, top, right, bottom = survey.box
    paper, usable = survey.paper[top:bottom, left:right], survey.usable[top:bottom, left:right]
    size = rgb.shape[1::-1]
    # Cameras record colour at half the resolution of brightness.
    coarse = halve(rgb) if max(size) > _COLOUR_DETAIL else rgb
    contrast = Contrast.between(to_log(coarse), _stretched(paper, coarse))
    evidence = _evidence(contrast, survey.colourless, survey.deepest_shadow)
    evidence[_pale_patches(contrast, evidence, survey)] = min(255, 2 * survey.leaf_level)
    evidence = cv2.resize(evidence, size)

    difference = cv2.cvtColor(cv2.absdiff(rgb, _stretched(from_log(paper), rgb)), cv2.COLOR_RGB2GRAY)
    found, faint_lines = _snap_to_edges(evidence > int(survey.leaf_level), difference)
    if not usable.all():
        found &= cv2.resize(usable, size, interpolation=cv2.INTER_NEAREST)
    if not survey.colourless:
        faint = faint_lines | (evidence > int(max(survey.noise, _FAINT_STALK * survey.leaf_level)))
        return join_pieces(found, evidence <= int(_HOLE * survey.leaf_level), faint)
    bare = difference <= int(_BARE * survey.noise)
    return join_pieces(_seal_highlights(found, bare), bare, faint_lines)


def _stretched(paper: Array, like: Array) -> Array:
    """Paper changes so slowly that rows can be repeated, which is far quicker than interpolating them."""
    height, width = like.shape[:2]
    rows: Array = cv2.resize(paper, (width, len(paper)))[np.arange(height) * len(paper) // height]
    return rows


def _seal_highlights(found: Array, bare: Mask) -> Array:
    """Without colour, a pale midrib or a gloss looks like a slit in the leaf, but shows no bare paper."""
    slits = cv2.morphologyEx(found, cv2.MORPH_BLACKHAT, _SLIT)
    count, labels = components(slits)
    inside = np.flatnonzero(slits)
    owners: Array = labels.take(inside)
    areas, paper = np.bincount(owners, minlength=count), np.bincount(owners, bare.take(inside), count)
    found.put(inside[((areas >= _SMALLEST_SLIT) & (paper < PAPER_SHARE * areas))[owners]], 1)
    return found


def _pale_patches(contrast: Contrast, evidence: Array, survey: _Survey) -> Mask:
    """Cream on white paper is weak evidence beside green, but no shadow changes hue without darkening."""
    tinted = cv2.blur(cv2.subtract(contrast.hue, contrast.darker // 2), (3, 3)) > int(
        _PALE_HUE + survey.noise
    )
    weak = tinted & (evidence <= int(survey.leaf_level))
    return cv2.morphologyEx(weak.view(np.uint8), cv2.MORPH_OPEN, SQUARE).view(np.bool_)


def _snap_to_edges(strong: Mask, difference: Array) -> tuple[Array, Mask]:
    """Move the boundary to half the height of each sharp step, and add thin lines such as stalks.

    Also gives the lines that are too faint to add.
    """
    found = strong.view(np.uint8)
    window = np.ones((5, 5), np.uint8)
    highest, lowest = cv2.dilate(difference, window), cv2.erode(difference, window)
    upper_half = difference > cv2.addWeighted(highest, 0.5, lowest, 0.5, 0)
    sharp = highest > cv2.addWeighted(lowest, _STEP_RATIO, lowest, 0, _STEP_FLOOR)
    core, near = cv2.erode(found, window).view(np.bool_), cv2.dilate(found, SQUARE).view(np.bool_)
    snapped = core | (strong & ~sharp) | (near & upper_half & sharp)

    broad = cv2.dilate(cv2.erode(lowest, window), np.ones((9, 9), np.uint8))
    height = max(_STEP_FLOOR, _LINE_SHARE * cv2.mean(difference, found)[0])
    raised = cv2.addWeighted(difference, 1, broad, -1.5, 0)
    return (snapped | ((raised > int(height)) & upper_half)).view(np.uint8), raised > _FAINT_LINE
