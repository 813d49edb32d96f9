import pytest

from leafflow_tasks.labels.barcodes import compare_with_names
from leafflow_tasks.labels.matching import match_labels
from tests.support.herbarium import write_csv


def joined(tmp_path, sheets, records, pattern=None):
    """The species of each image that has a record, and the kind of each dispute."""
    rows = [{"scientificName": f"Viola {name}", **record} for name, record in records.items()]
    barcodes = compare_with_names(sheets.items(), pattern)
    write_csv(table := tmp_path / "records.csv", rows)
    match = match_labels(table, list(sheets), pattern, barcodes=barcodes)
    species = {row["image"]: row["species"][6:] for row in match.rows.to_pylist()}
    return species | {image: dispute.kind for image, dispute in match.disputes.items()}


@pytest.mark.parametrize(
    ("code", "record"),
    [
        ("00020326", {"catalogNumber": "20326"}),
        ("00020326", {"catalogNumber": "NY00020326", "institutionCode": "NY"}),
        ("MO-2464946", {"catalogNumber": "2464946", "institutionCode": "MO"}),
        ("L  0241795", {"catalogNumber": "l.0241795"}),
        ("A0123456B", {"catalogNumber": "123456"}),
        ("K000123", {"catalogNumber": "55", "barcode": "K000123"}),
        ("K000123", {"catalogNumber": "55", "otherCatalogNumbers": "Accession: 9; Barcode: K000123"}),
        ("http://example.org/x/77", {"catalogNumber": "55", "occurrenceID": "http://example.org/x/77"}),
        ("https://example.org/find?id=K000123", {"catalogNumber": "K000123"}),
    ],
)
def test_a_code_finds_its_record_however_either_is_written(tmp_path, code, record):
    assert joined(tmp_path, {"IMG_0001.JPG": [code]}, {"alba": record}) == {"IMG_0001.JPG": "alba"}


def test_another_herbariums_code_finds_none(tmp_path):
    record = {"catalogNumber": "123", "institutionCode": "NY"}
    assert joined(tmp_path, {"IMG_0001.JPG": ["K000123"]}, {"alba": record}) == {}


def test_the_codes_of_two_records_are_a_dispute_unless_the_name_is_one_of_them(tmp_path):
    records = {"alba": {"catalogNumber": "K000123"}, "canina": {"catalogNumber": "K000124"}}
    sheets = {name: ["K000123", "K000124"] for name in ("IMG_0001.JPG", "K000124.jpg")}
    assert joined(tmp_path, sheets, records) == {"IMG_0001.JPG": "rows", "K000124.jpg": "canina"}


def test_a_name_that_is_a_code_without_a_record_joins_by_the_older_code(tmp_path):
    sheets = {"L.2180891.jpg": ["L.2180891", "L  0241795"]}
    assert joined(tmp_path, sheets, {"alba": {"catalogNumber": "L0241795"}}) == {"L.2180891.jpg": "alba"}


def test_a_link_to_one_record_and_the_code_of_another_are_a_dispute(tmp_path):
    records = {
        "alba": {"catalogNumber": "K000123", "file": "IMG_0001.JPG"},
        "canina": {"catalogNumber": "K000124", "file": ""},
    }
    assert joined(tmp_path, {"IMG_0001.JPG": ["K000124"]}, records) == {"IMG_0001.JPG": "barcode"}


def test_one_record_may_have_the_number_of_the_name_and_that_of_the_code(tmp_path):
    record = {"catalogNumber": "K000123", "otherCatalogNumbers": "K000999"}
    assert joined(tmp_path, {"K000123.jpg": ["K000999"]}, {"alba": record}) == {"K000123.jpg": "alba"}


def test_files_named_by_another_numbering_are_in_no_conflict_even_where_numbers_coincide(tmp_path):
    sheets = {f"{10000 + n}.jpg": [f"{10000 + (n + 7) % 30:08}"] for n in range(30)}
    records = {"a" * (n + 3): {"catalogNumber": str(10000 + n)} for n in range(30)}
    assert list(joined(tmp_path, sheets, records).values()) == list(records)


def test_among_files_named_for_their_codes_any_other_number_is_a_conflict():
    sheets = {f"K00012{n}.jpg": [f"K00012{n}"] for n in range(4)} | {"K000130.jpg": ["BM000777001"]}
    others = {"IMG_1234.jpg": ["K000131"], "violet.jpg": ["K000132"], "K000140.jpg": ["https://example.org"]}
    assert list(compare_with_names((sheets | others).items(), None).misnamed) == ["K000130.jpg"]


def test_a_pattern_says_which_part_of_the_name_is_the_number():
    sheets = {"2027-01-05 K000123.jpg": ["K000123"], "2027-01-05 K000124.jpg": ["K000125"]}
    assert list(compare_with_names(sheets.items(), r" (K\d+)").misnamed) == ["2027-01-05 K000124.jpg"]
