"""Accuracy on the research collections, beside DINOv2-small and a linear model on the same splits.

python -m benchmarks.accuracy DATA [--recipe leaf --recipe leaf-deep] [--set swedish] [--cache FOLDER]
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np

import leafcore
from benchmarks.baseline import baseline_classifier, dinov2_features
from benchmarks.protocol import LEAF_SETS, cached_features, load_set, recipe_features, splits
from leafcore.arrays import Array
from leafcore.training.evaluation import calibration_error

SETS = *LEAF_SETS, "leafsnap"


def score(name: str, features: Array, labels: Array, make: Callable[[], object]) -> str:
    """Everything that learns is inside `fit` on the training rows. A refused image is a wrong answer."""
    correct, confidence, chosen = [], [], []
    described = np.isfinite(features).all(axis=1)
    for train, test in splits(name, labels):
        train = train[described[train]]
        fitted = make().fit(features[train], labels[train])
        shares = fitted.predict_proba(np.nan_to_num(features[test]))
        correct.append((fitted.classes_[shares.argmax(axis=1)] == labels[test]) & described[test])
        confidence.append(shares.max(axis=1) * described[test])
        chosen.append(getattr(fitted, "classifier_", "linear"))
    right, sure = np.concatenate(correct), np.concatenate(confidence)
    winners = ", ".join(f"{winner} ×{chosen.count(winner)}" for winner in dict.fromkeys(chosen))
    wrong = f"{(~right).sum()} of {len(right):,}"
    refused, error = (~described).sum(), calibration_error(sure, right)
    return f"{right.mean():8.2%} {wrong:>14} {refused:8} {error:7.3f}  {winners}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--recipe", action="append", help="default: leaf")
    parser.add_argument("--set", action="append", help=f"default: {', '.join(SETS)}")
    parser.add_argument("--classifier", default="auto")
    parser.add_argument("--cache", type=Path, help="a folder that keeps features between runs")
    parser.add_argument("--no-baseline", action="store_true", help="leave out DINOv2, which needs PyTorch")
    options = parser.parse_args()
    print(f"{'set':14}{'method':16}{'correct':>8} {'wrong':>14} {'refused':>8} {'ECE':>7}  chosen")
    for name in options.set or SETS:
        paths, labels = load_set(options.data / name)
        if not options.no_baseline:
            features = cached_features(options.cache, f"dinov2-{name}", dinov2_features, paths)
            print(f"{name:14}{'DINOv2, linear':16}{score(name, features, labels, baseline_classifier)}")
        for recipe in options.recipe or ["leaf"]:
            features = recipe_features(options.cache, recipe, name, paths)
            ours = score(
                name, features, labels, lambda r=recipe: leafcore.make_classifier(options.classifier, r)
            )
            print(f"{name:14}{recipe:16}{ours}", flush=True)


if __name__ == "__main__":
    main()
