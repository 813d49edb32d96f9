"""From features to answers, for a few images and for a collection alike."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.arrays import Array
from leafcore.classifiers.predictors import KEEP_KNOWN
from leafcore.model.answers import Identification
from leafcore.model.trained import Model
from leafcore.training.precision import RANKED
from leafflow_tasks.storage.uris import UNNAMEABLE, printable
from leafflow_tasks.store.answers import ANSWER, as_rows
from leafflow_tasks.store.registry import Version
from leafflow_tasks.tables.rows import completed, rows_matching

KEYED_ANSWER = pa.schema([("key", pa.string()), *list(ANSWER)[1:]])


@dataclass(frozen=True)
class Query:
    """The model to ask, and what to ask of it. `checklist` has the classes that it may answer with."""

    version: Version
    top: int = 5
    similar: int = 0
    keep_known: float = KEEP_KNOWN
    checklist: frozenset[str] | None = None

    @property
    def checklist_digest(self) -> str | None:
        if self.checklist is None:
            return None
        return hashlib.sha256("\0".join(sorted(self.checklist)).encode()).hexdigest()[:16]


def answer_features(
    model: Model, query: Query, keys: list[str], leaves: Sequence[Array], flags: list[list[str]]
) -> pa.Table:
    """A KEYED_ANSWER row for each image, from the features of its `leaves`. It ranks enough for an export."""
    asked = max(query.top, RANKED), query.similar, query.keep_known, query.checklist
    answers = model.answer(keys, leaves, flags, *asked) if keys else []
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


def as_asked(answers: pa.Table, query: Query) -> pa.Table:
    """ANSWER rows from those of `answers_for`, with rankings no longer than was asked for."""
    top = pc.list_slice(answers["top"], 0, query.top)
    return answers.set_column(ANSWER.get_field_index("top"), "top", top).drop_columns("sha256")
