import numpy as np
import pytest
from PIL import Image

import leafcore
from leafcore.sheets.reading import read_sheet
from tests.support.barcodes import with_barcode
from tests.support.plants import draw_shoot


@pytest.fixture(scope="module")
def sheet():
    return draw_shoot(pixels_per_mm=9.0)


@pytest.mark.parametrize(
    ("symbology", "text", "module", "degrees"),
    [
        ("Code39", "K000123456", 2.2, 0),
        ("Code39", "123456", 2.5, 45),
        ("Code128", "MO-2464946", 2.5, 90),
        ("Code128", "P00012345", 3, 203),
        ("ITF", "00123456", 2.5, -3),
        ("DataMatrix", "L.2180891", 4.5, 10),
        ("QRCode", "https://example.org/specimen/H.1080032", 4, 30),
        ("QRCode", "E00123456", 10, 0),
    ],
)
def test_codes_of_any_kind_in_any_direction(sheet, symbology, text, module, degrees):
    assert leafcore.read_barcodes(with_barcode(sheet, text, symbology, (600, 3300), module, degrees)) == [
        text
    ]


def test_several_codes_come_from_the_top_down_and_each_once(sheet):
    codes = [("OLD 0241795", "Code39"), ("L.2180891", "DataMatrix"), ("https://example.org/7", "QRCode")]
    image = with_barcode(sheet, "L.2180891", "Code128", (500, 1200))
    for place, (text, symbology) in enumerate(codes):
        image = with_barcode(image, text, symbology, (2200, 500 + 700 * place), 4 if place else 2.5)
    assert leafcore.read_barcodes(image) == [text for text, _ in codes]


def test_a_sheet_without_one_has_none(sheet):
    assert leafcore.read_barcodes(sheet) == []


def test_its_place_is_that_in_the_upright_image(sheet, tmp_path):
    sideways = Image.Exif()
    sideways[0x0112] = 6
    turned = np.rot90(with_barcode(sheet, "K000123", centre=(700, 3300)))
    Image.fromarray(turned).save(file := tmp_path / "turned.jpg", exif=sideways, quality=90)
    [code] = read_sheet(file).barcodes
    assert np.mean(code.corners, axis=0) == pytest.approx((700, 3300), abs=40)


@pytest.mark.real_data
def test_real_sheets_show_the_code_that_they_are_named_for(real_data):
    read = {file.stem: leafcore.read_barcodes(file) for file in (real_data / "barcodes").glob("*.jpg")}
    assert read.pop("L.2180891") == ["L.2180891", "L  0241795"]
    assert read == {name: [name] for name in ("00020326", "ANG005330", "AUR03928", "H.1080032")}


@pytest.mark.parametrize(
    ("name", "mode"), [("deep.tif", "I;16"), ("clear.png", "RGBA"), ("print.jpg", "CMYK")]
)
def test_any_format_gives_the_same_reading(tmp_path, name, mode):
    image = Image.fromarray(with_barcode(draw_shoot(), "K000123", module=2.2))
    deep = Image.fromarray(np.asarray(image.convert("L"), np.uint16) * 257)
    (deep if mode == "I;16" else image.convert(mode)).save(tmp_path / name)
    reading = read_sheet(tmp_path / name)
    assert [code.text for code in reading.barcodes] == ["K000123"]
    assert reading.ruler.pixels_per_mm == pytest.approx(4, rel=0.003)
