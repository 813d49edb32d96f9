"""Grey and colour moments, lacunarity, veins and co-occurrences."""

import mahotas
import numpy as np
import pytest
from scipy import stats
from skimage import feature, morphology

from leafcore.descriptors.colour_moments import ColourMoments
from leafcore.descriptors.glcm import GLCM
from leafcore.descriptors.grey_moments import GreyMoments
from leafcore.descriptors.lacunarity import Lacunarity
from leafcore.descriptors.veins import Veins
from leafcore.specimen import Specimen
from tests.support.shapes import blade, grey_specimen, specimen_of

LEAF = specimen_of(blade(90, 20))


def named(descriptor, specimen):
    return dict(zip(descriptor.columns(), descriptor.describe(specimen), strict=True))


def test_grey_moments_agree_with_scipy():
    grey = LEAF.grey[LEAF.mask] / 255
    shares = np.unique(grey, return_counts=True)[1] / len(grey)
    assert named(GreyMoments(), LEAF) == pytest.approx(
        {
            "mean": grey.mean(),
            "deviation": grey.std(),
            "smoothness": grey.var() / (1 + grey.var()),
            "skewness": stats.skew(grey),
            "kurtosis": stats.kurtosis(grey),
            "uniformity": (shares**2).sum(),
            "entropy": stats.entropy(shares, base=2),
        }
    )


def test_colour_moments_agree_with_scipy():
    pixels = LEAF.rgb[LEAF.mask] / 255
    expected = np.ravel([pixels.mean(axis=0), pixels.std(axis=0), stats.skew(pixels), stats.kurtosis(pixels)])
    assert ColourMoments().describe(LEAF) == pytest.approx(expected)
    assert ColourMoments(kurtosis=False).describe(LEAF) == pytest.approx(expected[:9])
    assert named(ColourMoments(), LEAF)["deviation_green"] == pytest.approx(pixels[:, 1].std())


def test_lacunarity_follows_its_formula():
    planes = [*LEAF.rgb[LEAF.mask].T, LEAF.grey[LEAF.mask]]
    expected = [np.mean(abs(plane / plane.mean() - 1) ** p) ** (1 / p) for plane in planes for p in (2, 4, 6)]
    assert Lacunarity().describe(LEAF) == pytest.approx(expected)


def test_veins_agree_with_scikit_image():
    raised = [morphology.white_tophat(LEAF.grey, morphology.disk(radius)) for radius in (1, 2, 3)]
    assert Veins(contrast=6).describe(LEAF) == pytest.approx([(top[LEAF.mask] > 6).mean() for top in raised])


def test_a_vein_counts_for_the_disks_that_do_not_fit_in_it():
    grey = np.full((40, 100), 80)
    grey[:, 20:22] = grey[:, 50:54] = grey[:, 70:76] = 120
    assert Veins().describe(grey_specimen(grey)) == pytest.approx([0.02, 0.06, 0.12])


def test_co_occurrences_agree_with_mahotas_inside_the_mask():
    levels = LEAF.grey // 8 * LEAF.mask  # No leaf pixel is at level 0, which mahotas is told to leave out.
    rows = mahotas.features.haralick(levels, ignore_zeros=True, use_x_minus_y_variance=True)
    names = (
        "energy contrast correlation variance homogeneity sum_average sum_variance sum_entropy entropy "
        "difference_variance difference_entropy information_correlation_1 information_correlation_2"
    )
    ours = named(GLCM(), LEAF)
    for angle, row in zip((0, 135, 90, 45), rows, strict=True):  # mahotas turns clockwise.
        assert [ours[f"{name}_{angle}"] for name in names.split()] == pytest.approx(row)


def test_the_other_co_occurrence_statistics_follow_from_the_matrix_of_scikit_image():
    grey = LEAF.grey[215:285, 215:285]
    matrix = feature.graycomatrix(grey // 4, [1], [np.pi / 2], 64, symmetric=True, normed=True)
    shares, (i, j) = matrix[:, :, 0, 0], np.indices((64, 64))
    centred = i + j - (shares * (i + j)).sum()
    expected = {
        "dissimilarity": feature.graycoprops(matrix, "dissimilarity").item(),
        "autocorrelation": (shares * i * j).sum(),
        "cluster_shade": (shares * centred**3).sum(),
        "cluster_prominence": (shares * centred**4).sum(),
        "maximum_probability": shares.max(),
        "inverse_difference_normalised": (shares / (1 + abs(i - j) / 64)).sum(),
        "inverse_difference_moment_normalised": (shares / (1 + (i - j) ** 2 / 64**2)).sum(),
    }
    ours = named(GLCM(levels=64, angles=[90]), grey_specimen(grey))
    assert {name: ours[f"{name}_90"] for name in expected} == pytest.approx(expected)


def test_stripes_from_black_to_white_contrast_fully_except_along_them():
    ours = named(GLCM(levels=256), grey_specimen(np.tile([0, 255], (4, 2))))
    assert [ours[f"contrast_{angle}"] for angle in (0, 45, 90, 135)] == [255**2, 255**2, 0, 255**2]
    assert [ours["correlation_0"], ours["correlation_90"]] == [-1, 1]


@pytest.mark.parametrize("descriptor", [GreyMoments(), ColourMoments(), Lacunarity(), GLCM()])
def test_the_background_does_not_count(descriptor):
    on_black = Specimen(LEAF.rgb * LEAF.mask[..., None], LEAF.mask)
    assert descriptor.describe(on_black) == pytest.approx(descriptor.describe(LEAF))
