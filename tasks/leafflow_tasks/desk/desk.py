"""The parts of one running desk, and the questions that need several of them."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from weakref import WeakKeyDictionary

import pyarrow as pa

from leafcore.errors import ImageError, LeafflowError
from leafflow_tasks.desk import pictures
from leafflow_tasks.desk.background import Chore
from leafflow_tasks.desk.helpers import Helpers
from leafflow_tasks.desk.identifying import Identifier
from leafflow_tasks.desk.index import Index, Row
from leafflow_tasks.desk.indexing import build_index
from leafflow_tasks.desk.opinions import OUT_OF_FOLD
from leafflow_tasks.desk.pictures import LARGE, THUMBNAIL, Original, Outlines
from leafflow_tasks.desk.similar import SimilarSpecimens, examples_of, with_keys
from leafflow_tasks.desk.watching import Watcher
from leafflow_tasks.identify.answering import Query
from leafflow_tasks.labels.synonyms import load_synonyms
from leafflow_tasks.store.forgotten import is_forgotten
from leafflow_tasks.store.registry import Registry, Version
from leafflow_tasks.store.sheets import leaves_table, rows_of_few
from leafflow_tasks.store.workspace import Workspace

DECODING_SECONDS = 60
_EXAMPLES, _KEPT_EXAMPLES = 3, 40
_NOTHING = partial(int)


@dataclass(frozen=True)
class Options:
    """What the settings say. `workers` is how many images are identified at once."""

    model: str | None
    synonyms: str | None
    image_timeout: float
    workers: int | None
    ask: Callable[[Version], Query]


class Desk:
    def __init__(self, workspace: Workspace, options: Options) -> None:
        self.workspace, self.options, self.registry = workspace, options, Registry(workspace)
        self.workers = options.workers or min(2, os.process_cpu_count() or 1)
        seconds = min(options.image_timeout, DECODING_SECONDS)
        # Apart, so that no upload can keep curators from their pictures.
        self._drawing, self._answering = Helpers(2, seconds), Helpers(self.workers, seconds)
        self.identifier = Identifier(self.registry, options.ask, self._answering)
        self.similar = SimilarSpecimens(workspace)
        self.watcher = Watcher(workspace, self._build, self.similar.update)
        self._pictures = {THUMBNAIL: lru_cache(1000)(self._draw), LARGE: lru_cache(50)(self._draw)}
        self._answer = lru_cache(1000)(self._ask_model)
        self._examples = WeakKeyDictionary[Index, dict[tuple[int, str], list[Row]]]()
        self._warming = Chore(self._warm_up)
        self._warming.ask()

    def close(self) -> None:
        for part in (self._drawing, self._answering, self.watcher, self.similar):
            part.close()
        self._warming.stop()

    def picture(self, specimen: Row, side: int) -> bytes:
        """A JPEG whose longer side is at most THUMBNAIL or LARGE."""
        return self._pictures[side](self._original(specimen)._replace(mask=None), side)

    def region(self, specimen: Row, box: tuple[float, float, float, float]) -> bytes:
        return self._drawing.run(partial(pictures.region, self._original(specimen), box), _NOTHING)

    def outlines(self, index: Index, specimen: Row) -> Outlines:
        recipe = json.dumps(index.contents.collections[specimen["collection"]].recipe)
        return self._drawing.run(partial(pictures.outlines, self._original(specimen), recipe), _NOTHING)

    def single_leaves(self, index: Index, specimen: Row) -> list[Row]:
        """Those that have been found on a sheet."""
        collection = index.contents.collections[specimen["collection"]]
        if not collection.has_sheets or not specimen["key"]:
            return []
        table, key = leaves_table(self.workspace, collection.parsed_recipe), specimen["key"]
        found = rows_of_few(table, pa.chunked_array([[key]]), ["leaves"])
        return found.get(key, {}).get("leaves") or []

    def stored_ranking(self, index: Index, specimen: Row) -> Row | None:
        """Its `model`, `status` and `top`. For a training image only an out-of-fold one says anything."""
        version, found = (
            index.contents.models.get(specimen["collection"]),
            index.about("rankings", specimen["sha256"]),
        )
        own = [row for row in found if row["status"] == OUT_OF_FOLD or row["model"] == str(version)]
        name = f"{version.name}@" if version else ""
        return max(
            own, key=lambda row: (row["model"].startswith(name), row["status"] == OUT_OF_FOLD), default=None
        )

    def ranking(self, index: Index, specimen: Row) -> Row | None:
        """The stored one, or else the model's answer now. None if no model suits."""
        version = index.contents.models.get(specimen["collection"])
        if (ranking := self.stored_ranking(index, specimen)) or not version or specimen["reason"]:
            return ranking
        try:
            return self._answer(self.identifier.query(str(version)), self._original(specimen))
        except LeafflowError as error:
            return {"model": str(version), "status": "failed", "top": [], "reason": str(error)}

    def examples(self, index: Index, specimen: Row, taxon: str) -> list[Row]:
        """Undoubted specimens of that name: the most similar, or any until the features have been read."""
        kept = self._examples.setdefault(index, {})
        rows = kept.get(key := (specimen["key_id"], taxon))
        if rows is None or any(row["sha256"] in index.revisions for row in rows):
            nearest = self.similar.nearest(index, specimen, 2 * _EXAMPLES, taxon)
            found = with_keys(index, nearest or examples_of(index, taxon)[: 2 * _EXAMPLES].tolist())
            rows = [row for row in found if row["plant"] != specimen["plant"]][:_EXAMPLES]
            if nearest:
                self._examples[index] = dict(list(kept.items())[-_KEPT_EXAMPLES:]) | {key: rows}
        return list(rows)

    def _build(self) -> Index:
        return build_index(self.workspace, self.options.model, load_synonyms(self.options.synonyms))

    def _warm_up(self) -> None:
        """Whoever needs these is told of their faults."""
        with suppress(LeafflowError, OSError):
            self._drawing.run(partial(pictures.whole, b"", THUMBNAIL), _NOTHING)
        with suppress(LeafflowError, OSError):
            self.identifier.check(self.identifier.query(self.options.model).version)

    def _original(self, specimen: Row) -> Original:
        # The index may be a minute behind `forget`.
        if is_forgotten(self.workspace, specimen["sha256"]):
            raise ImageError("it has been erased from the workspace")
        return Original(specimen["source"], specimen["sha256"], specimen["mask"])

    def _draw(self, image: Original, side: int) -> bytes:
        return self._drawing.run(partial(pictures.whole, image, side), _NOTHING)

    def _ask_model(self, query: Query, image: Original) -> Row:
        answer = self.identifier.identify(query, image.source, image)
        if answer.status == "failed":
            # Raised, so that it is tried again.
            raise ImageError(answer.reason)
        return asdict(answer) | {"model": str(query.version)}
