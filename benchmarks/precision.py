"""Whether features from float32 and from bfloat16 can share a table.

python -m benchmarks.precision DATA [--recipe sheet --set viola-sheets] [--cache FOLDER]

Each model learns from rows of both precisions, and answers for the held-out images in either.
"""

import argparse
import os
from pathlib import Path

import numpy as np

from benchmarks.determinations import folds
from benchmarks.protocol import load_set, recipe_features, train
from benchmarks.unknown import unknown
from leafcore.networks.in_openvino import precision
from leafcore.recipes import load_recipe


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--recipe", default="sheet")
    parser.add_argument("--set", default="viola-sheets")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cache", type=Path, help="a folder that keeps features between runs")
    options = parser.parse_args()
    (paths, labels), recipe = load_set(options.data / options.set), load_recipe(options.recipe)
    os.environ.pop("LEAFFLOW_PRECISION", None)
    if precision() != "bfloat16":
        raise SystemExit("this CPU has no bfloat16")
    quick = recipe_features(options.cache, options.recipe, f"{options.set}-bfloat16", paths)
    os.environ["LEAFFLOW_PRECISION"] = "float32"
    exact = recipe_features(options.cache, options.recipe, f"{options.set}-float32", paths)

    mixed = np.where(np.arange(len(paths))[:, None] % 2, quick, exact)
    same_species, same_status = [], []
    for learnt, tested in (split for seed in range(options.repeats) for split in folds(labels, seed)):
        model, _ = train(mixed[learnt], labels[learnt], recipe, ["lda", "svm"])
        both = quick[tested], exact[tested]
        same_species += np.equal(
            *(model.weights.pipeline.probabilities(it).argmax(1) for it in both)
        ).tolist()
        same_status += np.equal(*(unknown(model, features) for features in both)).tolist()
    span = recipe.spans["embedding"]
    drift = np.linalg.norm((quick - exact)[:, span], axis=1) / np.linalg.norm(exact[:, span], axis=1)
    print(f"bfloat16 moves the values by {drift.mean():.1%}, at most {drift.max():.1%}")
    print(f"Same species first: {np.mean(same_species):.2%}")
    print(f"Same verdict on unknown: {np.mean(same_status):.2%}")


if __name__ == "__main__":
    main()
