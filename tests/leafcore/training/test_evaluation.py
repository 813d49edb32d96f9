import numpy as np
import pytest

from leafcore.training.evaluation import evaluate


def test_metrics_of_five_predictions():
    labels = np.array([0, 0, 1, 1, 2])
    ranked = np.array([[0, 1, 2], [1, 0, 2], [1, 0, 2], [1, 2, 0], [1, 0, -1]])
    metrics = evaluate(labels, ranked, np.array([0.95, 0.55, 0.95, 0.95, 0.55]), ["ash", "elm", "oak"])
    expected = {"accuracy": 3 / 5, "top3": 4 / 5, "precision": 1.5 / 3, "recall": 1.5 / 3, "f1": 4 / 9}
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)
    assert metrics["calibration_error"] == pytest.approx((3 * 0.05 + 2 * 0.55) / 5)
    assert [row["recall"] for row in metrics["per_species"]] == [0.5, 1, 0]
    assert {"species": "oak", "predicted": "elm", "images": 1} in metrics["confusions"]
