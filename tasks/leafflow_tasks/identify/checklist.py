"""A user's list of the species that answers must keep to."""

from contextlib import ExitStack
from pathlib import Path

from leafcore.errors import InputError
from leafcore.model.checklist import listed_classes
from leafcore.taxa import parse_name
from leafflow_tasks.labels.columns import SCIENTIFIC_NAME
from leafflow_tasks.storage.uris import locate
from leafflow_tasks.store.registry import Version
from leafflow_tasks.tables.formats import readings
from leafflow_tasks.tables.reading import find_columns, open_table, read_table, reading_errors

_COLUMNS = {
    "scientific_name": (*SCIENTIFIC_NAME, "species", "specificEpithet", "label", "name", "class"),
    "genus": (),
    "family": (),
}


def load_checklist(uri: str | None, version: Version) -> frozenset[str] | None:
    """The version's classes that the table lists, under their own names or the synonyms that it learnt."""
    if not uri:
        return None
    with locate(uri).as_local() as path:
        names = read_checklist(path)
    card = version.card()
    synonyms, taxa = card["selection"]["synonyms"] or {}, map(parse_name, names)
    accepted = [synonyms.get(taxon.name) or synonyms.get(taxon.species or "") for taxon in taxa]
    try:
        return listed_classes(card["species"], [*names, *filter(None, accepted)])
    except InputError:
        raise InputError(
            f"{uri} lists none of the classes of {version}, such as {card['species'][0]}; check its names"
        ) from None


def read_checklist(path: Path) -> list[str]:
    """The names in a table's column of names. In a bare list, with no such heading, every cell counts."""
    with open_table(path, _COLUMNS, lambda _: None) as records:
        headed = "scientific_name" in find_columns(records.columns, _COLUMNS)
    if not headed:
        with reading_errors(path), ExitStack() as stack:
            return [cell for way in readings(path, stack) for row in way() for cell in row.cells if cell]
    names = []
    for row in read_table(path, _COLUMNS).to_pylist():
        name = row["scientific_name"] or ""
        is_epithet = row.get("genus") and name and not name.lower().startswith(f"{row['genus']} ".lower())
        names += [name, f"{row['genus']} {name}" if is_epithet else None, row.get("family")]
    return list(filter(None, names))
