"""Scores of out-of-fold predictions."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.metrics import precision_recall_fscore_support

from leafcore.arrays import Array
from leafcore.training.precision import precision_curve
from leafcore.training.splits import Rows

_BINS = 10
_CONFUSIONS = 500
_SPECIMENS_FROM = np.array([1, 5, 10, 20, 50, 100, 500])


def calibration_bins(confidence: Array, correct: Array) -> list[dict[str, float]]:
    """Images, mean confidence and accuracy in each occupied tenth of the confidence scale."""
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return [
        {
            "images": int((bins == index).sum()),
            "confidence": float(confidence[bins == index].mean()),
            "accuracy": float(correct[bins == index].mean()),
        }
        for index in np.unique(bins)
    ]


def calibration_error(confidence: Array, correct: Array) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, over ten bins.

    >>> calibration_error(np.array([0.75, 0.75]), correct=np.array([True, False]))
    0.25
    """
    bins = calibration_bins(confidence, correct)
    return sum(part["images"] * abs(part["confidence"] - part["accuracy"]) for part in bins) / len(correct)


def accuracy_by_specimens(rows: Rows, ranked: Array) -> list[dict[str, float]]:
    """For the species that have from `fewest` to `most` specimens: how often their images were right."""
    pairs = np.unique(rows.groups.astype(np.int64) * rows.classes + rows.labels)
    specimens = np.bincount(pairs % rows.classes)
    bands, hits = _SPECIMENS_FROM.searchsorted(specimens, side="right"), ranked[:, :3] == rows.labels[:, None]
    return [
        {
            "fewest": int(specimens[bands == band].min()),
            "most": int(specimens[bands == band].max()),
            "species": int((bands == band).sum()),
            "images": len(own := hits[bands[rows.labels] == band]),
            "accuracy": float(own[:, 0].mean()),
            "top3": float(own.any(axis=1).mean()),
        }
        for band in np.unique(bands)
    ]


def evaluate(labels: Array, ranked: Array, confidence: Array, species: Sequence[str]) -> dict[str, Any]:
    """Metrics of (n, k) `ranked` classes against `labels`, both indices into `species`."""
    predicted = ranked[:, 0]
    correct = predicted == labels
    precision, recall, f1, images = precision_recall_fscore_support(
        labels, predicted, labels=np.arange(len(species)), average=None, zero_division=0
    )
    mistakes = Counter(zip(labels[~correct].tolist(), predicted[~correct].tolist(), strict=True))
    return {
        "accuracy": float(correct.mean()),
        "top3": float((ranked[:, :3] == labels[:, None]).any(axis=1).mean()),
        "precision": float(precision.mean()),
        "recall": float(recall.mean()),
        "f1": float(f1.mean()),
        "calibration_error": calibration_error(confidence, correct),
        "calibration": calibration_bins(confidence, correct),
        "precision_curve": precision_curve(confidence, correct),
        "per_species": [
            {"species": name, "images": int(count), "precision": float(p), "recall": float(r), "f1": float(f)}
            for name, count, p, r, f in zip(species, images, precision, recall, f1, strict=True)
        ],
        "confusions": [
            {"species": species[true], "predicted": species[taken], "images": count}
            for (true, taken), count in mistakes.most_common(_CONFUSIONS)
        ],
    }
