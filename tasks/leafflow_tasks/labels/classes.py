"""From the labels to the classes that a model learns."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from leafcore.taxa import is_family, parse_name
from leafflow_tasks.labels.conflicts import find_conflicts, only_open
from leafflow_tasks.labels.user_columns import stored_column
from leafflow_tasks.store.catalogue import Snapshot
from leafflow_tasks.store.schemas import CATALOGUE
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.rows import positions_in, rows_matching

Rank = Literal["species", "genus", "family"]


@dataclass(frozen=True)
class Selection:
    """How labels become classes and folds. It is part of a model's lineage."""

    collections: list[str]
    rank: Rank = "species"
    synonyms: dict[str, str] | None = None
    hold_out: str | None = None
    min_specimens: int = 3
    seed: int = 0


def labelled_images(workspace: Workspace, current: Snapshot, selection: Selection) -> pa.Table:
    """Every usable image of the collections, with `in_conflict`, `label` at the rank and `label_family`."""
    images = current.query(
        f"""SELECT {", ".join(CATALOGUE.names)}, origin, certain, name, species, genus, family, recorded,
                   specimen, gathering, occurrence_id, catalog_number,
                   sha256 IN (SELECT sha256 FROM conflicts) AS in_conflict
            FROM images WHERE reason IS NULL AND list_contains($names, collection) ORDER BY sha256, source""",
        conflicts=only_open(find_conflicts(workspace, current, selection.collections, selection.synonyms)),
        names=selection.collections,
    )
    # Herbaria differ on Aceraceae or Sapindaceae, but a genus must not be split between two classes.
    families = current.query(
        """SELECT genus, first(family ORDER BY uses DESC, family) AS family
           FROM (SELECT genus, family, count(*) AS uses FROM images
                 WHERE genus NOT NULL AND family NOT NULL AND list_contains($names, collection) GROUP BY ALL)
           GROUP BY genus""",
        names=selection.collections,
    )
    family_of = {row["genus"]: row["family"] for row in families.to_pylist()}
    ranks = ["name", "species", "genus", "family", "certain"]
    # A million images have only thousands of names.
    joined = pc.binary_join_element_wise(
        *(images[rank].cast(pa.string()).fill_null("\1") for rank in ranks), "\0"
    )
    _, first, taxon_of = np.unique(
        positions_in(joined, joined.unique()), return_index=True, return_inverse=True
    )
    taxa = [list(taxon.values()) for taxon in images.select(ranks).take(first).to_pylist()]
    for column, asked in {"label": selection, "label_family": replace(selection, rank="family")}.items():
        classes = [_class_of(asked, family_of, *taxon[:4]) if taxon[4] else None for taxon in taxa]
        images = images.append_column(column, pa.array(classes, pa.string()).take(taxon_of))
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
