"""The labels that folders give, and the specimens that file names give."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, batched, groupby
from operator import itemgetter
from typing import Any

import pyarrow as pa

from leafcore.name_forms import form_of
from leafcore.taxa import folder_class, is_family, parse_name
from leafflow_tasks.labels.folder_levels import choose_levels, is_species
from leafflow_tasks.labels.image_index import ImageIndex, shared_stem, specimen_names
from leafflow_tasks.storage.spool import PART_ROWS, Spool
from leafflow_tasks.store.catalogue import Snapshot
from leafflow_tasks.store.collections import FolderLabels
from leafflow_tasks.store.schemas import LABELS

_GROUPED = pa.schema({"path": pa.string(), "group": pa.int64(), "class": pa.string(), "number": pa.string()})
_OWN = pa.schema(dict.fromkeys(("path", "specimen", "catalog_number"), pa.string()))
_ADVICE = "give --folder-labels DEPTH, where 1 is the folders directly in the source"


class Folders:
    """`classes` has the class of each folder whose images have one. `remarks` say why others have none.

    `table_names` counts the images that the collection's tables give each name.
    """

    def __init__(self, paths: Iterable[str], setting: FolderLabels, table_names: Mapping[str, int]) -> None:
        self._images_in = Counter(path.rpartition("/")[0] for path in paths)
        levels, images = choose_levels(self._images_in, setting), self._images_in.total()
        self._written = levels.classes
        self.classes = {folder: folder_class(name) for folder, name in levels.classes.items()}
        self.remarks: list[str] = []
        if setting == "auto" and self.classes and not self._agree_with(table_names, images):
            self.remarks.append(
                f"Folders such as {min(self._written.values())!r} are not labels, as the table has other "
                f"names; if they are, {_ADVICE}."
            )
            self._written, self.classes = {}, {}
        elif setting != "off" and 2 * sum(table_names.values()) < images:
            self.remarks += self._explain(levels.unclear, setting)

    def rows(self, current: Snapshot, paths: Iterable[str], pattern: str | None) -> Iterator[pa.Table]:
        """LABELS rows for the same `paths`. An image with no class may still be a view of a specimen."""
        # Numbering often starts afresh in each species' folder, and is then no catalogue's.
        parts = current.parts(
            """SELECT "group", path, number, if(shared, NULL, number) AS own FROM grouped LEFT JOIN (
                   SELECT number, min(hash(class)) != max(hash(class)) AS shared FROM grouped GROUP BY number
               ) USING (number) ORDER BY 1""",
            grouped=Spool(_GROUPED, self._grouped(paths, pattern)),
        )
        images = (row for part in parts for row in zip(*part.to_pydict().values(), strict=True))
        rows: list[tuple[str, str | None, str | None]] = []
        labels: list[dict[str, Any]] = []
        owners: list[int] = []
        for _, group in groupby(images, itemgetter(0)):
            _, inside, numbers, catalogued = zip(*group, strict=True)
            written = self._written.get(inside[0].rpartition("/")[0], "")
            views = Counter(names := specimen_names(inside))
            for path, name, number, own in zip(inside, names, numbers, catalogued, strict=True):
                rows.append(
                    (path, f"{written}/{number}" if number else name if views[name] > 1 else None, own)
                )
            owners += [len(labels)] * len(inside)
            labels.append(_label(written) if written else {})
            if len(rows) >= PART_ROWS:
                yield _as_labels(rows, labels, owners)
                rows, labels, owners = [], [], []
        if rows:
            yield _as_labels(rows, labels, owners)

    def _grouped(self, paths: Iterable[str], pattern: str | None) -> Iterator[pa.Table]:
        """A group is a folder or, of a large one, a share that has all the views of its specimens."""
        number_in = ImageIndex([], pattern).number_in

        def row(path: str) -> tuple[str, int, str, str | None]:
            folder = path.rpartition("/")[0]
            shares = 1 + self._images_in[folder] // PART_ROWS
            share = hash(shared_stem(path)) % shares if shares > 1 else 0
            return path, firsts[folder] + share, self.classes.get(folder, ""), number_in(path) or None

        firsts = dict(zip(self._images_in, accumulate(self._images_in.values(), initial=0), strict=False))
        for rows in batched(map(row, paths), PART_ROWS, strict=False):
            yield pa.table(list(zip(*rows, strict=True)), schema=_GROUPED)

    def _agree_with(self, table_names: Mapping[str, int], images: int) -> bool:
        """Beside a table, folders may be families, genera or countries. A short table only amends them."""
        classes, named = set(self.classes.values()), sum(table_names.values())
        if 4 * named < images or 2 * sum(table_names.get(name, 0) for name in classes) > named:
            return True
        written = set(self._written.values())
        if 2 * sum(is_species(name, last=False) for name in written) > len(written):
            return True
        [(usual, _)] = Counter(map(form_of, sorted(classes))).most_common(1)
        alike = sum(count for name, count in table_names.items() if form_of(name) == usual)
        return 2 * named <= images and 2 * alike >= named

    def _explain(self, unclear: Mapping[str, list[str]], setting: FolderLabels) -> Iterator[str]:
        if unclear:
            folder, images = min(unclear), sum(self._images_in[folder] for folder in unclear)
            yield (
                f"{images:,} images have no label, as it is unclear which folder names them: "
                f"{' or '.join(map(repr, unclear[folder]))} in {folder}; {_ADVICE}."
            )
        if others := self._images_in.keys() - self.classes.keys() - unclear.keys() - {""}:
            images = sum(self._images_in[folder] for folder in others)
            advice = "see --folder-labels" if setting == "auto" else f"--folder-labels is {setting}"
            yield f"{images:,} images are in folders that name no plant, such as {min(others)}; {advice}."


def _as_labels(
    rows: list[tuple[str, str | None, str | None]], labels: list[dict[str, Any]], owners: list[int]
) -> pa.Table:
    """`owners` has each row's position in `labels`."""
    part = pa.Table.from_pylist(labels, LABELS).drop_columns(_OWN.names).take(owners)
    for column, values in zip(_OWN, zip(*rows, strict=True), strict=True):
        part = part.append_column(column, pa.array(values, column.type))
    return part


def _label(folder: str) -> dict[str, Any]:
    """A folder is a class at whatever rank it is written, so `species` is its whole name."""
    name, taxon = folder_class(folder), parse_name(folder)
    if not taxon.certain:
        return {"verbatim": folder, **vars(taxon)}
    higher = {"family": name} if is_family(name) else {"genus": parse_name(name).genus}
    return {"verbatim": folder, "name": name, "species": name, "certain": True, **higher}
