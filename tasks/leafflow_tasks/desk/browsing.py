"""Finding specimens in the index: by filter, by name, and in the queues of a review."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from heapq import nsmallest
from typing import Literal, get_args

from leafflow_tasks.desk.index import Index, Row

type Queue = Literal["conflicts", "doubts", "answers"]

QUEUES: tuple[Queue, ...] = get_args(Queue.__value__)
SHOWN_COLUMNS = (
    *("position", "sha256", "key_id", "plant", "collection", "path", "source", "catalog_number"),
    *("name", "species", "genus", "family", "certain", "status", "reason", "mask"),
)
_MOST_WORDS = 6
_COMPLETIONS = 10


@dataclass(frozen=True)
class Filters:
    """What is empty lets all through. Each word of `search` must be in a name, a number or the path."""

    search: str = ""
    collection: str = ""
    species: str = ""
    status: str = ""
    flag: str = ""


def browse(index: Index, filters: Filters, start: int, count: int) -> tuple[int, list[Row]]:
    """How many specimens pass, and `count` of them from `start` on."""
    conditions = {
        "collection": "collection = $collection",
        "species": "lower(trim($species)) IN (lower(name), lower(species), lower(genus), lower(family))",
        "status": "status = $status",
        "flag": "contains(flags, ' ' || $flag || ' ')",
    }
    values = {name: value for name in conditions if (value := getattr(filters, name))}
    wanted = [conditions[name] for name in values]
    for number, word in enumerate(filters.search.split()[:_MOST_WORDS]):
        values[f"word{number}"], plain = word, f"strip_accents(lower($word{number}))"
        wanted.append(f"(contains(words, {plain}) OR contains(plain_name, {plain}))")
    found = index.query(f"SELECT position FROM specimens WHERE {' AND '.join(wanted) or 'true'}", **values)
    return len(found), index.at(
        found["position"][start : start + count].to_pylist(), SHOWN_COLUMNS
    ).to_pylist()


def at_sources(index: Index, sources: Iterable[str]) -> dict[str, Row]:
    """Those of the files that are in the catalogue."""
    found = index.query("SELECT position FROM specimens WHERE source IN $sources", sources=[*sources, ""])
    return {row["source"]: row for row in index.at(found[0].to_pylist(), SHOWN_COLUMNS).to_pylist()}


def count_collections(index: Index) -> list[Row]:
    """With the number of files that the last ingest to change anything has `changed`, and `changed_at`."""
    counted = index.rows(
        """SELECT collection, count(*) AS images, count(*) FILTER (status = 'failed') AS failed,
                  count(*) FILTER (status = 'undetermined') AS undetermined, count(DISTINCT name) AS species,
                  max(sequence) AS changed_at FROM specimens GROUP BY collection"""
    )
    last = index.rows(
        """SELECT collection, sequence, count(*) AS changed FROM specimens
           WHERE sequence IN $last GROUP BY ALL""",
        last=[0, *(row["changed_at"] for row in counted)],
    )
    changed = {(row["collection"], row["sequence"]): row["changed"] for row in last}
    by_name = {
        row["collection"]: row | {"changed": changed[row["collection"], row["changed_at"]]} for row in counted
    }
    empty = dict.fromkeys(("images", "failed", "undetermined", "species", "changed", "changed_at"), 0)
    return [by_name.get(name, {"collection": name} | empty) for name in index.contents.collections]


def count_open(index: Index) -> dict[Queue, int]:
    counted = index.rows("SELECT queue, count(*) AS cases FROM cases WHERE NOT done GROUP BY queue")
    return dict.fromkeys(QUEUES, 0) | {row["queue"]: row["cases"] for row in counted}


def next_case(
    index: Index, queue: Queue, beyond: tuple[float, int] | None, backwards: bool = False
) -> Row | None:
    """The open case that follows that `rank` and `id`, going round at the end."""
    sign, edge = ("<", "max") if backwards else (">", "min")
    rank, number = beyond or (-1.0, 0)
    [found] = index.rows(
        f"""SELECT coalesce({edge}(position) FILTER (rank {sign} $rank OR (rank = $rank AND id {sign} $id)),
                            {edge}(position)) AS position FROM cases WHERE queue = $queue AND NOT done""",
        queue=queue,
        rank=rank,
        id=number,
    )
    if found["position"] is None:
        return None
    return index.rows(f"FROM cases WHERE position = {found['position']}")[0]


def complete(names: Iterable[str], typed: str) -> list[str]:
    """The names whose words begin as those `typed` do, in that order. Those that begin so come first.

    >>> complete(["Viola arcuata", "Viola acuminata", "Arctium lappa", "Acer"], "v. ar")
    ['Viola arcuata']
    >>> complete(["Viola arcuata", "Arctium lappa"], "arc")
    ['Arctium lappa', 'Viola arcuata']
    """
    if not (words := [re.escape(word) for word in re.findall(r"[^\s.]+", typed)[:_MOST_WORDS]]):
        return []
    pattern = re.compile(r"(?<!\w)" + r"\S*+ (?:\S++ )*?".join(words), re.IGNORECASE)
    found = ((match.start(), name) for name in names if (match := pattern.search(name)))
    return [name for _, name in nsmallest(_COMPLETIONS, found)]
