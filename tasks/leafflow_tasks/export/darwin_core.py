"""Determinations and measurements in the forms that collection databases import."""

from collections.abc import Callable
from datetime import UTC
from typing import Any, BinaryIO
from uuid import NAMESPACE_URL, uuid5

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import InputError
from leafflow_tasks.export.archive import IS_CURRENT, write_archive
from leafflow_tasks.export.scales import SCALE, SCALE_SOURCE, Columns
from leafflow_tasks.labels.determinations import MACHINE
from leafflow_tasks.tables.rows import Column
from leafflow_tasks.tables.writing import write_table

RECORD_KEYS = ("occurrence_id", "record_id", "catalog_number", "institution")
RECORD_SQL = f"""{", ".join(RECORD_KEYS)}, extra ->> 'basisOfRecord' AS basis,
    if(regexp_full_match(record_id, '\\d+') AND record_id IS DISTINCT FROM occurrence_id
       AND record_id = (extra ->> 'occid'), record_id, NULL) AS occid"""
"""The same of the view `images`, with what only some forms have."""
FOR_ARCHIVES = ["occid", "basis"]

# Symbiota keeps 45 characters of it.
VERIFICATION_STATUS = "machine identification, not verified"

_OCCURRENCE = ("occurrenceID", "catalogNumber", "institutionCode")
# What only some forms have.
_KEYS = ("id", "occid", "publishedID", "basisOfRecord")
_IDENTIFICATION = pa.schema(
    (term, pa.string())
    for term in (
        *("identificationID", "scientificName", "taxonRank", "identifiedBy", "dateIdentified"),
        *("identificationVerificationStatus", "identificationRemarks", IS_CURRENT),
    )
)
_CORRECTION = _IDENTIFICATION.append(pa.field("identificationQualifier", pa.string()))
_MEASUREMENT = pa.schema(
    (f"measurement{term}", pa.float64() if term == "Value" else pa.string())
    for term in ("ID", "Type", "Value", "Unit", "Method", "DeterminedBy", "Remarks")
)
_SCALE_SOURCES = {
    "table": "from a table of scales",
    "labels": "from the image's record",
    "dpi": "from the file's DPI tag",
    "reference": "from an object of known size",
    "given": "as stated for all images",
    "ruler": "read from the ruler in the image",
}
# Symbiota's import has its own names for three of the terms.
_SYMBIOTA = {"scientificName": "sciname", IS_CURRENT: "isCurrent", "identificationID": "sourceIdentifier"}


def write_identifications(rows: pa.Table, stream: BinaryIO, suffix: str, symbiota: bool = False) -> Column:
    """Write each row as a further determination of its occurrence, never the current one.

    `rows` has source, sha256, the columns of RECORD_SQL, species, rank, confidence, model, version and
    identified_at. The suffix .zip gives an archive. Returns the rank of each row that was written.
    """
    table = _keyed(rows, _IDENTIFICATION, _identification)
    return _write_determinations(table, "Machine identifications by leafflow", stream, suffix, symbiota)


def write_corrections(rows: pa.Table, stream: BinaryIO, suffix: str, symbiota: bool = False) -> Column:
    """`write_identifications` for a person's names, which are current. Rows with none are left out."""
    table = _keyed(rows.filter(pc.field("species").is_valid()), _CORRECTION, _correction)
    return _write_determinations(table, "Curators' determinations", stream, suffix, symbiota)


def write_measurements(rows: pa.Table, columns: Columns, part: str, stream: BinaryIO, suffix: str) -> None:
    """Write those columns as MeasurementOrFact.

    `rows` also has source, the columns of RECORD_SQL, the scale with its source, and each `part`'s number.
    """
    about = rows.select(["source", *RECORD_KEYS, *FOR_ARCHIVES, SCALE, SCALE_SOURCE]).append_column(
        "number", rows[part]
    )
    facts = []
    for column, (trait, unit) in columns.items():
        fact = about.append_column("value", rows[column]).filter(pc.field("value").is_valid())
        for name, text in {"part": part, "trait": trait.name, "unit": unit, "method": trait.method}.items():
            fact = fact.append_column(name, pa.repeat(pa.scalar(text, pa.string()), len(fact)))
        facts.append(fact)
    ordered = pa.concat_tables(facts).sort_by([("source", "ascending"), ("number", "ascending")])
    _write(
        _keyed(ordered, _MEASUREMENT, _measurement),
        "MeasurementOrFact",
        "Leaf measurements by leafflow",
        stream,
        suffix,
    )


def _write_determinations(
    table: pa.Table, title: str, stream: BinaryIO, suffix: str, symbiota: bool
) -> Column:
    """Symbiota's form leaves out rows that it could not key to a record."""
    if not symbiota:
        _write(table, "Identification", title, stream, suffix)
        return table["taxonRank"]
    if suffix.lower() != ".csv":
        raise InputError(f"Symbiota does not import {suffix!r}; end the file's name in .csv")
    keyed = table.filter(
        pc.coalesce(table["occid"], table["occurrenceID"], table["catalogNumber"]).is_valid()
    )
    if len(table) and not len(keyed):
        raise InputError(
            "Symbiota finds a record by occid, occurrenceID or catalogNumber, and these images have none; "
            "ingest them with --labels and the Symbiota export"
        )
    unwanted = ["id", "publishedID", "basisOfRecord", "taxonRank", "associatedMedia"]
    write_table(keyed.drop_columns(unwanted).rename_columns(_SYMBIOTA), stream, suffix)
    return keyed["taxonRank"]


def _identifier(*parts: object) -> str:
    """The same for the same parts, so that a database can tell a second import from new data."""
    return str(uuid5(NAMESPACE_URL, repr((MACHINE, *parts))))


def _day(row: dict[str, Any]) -> str:
    return str(row["identified_at"].astimezone(UTC).date())


def _identification(occurrence: str, row: dict[str, Any]) -> tuple[object, ...]:
    return (
        _identifier(occurrence, row["model"], row["species"]),
        *(row["species"], row["rank"], f"{MACHINE} model {row['model']} version {row['version']}", _day(row)),
        *(VERIFICATION_STATUS, f"confidence {row['confidence']:.3f}", "0"),
    )


def _correction(occurrence: str, row: dict[str, Any]) -> tuple[object, ...]:
    return (
        _identifier(occurrence, "correction", row["species"], row["certain"]),
        *(row["species"], row["rank"], row["corrected_by"] or "unknown", _day(row)),
        *("reviewed by a curator", row["notes"], "1", None if row["certain"] else "cf."),
    )


def _measurement(_: str, row: dict[str, Any]) -> tuple[object, ...]:
    # A sheet's second leaf is not its second piece.
    number = row["number"] if row["part"] == "piece" else (row["part"], row["number"])
    method = row["method"]
    if row["unit"] in ("mm", "mm2"):
        method += f"; at {row[SCALE]:.4g} pixels per mm, {_SCALE_SOURCES[row[SCALE_SOURCE]]}"
    return (
        _identifier(row["source"], number, row["trait"], row["unit"]),
        *(row["trait"], row["value"], row["unit"], method, MACHINE),
        f"{row['part']} {row['number']} of {row['source'].rpartition('/')[2]}",
    )


def _basis(row: dict[str, Any]) -> str:
    """The record's own, which GBIF writes as PRESERVED_SPECIMEN."""
    if not (given := row["basis"]):
        return "PreservedSpecimen" if row["catalog_number"] else "Occurrence"
    words = given.replace("_", " ").split()
    return "".join(word.title() if word.isupper() or word.islower() else word for word in words)


def _keyed(
    rows: pa.Table, terms: pa.Schema, values: Callable[[str, dict[str, Any]], tuple[object, ...]]
) -> pa.Table:
    """The _KEYS, the occurrence's own keys, the `terms` that `values` gives, and the image."""
    keys = [(term, pa.string()) for term in (*_KEYS, *_OCCURRENCE)]
    schema = pa.schema([*keys, *terms, ("associatedMedia", pa.string())])
    owners: dict[str, str] = {}

    def record(row: dict[str, Any]) -> dict[str, object]:
        number = row["catalog_number"] and ":".join(filter(None, (row["institution"], row["catalog_number"])))
        # With no record, the image's content stands for the occurrence wherever the file lies.
        occurrence = row["occurrence_id"] or number or row["record_id"] or row.get("sha256") or row["source"]
        core_id = row["record_id"] or row["occurrence_id"] or number or row["source"]
        # Archives of two collections can use one record id for different occurrences.
        if owners.setdefault(core_id, occurrence) != occurrence:
            core_id = f"{core_id}:{occurrence}"
        published = row["occurrence_id"] or f"urn:uuid:{_identifier(occurrence)}"
        about = core_id, row["occid"], published, _basis(row)
        own = row["occurrence_id"], row["catalog_number"], row["institution"]
        return dict(zip(schema.names, (*about, *own, *values(occurrence, row), row["source"]), strict=True))

    batches = (list(map(record, batch.to_pylist())) for batch in rows.to_batches(8192))
    return pa.Table.from_batches([pa.RecordBatch.from_pylist(batch, schema) for batch in batches], schema)


def _write(table: pa.Table, row_type: str, title: str, stream: BinaryIO, suffix: str) -> None:
    """An archive's core only identifies each occurrence. It holds no name that could overwrite a person's."""
    if suffix.lower() != ".zip":
        write_table(table.drop_columns(list(_KEYS)), stream, suffix)
        return
    # GBIF takes each occurrenceID once.
    first = table.take(pc.index_in(table["publishedID"], table["publishedID"]))
    core = table.take(pc.index_in(table["publishedID"].unique(), table["publishedID"]))
    core = core.select(["id", "publishedID", *_OCCURRENCE[1:], "basisOfRecord"])
    extension = table.drop_columns([*_KEYS, *_OCCURRENCE, "associatedMedia"]).add_column(
        0, "coreid", first["id"]
    )
    write_archive(core.rename_columns({"publishedID": "occurrenceID"}), row_type, extension, title, stream)
