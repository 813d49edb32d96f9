"""From the labels to the classes that a model learns."""

from dataclasses import dataclass, replace
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.taxa import is_family, parse_name
from leafflow_tasks.labels.conflicts import find_conflicts, only_open
from leafflow_tasks.labels.user_columns import stored_column
from leafflow_tasks.store.catalogue import Snapshot
from leafflow_tasks.store.schemas import CATALOGUE
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.rows import rows_matching

Rank = Literal["species", "genus", "family"]
_TAXON = ["name", "species", "genus", "family", "certain"]


@dataclass(frozen=True)
class Selection:
    """How labels become classes and folds. It is part of a model's lineage."""

    collections: list[str]
    rank: Rank = "species"
    synonyms: dict[str, str] | None = None
    hold_out: str | None = None
    min_specimens: int = 3
    seed: int = 0


CLASSED_IMAGES = f"""
    SELECT image.*, label, label_family, sha256 IN (SELECT sha256 FROM conflicts) AS in_conflict
    FROM images image LEFT JOIN classes
    ON {" AND ".join(f"image.{column} IS NOT DISTINCT FROM classes.{column}" for column in _TAXON)}
    WHERE reason IS NULL AND list_contains($names, collection)"""
"""SQL for the usable images of the collections `names`, given their `classes` and open `conflicts`."""


def classes_of(current: Snapshot, selection: Selection) -> pa.Table:
    """Each name that the collections have, with its `label` at the rank and its `label_family`."""
    taxa = current.query(
        f"""SELECT {", ".join(_TAXON)}, count(*) AS uses FROM images
            WHERE list_contains($names, collection) GROUP BY ALL""",
        names=selection.collections,
    )
    # Herbaria differ on Aceraceae or Sapindaceae, but a genus must not be split between two classes.
    families = current.query(
        """SELECT genus, first(family ORDER BY uses DESC, family) AS family
           FROM (SELECT genus, family, sum(uses) AS uses FROM taxa
                 WHERE genus NOT NULL AND family NOT NULL GROUP BY ALL) GROUP BY genus""",
        taxa=taxa,
    )
    family_of = {row["genus"]: row["family"] for row in families.to_pylist()}
    rows = taxa.select(_TAXON).to_pylist()
    for column, asked in {"label": selection, "label_family": replace(selection, rank="family")}.items():
        classes = [
            _class_of(asked, family_of, *map(row.get, _TAXON[:-1])) if row["certain"] else None
            for row in rows
        ]
        taxa = taxa.append_column(column, pa.array(classes, pa.string()))
    return taxa


def labelled_images(workspace: Workspace, current: Snapshot, selection: Selection) -> pa.Table:
    """Every usable image of the collections, with `in_conflict`, `label` at the rank and `label_family`."""
    images = current.query(
        f"""SELECT {", ".join(CATALOGUE.names)}, origin, certain, name, species, genus, family, recorded,
                   specimen, gathering, occurrence_id, catalog_number, in_conflict, label, label_family
            FROM ({CLASSED_IMAGES}) ORDER BY sha256, source""",
        conflicts=only_open(find_conflicts(workspace, current, selection.collections, selection.synonyms)),
        classes=classes_of(current, selection),
        names=selection.collections,
    )
    if not selection.hold_out:
        return images
    values = stored_column(current, selection.collections, selection.hold_out)
    held_out = rows_matching(within_collection(images, "path"), within_collection(values, "path"), values)
    return images.append_column("held_out", pc.utf8_lower(held_out["value"]))


def _class_of(
    selection: Selection,
    family_of: dict[str | None, str],
    name: str | None,
    species: str | None,
    genus: str | None,
    family: str | None,
) -> str | None:
    synonyms = selection.synonyms or {}
    if accepted := synonyms.get(name or "") or synonyms.get(species or ""):
        taxon = parse_name(accepted)
        # A folder's class, such as `Acer`, has no species of its own.
        species, genus = taxon.species or (accepted if species == name else None), taxon.genus
        family = accepted if is_family(accepted) else family
    genus = synonyms.get(genus or "", genus)
    label = {"species": species, "genus": genus, "family": family_of.get(genus, family)}[selection.rank]
    return synonyms.get(label or "", label)


def within_collection(images: pa.Table, column: str) -> pa.Array:
    """A column's values, made distinct between collections."""
    return pc.binary_join_element_wise(images["collection"], images[column], "/").combine_chunks()
