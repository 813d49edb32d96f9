import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leafcore.shape.outline import POINTS, REACHES, perimeter, trace, turning_angles
from tests.support.shapes import axes, ellipse


def test_a_circle_turns_evenly():
    angles = turning_angles(trace(ellipse(200, 200)).blade)
    assert angles.mean(axis=1) == pytest.approx(2 * np.pi * np.array(REACHES) / POINTS, rel=0.01)


@given(st.floats(0, 180))
def test_an_ellipse_is_laid_on_the_real_axis_with_an_area_of_one(degrees):
    outline = trace(ellipse(200, 80, degrees))
    size = np.sqrt(np.pi * 200 * 80)
    assert np.ptp(outline.blade.real) == pytest.approx(400 / size, rel=0.01)
    assert np.ptp(outline.blade.imag) == pytest.approx(160 / size, rel=0.01)
    assert abs(outline.unit) == pytest.approx(size, rel=0.01)
    assert outline.petiole == 0


@given(st.floats(0, 360))
def test_the_petiole_is_measured_and_left_out_of_the_blade(degrees):
    along, across = axes(degrees)
    outline = trace(ellipse(110, 70, degrees) | ((along > 0) & (along < 230) & (abs(across) < 3)))
    assert outline.petiole * abs(outline.unit) == pytest.approx(120, abs=12)
    assert np.ptp(outline.blade.real) * abs(outline.unit) == pytest.approx(220, abs=10)
    assert np.ptp(outline.whole.real) * abs(outline.unit) == pytest.approx(340, abs=4)


def test_a_gap_counts_the_same_whether_or_not_its_mouth_is_shut():
    shut = ellipse(200, 120).astype(np.uint8)
    cv2.circle(shut, (250, 190), 45, 0, cv2.FILLED)
    opened = cv2.line(shut.copy(), (250, 190), (250, 0), 0, 2)
    lengths = [perimeter(trace(mask.view(bool)).whole) for mask in (shut, opened)]
    assert lengths[0] == pytest.approx(lengths[1], rel=0.02)
