"""Identifications as table rows, and the workspace's record of them."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.model.answers import Identification, Ranked, Similar
from leafflow_tasks.storage.delta import AppendOnlyTable
from leafflow_tasks.store.registry import LooseVersion, Version
from leafflow_tasks.store.schemas import FORGOTTEN
from leafflow_tasks.store.workspace import Workspace

ANSWER = pa.schema(
    {
        "source": pa.string(),
        "status": pa.string(),
        "species": pa.string(),
        "confidence": pa.float64(),
        "familiarity": pa.float64(),
        "top": pa.list_(pa.struct({"species": pa.string(), "probability": pa.float64()})),
        "similar": pa.list_(
            pa.struct({"source": pa.string(), "species": pa.string(), "distance": pa.float64()})
        ),
        "flags": pa.list_(pa.string()),
        "reason": pa.string(),
    }
)
_MADE_BY = {
    "sha256": pa.string(),
    "model": pa.string(),
    "version": pa.int64(),
    "rank": pa.string(),
    "identified_at": pa.timestamp("us", "UTC"),
    "checklist": pa.string(),
}
RECORD = pa.schema([*(column for column in ANSWER if column.name != "similar"), *_MADE_BY.items()])


def as_rows(answers: Sequence[Identification]) -> pa.Table:
    return pa.Table.from_pylist([asdict(answer) for answer in answers], ANSWER)


def from_row(row: dict[str, Any]) -> Identification:
    lists = {
        "top": [Ranked(**ranked) for ranked in row["top"] or ()],
        "similar": [Similar(**like) for like in row.get("similar") or ()],
        "flags": row["flags"] or [],
    }
    return Identification(**{name: row.get(name) for name in ANSWER.names} | lists)  # type: ignore[arg-type]


def identifications_table(workspace: Workspace) -> AppendOnlyTable:
    return AppendOnlyTable(workspace.root / "identifications", RECORD)


def record_answers(workspace: Workspace, answers: pa.Table, version: Version, checklist: str | None) -> None:
    """Keep ANSWER rows, with their `sha256`, for `export identifications`. `checklist` is a digest."""
    if isinstance(version, LooseVersion):
        return  # Its name and number may be those of another model here.
    answers = answers.filter(pc.field("reason").is_null() | (pc.field("reason") != FORGOTTEN))
    made_by = version.name, version.number, version.card()["selection"]["rank"], datetime.now(UTC), checklist
    for (name, kind), value in zip(list(_MADE_BY.items())[1:], made_by, strict=True):
        answers = answers.append_column(name, pa.repeat(pa.scalar(value, kind), len(answers)))
    identifications_table(workspace).append(answers)
