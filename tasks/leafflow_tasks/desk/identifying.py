"""Answers for single images, from the model that is in production just now."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from leafcore.errors import ImageError
from leafcore.extraction import extract_pairs
from leafcore.model.answers import Identification
from leafcore.threads import one_thread
from leafflow_tasks.desk.helpers import Helpers
from leafflow_tasks.desk.pictures import THUMBNAIL, Original, whole
from leafflow_tasks.identify.answering import Query
from leafflow_tasks.store.registry import Registry, Version

# Asking the registry takes a hundredth of the time at most, and a move is followed within two seconds.
_KEPT_FOR, _LONGEST_KEPT = 100, 2
_MOST_REFERENCES = 32


class Identifier:
    """`ask` makes of a version the query that the settings describe."""

    def __init__(self, registry: Registry, ask: Callable[[Version], Query], helpers: Helpers) -> None:
        self.ask, self._registry, self._helpers = ask, registry, helpers
        self._resolved: dict[str | None, tuple[float, Query]] = {}

    def query(self, reference: str | None) -> Query:
        started = time.monotonic()
        until, query = self._resolved.get(reference, (0.0, None))
        if query is None or started > until:
            query = self.ask(self._registry.resolve(reference))
            if len(self._resolved) > _MOST_REFERENCES:
                self.forget()
            now = time.monotonic()
            self._resolved[reference] = now + min(_KEPT_FOR * (now - started), _LONGEST_KEPT), query
        return query

    def forget(self) -> None:
        """After `production` has been moved."""
        self._resolved = {}

    def identify(self, query: Query, name: str, image: bytes | Original) -> Identification:
        try:
            return replace(self._run(partial(_identify, query, image), query.version), source=name)
        except ImageError as error:
            return Identification(name, "failed", reason=str(error))

    def thumbnail(self, version: Version, image: bytes) -> bytes:
        return self._run(partial(whole, image, THUMBNAIL), version)

    def check(self, version: Version) -> None:
        """Load it. Raises ModelError if it is refused."""
        self._run(partial(_load, version), version)

    def _run[Result](self, call: Callable[[], Result], version: Version) -> Result:
        return self._helpers.run(call, partial(_load, version))


def _load(version: Version) -> None:
    version.load_once()


@one_thread()
def _identify(query: Query, image: bytes | Original) -> Identification:
    model = query.version.load_once()
    [result] = extract_pairs([image.read() if isinstance(image, Original) else (image, None)], model.recipe)
    if isinstance(result, ImageError):
        raise result
    asked = query.top, query.similar, query.keep_known, query.checklist
    return model.answer([""], [result.leaves], [list(result.quality.flags)], *asked)[0]
