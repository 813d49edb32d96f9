"""The labels that folders give, and the specimens that file names give."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from leafcore.taxa import folder_class, is_family, parse_name
from leafflow_tasks.labels.image_index import ImageIndex, specimen_names
from leafflow_tasks.store.schemas import LABELS

_PART_ROWS = 50_000
_OWN = pa.schema(dict.fromkeys(("path", "specimen", "catalog_number"), pa.string()))


def folder_classes(paths: list[str]) -> pa.Array:
    names = {_name(folder) for folder in _by_folder(paths)}
    return pa.array([folder_class(name) for name in names if name.strip()], pa.string())


def folder_rows(paths: list[str], pattern: str | None) -> Iterator[pa.Table]:
    """LABELS rows, a part at a time."""
    folders, number_in = _by_folder(paths), ImageIndex([], pattern).number_in
    # Numbering often starts afresh in each species' folder, and is then no catalogue's.
    spread = Counter(n for inside in folders.values() if pattern for n in set(map(number_in, inside)))
    rows: list[tuple[str, str | None, str | None]] = []
    labels: list[dict[str, Any]] = []
    owners: list[int] = []
    for folder, inside in folders.items():
        views = Counter(names := specimen_names(inside))
        for path, name in zip(inside, names, strict=True):
            if pattern and (number := number_in(path)):
                rows.append((path, f"{_name(folder)}/{number}", number if spread[number] == 1 else None))
            else:
                rows.append((path, name if views[name] > 1 else None, None))
        owners += [len(labels)] * len(inside)
        labels.append(_label(_name(folder)))
        if len(rows) >= _PART_ROWS or folder == next(reversed(folders)):
            part = pa.Table.from_pylist(labels, LABELS).drop_columns(_OWN.names).take(owners)
            for column, values in zip(_OWN, zip(*rows, strict=True), strict=True):
                part = part.append_column(column, pa.array(values, column.type))
            yield part
            rows, labels, owners = [], [], []


def _by_folder(paths: list[str]) -> dict[str, list[str]]:
    folders = defaultdict(list)
    for path in paths:
        folders[path.rpartition("/")[0]].append(path)
    return folders


def _name(folder: str) -> str:
    return folder.rpartition("/")[2]


def _label(folder: str) -> dict[str, Any]:
    """A folder is a class at whatever rank it is written, so `species` is its whole name."""
    if not folder.strip():
        return {}
    name = folder_class(folder)
    higher = {"family": name} if is_family(name) else {"genus": parse_name(name).genus}
    return {"verbatim": folder, "name": name, "species": name, "certain": True, **higher}
