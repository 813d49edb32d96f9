"""Accuracy of `leaf` on Swedish leaves that are turned, reduced, or staged as phone photographs.

python -m benchmarks.robustness DATA [--classifier svm] [--cache FOLDER]

The photographs are composites of the real leaves: see tests/staging.py.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import leafcore
from benchmarks.protocol import cached_features, load_set, recipe_features, splits
from leafcore.arrays import Array
from leafcore.extraction import find_mask
from leafcore.images.decoding import ImageInput, decode
from leafcore.recipes import load_recipe
from tests.support.staging import PAPERS, jpeg, phone_scene, stage

LEAF = load_recipe("leaf")


def turned(path: Path, random: np.random.Generator) -> Array:
    rgb = decode(path, LEAF.size).rgb
    size = np.array(rgb.shape[1::-1])
    matrix = cv2.getRotationMatrix2D((size / 2).tolist(), random.uniform(0, 360), 1)
    enlarged = (np.abs(matrix[:, :2]) @ size).astype(int)
    matrix[:, 2] += (enlarged - size) / 2
    return cv2.warpAffine(rgb, matrix, enlarged.tolist(), borderValue=(255, 255, 255))


def halved(path: Path, random: np.random.Generator) -> Array:
    return cv2.resize(decode(path, LEAF.size).rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def photographed(path: Path, random: np.random.Generator) -> bytes:
    picture, found = find_mask(path, LEAF)
    scene = phone_scene(list(PAPERS.values())[random.integers(len(PAPERS))], random)
    return jpeg(stage(picture.rgb, found.mask, scene, int(random.integers(2**32)))[0])


def altered_features(alter: Callable[[Path, np.random.Generator], ImageInput], paths: list[Path]) -> Array:
    random, transformer = np.random.default_rng(0), leafcore.LeafFeatures(LEAF)
    return np.vstack([transformer.transform([alter(path, random)]) for path in paths])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--classifier", default="auto")
    parser.add_argument("--cache", type=Path, help="a folder that keeps features between runs")
    options = parser.parse_args()
    paths, labels = load_set(options.data / "swedish")
    features = {"scans": recipe_features(options.cache, "leaf", "swedish", paths)}
    for alter in (turned, halved, photographed):
        name = f"{LEAF.fingerprint}-swedish-{alter.__name__}"
        features[alter.__name__] = cached_features(
            options.cache, name, partial(altered_features, alter), paths
        )

    print(f"{'trained on':14}{'tested on':14}{'correct':>8}")
    for source, targets in {"scans": list(features), "photographed": ["photographed"]}.items():
        correct = []
        for train, test in splits("swedish", labels):
            model = leafcore.make_classifier(options.classifier).fit(features[source][train], labels[train])
            correct.append(
                [np.mean(model.predict(features[target][test]) == labels[test]) for target in targets]
            )
        for target, share in zip(targets, np.mean(correct, axis=0), strict=True):
            print(f"{source:14}{target:14}{share:8.2%}", flush=True)


if __name__ == "__main__":
    main()
