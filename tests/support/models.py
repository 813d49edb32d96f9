"""A model trained in this process on drawn leaves."""

from functools import cache

import numpy as np

import leafcore
from leafcore.model.files import CARD, CHECKSUMS, card_file, checksums_file, model_files
from leafcore.model.trained import Model
from leafcore.recipes import load_recipe
from leafcore.recipes.candidates import list_candidates
from leafcore.training.choice import cross_validate
from leafcore.training.jobs import InProcess
from leafcore.training.refit import fit_weights
from tests.support.blobs import rows_of
from tests.support.leaves import A, B, C, leaf

KNOWN, EACH = sorted([A, B, C]), 20


@cache
def _features(recipe):
    return leafcore.LeafFeatures(recipe).transform(
        [leaf(name, seed) for name in KNOWN for seed in range(EACH)]
    )


@cache
def trained(classifier="lda", recipe="leaf"):
    features = _features(recipe)
    recipe, rows = load_recipe(recipe), rows_of(np.repeat(np.arange(3), EACH))
    candidates = list_candidates(recipe.training, [classifier])
    validated = cross_validate(features, rows, recipe.training, candidates[:1], InProcess())
    sources = [f"{name}/{seed}.jpg" for name in KNOWN for seed in range(EACH)]
    weights = fit_weights(validated, sources, recipe.spans)["weights"]
    card = {"recipe": recipe.document, "fingerprint": recipe.fingerprint, "species": KNOWN}
    return Model(recipe, KNOWN, weights, card)


def files_of(model):
    return {**model_files(model), CARD: card_file(model.card)}


def save(files, folder):
    for name, content in {**files, CHECKSUMS: checksums_file(files)}.items():
        (folder / name).write_bytes(content)
    return folder
