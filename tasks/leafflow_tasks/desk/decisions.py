"""A curator's decisions at the desk, as the rows of the labels that `review --apply` would store."""

from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter

import pyarrow as pa

from leafcore.errors import InputError
from leafflow_tasks.desk.index import Index, Row, id_of, is_among
from leafflow_tasks.labels.corrections import as_corrections, as_notes, images_meant
from leafflow_tasks.labels.review_table import CORRECTION, GIVEN, UNDO
from leafflow_tasks.store.schemas import LABELS, NAME_COLUMNS

UNDETERMINED = "indet."


class Overtaken(InputError):
    """Someone else has decided on the image since the curator looked at it."""


@dataclass(frozen=True)
class Decision:
    """`seen` is the `sequence` of the last decision that the curator saw, and `recorded` the record's name.

    `written` is a name or UNDO. It is `offered` if the page proposed it. `notes` is None if unchanged.
    """

    sha256: str
    curator: str
    seen: int
    recorded: str | None = None
    written: str | None = None
    offered: bool = False
    rejected: str | None = None
    notes: str | None = None


def history_of(index: Index, sha256: str) -> list[Row]:
    """Each decision on this content once, the latest first."""
    rows = [row for row in index.about("decisions", sha256) if row["sha256"] == sha256]
    distinct = {(row["sequence"], row["origin"], row["name"]): row for row in rows}
    return sorted(distinct.values(), key=itemgetter("sequence"), reverse=True)


def latest(history: list[Row], origin: str) -> Row | None:
    return next((row for row in history if row["origin"] == origin), None)


def decided_at(index: Index, sequence: int) -> Row | None:
    """The main row of that decision, with what its image is `called`."""
    rows = index.rows(
        f"""FROM decisions WHERE sequence = {int(sequence)}
            ORDER BY origin = 'note', reviewed DESC NULLS LAST LIMIT 1"""
    )
    if not rows:
        return None
    names = index.rows(
        f"SELECT coalesce(catalog_number, path) AS called FROM specimens WHERE id = {rows[0]['id']}"
    )
    return rows[0] | names[0] if names else None


def rows_of_decision(index: Index, decision: Decision) -> list[Row]:
    """They lack their `sequence`. Raises InputError if it cannot be stored."""
    if not (copies := index.copies(decision.sha256)):
        raise InputError("this image has left the workspace")
    if (history := history_of(index, decision.sha256)) and history[0]["sequence"] > decision.seen:
        who = history[0]["corrected_by"] or "someone else"
        raise Overtaken(f"{who} has just decided on this specimen; look at that, and decide again")
    given = {
        "_line": 1,
        "sha256": decision.sha256,
        CORRECTION: decision.written,
        "species": decision.written if decision.offered else None,
        "recorded": decision.recorded,
        "notes": decision.notes,
        "corrected_by": decision.curator,
    }
    few = dict.fromkeys(("images", "catalogue", "catalogue_rows"), index.related(copies))
    images = images_meant(index, pa.Table.from_pylist([given], GIVEN), **few)
    rejections = [
        {"origin": "rejection", "sha256": sha256, "name": decision.rejected, "certain": True}
        | {"corrected_by": decision.curator, "reviewed": sha256 == decision.sha256}
        for sha256 in sorted({image["sha256"] for image in images} if decision.rejected else ())
    ]
    return [*as_corrections(images, index.contents.known), *rejections, *as_notes(images)]


def rows_of_undo(index: Index, sequence: int, curator: str) -> tuple[list[Row], list[Row]]:
    """The rows that withdraw the decision with that `sequence`, and those that restore what it replaced."""
    withdrawn, restored = [], []
    for row in index.rows(f"FROM decisions WHERE sequence = {int(sequence)}"):
        history = history_of(index, row["sha256"])
        own = [it for it in history if it["origin"] == row["origin"]]
        own = [it for it in own if row["origin"] != "rejection" or it["name"] == row["name"]]
        if any(own[0][column] != row[column] for column in ("written", "notes", "certain", "corrected_by")):
            who = own[0]["corrected_by"] or "someone else"
            raise Overtaken(f"{who} has decided on that specimen since, so it is not undone")
        nothing: dict[str, Row] = {
            "correction": dict.fromkeys([*NAME_COLUMNS, "certain"]) | {"written": UNDO},
            "note": {"notes": ""},
            "rejection": {"certain": False},
        }
        withdrawn.append(row | nothing[row["origin"]] | {"corrected_by": curator, "restored_from": None})
        earlier = next((it for it in own if it["sequence"] < sequence), None)
        if earlier and (earlier["certain"] or earlier["verbatim"] or earlier["notes"]):
            restored.append(earlier | {"restored_from": earlier["restored_from"] or earlier["sequence"]})
    if not withdrawn:
        raise InputError("there is nothing to undo")
    return withdrawn, restored


def heed(index: Index, rows: pa.Table) -> None:
    """Bring the index up to date with decisions that have been stored. Doing so twice changes nothing."""
    hashes = rows["sha256"].to_pylist()
    index.rows(
        f"""INSERT INTO decisions BY NAME FROM fresh
            ANTI JOIN (FROM decisions WHERE {is_among("id", map(id_of, set(hashes)))})
            USING (id, sequence)""",
        fresh=rows.select(LABELS.names).append_column("id", pa.array(map(id_of, hashes), pa.int64())),
    )
    contents = index.contents
    contents.last_sequence = max([contents.last_sequence, *rows["sequence"].to_pylist()])
    touched = sorted(
        {(row["sha256"], row["origin"]) for row in rows.select(["sha256", "origin"]).to_pylist()}
    )
    for sha256, pairs in groupby(touched, itemgetter(0)):
        if (origins := {origin for _, origin in pairs}) != {"note"}:
            _settle(index, sha256, relabel="correction" in origins)


def _settle(index: Index, sha256: str, relabel: bool) -> None:
    history = history_of(index, sha256)
    correction = latest(history, "correction") or {}
    stands = bool(correction.get("verbatim"))
    # A conflict that the index lists was found in spite of every earlier decision.
    settles = stands and (correction["restored_from"] or correction["sequence"]) >= index.contents.read_at
    if relabel and stands:
        index.contents.known.add(filter(None, [correction["name"]]))
        if sources := [copy["source"] for copy in index.copies(sha256) if copy["in_conflict"]]:
            # A copy that had another name is in no conflict once the two agree.
            agreeing = "queue = 'conflicts' AND label = $name AND other IN $sources"
            index.rows(
                f"UPDATE cases SET done = true WHERE {agreeing}", name=correction["name"], sources=sources
            )
    if relabel:
        index.relabel(sha256, correction if stands else None, settles)
    verdicts = {row["name"]: row["certain"] for row in reversed(history) if row["origin"] == "rejection"}
    index.rows(
        """UPDATE cases SET done = CASE queue WHEN 'conflicts' THEN $settles WHEN 'doubts' THEN $stands
                                              ELSE $stands OR $rejected END WHERE id = $id""",
        settles=settles,
        id=id_of(sha256),
        rejected=any(verdicts.values()),
        stands=stands,
    )
