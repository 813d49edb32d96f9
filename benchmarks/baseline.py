"""What people do today: frozen DINOv2-small features and a linear model. It shares no code with leafcore."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from leafcore.arrays import Array

MODEL = "facebook/dinov2-small"
_BATCH = 4


def dinov2_features(paths: Sequence[Path]) -> Array:
    """(n, 768) float32: the class token and the mean patch token, which DINOv2's own linear head reads.

    The model's published preprocessing scales the shorter side to 256 pixels and keeps the central 224.
    """
    import torch

    processor, model = _pretrained()
    rows = []
    for start in range(0, len(paths), _BATCH):
        images = [_opened(path) for path in paths[start : start + _BATCH]]
        with torch.inference_mode():
            tokens = model(**processor(images, return_tensors="pt")).last_hidden_state
        rows.append(torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1).numpy())
    return np.concatenate(rows)


def baseline_classifier() -> Pipeline:
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))


@cache
def _pretrained() -> tuple[Any, Any]:
    from transformers import AutoModel, BitImageProcessorPil

    return BitImageProcessorPil.from_pretrained(MODEL), AutoModel.from_pretrained(MODEL).eval()


def _opened(path: Path) -> Image.Image:
    with Image.open(path) as image:
        return image.convert("RGB")
