"""What each descriptor of `leaf` earns, and what it costs.

python -m benchmarks.ablation DATA [--cache FOLDER]

With the protocol's training sets nearly every leaf is named correctly, and a descriptor's worth is lost in
the noise. So this trains the discriminant on only a few leaves per species, and tests on all the others.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.protocol import LEAF_SETS, load_set, recipe_features
from benchmarks.stages import measurable, read_images, stage_milliseconds
from leafcore.arrays import Array
from leafcore.classifiers.discriminant import Discriminant
from leafcore.classifiers.sums import class_means
from leafcore.recipes import load_recipe

TRAINING_LEAVES = 4
DRAWS = 20
SHRINKAGE = 0.3


def error_rate(features: Array, labels: Array, columns: Array) -> float:
    random, errors = np.random.default_rng(0), []
    members = [np.flatnonzero(labels == species) for species in np.unique(labels)]
    for _ in range(DRAWS):
        train = np.concatenate([random.choice(rows, TRAINING_LEAVES, replace=False) for rows in members])
        points = (
            Discriminant.of(features[train], labels[train], columns).projection(SHRINKAGE).apply(features)
        )
        means = class_means(points[train], labels[train])
        nearest = (points @ means.T - np.square(means).sum(axis=1) / 2).argmax(axis=1)
        errors.append(np.delete(nearest != labels, train).mean())
    return float(np.mean(errors))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, help="a folder that keeps features between runs")
    options = parser.parse_args()
    recipe, sets = load_recipe("leaf"), []
    for name in LEAF_SETS:
        paths, labels = load_set(options.data / name)
        sets.append(
            (recipe_features(options.cache, "leaf", name, paths), np.unique(labels, return_inverse=True)[1])
        )
    times = stage_milliseconds(measurable(read_images(options.data / "flavia-colour", 35), recipe), recipe, 3)

    print("Percent wrong. A descriptor's time includes shared work that it is the first to need.")
    print(f"{'without':16}{'columns':>8}{'CPU ms':>8}" + "".join(f"{name:>13}" for name in LEAF_SETS))
    for key, span in {"nothing": slice(0, 0), **recipe.spans}.items():
        kept = np.delete(np.arange(len(recipe.columns)), span)
        rates = "".join(f"{100 * error_rate(*data, kept):13.2f}" for data in sets)
        print(f"{key:16}{span.stop - span.start:8}{times.get(key, 0):8.1f}{rates}", flush=True)


if __name__ == "__main__":
    main()
