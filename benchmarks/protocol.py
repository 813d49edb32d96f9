"""How accuracy is measured on the research collections."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold

from leafcore.arrays import Array
from leafcore.errors import ImageError
from leafcore.extraction import extract
from leafcore.images.decoding import SUFFIXES
from leafcore.model.trained import Model
from leafcore.recipes import Recipe, load_recipe
from leafcore.recipes.candidates import list_candidates
from leafcore.sampling import assign_folds
from leafcore.threads import one_thread
from leafcore.training.choice import CrossValidation, cross_validate
from leafcore.training.jobs import InProcess
from leafcore.training.refit import fit_weights
from leafcore.training.splits import FOLDS, Rows

LEAF_SETS = ("swedish", "flavia-grey", "uci", "silhouettes")


def load_set(folder: Path) -> tuple[list[Path], Array]:
    """Images and their folder names, with byte-identical copies dropped."""
    unique: dict[bytes, Path] = {}
    for path in sorted(folder.glob("*/*")):
        if path.suffix.lower() in SUFFIXES:
            unique.setdefault(hashlib.sha256(path.read_bytes()).digest(), path)
    paths = list(unique.values())
    return paths, np.array([path.parent.name for path in paths])


def splits(name: str, labels: Array) -> Iterator[tuple[Array, Array]]:
    """Swedish: ten random draws of 25 training images per species. Any other set: stratified five-fold."""
    if name != "swedish":
        yield from StratifiedKFold(5, shuffle=True, random_state=0).split(labels, labels)
        return
    random = np.random.default_rng(0)
    members = [np.flatnonzero(labels == species) for species in np.unique(labels)]
    for _ in range(10):
        train = np.sort(np.concatenate([random.choice(rows, 25, replace=False) for rows in members]))
        yield train, np.setdiff1d(np.arange(len(labels)), train)


def cached_features(
    cache: Path | None, name: str, compute: Callable[[list[Path]], Array], paths: list[Path]
) -> Array:
    if cache is None:
        return compute(paths)
    if not (file := cache / f"{name}.npy").exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.save(file, compute(paths))
    return np.load(file)


def recipe_features(cache: Path | None, recipe: str, name: str, paths: list[Path]) -> Array:
    """An image that is refused has a row of NaN."""
    loaded = load_recipe(recipe)
    refused = np.full(len(loaded.columns), np.nan, np.float32)

    @one_thread()
    def compute(paths: list[Path]) -> Array:
        return np.array(
            [refused if isinstance(row, ImageError) else row.features for row in extract(paths, loaded)]
        )

    return cached_features(cache, f"{loaded.fingerprint}-{name}", compute, paths)


def train(
    features: Array, labels: Array, recipe: Recipe, classifiers: Sequence[str] = ()
) -> tuple[Model, CrossValidation]:
    """A model as the train flow makes it, from these rows alone."""
    species, codes = np.unique(labels, return_inverse=True)
    groups = np.arange(len(codes))
    rows = Rows(codes, groups, assign_folds(codes, groups, FOLDS), 0)
    candidates = list_candidates(recipe.training, classifiers)
    validated = cross_validate(features, rows, recipe.training, candidates, InProcess())
    weights = fit_weights(validated, labels, recipe.spans)["weights"]
    return Model(recipe, species.tolist(), weights, {}), validated
