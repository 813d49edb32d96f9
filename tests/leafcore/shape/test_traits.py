import math

import cv2
import numpy as np
import pytest

from leafcore.extraction import measure_traits

PAPER, GREEN = np.array([244, 242, 236]), np.array([60, 110, 50])


def ellipse(length, width):
    turn = np.linspace(0, 2 * np.pi, 720, endpoint=False)
    return length / 2 * np.cos(turn) + 1j * width / 2 * np.sin(turn)


def lens(length, width):
    """Pointed at both ends."""
    along = np.linspace(-1, 1, 200)
    side = length / 2 * along + 1j * width / 2 * (1 - along**2)
    return np.concatenate([side, -side[1:-1]])


def rectangle(length, width):
    return (
        np.array([length + 1j * width, -length + 1j * width, -length - 1j * width, length - 1j * width]) / 2
    )


def truth(outline):
    following = np.roll(outline, -1)
    return {
        "area": abs((outline.conj() * following).imag.sum()) / 2,
        "perimeter": np.abs(following - outline).sum(),
        "length": np.ptp(outline.real),
        "width": np.ptp(outline.imag),
    }


def cover(outlines, width, height):
    """The share of each pixel that the shapes cover, from a drawing so fine that its own edge is nothing."""
    fine = max(1, 4800 // width)
    canvas = np.zeros((height * fine, width * fine), np.uint8)
    for outline in outlines:
        points = np.column_stack([outline.real, outline.imag]) * fine - 0.5
        polygon = [np.rint(points * 16).astype(np.int32)]
        cv2.fillPoly(canvas, polygon, 255, shift=4)
        cv2.polylines(canvas, polygon, True, 128, shift=4)  # The pixels on the outline are half inside.
    return cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA)


def photograph(covered, suffix=".jpg"):
    ramp = np.linspace(PAPER, GREEN, 256).round().astype(np.uint8)[None, :, ::-1]
    return cv2.imencode(suffix, cv2.LUT(cv2.merge([covered] * 3), np.ascontiguousarray(ramp)))[1].tobytes()


@pytest.mark.parametrize("width", [200, 640, 1500, 5000])
@pytest.mark.parametrize(("shape", "degrees"), [(ellipse, 25), (rectangle, 0), (rectangle, 37), (lens, 110)])
def test_drawn_shapes_measure_within_one_percent_at_any_size(shape, degrees, width):
    outline, centre = shape(0.62 * width, 0.27 * width), width * (0.47 + 0.41j)
    placed = outline * np.exp(1j * math.radians(degrees)) + centre
    [found] = measure_traits(photograph(cover([placed], width, width * 4 // 5)), "leaf")
    assert {name: found[name] for name in truth(outline)} == pytest.approx(truth(outline), rel=0.01)
    assert complex(found["centre_x_px"], found["centre_y_px"]) == pytest.approx(centre, abs=1 + width / 500)


@pytest.mark.parametrize("degrees", [0, 20, 45])
@pytest.mark.parametrize("width", [400, 3000])
def test_shapes_with_hard_edges_measure_within_one_percent(width, degrees):
    outline = ellipse(0.7 * width, 0.35 * width)
    covered = cover([outline * np.exp(1j * math.radians(degrees)) + width * (0.5 + 0.5j)], width, width)
    [found] = measure_traits(photograph((covered > 127) * np.uint8(255), ".png"), "leaf")
    assert {name: found[name] for name in truth(outline)} == pytest.approx(truth(outline), rel=0.01)


@pytest.mark.parametrize("masked", [False, True])
def test_each_piece_on_a_sheet_is_measured_largest_first_and_specks_are_not(masked):
    pieces = {700 + 900j: ellipse(900, 420), 1500 + 1900j: lens(640, 260), 600 + 2200j: ellipse(260, 130)}
    outlines = [outline * np.exp(0.9j) + centre for centre, outline in pieces.items()]
    covered = cover([*outlines, ellipse(14, 12) + 1700 + 400j], 2200, 3200)
    found = measure_traits(photograph(covered), "sheet", (covered > 127) if masked else None)
    for row, (centre, outline) in zip(found, pieces.items(), strict=True):
        assert {name: row[name] for name in truth(outline)} == pytest.approx(truth(outline), rel=0.01)
        assert complex(row["centre_x_px"], row["centre_y_px"]) == pytest.approx(centre, abs=5)


@pytest.mark.real_data
def test_loose_leaves_are_told_apart_and_from_ruler_and_label(real_data):
    sheets = sorted((real_data / "loose-leaves").iterdir())
    assert [len(measure_traits(sheet, "sheet")) for sheet in sheets] == [6, 5, 8]
