"""The labels that folders give, and the specimens that file names give."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from leafcore.name_forms import form_of
from leafcore.taxa import folder_class, is_family, parse_name
from leafflow_tasks.labels.folder_levels import choose_levels, is_species
from leafflow_tasks.labels.image_index import ImageIndex, specimen_names
from leafflow_tasks.store.collections import FolderLabels
from leafflow_tasks.store.schemas import LABELS

_PART_ROWS = 50_000
_OWN = pa.schema(dict.fromkeys(("path", "specimen", "catalog_number"), pa.string()))
_ADVICE = "give --folder-labels DEPTH, where 1 is the folders directly in the source"


class Folders:
    """`classes` has the class of each folder whose images have one. `remarks` say why others have none.

    `table_names` counts the images that the collection's tables give each name.
    """

    def __init__(self, paths: list[str], setting: FolderLabels, table_names: Mapping[str, int]) -> None:
        self._paths: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._paths[path.rpartition("/")[0]].append(path)
        levels = choose_levels({folder: len(inside) for folder, inside in self._paths.items()}, setting)
        self._written = levels.classes
        self.classes = {folder: folder_class(name) for folder, name in levels.classes.items()}
        self.remarks: list[str] = []
        if setting == "auto" and self.classes and not self._agree_with(table_names, len(paths)):
            self.remarks.append(
                f"Folders such as {min(self._written.values())!r} are not labels, as the table has other "
                f"names; if they are, {_ADVICE}."
            )
            self._written, self.classes = {}, {}
        elif setting != "off" and 2 * sum(table_names.values()) < len(paths):
            self.remarks += self._explain(levels.unclear, setting)

    def rows(self, pattern: str | None) -> Iterator[pa.Table]:
        """LABELS rows, a part at a time. An image with no class may still be a view of a specimen."""
        number_in = ImageIndex([], pattern).number_in
        # Numbering often starts afresh in each species' folder, and is then no catalogue's.
        places = {
            (self.classes.get(folder, ""), number)
            for folder, inside in self._paths.items()
            for number in (map(number_in, inside) if pattern else ())
        }
        spread = Counter(number for _, number in places)
        rows: list[tuple[str, str | None, str | None]] = []
        labels: list[dict[str, Any]] = []
        owners: list[int] = []
        for folder, inside in self._paths.items():
            views, written = Counter(names := specimen_names(inside)), self._written.get(folder, "")
            for path, name in zip(inside, names, strict=True):
                if pattern and (number := number_in(path)):
                    rows.append((path, f"{written}/{number}", number if spread[number] == 1 else None))
                else:
                    rows.append((path, name if views[name] > 1 else None, None))
            owners += [len(labels)] * len(inside)
            labels.append(_label(written) if written else {})
            if len(rows) >= _PART_ROWS or folder == next(reversed(self._paths)):
                part = pa.Table.from_pylist(labels, LABELS).drop_columns(_OWN.names).take(owners)
                for column, values in zip(_OWN, zip(*rows, strict=True), strict=True):
                    part = part.append_column(column, pa.array(values, column.type))
                yield part
                rows, labels, owners = [], [], []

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
            folder, images = min(unclear), sum(len(self._paths[folder]) for folder in unclear)
            yield (
                f"{images:,} images have no label, as it is unclear which folder names them: "
                f"{' or '.join(map(repr, unclear[folder]))} in {folder}; {_ADVICE}."
            )
        if others := self._paths.keys() - self.classes.keys() - unclear.keys() - {""}:
            images = sum(len(self._paths[folder]) for folder in others)
            advice = "see --folder-labels" if setting == "auto" else f"--folder-labels is {setting}"
            yield f"{images:,} images are in folders that name no plant, such as {min(others)}; {advice}."


def _label(folder: str) -> dict[str, Any]:
    """A folder is a class at whatever rank it is written, so `species` is its whole name."""
    name, taxon = folder_class(folder), parse_name(folder)
    if not taxon.certain:
        return {"verbatim": folder, **vars(taxon)}
    higher = {"family": name} if is_family(name) else {"genus": parse_name(name).genus}
    return {"verbatim": folder, "name": name, "species": name, "certain": True, **higher}
