"""How accuracy is measured on the research collections."""

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold

from leafcore.arrays import Array
from leafcore.errors import ImageError
from leafcore.extraction import extract
from leafcore.images.decoding import SUFFIXES
from leafcore.recipes import load_recipe
from leafcore.threads import one_thread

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
