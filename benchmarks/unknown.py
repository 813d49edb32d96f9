"""How many leaves of species that a model never saw come back unknown.

python -m benchmarks.unknown DATA [--recipe leaf] [--set swedish] [--cache FOLDER]

Four rounds each hold out another quarter of the species, and a fifth of the other species' leaves. The
threshold is the model's own, set from its training rows.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold

from benchmarks.protocol import LEAF_SETS, load_set, recipe_features, train
from leafcore.arrays import Array
from leafcore.classifiers.predictors import KEEP_KNOWN
from leafcore.model.trained import Model
from leafcore.recipes import load_recipe


def unknown(model: Model, features: Array) -> list[bool]:
    answers = model.answer([""] * len(features), features[:, None], [[]] * len(features), 1, 0, KEEP_KNOWN)
    return [answer.status == "unknown" for answer in answers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--recipe", default="leaf")
    parser.add_argument("--set", action="append", help=f"default: {', '.join(LEAF_SETS)}")
    parser.add_argument("--cache", type=Path, help="a folder that keeps features between runs")
    options = parser.parse_args()
    print(f"{'set':14}{'known, kept':>12}{'unseen, unknown':>18}")
    for name in options.set or LEAF_SETS:
        paths, labels = load_set(options.data / name)
        features = recipe_features(options.cache, options.recipe, name, paths)
        species = np.random.default_rng(0).permutation(np.unique(labels))
        folds = StratifiedKFold(5, shuffle=True, random_state=0).split(labels, labels)
        lost, caught = [], []
        for quarter, (learnt, tested) in zip(range(4), folds, strict=False):
            unseen = np.isin(labels, species[quarter::4])
            learnt, tested = learnt[~unseen[learnt]], tested[~unseen[tested]]
            # The classifier has no part in what is unknown, so the cheapest will do.
            model, _ = train(features[learnt], labels[learnt], load_recipe(options.recipe), ["lda"])
            lost += unknown(model, features[tested])
            caught += unknown(model, features[unseen])
        print(f"{name:14}{1 - np.mean(lost):12.1%}{np.mean(caught):18.1%}", flush=True)


if __name__ == "__main__":
    main()
