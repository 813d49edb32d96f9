"""A user's table of synonyms."""

from pathlib import Path

from leafcore.errors import InputError
from leafcore.taxa import parse_name
from leafflow_tasks.labels.columns import SCIENTIFIC_NAME
from leafflow_tasks.storage.uris import locate
from leafflow_tasks.tables.reading import read_table

_COLUMNS = {
    "accepted": (
        *("accepted name", "acceptedNameUsage", "acceptedScientificName", "accepted species"),
        *("valid name", "current name", "new name", "to"),
    ),
    "synonym": ("synonyms", "old name", "from", *SCIENTIFIC_NAME, "name", "species"),
}


def read_synonyms(path: Path) -> dict[str, str]:
    """Each canonical synonym with its accepted name, at the end of any chain."""
    table = read_table(path, _COLUMNS)
    if not set(_COLUMNS) <= set(table.column_names):
        raise InputError(f"{path.name} needs the columns 'synonym' and 'accepted'")
    accepted: dict[str, str] = {}
    lines: dict[str, int] = {}
    for row in table.select([*_COLUMNS, "_line"]).to_pylist():
        synonym, target = (parse_name(row[column] or "").name for column in ("synonym", "accepted"))
        # Checklists leave the accepted name of an accepted name empty, or repeat it.
        if not synonym or target in ("", synonym):
            continue
        if accepted.setdefault(synonym, target) != target:
            raise InputError(
                f"{path.name}, lines {lines[synonym]} and {row['_line']}: {synonym} is a synonym of both "
                f"{accepted[synonym]} and {target}; keep one"
            )
        lines.setdefault(synonym, row["_line"])
    if not accepted:
        raise InputError(f"{path.name} has no row with both a synonym and another, accepted, name")
    for synonym in accepted:
        chain = [synonym]
        while chain[-1] in accepted:
            chain.append(accepted[chain[-1]])
            if chain[-1] in chain[:-1]:
                raise InputError(
                    f"{path.name}, line {lines[chain[-2]]}: the synonyms form a cycle "
                    f"({' → '.join(chain)}); remove one row"
                )
        accepted.update(dict.fromkeys(chain[:-1], chain[-1]))
    return accepted


def load_synonyms(uri: str | None) -> dict[str, str] | None:
    """`read_synonyms` for a table on a disk or in S3, if there is one."""
    if not uri:
        return None
    with locate(uri).as_local() as path:
        return read_synonyms(path)
