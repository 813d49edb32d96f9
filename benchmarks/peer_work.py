"""The peers' side of `benchmarks.peers`. It runs in their environment, so it cannot import leafcore.

Each peer gets its quickest settings, one thread, and only the measures that we compute too.
"""

import json
import sys
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import fast_select
import mahotas
import numpy as np
import pyfeats
from nyxus import Nyxus
from plantcv import plantcv
from scipy import signal
from skimage import feature, filters, measure, morphology, transform

from benchmarks.timing import decode_floor, each_milliseconds

Work = Callable[[SimpleNamespace], object]

_SECONDS_EACH = 1.5
_ANGLES = np.arange(4) * np.pi / 4
_GIST_FREQUENCIES = [0.3 / 1.85**scale for scale in range(4)]
_GLCM_PROPERTIES = "contrast", "dissimilarity", "homogeneity", "ASM", "correlation", "variance", "entropy"
_MOMENTS = "MEAN", "STANDARD_DEVIATION", "SKEWNESS", "KURTOSIS"
_REGION = "area", "area_convex", "eccentricity", "perimeter", "axis_major_length", "axis_minor_length"
_MORPHOLOGY = "AREA_PIXELS_COUNT", "PERIMETER", "SOLIDITY", "ECCENTRICITY", "CIRCULARITY", "ELONGATION"


def plantcv_pipeline(file: SimpleNamespace) -> None:
    """Threshold, fill, size and colour, after the same half-size decode as the floor's."""
    rgb = np.asarray(decode_floor(file.content.tobytes()).convert("RGB"))
    scale = min(1.0, file.size / max(rgb.shape))
    bgr = cv2.cvtColor(cv2.resize(rgb, None, fx=scale, fy=scale), cv2.COLOR_RGB2BGR)
    mask = plantcv.threshold.otsu(plantcv.rgb2gray(bgr), "dark")
    mask = plantcv.fill_holes(plantcv.fill(mask, 50))
    plantcv.outputs.clear()
    plantcv.analyze.size(bgr, mask)
    plantcv.analyze.color(bgr, mask, colorspaces="lab")


def plantcv_size(leaf: SimpleNamespace) -> None:
    plantcv.outputs.clear()
    plantcv.analyze.size(leaf.rgb, leaf.mask * np.uint8(255))


def plantcv_colour(leaf: SimpleNamespace) -> None:
    plantcv.outputs.clear()
    plantcv.analyze.color(leaf.rgb, leaf.mask * np.uint8(255), colorspaces="lab")


def nyxus(
    *features: str, planes: Callable[[Any], Any] = lambda leaf: leaf.grey[None], **options: Any
) -> Work:
    @cache
    def engine() -> Nyxus:
        return Nyxus(list(features), n_feature_calc_threads=1, **options)

    def work(leaf: SimpleNamespace) -> object:
        images = np.ascontiguousarray(planes(leaf), np.uint32)
        return engine().featurize(images, np.repeat(leaf.mask[None], len(images), axis=0).astype(np.uint32))

    return work


def channels(leaf: SimpleNamespace) -> Any:
    return np.moveaxis(leaf.rgb, 2, 0)


def levels(leaf: SimpleNamespace) -> Any:
    """32 grey levels from 1 up, with 0 for the background."""
    return ((leaf.grey >> 3) + 1) * leaf.mask


def skimage_glcm(leaf: SimpleNamespace) -> object:
    counts = feature.graycomatrix(levels(leaf), [1], _ANGLES, 33, symmetric=True)[1:, 1:]
    return [feature.graycoprops(counts, name) for name in _GLCM_PROPERTIES]


def skimage_region(leaf: SimpleNamespace) -> object:
    [region] = measure.regionprops(leaf.mask.view(np.uint8))
    return [region[name] for name in _REGION]


def skimage_hu(leaf: SimpleNamespace) -> object:
    central = measure.moments_central(leaf.mask.view(np.uint8))
    return measure.moments_hu(measure.moments_normalized(central))


@cache
def _gabor_kernels() -> list[Any]:
    return [
        filters.gabor_kernel(frequency, turn * np.pi / 8, dtype=np.complex64)
        for frequency in _GIST_FREQUENCIES
        for turn in range(8)
    ]


def skimage_gabor(leaf: SimpleNamespace) -> object:
    """Its kernels applied by FFT, which is far quicker than its own `gabor`."""
    grey = leaf.grey.astype(np.float32)
    responses = (np.abs(signal.fftconvolve(grey, kernel, "same")) for kernel in _gabor_kernels())
    return [response.reshape(4, 50, 4, 50).mean(axis=(1, 3)) for response in responses]


def skimage_polar(leaf: SimpleNamespace) -> object:
    centre = measure.centroid(leaf.mask)
    polar = transform.warp_polar(leaf.mask.view(np.uint8), centre, radius=max(leaf.mask.shape) / 2, order=0)
    return np.abs(np.fft.rfft2(polar)[:7, :5])


def at_scales(work: Callable[[Any], object]) -> Work:
    """On the levels of our own pyramid, ready made."""
    return lambda leaf: [work(image) for name, image in vars(leaf).items() if name.startswith("level")]


def skimage_rings(image: Any) -> object:
    return [feature.local_binary_pattern(image, 8, radius, "uniform") for radius in (1, 3)]


def skimage_hessian(image: Any) -> object:
    return feature.hessian_matrix_eigvals(feature.hessian_matrix(image, use_gaussian_derivatives=False))


def fast_select_mrmr(table: SimpleNamespace) -> object:
    edges = np.quantile(table.features, np.arange(1, 8) / 8, axis=0)
    binned = (table.features[None] > edges[:, None]).sum(axis=0, dtype=np.int32)
    return fast_select.mRMR(int(table.keep), "MIQ", "cpu").fit(binned, table.labels)


def fast_select_relieff(table: SimpleNamespace) -> object:
    selector = fast_select.ReliefF(int(table.keep), n_neighbors=10, backend="cpu", n_jobs=1)
    return selector.fit(table.features, table.labels)


def hog_view(leaf: SimpleNamespace) -> Any:
    return cv2.resize(leaf.grey, (64, 128), interpolation=cv2.INTER_AREA)


PEERS: dict[str, dict[str, Work]] = {
    "leaf": {"PlantCV": plantcv_pipeline},
    "blade_colour": {"PlantCV": plantcv_colour, "Nyxus": nyxus(*_MOMENTS, planes=channels)},
    "blade_patterns": {
        "scikit-image": at_scales(skimage_rings),
        "mahotas": at_scales(lambda image: [mahotas.features.lbp(image, radius, 8) for radius in (1, 3)]),
        "pyfeats": at_scales(lambda image: pyfeats.lbp_features(image, None, [8, 8], [1, 3])),
    },
    "relief": {"scikit-image, Hessians alone": at_scales(skimage_hessian)},
    "venation": {"scikit-image, Hessians alone": at_scales(skimage_hessian)},
    "glcm": {
        "scikit-image, 7 statistics": skimage_glcm,
        "mahotas": lambda leaf: mahotas.features.haralick(levels(leaf), ignore_zeros=True),
        "Nyxus": nyxus("*ALL_GLCM*", coarse_gray_depth=32),
        "pyfeats": lambda leaf: pyfeats.glcm_features(levels(leaf)),
    },
    "grey_moments": {
        "Nyxus": nyxus(*_MOMENTS, "UNIFORMITY", "ENTROPY"),
        "pyfeats": lambda leaf: pyfeats.fos(leaf.grey, leaf.mask),
    },
    "colour_moments": {
        "Nyxus": nyxus(*_MOMENTS, planes=channels),
        "pyfeats": lambda leaf: [pyfeats.fos(channel, leaf.mask) for channel in channels(leaf)],
    },
    "hu_moments": {
        "scikit-image": skimage_hu,
        "Nyxus": nyxus(*(f"HU_M{number}" for number in range(1, 8))),
        "pyfeats": lambda leaf: pyfeats.hu_moments(leaf.mask.view(np.uint8)),
    },
    "shape_ratios": {"scikit-image": skimage_region, "Nyxus": nyxus(*_MORPHOLOGY), "PlantCV": plantcv_size},
    "polar_fourier": {"scikit-image": skimage_polar},
    "veins": {
        "scikit-image": lambda leaf: [
            morphology.white_tophat(leaf.grey, morphology.disk(r)) for r in (1, 2, 3)
        ],
        "mahotas": lambda leaf: [
            mahotas.morph.tophat_open(leaf.grey, mahotas.disk(r + 1)) for r in (1, 2, 3)
        ],
    },
    "lbp": {
        "scikit-image": lambda leaf: feature.local_binary_pattern(leaf.grey, 8, 1),
        "mahotas": lambda leaf: mahotas.features.lbp(leaf.grey, 1, 8),
        "pyfeats": lambda leaf: pyfeats.lbp_features(leaf.grey, leaf.mask, [8], [1]),
    },
    "gist": {
        "scikit-image": skimage_gabor,
        "Nyxus": nyxus(
            "GABOR",
            gabor_thetas=[22.5 * turn for turn in range(8)] * 4,
            gabor_freqs=np.repeat(2 * np.pi * np.array(_GIST_FREQUENCIES), 8).tolist(),
        ),
        "pyfeats, 2 of 4 scales": lambda leaf: pyfeats.gt_features(
            leaf.grey, leaf.mask, 8, _GIST_FREQUENCIES[:2]
        ),
    },
    "phog": {"scikit-image, Canny alone": lambda leaf: feature.canny(leaf.grey.astype(np.float32), 2**0.5)},
    "hog": {
        "scikit-image": lambda leaf: feature.hog(hog_view(leaf), cells_per_block=(2, 2)),
        "pyfeats": lambda leaf: pyfeats.hog_features(hog_view(leaf), 8, 2),
    },
    "relieff": {"fast-select": fast_select_relieff},
    "mrmr": {"fast-select": fast_select_mrmr},
}


def main() -> None:
    """Times every case in a folder of `CASE/INPUT.npz`, and writes milliseconds by case, peer and input."""
    folder, rounds, times = Path(sys.argv[1]), int(sys.argv[2]), {}
    warnings.simplefilter("ignore")
    cv2.setNumThreads(1)
    for case in sorted(folder.iterdir()):
        inputs = [SimpleNamespace(**np.load(file)) for file in sorted(case.iterdir())]
        times[case.name] = {
            peer: each_milliseconds(work, inputs, rounds, _SECONDS_EACH)
            for peer, work in PEERS[case.name].items()
        }
    (folder / "times.json").write_text(json.dumps(times))


if __name__ == "__main__":
    main()
