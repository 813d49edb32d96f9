"""A curator's corrections: labels that outrank every table and folder."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from leafcore.errors import InputError
from leafcore.taxa import folder_class, is_family, is_placeholder, parse_name
from leafflow_tasks.storage.location import Location
from leafflow_tasks.store.catalogue import Snapshot, labels_table, snapshot
from leafflow_tasks.store.schemas import LABELS, NAME_COLUMNS
from leafflow_tasks.store.workspace import Workspace
from leafflow_tasks.tables.reading import read_table

CORRECTION = "corrected_species"
UNDO = "undo"
_HEADERS = {CORRECTION: ("correction", "corrected name"), "source": (), "sha256": (), "species": ()}
_GIVEN = pa.schema(dict.fromkeys(_HEADERS, pa.string()) | {"_line": pa.int64()})


@dataclass(frozen=True)
class Corrected:
    """`new_names` are those that no label had before, so that a slip of the pen shows."""

    corrected: int
    images: int
    new_names: list[str]


def read_corrections(file: Location) -> pa.Table:
    """The rows of a review table in which the curator has written."""
    with file.as_local() as path:
        table = read_table(path, _HEADERS)
    if CORRECTION not in table.column_names or not {"source", "sha256"} & set(table.column_names):
        raise InputError(
            f"{file} needs the columns source and {CORRECTION}; start from `leafflow review`'s table"
        )
    rows = [
        row for row in table.to_pylist() if "?" in (text := row[CORRECTION] or "") or not is_placeholder(text)
    ]
    if not rows:
        raise InputError(
            f"{file} has nothing in {CORRECTION}; write the right names there, not in other columns"
        )
    return pa.Table.from_pylist(rows, _GIVEN)


def apply_corrections(workspace: Workspace, file: Location) -> Corrected:
    """Store each correction for every image of its specimen. Any fault in the table changes nothing."""
    given = read_corrections(file)
    with snapshot(workspace) as current:
        images, sequence = _images_meant(current, given), current.next_sequence()
        known = current.query("SELECT DISTINCT name, species, genus, family, origin FROM labels").to_pylist()
    if lost := set(given["_line"].to_pylist()) - {image["_line"] for image in images}:
        raise InputError(f"{file}, line {min(lost)}: no such image in the workspace; nothing was changed")
    names = {row[rank] for row in known for rank in NAME_COLUMNS[1:]}
    folders = {row["name"] for row in known if row["origin"] == "folder"}
    labels: dict[tuple[str, str], dict[str, Any]] = {}
    for image in images:
        text, line = image["text"], image["_line"]
        label = image | _named(image, folders) | {"origin": "correction", "sequence": sequence}
        if label["certain"] and label["name"] not in names and (text.isalpha() or text.isdigit()):
            raise InputError(
                f"{file}, line {line}: no label has the name {text!r}; write the label again to confirm it, "
                f"or a new genus as '{text.title()} sp.'"
            )
        if (other := labels.setdefault((image["collection"], image["path"]), label))["name"] != label["name"]:
            raise InputError(
                f"{file}: lines {other['_line']} and {line} name one specimen differently; keep one"
            )
    labels_table(workspace).append(pa.Table.from_pylist(list(labels.values()), LABELS))
    new_names = {label["name"] for label in labels.values()} - names - {None}
    return Corrected(len(given), len(labels), sorted(new_names))


def check_applied(workspace: Workspace, file: Location) -> None:
    """Raise InputError if replacing this file would lose a curator's work."""
    try:
        given = read_corrections(file)
    except InputError, FileNotFoundError:
        return
    with snapshot(workspace) as current:
        images = _images_meant(current, given)
    if any(image["origin"] != "correction" and image["text"].lower() != UNDO for image in images):
        raise InputError(
            f"{file} holds corrections that are not stored yet; --apply it, or give another --output"
        )


def _images_meant(current: Snapshot, given: pa.Table) -> list[dict[str, Any]]:
    """Each row's image, found by its hash if it has moved, with its copies and its specimen's other views."""
    rows: list[dict[str, Any]] = current.query(
        f"""WITH seen AS (SELECT collection, path, source, sha256, specimen, origin, certain,
                                 {", ".join(NAME_COLUMNS)} FROM images WHERE sha256 NOT NULL),
            named AS (SELECT _line, seen.* FROM given LEFT JOIN seen listed USING (source)
                      JOIN seen ON seen.sha256 = coalesce(listed.sha256, lower(given.sha256))),
            views AS (SELECT _line, seen.* FROM named JOIN seen USING (collection, specimen)
                      WHERE seen.name IS NOT DISTINCT FROM named.name)
            SELECT meant.* EXCLUDE (specimen), {CORRECTION} AS text, given.species AS listed
            FROM (FROM named UNION FROM views) meant JOIN given USING (_line) ORDER BY _line""",
        given=given,
    ).to_pylist()
    return rows


def _named(image: dict[str, Any], folders: set[str]) -> dict[str, Any]:
    """The name columns that change."""
    text, taxon = image["text"], parse_name(image["text"])
    if text.lower() == UNDO:
        return dict.fromkeys([*NAME_COLUMNS, "certain"])
    # Confirming the genus in a review of genera must not cost the species.
    if text == image["listed"] and image["certain"] and text in (image[rank] for rank in NAME_COLUMNS):
        return {}
    # A folder is a class as it is written, so a correction to `Acer` joins the folder of that name.
    folder = folder_class(text) if taxon.certain and folder_class(text) in folders else None
    same_genus = taxon.genus and taxon.genus == image["genus"]
    return {
        "verbatim": text,
        "name": folder or taxon.name or None,
        "species": folder or taxon.species,
        "genus": taxon.genus,
        "family": taxon.name if is_family(taxon.name) else image["family"] if same_genus else None,
        "certain": taxon.certain,
    }
