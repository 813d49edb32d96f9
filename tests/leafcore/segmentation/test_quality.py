import cv2
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from benchmarks.segmentation import drawn_scenes, judged, warned
from leafcore.extraction import extract
from leafcore.images.decoding import decode
from leafcore.images.drawing import SPECIES
from leafcore.parts import Segmentation
from leafcore.recipes import load_recipe
from leafcore.segmentation.quality import Quality, assess
from tests.support.staging import PAPERS, Scene, drawn, jpeg, stage


def quality(image, mask=None, recipe="leaf"):
    return next(extract([image], load_recipe(recipe), [mask])).quality


def photograph(species=SPECIES[1], **scene):
    return stage(*drawn(species), Scene(**scene))[0]


def faded(image):
    return (image * 0.11 + 100).astype(np.uint8)


def on_black(gain):
    return np.clip(photograph(paper=PAPERS["black"]) * gain, 0, 255).astype(np.uint8)


FAULTS = {
    "touches_frame": lambda: photograph()[:, 300:],
    "several_objects": lambda: np.hstack([photograph(), photograph(span=0.6)]),
    "low_contrast": lambda: faded(photograph()),
    "too_few_pixels": lambda: photograph(size=(240, 180)),
    "blurred": lambda: cv2.GaussianBlur(photograph(), (0, 0), 4),
    "underexposed": lambda: (photograph() * 0.2).astype(np.uint8),
    "overexposed": lambda: on_black(2.4),
}


@pytest.mark.parametrize("paper", PAPERS)
@pytest.mark.parametrize("species", SPECIES[::3])
def test_a_good_photograph_has_no_flags(species, paper):
    found = quality(jpeg(photograph(species, paper=PAPERS[paper], shadow=0.3, uneven=0.2)))
    assert found.flags == ()
    assert 0.7 < found.score <= 1


@pytest.mark.parametrize("flag", FAULTS)
def test_each_fault_raises_its_own_flag_and_lowers_the_score(flag):
    found = quality(FAULTS[flag]())
    assert set(found.flags) - {"doubtful_mask"} == {flag}
    assert 0 < found.score < quality(photograph()).score


@pytest.mark.parametrize("scene", [{"size": (96, 96)}, {"span": 0.15}], ids=["thumbnail", "far away"])
def test_a_tiny_leaf_is_too_small(scene):
    assert quality(photograph(**scene)).flags == ("too_small", "too_few_pixels")


def test_a_silhouette_is_not_badly_exposed():
    mask = drawn(SPECIES[1])[1]
    assert quality(mask).flags == quality(~mask).flags == ()


def test_wrong_masks_are_doubted_or_ranked_worst():
    overlaps, qualities = judged(drawn_scenes(120))
    scores, wrong = np.array([found.score for found in qualities]), overlaps < 0.8
    assert roc_auc_score(wrong, -scores) > 0.85
    assert warned(qualities)[wrong].mean() > 0.7 > 0.2 > warned(qualities)[overlaps > 0.9].mean()


def test_the_score_falls_as_the_mask_gets_worse():
    image, truth = stage(*drawn(SPECIES[1]), Scene())
    bitten = truth & (np.arange(640) < np.argwhere(truth)[:, 1].mean())
    swollen = cv2.dilate(truth.view(np.uint8), np.ones((21, 21))).view(bool)
    right, partly, wrong = (
        assess(decode(image, 800), Segmentation(m.view(np.uint8))).score for m in (truth, bitten, swollen)
    )
    assert right > partly + 0.1 > wrong + 0.2


def test_a_users_mask_is_judged_too():
    image, truth = stage(*drawn(SPECIES[1]), Scene())
    assert quality(image, truth).flags == ()
    assert quality(np.hstack([image, image]), np.hstack([truth, truth])).flags == ("several_objects",)


def test_a_recipe_that_takes_the_whole_frame_raises_no_flag_for_it():
    assert quality(photograph(), recipe="ariyapadath2021") == Quality((), 1.0)
