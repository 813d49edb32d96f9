"""The specimens that look most like one, among all that its recipe has described."""

import threading
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from leafcore.arrays import Array, Mask
from leafcore.likeness import LikenessIndex
from leafflow_tasks.desk.background import Chore
from leafflow_tasks.desk.browsing import SHOWN_COLUMNS
from leafflow_tasks.desk.index import Index, Row, id_of, is_among
from leafflow_tasks.storage.memory import return_freed_memory
from leafflow_tasks.store.features import FeatureStore, key_array, positions
from leafflow_tasks.store.workspace import Workspace

_SAMPLE_ROWS, _SAMPLE_FILES = 4096, 16


class Space:
    """The images of one feature store as points. `fitted_to` is how many it had when the axes were chosen."""

    def __init__(self, sample: Array, fitted_to: int) -> None:
        self.fitted_to, self.files = fitted_to, set[str]()
        self.index, self.lock = LikenessIndex(sample), threading.Lock()
        self._ids: list[Array] = []

    def add(self, ids: Array, features: Array) -> None:
        with self.lock:
            self.index.add(features)
            self._ids.append(ids)

    @property
    def ids(self) -> Array:
        """The `key_id` of each point."""
        with self.lock:
            return np.concatenate([np.empty(0, np.int64), *self._ids])


class _Finder:
    """A space as it was at one time, and which of its points are `catalogued`. The store keeps others too."""

    def __init__(self, space: Space, catalogued: Array) -> None:
        self.space, self.ids = space, space.ids
        self._order = np.argsort(self.ids)
        self._sorted = self.ids[self._order]
        self.catalogued = self.mask(catalogued)

    def numbers(self, ids: Array) -> Array:
        found = positions(self._sorted, ids)
        numbers: Array = self._order[found[found >= 0]]
        return numbers

    def mask(self, ids: Array) -> Mask:
        chosen = np.zeros(len(self.ids), bool)
        chosen[self.numbers(ids)] = True
        return chosen


class SimilarSpecimens:
    """It reads the feature stores in the background, and after that only their new files."""

    def __init__(self, workspace: Workspace) -> None:
        self.share_read = 0.0
        self._workspace = workspace
        self._spaces: dict[str, Space] = {}
        self._finders: dict[str, _Finder] = {}
        self._index: Index | None = None
        self.reading = Chore(self._update)

    def close(self) -> None:
        self.reading.stop()

    def update(self, index: Index) -> None:
        self._index = index
        self.reading.ask()

    def nearest(self, index: Index, specimen: Row, count: int, taxon: str | None = None) -> list[int] | None:
        """The `key_id` of other specimens, or of undoubted ones of a `taxon`. None if it is not indexed."""
        finder = self._finders.get(specimen["collection"])
        if not finder or specimen["key_id"] is None:
            return None
        if not len(own := finder.numbers(np.array([specimen["key_id"]]))):
            return None
        among = finder.mask(examples_of(index, taxon)) if taxon else finder.catalogued.copy()
        among[finder.numbers(_key_ids(index, f"plant = {specimen['plant']}"))] = False
        with finder.space.lock:
            numbers = finder.space.index.nearest(own[0], count, among)
        found: list[int] = finder.ids[numbers].tolist()
        return found

    def _update(self) -> None:
        index = self._index
        assert index
        catalogued, finders, by_recipe = _key_ids(index, "true"), {}, dict[str, _Finder]()
        for name, collection in index.contents.collections.items():
            store = FeatureStore(self._workspace, collection.parsed_recipe)
            fingerprint = store.recipe.fingerprint
            if fingerprint not in by_recipe and (space := self._read(store)):
                by_recipe[fingerprint] = _Finder(space, catalogued)
            if fingerprint in by_recipe:
                finders[name] = by_recipe[fingerprint]
        self._spaces = {fingerprint: finder.space for fingerprint, finder in by_recipe.items()}
        self._finders = finders
        return_freed_memory()

    def _read(self, store: FeatureStore) -> Space | None:
        space = self._spaces.get(store.recipe.fingerprint)
        unread = {
            name: key_array(rows["key"])
            for name, rows in store.scan(["key"], but=space.files if space else ())
        }
        known = space.ids if space else np.empty(0, np.int64)
        fresh = dict(_first_seen(unread, known))
        total = len(known) + sum(map(len, fresh.values()))
        if space and space.fitted_to < _SAMPLE_ROWS and total > 2 * space.fitted_to:
            # Axes from the first few images would not do justice to the rest.
            del self._spaces[store.recipe.fingerprint]
            return self._read(store)
        if not total:
            return None
        space = space or Space(_sample(store, fresh), total)
        self._spaces[store.recipe.fingerprint] = space
        for number, (name, keys) in enumerate(fresh.items()):
            self.share_read = number / len(fresh)
            for found, features, _ in store.read_file(name, keys):
                if self.reading.is_stopped:
                    return None
                space.add(_ids(keys[found]), features)
        space.files |= set(unread)
        return space


def _ids(keys: Array) -> Array:
    return np.fromiter(map(id_of, keys.astype(str).tolist()), np.int64, len(keys))


def _first_seen(files: dict[str, Array], known: Array) -> Iterator[tuple[str, Array]]:
    """The keys that each file is the first to have. Merged files repeat those of earlier ones."""
    ids = np.concatenate([known, *map(_ids, files.values())])
    is_first = np.zeros(len(ids), bool)
    is_first[np.unique(ids, return_index=True)[1]] = True
    start = len(known)
    for name, keys in files.items():
        if len(first := keys[is_first[start : start + len(keys)]]):
            yield name, first
        start += len(keys)


def _sample(store: FeatureStore, files: dict[str, Array]) -> Array:
    """From a few files all over the store, or from more if those are small."""
    random, pieces, count = np.random.default_rng(0), [], 0
    total = sum(map(len, files.values()))
    most = _SAMPLE_ROWS if total <= _SAMPLE_ROWS else _SAMPLE_ROWS // min(_SAMPLE_FILES, len(files))
    for name in random.permutation(sorted(files)).tolist():
        keys = random.permutation(files[name])[:most]
        pieces += [features for _, features, _ in store.read_file(name, keys)]
        if (count := count + len(keys)) >= _SAMPLE_ROWS:
            break
    return np.concatenate(pieces)


def _key_ids(index: Index, condition: str, **inputs: object) -> Array:
    found: pa.Table = index.query(
        f"SELECT key_id FROM specimens WHERE key_id NOT NULL AND {condition}", **inputs
    )
    ids: Array = found[0].to_numpy()
    return ids


def examples_of(index: Index, taxon: str) -> Array:
    """The `key_id` of the specimens that have this name at some rank, and that nobody doubts."""
    named = "(name = $taxon OR species = $taxon OR genus = $taxon OR family = $taxon)"
    trusted = "certain AND status NOT IN ('doubted', 'conflict', 'failed')"
    return _key_ids(index, f"{named} AND {trusted}", taxon=taxon)


def with_keys(index: Index, ids: list[int]) -> list[Row]:
    """A specimen for each `key_id` that is catalogued, in their order. A second view of one is left out."""
    found = index.query(f"SELECT position FROM specimens WHERE {is_among('key_id', ids)}")
    by_key = {row["key_id"]: row for row in index.at(found[0].to_pylist(), SHOWN_COLUMNS).to_pylist()[::-1]}
    by_plant: dict[int, Row] = {}
    for row in filter(None, map(by_key.get, ids)):
        by_plant.setdefault(row["plant"], row)
    return list(by_plant.values())
