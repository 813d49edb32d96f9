import csv
import io
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from dwca.darwincore.utils import qualname
from dwca.read import DwCAReader

from leafcore.errors import InputError
from leafcore.shape.traits import Trait
from leafflow_tasks.export.darwin_core import write_identifications, write_measurements
from leafflow_tasks.export.scales import unit_columns
from leafflow_tasks.labels.matching import match_labels

ROW = {
    "source": "scans/ABC007.jpg",
    "occurrence_id": "urn:x:7",
    "record_id": "70",
    "catalog_number": "007",
    "institution": "ABC",
    "occid": "70",
    "basis": "",
    "species": "Populus × canadensis",
    "rank": "species",
    "confidence": 0.91234,
    "model": "trees",
    "version": 3,
    "identified_at": datetime(2025, 5, 6, 23, 0, tzinfo=UTC),
}
UNKEYED = dict.fromkeys(("occurrence_id", "record_id", "catalog_number", "institution", "occid"))


def written(form, suffix, *changes):
    stream = io.BytesIO()
    rows = pa.Table.from_pylist([ROW | change for change in changes], pa.Table.from_pylist([ROW]).schema)
    write_identifications(rows, stream, suffix, symbiota=form == "symbiota")
    return stream.getvalue()


def records(content):
    return list(csv.DictReader(io.StringIO(content.decode())))


def test_a_table_says_who_identified_what_when_and_how_surely():
    (record,) = records(written("table", ".csv", {}))
    del record["identificationID"]
    assert record == {
        "occurrenceID": "urn:x:7",
        "catalogNumber": "007",
        "institutionCode": "ABC",
        "scientificName": "Populus × canadensis",
        "taxonRank": "species",
        "identifiedBy": "leafflow model trees version 3",
        "dateIdentified": "2025-05-06",
        "identificationVerificationStatus": "machine identification, not verified",
        "identificationRemarks": "confidence 0.912",
        "identificationIsCurrent": "0",
        "associatedMedia": "scans/ABC007.jpg",
    }


def test_an_identification_keeps_its_id_until_the_answer_changes():
    changes = {}, {"source": "moved.jpg"}, {"version": 4}, {"species": "Salix alba"}
    *same, other = (record["identificationID"] for record in records(written("table", ".csv", *changes)))
    assert set(same) == {same[0]} != {other}


def test_an_archive_has_what_gbif_requires(tmp_path):
    numbered = {"occurrence_id": None, "record_id": None, "catalog_number": "8", "basis": "LIVING_SPECIMEN"}
    (path := tmp_path / "out.zip").write_bytes(written("archive", ".zip", {}, numbered, UNKEYED))
    with DwCAReader(str(path)) as archive:
        cores = [row.data for row in archive]
        assert archive.metadata.find("dataset/contact/organizationName").text == "ABC"
    assert [core[qualname("basisOfRecord")] for core in cores] == [
        "PreservedSpecimen",
        "LivingSpecimen",
        "Occurrence",
    ]
    identifiers = [core[qualname("occurrenceID")] for core in cores]
    assert (identifiers[0], len(set(filter(None, identifiers)))) == ("urn:x:7", 3)


def test_an_independent_reader_finds_each_identification_under_its_occurrence(tmp_path):
    other_collection = {"occurrence_id": "urn:y:1", "species": 'Salix "A", B'}
    path = tmp_path / "out.zip"
    path.write_bytes(written("archive", ".zip", {}, {"model": "shrubs"}, other_collection, UNKEYED))
    with DwCAReader(str(path)) as archive:
        assert qualname("scientificName") not in archive.descriptor.core.terms
        assert archive.descriptor.extensions_type == ["http://rs.tdwg.org/dwc/terms/Identification"]
        found = {
            row.id: [part.data[qualname("scientificName")] for part in row.extensions] for row in archive
        }
    assert found == {
        "70": ["Populus × canadensis"] * 2,
        "70:urn:y:1": ['Salix "A", B'],
        "scans/ABC007.jpg": ["Populus × canadensis"],
    }


@pytest.mark.parametrize(("form", "suffix"), [("archive", ".zip"), ("table", ".csv"), ("symbiota", ".csv")])
def test_our_own_answers_never_come_back_as_certain_labels(tmp_path, form, suffix):
    path = tmp_path / f"out{suffix}"
    path.write_bytes(written(form, suffix, {}))
    assert match_labels(path, ["ABC007.jpg"]).rows["certain"].to_pylist() == [False]


def test_the_symbiota_form_has_its_required_columns_and_is_not_current():
    (record,) = records(written("symbiota", ".csv", {}, UNKEYED))
    required = ("occid", "catalogNumber", "sciname", "dateIdentified", "isCurrent")
    assert [record[column] for column in required] == ["70", "007", "Populus × canadensis", "2025-05-06", "0"]
    assert max(len(record["identificationVerificationStatus"]), len(record["sourceIdentifier"])) <= 45


def test_no_identifications_give_a_header_alone():
    assert written("symbiota", ".csv").count(b"\n") == 1
    assert written("archive", ".zip").startswith(b"PK")


@pytest.mark.parametrize(
    ("form", "suffix", "change", "message"),
    [
        ("symbiota", ".csv", UNKEYED, "these images have none"),
        ("symbiota", ".tsv", {}, r"end the file's name in \.csv"),
    ],
)
def test_an_export_that_could_not_be_imported_is_refused(form, suffix, change, message):
    with pytest.raises(InputError, match=message):
        written(form, suffix, change)


def test_measurements_without_a_value_are_left_out():
    area = ROW | {"piece": 1, "pixels_per_mm": None, "scale_source": None, "area_px2": 12.5, "area_mm2": None}
    rows = pa.Table.from_pylist([area, area | {"piece": 2, "area_px2": 3.0}])
    rows = rows.set_column(rows.num_columns - 1, "area_mm2", pa.nulls(2, pa.float64()))
    stream = io.BytesIO()
    write_measurements(rows, unit_columns([Trait("area", "outline", 2)]), "piece", stream, ".csv")
    first, second = records(stream.getvalue())
    assert first.pop("measurementID") != second["measurementID"]
    assert first == {
        "occurrenceID": "urn:x:7",
        "catalogNumber": "007",
        "institutionCode": "ABC",
        "associatedMedia": "scans/ABC007.jpg",
        "measurementType": "area",
        "measurementValue": "12.5",
        "measurementUnit": "px2",
        "measurementMethod": "outline",
        "measurementDeterminedBy": "leafflow",
        "measurementRemarks": "piece 1 of ABC007.jpg",
    }
