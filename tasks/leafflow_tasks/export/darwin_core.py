"""Identifications and measurements in the forms that collection databases import."""

import io
from collections.abc import Callable
from datetime import UTC
from typing import Any, BinaryIO
from uuid import NAMESPACE_URL, uuid5
from xml.etree.ElementTree import Element, SubElement, indent, tostring
from zipfile import ZIP_DEFLATED, ZipFile

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import InputError
from leafflow_tasks.labels.determinations import MACHINE
from leafflow_tasks.tables.writing import write_table

RECORD_KEYS = ("occurrence_id", "record_id", "catalog_number", "institution")
# Symbiota keeps 45 characters of it.
VERIFICATION_STATUS = "machine identification, not verified"

_DWC = "http://rs.tdwg.org/dwc/terms/"
_IS_CURRENT = "identificationIsCurrent"
_OCCURRENCE = ("occurrenceID", "catalogNumber", "institutionCode")
_IDENTIFICATION = pa.schema(
    (term, pa.string())
    for term in (
        *("identificationID", "scientificName", "taxonRank", "identifiedBy", "dateIdentified"),
        *("identificationVerificationStatus", "identificationRemarks", _IS_CURRENT),
    )
)
_MEASUREMENT = pa.schema(
    (f"measurement{term}", pa.float64() if term == "Value" else pa.string())
    for term in ("ID", "Type", "Value", "Unit", "Method", "DeterminedBy", "Remarks")
)
# Symbiota's import has its own names for three of the terms.
_SYMBIOTA = {"scientificName": "sciname", _IS_CURRENT: "isCurrent", "identificationID": "sourceIdentifier"}


def write_identifications(rows: pa.Table, stream: BinaryIO, suffix: str, symbiota: bool = False) -> int:
    """Write each row as a further determination of its occurrence, never the current one. Returns how many.

    `rows` has source, RECORD_KEYS, species, rank, confidence, model, version and identified_at. The suffix
    .zip gives an archive. Symbiota's form leaves out rows that it could not key to a record.
    """
    table = _keyed(rows, _IDENTIFICATION, _identification)
    if not symbiota:
        _write(table, "Identification", stream, suffix)
        return len(table)
    if suffix.lower() != ".csv":
        raise InputError(f"Symbiota does not import {suffix!r}; end the file's name in .csv")
    keyed = table.filter(pc.field("occurrenceID").is_valid() | pc.field("catalogNumber").is_valid())
    if len(table) and not len(keyed):
        raise InputError(
            "Symbiota finds a record by occurrenceID or catalogNumber, and these images have neither; "
            "ingest them with --labels and the Symbiota export"
        )
    write_table(
        keyed.drop_columns(["id", "taxonRank", "associatedMedia"]).rename_columns(_SYMBIOTA), stream, suffix
    )
    return len(keyed)


def write_measurements(rows: pa.Table, stream: BinaryIO, suffix: str) -> None:
    """Write source, RECORD_KEYS, piece, trait, value, unit and method as MeasurementOrFact."""
    measured = rows.filter(pc.field("value").is_valid())
    _write(_keyed(measured, _MEASUREMENT, _measurement), "MeasurementOrFact", stream, suffix)


def _identifier(*parts: object) -> str:
    """The same for the same parts, so that a database can tell a second import from new data."""
    return str(uuid5(NAMESPACE_URL, repr((MACHINE, *parts))))


def _identification(occurrence: str, row: dict[str, Any]) -> tuple[object, ...]:
    return (
        _identifier(occurrence, row["model"], row["version"]),
        *(row["species"], row["rank"], f"{MACHINE} model {row['model']} version {row['version']}"),
        row["identified_at"].astimezone(UTC).date().isoformat(),
        *(VERIFICATION_STATUS, f"confidence {row['confidence']:.3f}", "0"),
    )


def _measurement(_: str, row: dict[str, Any]) -> tuple[object, ...]:
    return (
        _identifier(row["source"], row["piece"], row["trait"], row["unit"]),
        *(row["trait"], row["value"], row["unit"], row["method"], MACHINE),
        f"piece {row['piece']} of {row['source'].rpartition('/')[2]}",
    )


def _keyed(
    rows: pa.Table, terms: pa.Schema, values: Callable[[str, dict[str, Any]], tuple[object, ...]]
) -> pa.Table:
    """The core's id, the occurrence's keys, the `terms` that `values` gives, and the image."""
    keys = [(term, pa.string()) for term in ("id", *_OCCURRENCE)]
    schema = pa.schema([*keys, *terms, ("associatedMedia", pa.string())])
    owners: dict[str, str] = {}

    def record(row: dict[str, Any]) -> dict[str, object]:
        number = row["catalog_number"] and ":".join(filter(None, (row["institution"], row["catalog_number"])))
        occurrence = row["occurrence_id"] or number or row["source"]
        core_id = row["record_id"] or occurrence
        # Archives of two collections can use one record id for different occurrences.
        if owners.setdefault(core_id, occurrence) != occurrence:
            core_id = f"{core_id}:{occurrence}"
        about = core_id, row["occurrence_id"], row["catalog_number"], row["institution"]
        return dict(zip(schema.names, (*about, *values(occurrence, row), row["source"]), strict=True))

    batches = (list(map(record, batch.to_pylist())) for batch in rows.to_batches(8192))
    return pa.Table.from_batches([pa.RecordBatch.from_pylist(batch, schema) for batch in batches], schema)


def _write(table: pa.Table, row_type: str, stream: BinaryIO, suffix: str) -> None:
    """An archive's core only identifies each occurrence. It holds no name that could overwrite a person's."""
    if suffix.lower() != ".zip":
        write_table(table.drop_columns("id"), stream, suffix)
        return
    core = table.group_by("id", use_threads=False).aggregate([(term, "first") for term in _OCCURRENCE])
    core = core.rename_columns({f"{term}_first": term for term in _OCCURRENCE}).select(["id", *_OCCURRENCE])
    extension = table.drop_columns([*_OCCURRENCE, "associatedMedia"]).rename_columns({"id": "coreid"})
    meta = Element("archive", xmlns="http://rs.tdwg.org/dwc/text/")
    with ZipFile(stream, "w", ZIP_DEFLATED) as archive:
        for tag, kind, part in (("core", "Occurrence", core), ("extension", row_type, extension)):
            name = f"{kind.lower()}.csv"
            write_table(part, content := io.BytesIO(), ".csv")
            archive.writestr(name, content.getbuffer())
            meta.append(_description(tag, kind, name, part.column_names))
        indent(meta)
        archive.writestr("meta.xml", tostring(meta, encoding="UTF-8", xml_declaration=True))


def _description(tag: str, kind: str, name: str, columns: list[str]) -> Element:
    section = Element(
        tag,
        rowType=_DWC + kind,
        encoding="UTF-8",
        fieldsTerminatedBy=",",
        linesTerminatedBy="\\n",
        fieldsEnclosedBy='"',
        ignoreHeaderLines="1",
    )
    SubElement(SubElement(section, "files"), "location").text = name
    SubElement(section, columns[0], index="0")
    for index, term in enumerate(columns[1:], 1):
        namespace = "https://symbiota.org/terms/" if term == _IS_CURRENT else _DWC
        SubElement(section, "field", index=str(index), term=namespace + term)
    return section
