"""Combines the answers for several leaves of one tree or specimen, and adds what a species table says."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from leafcore.errors import InputError
from leafcore.model.answers import Identification, combine
from leafflow_tasks.labels.image_index import ImageIndex
from leafflow_tasks.labels.species_info import read_species_info
from leafflow_tasks.labels.tables import read_column
from leafflow_tasks.storage.uris import locate
from leafflow_tasks.store.answers import as_rows, from_row

_ADDED = pa.schema({"images": pa.list_(pa.string()), "agreeing": pa.int64(), "plants_of_species": pa.int64()})


def plants_of(
    sources: Sequence[str], group_by: str, pattern: str | None, table: str | None
) -> list[str | None]:
    """Each image's plant: its folder, what `pattern` takes from its name, or a column of `table`.

    It is None for an image that the pattern or the table does not cover.
    """
    plants: list[str | None]
    if table is not None:
        plants = read_column(table, list(sources), pattern, group_by)
    elif group_by == "folder":
        plants = [posixpath.dirname(source) or "." for source in sources]
    elif group_by == "pattern" and pattern:
        plants = list(map(ImageIndex(sources, pattern).captured, range(len(sources))))
    else:
        raise InputError(
            "--group-by takes `folder`, `pattern` with --pattern, or a column with --labels TABLE"
        )
    if not any(plants):
        raise InputError(f"--group-by {group_by} fits none of the images, such as {sources[0]}")
    return plants


def per_plant(answers: pa.Table, plants: Sequence[str | None], top: int, keep_known: float) -> pa.Table:
    """An ANSWER row per plant, with its `images`, how many of them are `agreeing`, and `plants_of_species`.

    An image of no plant stands alone, with the flag `ungrouped`.
    """
    leaves: dict[str, list[Identification]] = {}
    for leaf, plant in zip(map(from_row, answers.to_pylist()), plants, strict=True):
        flagged = leaf if plant else replace(leaf, flags=[*leaf.flags, "ungrouped"])
        leaves.setdefault(plant or leaf.source, []).append(flagged)
    combined = [_answer(plant, its_leaves, top, keep_known) for plant, its_leaves in leaves.items()]
    counts = Counter(answer.species for answer in combined)
    added = [
        {
            "images": [leaf.source for leaf in its_leaves],
            "agreeing": answer.species and sum(leaf.species == answer.species for leaf in its_leaves),
            "plants_of_species": answer.species and counts[answer.species],
        }
        for answer, its_leaves in zip(combined, leaves.values(), strict=True)
    ]
    table = as_rows(combined)
    for column, values in zip(_ADDED, pa.Table.from_pylist(added, _ADDED).columns, strict=True):
        table = table.append_column(column, values)
    return table


def with_species_info(answers: pa.Table, table: str) -> pa.Table:
    """Add the struct column `info`, which is null for a species that the table lacks."""
    with locate(table).as_local() as path:
        known = read_species_info(path)
    kind = pa.struct(dict.fromkeys((column for facts in known.values() for column in facts), pa.string()))
    if not kind.num_fields:
        raise InputError(f"{table} has no column besides the species' names")
    return answers.append_column(
        "info", pa.array([known.get(name) for name in answers["species"].to_pylist()], kind)
    )


def _answer(plant: str, leaves: Sequence[Identification], top: int, keep_known: float) -> Identification:
    answer = combine(plant, leaves, keep_known)
    partly_failed = answer.status != "failed" and any(leaf.status == "failed" for leaf in leaves)
    return replace(answer, top=answer.top[:top], flags=answer.flags + ["some_images_failed"] * partly_failed)
