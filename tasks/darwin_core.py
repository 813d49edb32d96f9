"""Identifications and measurements in the forms that collection databases import."""

import io
from datetime import UTC, datetime
from typing import Any, BinaryIO, Literal
from uuid import NAMESPACE_URL, uuid5
from xml.etree.ElementTree import Element, SubElement, indent, tostring
from zipfile import ZIP_DEFLATED, ZipFile

import pyarrow as pa
import pyarrow.compute as pc

from leafcore.errors import InputError
from tasks.labels.determinations import MACHINE
from tasks.tables import write_table

# Symbiota keeps 45 characters of it.
VERIFICATION_STATUS = "machine identification, not verified"

_DWC = "http://rs.tdwg.org/dwc/terms/"
_IS_CURRENT = "identificationIsCurrent"
_OCCURRENCE = ("occurrenceID", "catalogNumber", "institutionCode")
_IDENTIFICATION = (
    *("identificationID", "scientificName", "taxonRank", "identifiedBy", "dateIdentified"),
    *("identificationVerificationStatus", "identificationRemarks", _IS_CURRENT),
)
# Symbiota's import has its own names for three of the terms.
_SYMBIOTA = {"scientificName": "sciname", _IS_CURRENT: "isCurrent", "identificationID": "sourceIdentifier"}
_MEASUREMENT = (
    *("occurrenceID", "measurementID", "measurementType", "measurementValue", "measurementUnit"),
    *("measurementMethod", "measurementDeterminedBy", "measurementRemarks"),
)


def write_identifications(
    rows: pa.Table, stream: BinaryIO, form: Literal["table", "archive", "symbiota"], suffix: str
) -> None:
    """Write each row as a further determination of its occurrence, never as the current one.

    `rows` has source, occurrence_id, record_id, catalog_number, institution, species, rank, confidence,
    model, version and identified_at. The Symbiota form leaves out rows that it could not key to a record.
    """
    table = _identifications(rows)
    if form == "table":
        write_table(table.select([*_OCCURRENCE, *_IDENTIFICATION, "associatedMedia"]), stream, suffix)
    elif form == "archive":
        _require(suffix, ".zip", "a Darwin Core Archive")
        _write_archive(table, stream)
    else:
        _require(suffix, ".csv", "Symbiota's determination import")
        write_table(_for_symbiota(table), stream, suffix)


def write_measurements(rows: pa.Table, stream: BinaryIO, suffix: str) -> None:
    """Write source, occurrence_id, piece, trait, value, unit and method as MeasurementOrFact.

    A row without a value is no measurement, and is left out.
    """
    schema = pa.schema(
        (term, pa.float64() if term == "measurementValue" else pa.string()) for term in _MEASUREMENT
    )
    batches = (
        pa.RecordBatch.from_pylist(
            [_measurement(row) for row in batch.to_pylist() if row["value"] is not None], schema
        )
        for batch in rows.to_batches(8192)
    )
    write_table(pa.RecordBatchReader.from_batches(schema, batches), stream, suffix)


def _require(suffix: str, expected: str, form: str) -> None:
    if suffix.lower() != expected:
        raise InputError(f"{form} is a {expected} file, not {suffix!r}; end the file's name in {expected}")


def _identifier(*parts: object) -> str:
    """The same for the same parts, so that a database can tell a second import from new data."""
    return str(uuid5(NAMESPACE_URL, repr((MACHINE, *parts))))


def _measurement(row: dict[str, Any]) -> dict[str, Any]:
    values = (
        row["occurrence_id"],
        _identifier(row["source"], row["piece"], row["trait"], row["unit"]),
        *(row["trait"], row["value"], row["unit"], row["method"], MACHINE),
        f"piece {row['piece']} of {row['source']}",
    )
    return dict(zip(_MEASUREMENT, values, strict=True))


def _identifications(rows: pa.Table) -> pa.Table:
    schema = pa.schema(
        (term, pa.string()) for term in ("id", *_OCCURRENCE, *_IDENTIFICATION, "associatedMedia")
    )
    owners: dict[str, str] = {}
    batches = []
    for batch in rows.to_batches(8192):
        records = []
        for row in batch.to_pylist():
            number = row["catalog_number"] and ":".join(
                filter(None, (row["institution"], row["catalog_number"]))
            )
            occurrence = row["occurrence_id"] or number or row["source"]
            # Archives of two collections can use one record id for different occurrences.
            core_id = row["record_id"] or occurrence
            values = (
                core_id
                if owners.setdefault(core_id, occurrence) == occurrence
                else f"{core_id}:{occurrence}",
                *(row["occurrence_id"], row["catalog_number"], row["institution"]),
                _identifier(occurrence, row["model"], row["version"]),
                *(row["species"], row["rank"], f"{MACHINE} model {row['model']} version {row['version']}"),
                *(_day(row["identified_at"]), VERIFICATION_STATUS, f"confidence {row['confidence']:.3f}"),
                *("0", row["source"]),
            )
            records.append(dict(zip(schema.names, values, strict=True)))
        batches.append(pa.RecordBatch.from_pylist(records, schema))
    return pa.Table.from_batches(batches, schema)


def _day(moment: datetime) -> str:
    return (moment.astimezone(UTC) if moment.tzinfo else moment).date().isoformat()


def _for_symbiota(table: pa.Table) -> pa.Table:
    keyed = table.filter(pc.field("occurrenceID").is_valid() | pc.field("catalogNumber").is_valid())
    if table.num_rows and not keyed.num_rows:
        raise InputError(
            "Symbiota finds a record by occurrenceID or catalogNumber, and these images have neither; "
            "ingest them with --labels and the Symbiota export"
        )
    terms = [term for term in (*_OCCURRENCE, *_IDENTIFICATION) if term != "taxonRank"]
    return keyed.select(terms).rename_columns(_SYMBIOTA)


def _write_archive(table: pa.Table, stream: BinaryIO) -> None:
    """The core only identifies each occurrence. It holds no name that could overwrite a person's."""
    core = table.group_by("id", use_threads=False).aggregate([(term, "first") for term in _OCCURRENCE])
    core = core.rename_columns({f"{term}_first": term for term in _OCCURRENCE}).select(["id", *_OCCURRENCE])
    history = table.select(["id", *_IDENTIFICATION]).rename_columns({"id": "coreid"})
    meta = Element("archive", xmlns="http://rs.tdwg.org/dwc/text/")
    with ZipFile(stream, "w", ZIP_DEFLATED) as archive:
        for tag, kind, part in (("core", "Occurrence", core), ("extension", "Identification", history)):
            name = f"{kind.lower()}.csv"
            content = io.BytesIO()
            write_table(part, content, ".csv")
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
