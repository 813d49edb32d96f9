"""From features to answers, for a few images and for a collection alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa

from leafcore.arrays import Array
from leafcore.classifiers.predictors import KEEP_KNOWN
from leafcore.model.answers import Identification
from leafcore.model.trained import Model
from leafflow_tasks.storage.uris import UNNAMEABLE, printable
from leafflow_tasks.store.answers import ANSWER, as_rows
from leafflow_tasks.store.registry import Version
from leafflow_tasks.tables.rows import completed, rows_matching

KEYED_ANSWER = pa.schema([("key", pa.string()), *list(ANSWER)[1:]])


@dataclass(frozen=True)
class Query:
    """The model to ask, and what to ask of it."""

    version: Version
    top: int = 5
    similar: int = 0
    keep_known: float = KEEP_KNOWN


def answer_features(
    model: Model, query: Query, keys: list[str], leaves: Sequence[Array], flags: list[list[str]]
) -> pa.Table:
    """A KEYED_ANSWER row for each image, from the features of its `leaves`."""
    answers = model.answer(keys, leaves, flags, query.top, query.similar, query.keep_known) if keys else []
    return as_rows(answers).rename_columns({"source": "key"})


def unnameable_answers(paths: Sequence[str]) -> pa.Table:
    """A failed ANSWER row for each file whose name is not UTF-8."""
    return as_rows([Identification(printable(path), "failed", reason=UNNAMEABLE) for path in paths])


def answers_for(images: pa.Table, keyed: pa.Table, unnameable: Sequence[str] = ()) -> pa.Table:
    """An ANSWER row with `sha256` for each OUTCOME or catalogue row, and each of the `unnameable`."""
    answers = rows_matching(images["key"], keyed["key"], keyed)
    columns = {name: answers[name] for name in ANSWER.names[1:]}
    columns |= {"status": answers["status"].fill_null("failed"), "reason": images["reason"]}
    for name in ("top", "similar", "flags"):
        columns[name] = answers[name].fill_null(pa.scalar([], ANSWER.field(name).type))
    answered = pa.table({"source": images["source"], **columns, "sha256": images["sha256"]})
    return pa.concat_tables([answered, completed(unnameable_answers(unnameable), answered.schema)])
