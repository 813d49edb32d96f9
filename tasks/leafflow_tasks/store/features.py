"""The feature store: a table per recipe fingerprint, with a row per image content."""

import hashlib
import json
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from leafcore.arrays import Array
from leafcore.errors import InputError
from leafcore.extraction import Extraction
from leafcore.recipes import Recipe, parse_recipe
from leafflow_tasks.storage.delta import AppendOnlyTable, DataFile
from leafflow_tasks.store.known_keys import KnownKeys
from leafflow_tasks.store.parts import scan_parts
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.rows import completed

_KEYS_AT_ONCE = 200_000
_ABOUT = {
    "key": pa.string(),
    "sha256": pa.string(),
    "flags": pa.list_(pa.string()),
    "quality": pa.float32(),
    "signature": pa.binary(),
    "other_leaves": pa.list_(pa.list_(pa.float32())),
}


def content_key(image: bytes, mask: bytes | None) -> tuple[str, str]:
    """The image's SHA-256, and its key in the store: the same, unless a user's mask has a part in it."""
    sha256 = hashlib.sha256(image).hexdigest()
    if mask is None:
        return sha256, sha256
    return sha256, hashlib.sha256((sha256 + hashlib.sha256(mask).hexdigest()).encode()).hexdigest()


def key_array(keys: pa.Array | pa.ChunkedArray | Sequence[str]) -> Array:
    """Keys as fixed-width bytes, which NumPy sorts and searches. 128 bits tell them apart."""
    column = pa.chunked_array([keys]) if isinstance(keys, pa.Array) else keys
    if not isinstance(column, pa.ChunkedArray):
        return np.array(keys, "S32")
    fixed = column.cast(pa.binary(64)).combine_chunks()
    return np.frombuffer(fixed.buffers()[1] or b"", "S64", len(fixed), fixed.offset * 64).astype("S32")


def positions(sorted_keys: Array, keys: Array) -> Array:
    """Where each of `keys` is in `sorted_keys`, or -1."""
    if not len(sorted_keys):
        return np.full(len(keys), -1)
    found = np.searchsorted(sorted_keys, keys).clip(max=len(sorted_keys) - 1)
    return np.where(sorted_keys[found] == keys, found, -1)


def quality_of_images(workspace: Workspace, fingerprints: Sequence[str]) -> pa.Table:
    """`key`, `flags`, `quality` and `fingerprint` of every image in those tables."""
    schema = pa.schema({name: _ABOUT[name] for name in ("key", "flags", "quality")})
    tables = [schema.append(pa.field("fingerprint", pa.string())).empty_table()]
    for fingerprint in fingerprints:
        rows = AppendOnlyTable(workspace.root / f"features/{fingerprint}", schema).read()
        tables.append(rows.append_column("fingerprint", pa.repeat(fingerprint, len(rows))))
    return pa.concat_tables(tables)


@dataclass(frozen=True)
class FeatureStore:
    workspace: Workspace
    recipe: Recipe

    def __reduce__(self) -> tuple[Any, ...]:
        # Every batch carries its store, and a recipe's document is far smaller than the names of its columns.
        return _unpickled_store, (self.workspace, json.dumps(self.recipe.document))

    @property
    def table(self) -> AppendOnlyTable:
        """The one that is written to."""
        return self._table(self.recipe.fingerprint)

    def scan(self, columns: Sequence[str], but: Container[str] = ()) -> Iterator[tuple[str, pa.Table]]:
        """The name of each file with those columns of it: today's, and then those of earlier code."""
        for fingerprint in self.recipe.fingerprints:
            table, folder = self._table(fingerprint), f"features/{fingerprint}"
            files = {name: size for name, size in table.files().items() if f"{folder}/{name}" not in but}
            for name, rows in table.scan(columns, files):
                yield f"{folder}/{name}", rows

    def _table(self, fingerprint: str) -> AppendOnlyTable:
        descriptors = {f"features_{key}": pa.list_(pa.float32()) for key in sorted(self.recipe.spans)}
        return AppendOnlyTable(
            self.workspace.root / f"features/{fingerprint}", pa.schema(_ABOUT | descriptors)
        )

    def write_file(self, extracted: Mapping[tuple[str, str], Extraction]) -> DataFile:
        """`extracted` is by `content_key`."""
        results = list(extracted.values())
        matrix = np.array([result.features for result in results])
        columns = {
            "key": [key for _, key in extracted],
            "sha256": [sha256 for sha256, _ in extracted],
            "flags": [result.quality.flags for result in results],
            "quality": [result.quality.score for result in results],
            "signature": [result.signature for result in results],
            "other_leaves": [list(result.leaves[1:, self._alphabetical]) for result in results],
        }
        for key, span in self.recipe.spans.items():
            columns[f"features_{key}"] = pa.FixedSizeListArray.from_arrays(
                matrix[:, span].ravel(), span.stop - span.start
            )
        return self.table.write_file(pa.table(columns))

    def files_holding(self, keys: Array) -> dict[str, Array]:
        """For each file that is needed, the positions in the distinct `keys` that it is to supply."""
        order = np.argsort(keys)
        ordered, supplied = keys[order], np.zeros(len(keys), bool)
        files = {}
        for name, rows in self.scan(["key"]):
            found = np.unique(positions(ordered, key_array(rows["key"])))
            found = found[found >= 0]
            if len(found := found[~supplied[found]]):
                supplied[found] = True
                files[name] = order[found]
        return files

    def read_file(self, name: str, keys: Array) -> Iterator[tuple[Array, Array, pa.Table]]:
        """Piece by piece: positions in `keys`, their float32 features, and the rest of their rows."""
        order = np.argsort(keys)
        ordered, supplied = keys[order], np.zeros(len(keys), bool)
        parquet = pq.ParquetFile(pa.BufferReader((self.workspace.root / name).read()))
        schema = self.table.schema
        for batch in parquet.iter_batches(2048, use_threads=False):
            found, rows = np.unique(positions(ordered, key_array(batch["key"])), return_index=True)
            wanted = (found >= 0) & ~supplied[found]
            if wanted.any():
                supplied[found[wanted]] = True
                # Merged files hold strings as views, which cannot be taken from.
                taken = completed(pa.table(batch), schema).take(rows[wanted])
                yield order[found[wanted]], self._matrix(taken, name), taken.select(list(_ABOUT))

    def leaves(self, features: Array, about: pa.Table) -> list[Array]:
        """For each image that `read_file` gave, the features of all its leaves."""
        leaves, order = list(features[:, None]), np.argsort(self._alphabetical)
        for row, others in enumerate(about["other_leaves"].to_pylist()):
            if others:
                leaves[row] = np.vstack([leaves[row], np.array(others, np.float32)[:, order]])
        return leaves

    @cached_property
    def _alphabetical(self) -> Array:
        """The columns by the keys of their descriptors. Recipes that order those otherwise share a table."""
        return np.concatenate(
            [np.arange(span.start, span.stop) for _, span in sorted(self.recipe.spans.items())]
        )

    def read_matrix(self, files: Mapping[str, Array], keys: Array) -> Array:
        """A row of features per key, from what `files_holding` gave. Workers call this."""
        matrix = np.empty((len(keys), len(self.recipe.columns)), np.float32)
        filled = 0
        for name, rows in files.items():
            for found, features, _ in self.read_file(name, keys[rows]):
                matrix[rows[found]] = features
                filled += len(found)
        if filled != len(keys):
            raise InputError(f"{self.table.location} lacks {len(keys) - filled:,} images; ingest them again")
        return matrix

    def _matrix(self, rows: pa.Table, name: str) -> Array:
        matrix = np.empty((len(rows), len(self.recipe.columns)), np.float32)
        for key, span in self.recipe.spans.items():
            values = rows[f"features_{key}"].combine_chunks().flatten().to_numpy()
            if len(values) != matrix[:, span].size:
                raise InputError(
                    f"{self.workspace.root / name} is damaged: {key} has the wrong number of values"
                )
            matrix[:, span] = values.reshape(len(rows), -1)
        return matrix


@lru_cache(maxsize=4)
def _unpickled_store(workspace: Workspace, document: str) -> FeatureStore:
    return FeatureStore(workspace, parse_recipe(json.loads(document)))


class FeatureWriter:
    """Commits workers' files so that the store holds each key once, whoever else is writing.

    `keys` are those of the store as it was last seen, and `added` counts those put there.
    """

    def __init__(self, store: FeatureStore) -> None:
        self.keys, self.added = KnownKeys(), 0
        self._table = store.table
        self._seen: set[str] = set()
        self._catch_up(self._table.files())

    def commit(self, written: Mapping[DataFile, Array]) -> None:
        """`written` has the `key_array` of each file's rows."""
        chosen: dict[DataFile, Array] = {}

        def choose(files: dict[str, int]) -> list[DataFile]:
            if any(file.name in files for file in chosen):
                return []  # The last attempt landed, though its answer was lost.
            self._catch_up(files)
            chosen.clear()
            chosen.update(self._new_rows(written))
            return list(chosen)

        if written:
            self._table.commit_chosen(choose)
            self._note((file.name, keys) for file, keys in chosen.items())
            self.added += sum(file.rows for file in chosen)

    def _new_rows(self, written: Mapping[DataFile, Array]) -> Iterator[tuple[DataFile, Array]]:
        keys = np.concatenate(list(written.values()))
        new = np.zeros(len(keys), bool)
        new[np.unique(keys, return_index=True)[1]] = True
        new &= ~self.keys.has(keys.astype(str).tolist())
        ends = np.cumsum([file.rows for file in written])
        for (file, own), kept in zip(written.items(), np.split(new, ends[:-1]), strict=True):
            if kept.all():
                yield file, own
            elif kept.any():
                [(_, rows)] = self._table.scan(self._table.schema.names, {file.name: file.size})
                yield self._table.write_file(rows.filter(kept)), own[kept]

    def _catch_up(self, files: Mapping[str, int]) -> None:
        self._seen.intersection_update(files)
        unseen = {name: size for name, size in files.items() if name not in self._seen}
        self._note((name, key_array(rows["key"])) for name, rows in scan_parts(self._table, ["key"], unseen))

    def _note(self, keys_by_file: Iterable[tuple[str, Array]]) -> None:
        names, waiting, count = set(), [], 0
        for name, keys in keys_by_file:
            names.add(name)
            waiting.append(keys)
            if (count := count + len(keys)) >= _KEYS_AT_ONCE:
                self.keys.add(np.concatenate(waiting))
                waiting, count = [], 0
        if waiting:
            self.keys.add(np.concatenate(waiting))
        self._seen |= names
