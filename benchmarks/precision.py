"""Whether features from float32 and from bfloat16 can share a table.

python -m benchmarks.precision DATA [--recipe sheet --set viola-sheets] [--cache FOLDER]

Each model learns from rows of both precisions, and answers for the held-out images in either. On a CPU
without bfloat16, PyTorch stands in for it, with the input and the result of every step rounded.
"""

import argparse
import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.determinations import folds
from benchmarks.protocol import load_set, recipe_features, train
from benchmarks.unknown import unknown
from leafcore.networks.backbone import Backbone
from leafcore.networks.checkpoint import find_checkpoint
from leafcore.networks.in_openvino import precision
from leafcore.networks.in_pytorch import PyTorchNetwork
from leafcore.recipes import load_recipe


def emulating_bfloat16(model: str) -> AbstractContextManager[object]:
    import torch

    def rounded(values: object) -> object:
        return values.bfloat16().float() if torch.is_tensor(values) else values

    network = PyTorchNetwork(checkpoint := find_checkpoint(model), bfloat16=True)
    for module in network._model.encoder.modules():
        module.register_forward_pre_hook(lambda _, inputs: tuple(map(rounded, inputs)))
        module.register_forward_hook(lambda _, __, output: rounded(output))
    return patch("leafcore.descriptors.embedding.load_backbone", return_value=Backbone(checkpoint, network))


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
    real = precision() == "bfloat16"
    with nullcontext() if real else emulating_bfloat16(recipe.descriptors["embedding"].model):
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
    kind = "real" if real else "emulated"
    print(f"bfloat16 ({kind}) moves the values by {drift.mean():.1%}, at most {drift.max():.1%}")
    print(f"Same species first: {np.mean(same_species):.2%}")
    print(f"Same verdict on unknown: {np.mean(same_status):.2%}")


if __name__ == "__main__":
    main()
