import numpy as np
from skimage import filters, transform

from leafcore.images.decoding import decode
from leafcore.preparation.grey_square import GreySquare
from tests.support.shapes import texture

PICTURE = decode(texture(400, 600), 600)


def test_the_median_filter_comes_before_the_resize():
    grey = filters.median(np.rint(PICTURE.rgb @ [0.299, 0.587, 0.114]).astype(np.uint8), np.ones((3, 3)))
    specimen = GreySquare().prepare(PICTURE, np.ones((400, 600), bool))
    assert abs(specimen.grey - transform.downscale_local_mean(grey, (2, 3))).max() <= 1
    assert specimen.mask.all()


def test_a_mask_of_one_thin_line_survives():
    mask = np.zeros((400, 600), bool)
    mask[101] = True
    assert np.flatnonzero(GreySquare().prepare(PICTURE, mask).mask.all(axis=1)).tolist() == [50]
