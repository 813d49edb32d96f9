"""A curator's corrections: labels that outrank every table and folder."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from leafcore.errors import InputError
from leafcore.taxa import folder_class, is_family, parse_name
from leafflow_tasks.labels.known_names import KnownNames
from leafflow_tasks.labels.review_table import CORRECTION, IMAGES_MEANT, UNDO, read_filled
from leafflow_tasks.storage.location import Location
from leafflow_tasks.store.catalogue import Queryable, labels_table, snapshot
from leafflow_tasks.store.schemas import LABELS, NAME_COLUMNS
from leafflow_tasks.store.workspace import Workspace


class RefusedName(InputError):
    """What was written on that `line` is no name."""

    def __init__(self, fault: str, line: int) -> None:
        super().__init__(fault)
        self.line = line


@dataclass(frozen=True)
class Corrected:
    """`new_names` are those that no label had before, so that a slip of the pen shows."""

    corrected: int
    images: int
    notes: int
    new_names: list[str]


def apply_corrections(workspace: Workspace, file: Location) -> Corrected:
    """Store each correction for every image of its specimen. Any fault in the table changes nothing."""
    given = read_filled(file).rows
    if not len(given):
        raise InputError(
            f"{file} has nothing in {CORRECTION}; write the right names there, not in other columns"
        )
    with snapshot(workspace) as current:
        images, known, sequence = images_meant(current, given), KnownNames(current), current.next_sequence()
    if lost := set(given["_line"].to_pylist()) - {image["_line"] for image in images}:
        raise InputError(f"{file}, line {min(lost)}: no such image in the workspace; nothing was changed")
    try:
        labels, noted = as_corrections(images, known), as_notes(images)
    except RefusedName as error:
        raise InputError(f"{file}, line {error.line}: {error}; nothing was changed") from None
    by_content = dict[str, dict[str, Any]]()
    for label in labels:
        if (other := by_content.setdefault(label["sha256"], label))["name"] != label["name"]:
            raise InputError(
                f"{file}: lines {other['_line']} and {label['_line']} name one specimen differently; keep one"
            )
    workspace.upgrade()
    rows = [row | {"sequence": sequence} for row in labels + noted]
    labels_table(workspace).append(pa.Table.from_pylist(rows, LABELS))
    return Corrected(
        corrected=len(given) - given[CORRECTION].null_count,
        images=len({(label["collection"], label["path"]) for label in labels}),
        notes=len(noted),
        new_names=sorted({label["name"] for label in labels if label["name"]} - known.names),
    )


def as_corrections(images: list[dict[str, Any]], known: KnownNames) -> list[dict[str, Any]]:
    """A row of the labels, but for its `sequence`, for each of `images_meant` that has a name written."""
    labels = []
    for image in images:
        if text := image["written"]:
            if text.lower() != UNDO and text != image["listed"] and (fault := known.fault_in(text)):
                raise RefusedName(fault, image["_line"])
            labels.append(image | _named(image, known) | {"origin": "correction", "notes": None})
    return labels


def as_notes(images: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The same for their notes, which belong to the image that the curator saw."""
    seen = {image["sha256"]: image for image in images if image["notes"] is not None and image["reviewed"]}
    return [
        {"origin": "note", **{column: image[column] for column in ("sha256", "notes", "corrected_by")}}
        for image in seen.values()
    ]


def images_meant(current: Queryable, given: pa.Table, **views: pa.Table) -> list[dict[str, Any]]:
    """Each row's image with its copies and its specimen's other views, or as it last was if it is away.

    `overrides` is what the record said when the curator looked, which may be before the last ingest.
    `views` stand in for those of a snapshot.
    """
    return current.rows(
        f"""WITH wanted AS ({IMAGES_MEANT}),
            seen AS (SELECT collection, path, source, sha256, specimen, certain, recorded, determined,
                            {", ".join(NAME_COLUMNS)} FROM images WHERE sha256 NOT NULL),
            named AS (SELECT _line, seen.* FROM wanted JOIN seen USING (sha256)),
            views AS (SELECT _line, seen.* FROM named JOIN seen USING (collection, specimen)
                      WHERE seen.name IS NOT DISTINCT FROM named.name),
            away AS (SELECT DISTINCT ON (_line) _line, collection, path, sha256
                     FROM wanted JOIN catalogue_rows USING (sha256) ANTI JOIN named USING (_line)
                     WHERE collection NOT NULL ORDER BY _line, sequence DESC)
            SELECT meant.* EXCLUDE (recorded), {CORRECTION} AS written, given.species AS listed,
                   notes, corrected_by, wanted.sha256 = meant.sha256 AS reviewed,
                   coalesce(if(meant.recorded IS NOT DISTINCT FROM listed.recorded, given.recorded, NULL),
                            meant.recorded, given.recorded, '') AS overrides
            FROM (FROM named UNION FROM views UNION BY NAME FROM away) meant
            JOIN given USING (_line) JOIN wanted USING (_line)
            LEFT JOIN (SELECT DISTINCT ON (_line) _line, named.recorded FROM named JOIN given USING (_line)
                       ORDER BY _line, named.source = given.source DESC, named.source) listed USING (_line)
            ORDER BY _line, collection, path""",
        given=given,
        **views,
    )


def _named(image: dict[str, Any], known: KnownNames) -> dict[str, Any]:
    """The name columns that change."""
    text, taxon = image["written"], parse_name(image["written"])
    if text.lower() == UNDO:
        return dict.fromkeys([*NAME_COLUMNS, "certain"])
    # Confirming the genus in a review of genera must not cost the species.
    if text == image["listed"] and image["certain"] and text in (image[rank] for rank in NAME_COLUMNS):
        return {}
    # A folder is a class as it is written, so a correction to `Acer` joins the folder of that name.
    folder = folder_class(text) if taxon.certain and folder_class(text) in known.folders else None
    same_genus = taxon.genus and taxon.genus == image["genus"]
    return {
        "verbatim": text,
        "name": folder or taxon.name or None,
        "species": folder or taxon.species,
        "genus": taxon.genus,
        "family": taxon.name if is_family(taxon.name) else image["family"] if same_genus else None,
        "certain": taxon.certain,
    }
