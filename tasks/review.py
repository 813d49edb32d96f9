"""Labels that a model doubts, and the corrections that a curator hands back."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import InputError
from leafcore.model import Model
from leafcore.taxa import folder_class, is_family, parse_name
from tasks.catalogue import LABELS, labels_table, snapshot
from tasks.exports import writing
from tasks.features import FeatureStore, key_array
from tasks.registry import Version
from tasks.reports.answers import SHOWN, review_page
from tasks.storage import Location, locate
from tasks.tables import read_table, write_table
from tasks.workspace import Workspace

_CORRECTION = "corrected_species"
_HEADERS = {_CORRECTION: ("correction", "corrected name"), "source": (), "sha256": ()}
_SIMILAR = 3


def write_review(
    workspace: Workspace, version: Version, limit: int | None, output: str | None
) -> dict[str, Any]:
    """Write the page and the table. Without a `limit`: every label less likely than not, and at least 5%."""
    ranked = _by_doubt(workspace, version)
    doubted = len(ranked.filter(pc.field("label_probability") < 0.5))
    rows = ranked[: limit or max(doubted, -(-len(ranked) // 20))]
    report = workspace.new_report(f"review-{version.name}")
    table = locate(output).uri if output else report.uri.removesuffix(".html") + ".csv"
    with writing(table) as (stream, suffix):
        write_table(rows.drop_columns("key"), stream, suffix)
    similar = _similar_images(workspace, version.load(), rows[:SHOWN])
    shown = [row | {"similar": likes} for row, likes in zip(rows[:SHOWN].to_pylist(), similar, strict=True)]
    report.write(review_page(version, shown, len(rows), table))
    images = rows.drop_columns(["key", _CORRECTION]).to_pylist()
    return {"doubted": doubted, "report": report.uri, "table": table, "images": images}


def _by_doubt(workspace: Workspace, version: Version) -> pa.Table:
    """Training images by the out-of-fold probability of their label, less those that a curator has settled."""
    with snapshot(workspace) as current:
        return current.query(
            f"""SELECT images.source, catalog_number, occurrence_id, label AS species,
                       CASE WHEN predicted = label THEN second ELSE predicted END AS suggested,
                       label_probability, NULL::VARCHAR AS {_CORRECTION}, sha256, manifest.key
                FROM manifest JOIN images USING (sha256) WHERE origin != 'correction'
                QUALIFY row_number() OVER (PARTITION BY sha256 ORDER BY images.source = manifest.source DESC) = 1
                ORDER BY label_probability, confidence DESC, images.source""",
            manifest=version.manifest(),
        )


def _similar_images(workspace: Workspace, model: Model, rows: pa.Table) -> list[list[dict[str, Any]]]:
    """For each row, the most similar other training images."""
    store, keys = FeatureStore(workspace, model.recipe), key_array(rows["key"])
    found = (
        model.most_similar(store.read_matrix(store.files_holding(keys), keys), _SIMILAR + 1)
        if len(rows)
        else []
    )
    return [
        [vars(like) for like in likes if like.source != source][:_SIMILAR]
        for source, likes in zip(rows["source"].to_pylist(), found, strict=True)
    ]


def apply_corrections(workspace: Workspace, file: Location) -> int:
    """Store the filled cells of a review table as labels that outrank all others. Returns how many."""
    with file.as_local() as path:
        table = read_table(path, _HEADERS)
    if _CORRECTION not in table.column_names or not {"source", "sha256"} & set(table.column_names):
        raise InputError(
            f"{file} needs the columns source and {_CORRECTION}; start from `leafflow review`'s table"
        )
    filled = [row for row in table.to_pylist() if row[_CORRECTION]]
    if not filled:
        raise InputError(
            f"{file} has nothing in {_CORRECTION}; write the right names there, not in other columns"
        )
    given = pa.schema(
        {"source": pa.string(), "sha256": pa.string(), _CORRECTION: pa.string(), "_line": pa.int64()}
    )
    with snapshot(workspace) as current:
        matched = current.query(
            f"""SELECT collection, path, images.sha256, family, genus, {_CORRECTION} AS text, _line
                FROM images, (SELECT given.* REPLACE (coalesce(named.sha256, lower(given.sha256)) AS sha256)
                              FROM given LEFT JOIN images named USING (source)) given
                WHERE images.sha256 = given.sha256""",
            given=pa.Table.from_pylist(filled, given),
        ).to_pylist()
        genera = current.query("SELECT genus, mode(family) FROM images WHERE family NOT NULL GROUP BY genus")
        classes = set(
            current.query("SELECT DISTINCT name FROM labels WHERE origin = 'folder'")[0].to_pylist()
        )
        sequence = current.next_sequence()
    if lost := sorted({row["_line"] for row in filled} - {row["_line"] for row in matched}):
        raise InputError(f"{file}, line {lost[0]}: no such image in the workspace; nothing was changed")
    families = dict(zip(*(column.to_pylist() for column in genera.columns), strict=True))
    labels: dict[tuple[str, str], dict[str, Any]] = {}
    for row in matched:
        label = row | _named(row["text"], classes, families) | {"origin": "correction", "sequence": sequence}
        if (other := labels.setdefault((row["collection"], row["path"]), label))["name"] != label["name"]:
            raise InputError(
                f"{file}: lines {other['_line']} and {row['_line']} name one image differently; keep one"
            )
    labels_table(workspace).append(pa.Table.from_pylist(list(labels.values()), LABELS))
    return len(filled)


def _named(text: str, folder_classes: set[str], families: dict[str | None, str]) -> dict[str, Any]:
    taxon = parse_name(text)
    # A folder is a class as it is written, so a correction to `Acer` joins the folder of that name.
    as_folder = folder_class(text) if taxon.certain and folder_class(text) in folder_classes else None
    return {
        "verbatim": text,
        "name": as_folder or taxon.name or None,
        "species": as_folder or taxon.species,
        "genus": None if is_family(taxon.name) else taxon.genus,
        "family": taxon.name if is_family(taxon.name) else families.get(taxon.genus),
        "certain": taxon.certain,
    }
