import csv
import io

import cv2
import numpy as np
import pytest
from PIL import Image

import leafcore
from leafcore.errors import ImageError, InputError
from leafcore.images.decoding import decode_detail
from leafcore.images.drawing import SPECIES, draw_leaf
from leafcore.images.drawn_sheets import draw_sheet
from leafcore.sheets.scale.ruler import find_ruler
from tests.support.plants import draw_shoot
from tests.support.rulers import Design, with_ruler

SCALE = 4.6


@pytest.fixture(scope="module")
def sheet():
    return draw_shoot(pixels_per_mm=SCALE, ruler=False)


def saved(rgb, **options):
    Image.fromarray(rgb).save(stream := io.BytesIO(), "JPEG", quality=85, **options)
    return stream.getvalue()


def photograph(design, pixels_per_mm=8.0):
    leaf = cv2.resize(draw_leaf(SPECIES[0], 0), (1500, 1500))[100:1400]
    return with_ruler(leaf, design, pixels_per_mm, (750, 1170), degrees=1.5)


@pytest.mark.parametrize(
    ("edges", "ground", "ink", "degrees"),
    [
        (("mm",), 245, 20, 0),
        (("mm",), 25, 230, 37),
        (("mm without halves",), 190, 70, 90),
        (("half mm",), 200, 20, 181),
        (("cm",), 25, 230, 2),
        (("half cm",), 245, 20, 0),
        (("cm blocks",), 190, 20, 160),
        (("sixteenths",), 25, 230, -12),
        (("eighths",), 200, 30, 0),
        (("inches",), 25, 230, 0),
        (("mm", "sixteenths"), 200, 30, 1),
        (("cm blocks", "inch blocks"), 200, 30, 0),
    ],
)
def test_rulers_of_any_kind_in_any_direction(sheet, edges, ground, ink, degrees):
    image = with_ruler(sheet, Design(edges, 153, ground, ink), SCALE, (650, 440), degrees)
    assert leafcore.read_scale(saved(image)) == pytest.approx(SCALE, rel=0.005)


def test_the_centimetres_lie_on_the_longest_ticks(sheet):
    ruler = find_ruler(decode_detail(with_ruler(sheet, Design(length=100), SCALE, (650, 200))))
    steps = (np.array(ruler.centimetres)[:, 0] - 650) / (10 * SCALE)
    assert len(steps) >= 9
    assert steps == pytest.approx(steps.round(), abs=0.04)


def test_the_scale_is_that_of_the_original_however_it_is_stored():
    large = draw_shoot(pixels_per_mm=9.0)
    sideways = Image.Exif()
    sideways[0x0112] = 6
    assert leafcore.read_scale(saved(np.rot90(large), exif=sideways, dpi=(72, 72))) == pytest.approx(
        9, rel=0.003
    )


def test_a_colour_chart_a_ruled_label_and_a_perforated_table_are_no_ruler(sheet):
    image, random = sheet.copy(), np.random.default_rng(0)
    centimetre = round(10 * SCALE)
    image[60:130, 100:700] = 20
    for patch in range(12):
        image[65:125, 105 + centimetre * patch :][:, : centimetre - 6] = random.integers(40, 250, 3)
        cv2.line(image, (100, 1400 + centimetre * patch), (500, 1400 + centimetre * patch), (30, 30, 30), 2)
    image[:, -200:] = 70
    for row, column in np.ndindex(130, 13):
        cv2.circle(image, (image.shape[1] - 195 + 15 * column + 7 * (row % 2), 15 * row), 4, (10, 10, 10), -1)
    assert leafcore.read_scale(saved(image)) is None


def test_even_marks_that_no_sheet_could_be_measured_in_give_none():
    assert leafcore.read_scale(draw_sheet(SPECIES[0], 0)) is None


def test_two_rulers_that_disagree_give_none(sheet):
    image = with_ruler(sheet, Design(length=100), SCALE, (400, 150))
    assert leafcore.read_scale(with_ruler(image, Design(length=100), 1.1 * SCALE, (400, 1750))) is None


def test_tenths_of_an_inch_on_a_sheet_do_not_pass_for_millimetres(sheet):
    assert leafcore.read_scale(with_ruler(sheet, Design(("tenths",), 153), SCALE, (650, 200))) is None


@pytest.mark.parametrize("edges", [("mm",), ("sixteenths",)])
def test_a_photograph_of_a_leaf(edges):
    assert leafcore.read_scale(saved(photograph(Design(edges, 153)))) == pytest.approx(8, rel=0.003)


@pytest.mark.parametrize("edges", [("cm blocks",), ("half cm",), ("inches",)])
def test_a_photograph_has_no_size_that_could_tell_a_bare_unit(edges):
    assert leafcore.read_scale(saved(photograph(Design(edges, 153)))) is None


def with_object(shape, size, colour):
    image = cv2.resize(draw_leaf(SPECIES[0], 0), (3200, 3200))
    if shape == "coin":
        cv2.circle(image, (450, 450), 2 * size, colour, cv2.FILLED)
    else:
        cv2.fillConvexPoly(
            image, cv2.boxPoints(((450, 450), (4 * size, 4 * size), 20)).astype(np.int32), colour
        )
    return saved(cv2.resize(image, (800, 800), interpolation=cv2.INTER_AREA))


@pytest.mark.parametrize(
    ("shape", "colour"), [("square", (20, 20, 20)), ("square", (200, 40, 40)), ("coin", (170, 170, 175))]
)
def test_a_reference_of_stated_size(shape, colour):
    image = with_object(shape, 100, colour)
    assert leafcore.read_scale(image, f"{shape}:20") == pytest.approx(5, rel=0.01)
    assert leafcore.read_scale(image, "coin:20" if shape == "square" else "square:20") is None


@pytest.mark.parametrize("text", ["20", "square", "square:0", "disc:20", "coin:-3"])
def test_a_reference_needs_its_shape_and_size(text):
    with pytest.raises(InputError, match="as in square:20"):
        leafcore.read_scale(np.zeros((9, 9), np.uint8), text)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (5000, 2), (40, 30, 4)])
def test_frames_with_nothing_in_them(shape):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert leafcore.read_scale(image) is None
    assert leafcore.read_scale(image, "coin:20") is None
    assert leafcore.read_barcodes(image) == []


@pytest.mark.parametrize("read", [leafcore.read_scale, leafcore.read_barcodes])
def test_a_damaged_file_is_named(tmp_path, sheet, read):
    (file := tmp_path / "cut.jpg").write_bytes(saved(sheet)[:5000])
    with pytest.raises(ImageError, match=r"cut\.jpg: the JPEG file is truncated"):
        read(file)


@pytest.mark.real_data
def test_real_rulers(real_data):
    with open(real_data / "rulers/scales.csv") as stream:
        for row in csv.DictReader(stream):
            expected = pytest.approx(float(row["pixels_per_mm"]), rel=0.01) if row["pixels_per_mm"] else None
            assert leafcore.read_scale(real_data / "rulers" / row["file"]) == expected, row
