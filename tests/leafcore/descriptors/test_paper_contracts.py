"""What holds for every descriptor of the three papers."""

from pkgutil import resolve_name

import numpy as np
import pytest

from leafcore.descriptors import DESCRIPTORS
from leafcore.errors import ImageError
from leafcore.specimen import Specimen
from tests.support.shapes import blade, rectangle, specimen_of

# Version, number of columns, and three sums that between them notice a change of values or of order.
PINNED = {
    "centroid_radii": (1, 36, [30.265, 15.058, 15.633]),
    "colour_moments": (1, 12, [0.68289, -1.7731, 0.77076]),
    "gist": (1, 512, [89.806, 49.116, 44.818]),
    "glcm": (1, 80, [130.0, 60.915, 63.952]),
    "grey_moments": (1, 7, [2.6937, 1.6755, 0.72965]),
    "hog": (1, 3780, [363.31, 187.2, 182.99]),
    "hu_moments": (1, 7, [0.93018, 0.088802, 0.73196]),
    "lacunarity": (1, 12, [7.3903, 3.7284, 3.5714]),
    "lbp": (1, 256, [33.254, 16.716, 16.714]),
    "phog": (1, 680, [33.736, 12.025, 16.697]),
    "polar_fourier": (1, 35, [13.805, 6.1593, 6.794]),
    "shape_ratios": (1, 8, [7.1217, 3.5532, 3.3958]),
    "veins": (1, 3, [2.3902, 1.2952, 1.1682]),
}
LINE = np.ones((1, 90), bool)
AWKWARD = {
    "needle": specimen_of(rectangle(400, 4, 33)),
    "line": specimen_of(LINE),
    "diagonal": specimen_of(np.eye(90, dtype=bool)),
    "pixel": specimen_of(LINE[:, :1]),
    "flat": Specimen(np.full((60, 80, 3), (0, 120, 30), np.uint8), np.ones((60, 80), bool)),
    "black": Specimen(np.zeros((60, 80, 3), np.uint8), np.ones((60, 80), bool)),
}
REFUSED = {
    "centroid_radii": {"pixel"},
    "glcm": {"line", "diagonal", "pixel"},
    "polar_fourier": {"line", "diagonal", "pixel"},
}


def digest(values):
    # Cube roots give small columns a say beside large ones.
    roots = np.cbrt(values.astype(float))
    ramp = np.linspace(0, 1, len(values))
    return [roots.sum(), roots @ ramp, roots @ np.cos(7 * np.arange(len(values))) ** 2]


@pytest.mark.parametrize("name", PINNED)
def test_values_change_only_with_the_version(name):
    descriptor = resolve_name(DESCRIPTORS[name])()
    values = descriptor.describe(specimen_of(blade(150, 20)))
    version, count, sums = PINNED[name]
    assert (descriptor.version, len(descriptor.columns()), len(values)) == (version, count, count)
    assert digest(values) == pytest.approx(sums, rel=2e-3)


@pytest.mark.parametrize("name", PINNED)
def test_awkward_shapes_give_finite_values_or_a_reason(name):
    descriptor = resolve_name(DESCRIPTORS[name])()
    for shape, specimen in AWKWARD.items():
        if shape in REFUSED.get(name, ()):
            with pytest.raises(ImageError, match=r"pixel|thin"):
                descriptor.describe(specimen)
        else:
            assert np.isfinite(descriptor.describe(specimen)).all(), shape
