"""A user's table of facts about each species, such as common names and uses."""

from pathlib import Path

from leafcore.errors import InputError
from leafcore.taxa import parse_name
from leafflow_tasks.labels.columns import SCIENTIFIC_NAME
from leafflow_tasks.tables.reading import read_table


def read_species_info(path: Path) -> dict[str, dict[str, str]]:
    """Each canonical name with its other non-empty cells. Rows that share a name are joined with "; "."""
    table = read_table(path, {"scientific_name": (*SCIENTIFIC_NAME, "species", "label", "name", "class")})
    if "scientific_name" not in table.column_names:
        raise InputError(f"{path.name} has no column of plant names; head one 'scientificName' or 'species'")
    facts: dict[str, dict[str, list[str]]] = {}
    for row in table.drop_columns("_line").to_pylist():
        if name := parse_name(row.pop("scientific_name") or "").name:
            known = facts.setdefault(name, {})
            for column, value in row.items():
                if value and value not in known.setdefault(column, []):
                    known[column].append(value)
    return {
        name: {column: "; ".join(values) for column, values in known.items()} for name, known in facts.items()
    }
