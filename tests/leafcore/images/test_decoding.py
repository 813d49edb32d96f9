import io
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps

from leafcore.errors import ImageError
from leafcore.images import files
from leafcore.images.decoding import decode, decode_mask

SIZE = 100


def scene(width=643, height=485):
    """Lopsided, with sides that no power of two divides."""
    rgb = np.full((height, width, 3), (235, 230, 220), np.uint8)
    cv2.ellipse(rgb, (width * 2 // 5, height // 2), (width // 4, height // 6), 30, 0, 360, (60, 130, 50), -1)
    cv2.circle(rgb, (width * 5 // 6, height // 5), height // 10, (170, 70, 60), -1)
    return cv2.GaussianBlur(rgb, (0, 0), 2)


def saved(pixels, kind, **options):
    stream = io.BytesIO()
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(stream, kind, **options)
    return stream.getvalue()


def tiff(*pages, **layout):
    stream = io.BytesIO()
    with tifffile.TiffWriter(stream, **layout) as writer:
        for pixels, options in pages:
            writer.write(pixels, **options)
    return stream.getvalue()


def deep(pixels):
    return pixels.astype(np.uint16) * 256 + 77


def difference(image, expected):
    found, clean = decode(image, SIZE), decode(expected, SIZE)
    assert found.rgb.dtype == np.uint8
    assert found.rgb.flags.c_contiguous
    assert found.rgb.flags.writeable
    assert found.alpha is None
    assert (found.rgb.shape, found.original_size) == (clean.rgb.shape, clean.original_size)
    return np.abs(found.rgb.astype(int) - clean.rgb).mean()


def linear_profile():
    """sRGB's primaries with a gamma of one."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    (offset,) = struct.unpack_from(">I", profile, profile.index(b"rTRC") + 4)
    profile[offset : offset + 12] = b"curv" + bytes(8)
    return bytes(profile)


COLOUR_FILES = {
    "jpeg": lambda rgb: saved(rgb, "JPEG", quality=95),
    "progressive jpeg": lambda rgb: saved(rgb, "JPEG", quality=95, progressive=True),
    "cmyk jpeg": lambda rgb: saved(Image.fromarray(rgb).convert("CMYK"), "JPEG", quality=95),
    "mpo": lambda rgb: saved(rgb, "MPO", quality=95, save_all=True, append_images=[Image.fromarray(~rgb)]),
    "png": lambda rgb: saved(rgb, "PNG"),
    "opaque rgba png": lambda rgb: saved(Image.fromarray(rgb).convert("RGBA"), "PNG"),
    "palette png": lambda rgb: saved(Image.fromarray(rgb).quantize(), "PNG"),
    "48-bit png": lambda rgb: cv2.imencode(".png", deep(rgb)[..., ::-1])[1].tobytes(),
    "bmp": lambda rgb: saved(rgb, "BMP"),
    "webp": lambda rgb: saved(rgb, "WEBP", lossless=True, method=0),
    "jpeg 2000": lambda rgb: saved(rgb, "JPEG2000"),
    "jpeg 2000 with one level": lambda rgb: saved(rgb, "JPEG2000", num_resolutions=1),
    "lzw tiff": lambda rgb: saved(rgb, "TIFF", compression="tiff_lzw"),
    "jpeg tiff": lambda rgb: saved(rgb, "TIFF", compression="jpeg", quality=95),
    "cmyk tiff": lambda rgb: saved(Image.fromarray(rgb).convert("CMYK"), "TIFF"),
    "lab tiff": lambda rgb: saved(Image.fromarray(rgb).convert("LAB"), "TIFF"),
    "palette tiff": lambda rgb: saved(Image.fromarray(rgb).quantize(), "TIFF"),
    "big tiff": lambda rgb: saved(rgb, "TIFF", big_tiff=True),
    "big-endian big tiff": lambda rgb: tiff((rgb, {}), bigtiff=True, byteorder=">"),
    "avif": lambda rgb: saved(rgb, "AVIF", quality=95, speed=10),
    "48-bit tiff": lambda rgb: tiff((deep(rgb), {})),
    "tiled tiff": lambda rgb: tiff((deep(rgb), {"tile": (64, 64), "compression": "zlib"})),
    "uncompressed tiled tiff": lambda rgb: tiff((rgb, {"tile": (64, 64)})),
    "planar 48-bit tiff": lambda rgb: tiff(
        (np.moveaxis(deep(rgb), 2, 0), {"photometric": "rgb", "planarconfig": "separate"})
    ),
    "two pages": lambda rgb: tiff((rgb, {}), (~rgb[::2, ::2], {})),
    "preview first": lambda rgb: tiff((~rgb[::9, ::9], {"subfiletype": 1}), (rgb, {})),
    "damaged profile": lambda rgb: saved(rgb, "PNG", icc_profile=linear_profile()[:200]),
    "damaged exif": lambda rgb: saved(rgb, "JPEG", quality=95, exif=b"Exif\0\0II*\0\x08\0\0\0\xff\xff\x12"),
    "float array": lambda rgb: rgb / 255,
    "float array to 255": lambda rgb: rgb.astype(np.float32),
    "int64 array": lambda rgb: rgb.astype(np.int64),
    "uint16 array": deep,
    "rgba array": lambda rgb: np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)]),
    "fortran array": np.asfortranarray,
}
GREY_FILES = {
    "jpeg": lambda grey: saved(grey, "JPEG", quality=95),
    "16-bit png": lambda grey: saved(deep(grey), "PNG"),
    "16-bit tiff": lambda grey: tiff((deep(grey), {})),
    "big-endian tiff": lambda grey: saved(deep(grey).astype(">u2"), "TIFF"),
    "white is zero": lambda grey: tiff((~deep(grey), {"photometric": "miniswhite"})),
    "float tiff": lambda grey: tiff((grey / np.float32(255), {})),
    "16-bit jpeg 2000": lambda grey: saved(deep(grey), "JPEG2000"),
    "array": lambda grey: grey,
    "array with one channel": lambda grey: grey[..., None],
}


@pytest.mark.parametrize("kind", COLOUR_FILES)
def test_a_colour_file_gives_the_clean_pixels(kind):
    assert difference(COLOUR_FILES[kind](scene()), scene()) < 1.2


@pytest.mark.parametrize("kind", GREY_FILES)
def test_a_grey_file_gives_the_clean_pixels(kind):
    grey = scene()[..., 0].copy()
    assert difference(GREY_FILES[kind](grey), np.dstack([grey] * 3)) < 1.2


@pytest.mark.parametrize("size", [30, 100, 161, 400, 642])
def test_reducing_agrees_with_averaging_by_area(size):
    found = decode(saved(scene(), "JPEG", quality=98, subsampling=0), size).rgb
    expected = cv2.resize(scene(), (size, round(485 * size / 643)), interpolation=cv2.INTER_AREA)
    assert np.abs(found.astype(int) - expected).mean() < 1.2


@pytest.mark.parametrize(
    ("shape", "expected"), [((1, 1), (1, 1)), ((1, 999), (1, 100)), ((801, 3), (100, 1))]
)
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "JPEG2000"])
def test_slivers_keep_a_pixel_and_small_images_are_not_enlarged(kind, shape, expected):
    assert decode(saved(np.zeros((*shape, 3), np.uint8), kind), SIZE).rgb.shape == (*expected, 3)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP"])
def test_one_bit_images_are_averaged(kind):
    stripes = np.indices((400, 400))[0] % 2 == 0
    assert np.unique(decode(saved(stripes, kind), SIZE).rgb).tolist() == [128]


def test_a_pyramid_is_read_at_its_smallest_sufficient_level():
    levels = [
        (np.full((600 // n, 800 // n, 3), n, np.uint8), {"subfiletype": int(n > 1)}) for n in (1, 2, 4, 8)
    ]
    picture = decode(tiff(*levels), 150)
    assert (picture.rgb.max(), picture.rgb.shape, picture.original_size) == (4, (112, 150, 3), (800, 600))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_exif_orientation_is_applied(kind, orientation):
    stored = Image.fromarray(scene(320, 240))
    stored.getexif()[0x0112] = orientation
    upright = np.asarray(ImageOps.exif_transpose(stored))
    assert difference(saved(stored, kind, exif=stored.getexif()), upright) < 3


def test_heic_is_turned_upright_once():
    # Stored 64×32 with its left half red and its right half blue, to be turned a quarter clockwise.
    content = Path(__file__).with_name("turned.heic").read_bytes()
    picture = decode(content, 32)
    assert (picture.original_size, picture.rgb.shape) == ((32, 64), (32, 16, 3))
    assert picture.rgb[[2, -2], 8].argmax(axis=1).tolist() == [0, 2]
    with pytest.raises(ImageError, match="HEIC file is truncated"):
        decode(content[:-40], 32)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF"])
def test_an_icc_profile_is_applied(kind):
    linear_half = saved(np.full((8, 8, 3), 128, np.uint8), kind, icc_profile=linear_profile())
    assert decode(linear_half, SIZE).rgb[4, 4].tolist() == pytest.approx([188] * 3, abs=1)


def test_the_icc_profile_of_a_jpeg_2000_is_applied():
    content, profile = saved(np.full((8, 8, 3), 128, np.uint8), "JPEG2000"), linear_profile()
    header, colour = content.index(b"jp2h") - 4, content.index(b"colr") - 4
    box = (11 + len(profile)).to_bytes(4) + b"colr\2\0\0" + profile
    length = int.from_bytes(content[header : header + 4]) + len(box) - 15
    tagged = (
        content[:header] + length.to_bytes(4) + content[header + 4 : colour] + box + content[colour + 15 :]
    )
    assert decode(content, SIZE).rgb[4, 4].tolist() == [128] * 3
    assert decode(tagged, SIZE).rgb[4, 4].tolist() == pytest.approx([188] * 3, abs=1)


def test_an_srgb_profile_changes_nothing():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert difference(saved(scene(), "PNG", icc_profile=profile), scene()) == 0


@pytest.mark.parametrize("form", ["RGBA", "LA", "P", "array"])
def test_transparent_parts_are_white_and_their_hidden_colour_does_not_bleed(form):
    rgba = np.zeros((400, 400, 4), np.uint8)
    rgba[:, 202:] = (200, 200, 200, 255)
    image = Image.fromarray(rgba)
    picture = decode(rgba if form == "array" else saved(image.convert(form), "PNG"), SIZE)
    assert picture.alpha[0, 49:52].tolist() == [0, 128, 255]
    assert picture.rgb[0, 49:52, 0].tolist() == pytest.approx([255, 227, 200], abs=1)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_dpi_is_the_stated_one_or_none(kind):
    exif = Image.Exif()
    exif[0x0112] = 1
    assert decode(saved(scene(40, 30), kind, dpi=(300, 300)), SIZE).dpi == 300
    assert decode(saved(scene(40, 30), kind, exif=exif), SIZE).dpi is None
    assert decode(saved(scene(40, 30), kind, dpi=(300, 2)), SIZE).dpi is None


@pytest.mark.parametrize("size", [50, 160, 1000])
@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_unequal_dpi_gives_the_true_proportions(kind, orientation, size):
    exif = Image.Exif()
    exif[0x0112] = orientation
    picture = decode(saved(scene(320, 240).repeat(2, axis=0), kind, dpi=(300, 600), exif=exif), size)
    square = decode(saved(scene(320, 240), kind, exif=exif), size)
    assert np.abs(picture.rgb.astype(int) - square.rgb).mean() < 2
    assert picture.dpi == pytest.approx((300 * 600) ** 0.5, abs=0.1)
    assert sorted(picture.original_size) == [320, 480]


def test_unequal_dpi_in_exif_counts_too():
    exif = Image.Exif()
    exif.update({0x011A: 600, 0x011B: 300, 0x0128: 2})
    assert decode(saved(scene(80, 30), "JPEG", exif=exif), SIZE).rgb.shape == (30, 40, 3)


def test_content_decides_the_format_whatever_the_name(tmp_path):
    path = tmp_path / "é [1] #50%.JPG"
    path.write_bytes(saved(scene(), "PNG"))
    assert difference(path, scene()) == difference(str(path), scene()) == 0


@pytest.mark.parametrize("kept", [0.02, 0.5, 0.97])
@pytest.mark.parametrize(
    "kind",
    ["jpeg", "progressive jpeg", "cmyk jpeg", "png", "bmp", "webp", "jpeg 2000", "48-bit tiff", "lzw tiff"],
)
def test_a_truncated_file_is_refused(kind, kept):
    content = COLOUR_FILES[kind](scene(323, 245))
    with pytest.raises(ImageError, match=r"^the [\w ]+ file is truncated or damaged$"):
        decode(content[: int(len(content) * kept)], SIZE)


def test_a_download_that_stopped_in_a_file_of_zeros_is_refused():
    content = saved(scene(), "JPEG", comment=b"a thumbnail ends with \xff\xd9")
    with pytest.raises(ImageError, match="truncated"):
        decode(content[: len(content) // 2] + bytes(100_000), SIZE)


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (b"", "the file is empty"),
        (b"<html>Not found</html>", "not an image in a supported format"),
        (saved(scene(8, 8), "GIF"), "not an image in a supported format"),
        (saved(scene(8, 8), "EPS"), "not an image in a supported format"),
        (tiff((np.zeros((8, 8, 3), np.float32), {"photometric": "rgb"})), "pixel layout is not supported"),
        ("no/such/file.jpg", "No such file"),
        (".", "Is a directory"),
        (np.zeros((3, 20, 20)), r"shape \(3, 20, 20\) is not an image"),
        (np.zeros((0, 5)), "is not an image"),
        (None, "is not an image"),
        (np.full((4, 4), np.nan), "from nan"),
        (np.full((4, 4), -1.0), "from -1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_an_image_says_why(image, reason):
    with pytest.raises(ImageError, match=reason):
        decode(image, SIZE)


def test_too_many_pixels_are_refused_from_the_header():
    content = bytearray(saved(scene(8, 8), "PNG"))
    content[16:24] = struct.pack(">II", 30_000, 20_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(ImageError, match="30000×20000 is over the limit of 400 megapixels"):
        decode(bytes(content), SIZE)


def test_too_many_bytes_are_refused(monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 100)
    with pytest.raises(ImageError, match="bytes is over the limit of 100"):
        decode(saved(scene(), "PNG"), SIZE)


@pytest.mark.parametrize("kind", ["jpeg", "png", "lzw tiff", "48-bit tiff", "jpeg 2000", "bmp"])
def test_pillows_own_limit_does_not_apply(kind, monkeypatch):
    content = COLOUR_FILES[kind](scene())
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 20_000)
    assert decode(content, SIZE).original_size == (643, 485)
    assert Image.MAX_IMAGE_PIXELS == 20_000


def test_lack_of_memory_is_not_blamed_on_the_image(monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(cv2, "imdecode", exhausted)
    with pytest.raises(MemoryError):
        decode(saved(scene(), "JPEG"), SIZE)


def test_a_jpeg_imports_no_rare_format(tmp_path):
    (tmp_path / "a.jpg").write_bytes(saved(scene(), "JPEG"))
    code = "import sys, leafcore.images.decoding as d; d.decode(sys.argv[1], 64); print(*sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "a.jpg"], text=True)
    assert not {"pillow_heif", "PIL.ImageCms", "PIL.TiffImagePlugin", "PIL.WebPImagePlugin"} & set(
        output.split()
    )


def leaf_mask():
    mask = np.zeros((300, 400), bool)
    mask[40:280, 20:360] = True  # Most of the frame, so that area cannot tell the polarity.
    return mask


def in_palette(mask):
    image = Image.fromarray(mask.astype(np.uint8))
    image.putpalette([68, 1, 84, 0, 0, 128])
    return saved(image, "PNG")


MASKS = {
    "bool array": lambda mask: mask,
    "float array": lambda mask: mask * 0.9 + 0.05,
    "0 and 1": lambda mask: saved(mask.astype(np.uint8), "PNG"),
    "0 and 1 in 16 bits": lambda mask: saved(mask.astype(np.uint16), "PNG"),
    "0 and 255": lambda mask: saved(mask * np.uint8(255), "PNG"),
    "one bit": lambda mask: saved(mask, "PNG"),
    "jpeg": lambda mask: saved(cv2.GaussianBlur(mask * np.uint8(255), (3, 3), 0), "JPEG", quality=60),
    "fine jpeg": lambda mask: saved(mask * np.uint8(255), "JPEG", quality=95),
    "palette": in_palette,
    "alpha": lambda mask: saved(np.dstack([scene(400, 300), mask * np.uint8(255)]), "PNG"),
    "opaque rgba": lambda mask: saved(Image.fromarray(mask).convert("RGBA"), "PNG"),
    "smaller": lambda mask: mask[::20, ::20],
}


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("kind", MASKS)
def test_a_mask_is_read_in_either_polarity(kind, inverted):
    found = decode_mask(MASKS[kind](leaf_mask() ^ inverted), decode(scene(400, 300), SIZE))
    assert found.dtype == bool
    assert (found != leaf_mask()[::4, ::4]).sum() <= 12


def test_every_label_of_a_mask_is_plant():
    labels = leaf_mask() * np.repeat(np.arange(1, 51, dtype=np.uint8), 8)
    assert np.array_equal(decode_mask(labels, decode(scene(400, 300), SIZE)), leaf_mask()[::4, ::4])


def test_a_plain_mask_is_all_or_nothing():
    picture = decode(scene(40, 30), SIZE)
    assert decode_mask(np.full((30, 40), 255, np.uint8), picture).all()
    assert not decode_mask(np.zeros((30, 40), np.uint8), picture).any()


def test_a_mask_that_does_not_fit_is_refused():
    picture = decode(scene(400, 300), SIZE)
    with pytest.raises(ImageError, match="its mask is 300×400 but the image is 400×300"):
        decode_mask(leaf_mask().T, picture)
    with pytest.raises(ImageError, match="its mask: the file is empty"):
        decode_mask(b"", picture)


@pytest.mark.real_data
def test_published_masks_are_read_as_drawn(real_data):
    masks = sorted((real_data / "masked-sheets/masks").iterdir())
    assert masks
    for mask in masks:
        picture = decode(real_data / "masked-sheets/images" / f"{mask.stem}.jpg", 1024)
        assert np.array_equal(decode_mask(mask, picture), cv2.imread(str(mask), cv2.IMREAD_GRAYSCALE) > 0)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_avif_is_turned_upright_once(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    as_avif, as_png = (saved(scene(), kind, exif=exif, quality=95, speed=10) for kind in ("AVIF", "PNG"))
    assert difference(as_avif, as_png) < 1.2


@pytest.mark.parametrize("mode", ["RGBA", "P", "LA", "1"])
def test_reducing_in_strips_gives_the_pixels_of_reducing_whole(mode, monkeypatch):
    layers = np.dstack([scene(), np.tile(np.arange(643) % 256, (485, 1)).astype(np.uint8)])
    content = saved(Image.fromarray(layers).convert(mode), "PNG")
    whole = decode(content, SIZE)
    monkeypatch.setattr("leafcore.images.pixels._STRIP_PIXELS", 9000)
    in_strips = decode(content, SIZE)
    assert np.array_equal(in_strips.rgb, whole.rgb)
    assert np.array_equal(in_strips.alpha, whole.alpha)
