"""The headers that label tables and archives use, most telling first."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from leafflow_tasks.tables.delimited import Block
from leafflow_tasks.tables.reading import Aliases, find_columns

SCIENTIFIC_NAME = (
    "scientificName",
    "sciname",
    "taxon",
    "taxon name",
    "species name",
    "latin name",
    "botanical name",
    "binomial",
    "full name",
    "current name",
    "determination",
    "identification",
)

COLUMNS: Aliases = {
    "file": (
        *("path", "file path", "relative path", "image path", "file name", "image file name", "image file"),
        *("image name", "image", "img", "photo", "picture", "scan", "image id"),
    ),
    # leafflow's own exports name the image here, but in other tables it is seldom a file.
    "source": (),
    "associated_media": ("image url", "url", "accessURI", "media"),
    "catalog_number": (
        *("catalogue number", "catalog no", "catalogue no", "cat no", "catalog", "catalogue"),
        *("accession number", "accession no", "accession", "sheet number", "herbarium number"),
    ),
    "barcode": ("barcode number", "specimen barcode"),
    "other_catalog_numbers": (),
    "specimen": ("specimen id", "specimen number", "voucher", "individual", "plant id", "tree id"),
    "occurrence_id": (),
    "gbif_id": (),
    "id": ("occid",),
    "scientific_name": SCIENTIFIC_NAME,
    "verbatim_name": ("verbatimScientificName",),
    "accepted_name": ("acceptedScientificName",),
    "taxon_key": ("speciesKey",),
    "species": (),
    "genus": (),
    "specific_epithet": ("epithet",),
    "infraspecific_epithet": (),
    "family": (),
    "label": ("class", "class name", "category", "name", "common name", "vernacularName"),
    "authorship": ("scientificNameAuthorship", "author", "authors", "authority"),
    "taxon_rank": ("rank",),
    "verbatim_taxon_rank": (),
    "qualifier": ("identificationQualifier", "cf"),
    "identified_by": ("determined by", "det by", "determiner"),
    "date_identified": ("date determined", "det date", "determination date"),
    "collector": ("recordedBy", "collectors", "collected by", "collector name", "leg"),
    "collector_number": ("recordNumber", "collector no", "collection number", "coll no", "fieldNumber"),
    "institution": ("institutionCode", "herbarium", "herbarium code", "ownerInstitutionCode"),
    "licence": ("license", "image licence", "image license", "rights"),
}


def other_names(column: str) -> tuple[str, ...]:
    """The headers that mean the same as one that a user names, starting with it."""
    keys = list(find_columns([column], COLUMNS))
    if keys == ["specimen"]:
        keys += ["catalog_number", "barcode"]
    return (column, *(name for key in keys for name in (key, *COLUMNS[key]))) if column else ()


@dataclass(frozen=True)
class Cells:
    """A block's columns by key. One that the table lacks is all empty."""

    block: Block
    positions: Mapping[str, int]

    def column(self, key: str) -> pa.Array:
        if key in self.positions:
            return self.block.columns[self.positions[key]]
        return pa.repeat("", len(self.block.lines))

    def texts(self, key: str) -> list[str]:
        return self.column(key).to_pylist() if key in self.positions else [""] * len(self.block.lines)
