"""Combines the answers for several leaves of one tree or specimen, and adds what a species table says."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from leafcore.errors import InputError
from leafcore.model import combine
from tasks.answers import as_rows, from_row
from tasks.labels.image_index import ImageIndex
from tasks.labels.species_info import read_species_info
from tasks.labels.store import read_labels
from tasks.labels.user_columns import column_values
from tasks.storage import locate


def plants_of(sources: Sequence[str], group_by: str, pattern: str | None, table: str | None) -> list[str]:
    """The plant that each image shows: its folder, what `pattern` takes from its name, or a column of `table`.

    An image that the pattern or the table does not cover stands alone.
    """
    if table is not None:
        plants = _from_table(sources, group_by, pattern, table)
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
    return [plant or source for plant, source in zip(plants, sources, strict=True)]


def per_plant(answers: pa.Table, plants: Sequence[str], top: int, keep_known: float) -> pa.Table:
    """An ANSWER row per plant, with its `images` and the number of `plants_of_species`."""
    leaves: dict[str, list[int]] = {}
    for row, plant in enumerate(plants):
        leaves.setdefault(plant, []).append(row)
    each = [from_row(row) for row in answers.to_pylist()]
    combined = [combine(plant, [each[row] for row in rows], keep_known) for plant, rows in leaves.items()]
    counts = Counter(answer.species for answer in combined if answer.species)
    table = as_rows([replace(answer, top=answer.top[:top]) for answer in combined])
    table = table.append_column(
        "images", pa.array([[each[row].source for row in rows] for rows in leaves.values()])
    )
    return table.append_column(
        "plants_of_species", pa.array([counts.get(a.species or "") for a in combined], pa.int64())
    )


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


def _from_table(sources: Sequence[str], column: str, pattern: str | None, table: str) -> list[str | None]:
    rows = read_labels(locate(table).uri, list(sources), pattern).rows
    by_image = dict(zip(rows["image"].to_pylist(), column_values(rows, column), strict=True))
    return [by_image.get(source) for source in sources]
