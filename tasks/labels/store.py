"""Brings a collection's stored labels up to date with its folders and its table or archive."""

import posixpath
from dataclasses import dataclass, field

import pyarrow as pa

from leafcore.errors import InputError
from leafcore.taxa import folder_class, is_family, parse_name
from tasks.catalogue import LABELS, NAME_COLUMNS, Snapshot, completed, labels_table
from tasks.collections import Collection
from tasks.labels.image_index import ImageIndex
from tasks.labels.matching import LabelMatch, match_labels
from tasks.storage import stored
from tasks.tables import write_table
from tasks.workspace import Workspace


@dataclass
class LabelSummary:
    """`report` is a table of all that did not match, and `missing_links` a list for a download tool."""

    changed: int = 0
    images_without_row: int = 0
    rows_without_image: int = 0
    problems: list[str] = field(default_factory=list)
    report: str | None = None
    missing_images: int = 0
    missing_links: str | None = None


def read_labels(uri: str, paths: list[str], pattern: str | None) -> LabelMatch:
    try:
        with stored(uri).as_local() as local:
            return match_labels(local, paths, pattern)
    except FileNotFoundError:
        raise InputError(f"{uri}: no such file; check the path given to --labels") from None


def uses_folders(collection: Collection, paths: list[str], match: LabelMatch | None) -> bool:
    """Whether folders name species. Beside a table they may just be batches, such as `2024` or `box 7`."""
    if match is None:
        return True
    tabled = set(match.rows["name"].to_pylist()) | match.names
    if any(folder_class(folder) in tabled for folder in {_folder(path) for path in paths} if folder):
        return True
    return collection.folder_labels and len(match.rows) - match.rows["verbatim"].null_count < len(paths) / 2


def update_labels(
    workspace: Workspace,
    current: Snapshot,
    collection: Collection,
    paths: list[str],
    match: LabelMatch | None,
) -> LabelSummary:
    """Append the labels that differ from the stored ones. Images that a table leaves out keep theirs."""
    constants = {"collection": collection.name, "sequence": current.next_sequence()}
    wanted = [completed(_folder_rows(collection, paths), LABELS, origin="folder", **constants)]
    if match is not None:
        wanted.append(
            completed(match.rows.rename_columns({"image": "path"}), LABELS, origin="table", **constants)
        )
    columns = ", ".join(name for name in LABELS.names if name != "sequence")
    changes = current.query(
        f"""FROM wanted WHERE md5_number(to_json(row({columns}))) NOT IN (
                SELECT md5_number(to_json(row({columns}))) FROM labels WHERE collection = $name)""",
        wanted=pa.concat_tables(wanted),
        name=collection.name,
    )
    labels_table(workspace).append(changes)
    summary = LabelSummary(changed=len(changes["path"].unique()))
    if match is not None:
        _report(workspace, collection, match, summary)
    return summary


def _folder(path: str) -> str:
    return posixpath.basename(posixpath.dirname(path))


def _folder_label(folder: str) -> dict[str, object]:
    """A folder is a class at whatever rank it is written, so `species` is its whole name."""
    if not folder.strip():
        return {}
    name = folder_class(folder)
    higher = {"family": name} if is_family(name) else {"genus": parse_name(name).genus}
    return {"verbatim": folder, "name": name, "species": name, "certain": True, **higher}


def _folder_rows(collection: Collection, paths: list[str]) -> pa.Table:
    folders = pa.array(
        [_folder(path) if collection.folder_labels else "" for path in paths]
    ).dictionary_encode()
    schema = pa.schema(LABELS.field(name) for name in (*NAME_COLUMNS, "certain"))
    classes = pa.Table.from_pylist(
        [_folder_label(folder) for folder in folders.dictionary.to_pylist()], schema
    )
    rows = classes.take(folders.indices).append_column("path", pa.array(paths))
    if collection.pattern and not collection.labels:
        parts = map(ImageIndex(paths, collection.pattern).captured, range(len(paths)))
        # Numbering often starts afresh in each species' folder.
        specimens = [part and f"{_folder(path)}/{part}" for path, part in zip(paths, parts, strict=True)]
        rows = rows.append_column("specimen", pa.array(specimens, pa.string()))
    return rows


def _report(workspace: Workspace, collection: Collection, match: LabelMatch, summary: LabelSummary) -> None:
    summary.images_without_row = len(match.images_without_row)
    summary.rows_without_image = len(match.rows_without_image)
    summary.problems, summary.missing_images = match.problems[:100], len(match.missing_links)
    schema = pa.schema({"problem": pa.string(), "line": pa.int64(), "key": pa.string()})
    findings = pa.concat_tables(
        [
            completed(pa.table({"key": match.problems}), schema, problem="row not used"),
            completed(pa.table({"key": match.images_without_row}), schema, problem="image has no row"),
            completed(match.rows_without_image, schema, problem="row has no image"),
        ]
    )
    report = workspace.root / f"reports/{collection.name}-unmatched.csv"
    links = workspace.root / f"reports/{collection.name}-missing-links.txt"
    with report.writing() as stream:
        write_table(findings, stream, ".csv")
    links.write("".join(f"{link}\n" for link in match.missing_links).encode())
    summary.report, summary.missing_links = report.uri, links.uri
