"""From stored answers to the names that a model's cross-validation can defend."""

from collections.abc import Iterable
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from leafcore.model.answers import Identification, combine, on_checklist
from leafcore.model.determinations import Rankings, determine, find_thresholds, ranks_of
from leafcore.training.precision import RANKED
from leafflow_tasks.identify.answering import Query
from leafflow_tasks.store.answers import from_row
from leafflow_tasks.store.rankings import from_column
from leafflow_tasks.tables.rows import numbered, positions_in

_JUDGEMENT = ("status", "confidence", "familiarity", "top", "flags")
_BATCH_ROWS = 8192


def determined(answers: pa.Table, query: Query, precision: float, per_plant: bool) -> pa.Table:
    """One version's answers, with `determination`, `determination_rank` and `determination_confidence`.

    They are null where no rank is sure enough, and `known` is false where no answer is of a known species.
    With `per_plant` there is one row for each plant, that of its first view.
    """
    card, manifest = query.version.card(), query.version.manifest()
    classes, out_of_fold = card["species"], _out_of_fold(manifest, card["species"])
    first, rankings = _rankings(answers, query, classes, out_of_fold.classes.shape[1], per_plant)
    ranks = ranks_of(classes, card["selection"]["rank"], card.get("families", {}))
    labels = positions_in(manifest["label"], pa.array(classes))
    thresholds = find_thresholds(ranks, out_of_fold, labels, precision)
    found = determine(ranks, rankings, thresholds)
    added = {
        "determination": pa.array(found.name, pa.string()),
        "determination_rank": pa.array(found.rank, pa.string()),
        "determination_confidence": pa.array(found.confidence, from_pandas=True),
        "known": pa.array(rankings.classes[:, 0] >= 0),
    }
    chosen = answers.take(pa.array(first, pa.int64()))
    for name, column in added.items():
        chosen = chosen.append_column(name, column)
    return chosen


def _rankings(
    answers: pa.Table, query: Query, classes: list[str], depth: int, per_plant: bool
) -> tuple[list[int], Rankings]:
    """The first row of each plant or image, and the ranking of its known views, which may be empty."""
    judged = numbered(answers.select(["plant", "sha256", "source", *_JUDGEMENT]))
    rows = (row for batch in judged.to_batches(_BATCH_ROWS) for row in batch.to_pylist())
    code_of, first = {name: code for code, name in enumerate(classes)}, []
    codes, probabilities = np.full((len(answers), depth), -1), np.zeros((len(answers), depth))
    for at, (_, group) in enumerate(groupby(rows, itemgetter("plant" if per_plant else "row"))):
        views = list(group)
        first.append(min(views, key=itemgetter("source"))["row"])
        if known := _known(views, query):
            for place, ranked in enumerate(combine("", known, keep_known=1).top[:depth]):
                codes[at, place], probabilities[at, place] = code_of[ranked.species], ranked.probability
    return first, Rankings(codes[: len(first)], probabilities[: len(first)])


def _known(views: list[dict[str, Any]], query: Query) -> list[Identification]:
    """Each was judged known or unknown when it was identified, by the threshold then asked for."""
    if any(view["status"] == "rejected" for view in views):
        return []  # The other views' answers, which the curator never saw, must not win by that.
    distinct = {view["sha256"]: view for view in views if view["status"] == "identified"}
    answers: Iterable[Identification] = (from_row(distinct[sha256]) for sha256 in sorted(distinct))
    if (checklist := query.checklist) is not None:
        answers = (on_checklist(answer, checklist, query.keep_known) for answer in answers)
    return [answer for answer in answers if answer.status == "identified"]


def _out_of_fold(manifest: pa.Table, classes: list[str]) -> Rankings:
    if "top" in manifest.column_names:
        return from_column(manifest["top"], classes, RANKED)
    # Before format 3, a manifest had the probability of the first place alone.
    first = positions_in(manifest["predicted"], pa.array(classes))
    return Rankings(first[:, None], manifest["confidence"].to_numpy()[:, None])
