"""What a herbarium gets from a model of sheets: accuracy, exported determinations, and strangers refused.

python -m benchmarks.determinations DATA [--recipe sheet] [--repeats 3] [--cache FOLDER]

Each repeat is another five-fold split of viola-sheets. A model, its thresholds included, is made from four
folds as the train flow makes it, and answers for the fifth. The strangers are other-sheets.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold

from benchmarks.protocol import load_set, recipe_features, train
from benchmarks.unknown import unknown
from leafcore.arrays import Array
from leafcore.model.determinations import Rankings, determine, find_thresholds, ranks_of
from leafcore.recipes import Recipe, load_recipe
from leafcore.training.evaluation import calibration_error
from leafcore.training.precision import MIN_PRECISION, RANKED


def folds(labels: Array, seed: int) -> Iterator[tuple[Array, Array]]:
    yield from StratifiedKFold(5, shuffle=True, random_state=seed).split(labels, labels)


def print_determinations(features: Array, labels: Array, recipe: Recipe, repeats: int) -> None:
    rows = []
    for learnt, tested in (split for seed in range(repeats) for split in folds(labels, seed)):
        model, validated = train(features[learnt], labels[learnt], recipe)
        ranks, seen = ranks_of(model.species, "species", {}), validated.predictions
        codes = np.searchsorted(model.species, labels[learnt])
        thresholds = find_thresholds(ranks, Rankings(seen.ranked, seen.probabilities), codes, MIN_PRECISION)
        shares = model.weights.pipeline.probabilities(features[tested])
        order = np.argsort(-shares, axis=1)[:, :RANKED]
        found = determine(ranks, Rankings(order, np.take_along_axis(shares, order, axis=1)), thresholds)
        exported = (found.rank == "species") & ~np.array(unknown(model, features[tested]))
        rows.append([np.take(model.species, order[:, 0]) == labels[tested], shares.max(axis=1), exported])
    correct, confidence, exported = (np.concatenate(column) for column in zip(*rows, strict=True))
    each = ", ".join(f"{part.mean():.1%}" for part in np.split(correct, repeats))
    error = calibration_error(confidence, correct)
    print(f"Correct: {correct.mean():.1%} ({each}); calibration error {error:.3f}")
    print(f"Exported to species: {exported.mean():.1%}, of which {correct[exported].mean():.1%} are right")


def print_strangers(features: Array, labels: Array, others: Array, recipe: Recipe, repeats: int) -> None:
    print(f"{'species':>8}{'known, kept':>13}{'other families, unknown':>25}{'other violets, unknown':>24}")
    for count in (8, 27, 36):
        lost, strangers, relatives = [], [], []
        for seed in range(repeats * (3 if count == 8 else 1)):
            known = np.isin(labels, np.random.default_rng(seed).permutation(np.unique(labels))[:count])
            for learnt, tested in folds(labels[known], seed):
                # The classifier has no part in what is unknown, so the cheapest will do.
                model, _ = train(features[known][learnt], labels[known][learnt], recipe, ["lda"])
                lost += unknown(model, features[known][tested])
                strangers += unknown(model, others)
                relatives += unknown(model, features[~known]) if not known.all() else []
        violets = f"{np.mean(relatives):.1%}" if relatives else ""
        print(f"{count:8}{1 - np.mean(lost):13.1%}{np.mean(strangers):25.1%}{violets:>24}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--recipe", default="sheet")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--cache", type=Path, help="a folder that keeps features between runs")
    options = parser.parse_args()
    paths, labels = load_set(options.data / "viola-sheets")
    features = recipe_features(options.cache, options.recipe, "viola-sheets", paths)
    strangers = sorted((options.data / "other-sheets").glob("*.jpg"))
    others = recipe_features(options.cache, options.recipe, "other-sheets", strangers)
    print_strangers(features, labels, others, load_recipe(options.recipe), options.repeats)
    print_determinations(features, labels, load_recipe(options.recipe), options.repeats)


if __name__ == "__main__":
    main()
