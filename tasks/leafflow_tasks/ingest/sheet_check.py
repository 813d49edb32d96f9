"""Stops a collection of herbarium sheets before a single-leaf recipe makes nonsense of it."""

from contextlib import closing
from functools import partial
from typing import Any

from leafcore.errors import InputError
from leafcore.extraction import shows_sheet
from leafflow_tasks.cluster.isolation import Sandbox
from leafflow_tasks.extract.reading import Content, read_ahead
from leafflow_tasks.ingest.changes import Changes
from leafflow_tasks.store.collections import Collection

_SAMPLE = 12


def refuse_sheets(collection: Collection, changes: Changes, image_timeout: float) -> None:
    """Look at a sample, if most of the collection is new to its recipe. With masks anything goes."""
    fresh = changes.fresh
    if collection.recipe["subject"] == "sheet" or collection.masks or 2 * len(fresh) <= changes.listed:
        return
    verdicts = _judge(fresh.sample(_SAMPLE), image_timeout)
    if 2 * sum(verdicts) > len(verdicts):
        raise InputError(
            f"{collection.source} looks like whole herbarium sheets, and the recipe "
            f"{collection.recipe['name']} is for single leaves; run it with --recipe sheet"
        )


def _judge(sample: list[dict[str, Any]], image_timeout: float) -> list[bool]:
    # These images have never been opened, and one that crashes must not take the flow with it.
    with closing(Sandbox(image_timeout, bool)) as sandbox:
        contents = (content for content in read_ahead(sample) if isinstance(content, Content))
        verdicts = [sandbox.run(partial(shows_sheet, content.image)) for content in contents]
    return [verdict for verdict in verdicts if isinstance(verdict, bool)]
