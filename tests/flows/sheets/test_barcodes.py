import shutil
from pathlib import Path

import pytest

from tests.support.herbarium import write_csv
from tests.support.leaves import put
from tests.support.plants import SHOOT, scan

RECORDS = [
    {"catalogNumber": "ABC00101", "scientificName": "Viola alba", "otherCatalogNumbers": ""},
    {"catalogNumber": "ABC00102", "scientificName": "Viola canina", "otherCatalogNumbers": "OLD 7731"},
    {"catalogNumber": "ABC00103", "scientificName": "Viola odorata", "otherCatalogNumbers": ""},
]


def by_name(rows, column):
    return {Path(row["source"]).name: row[column] for row in rows}


def ingested(leafflow, files, records=RECORDS):
    for name, content in files.items():
        put(f"card/{name}", content)
    return leafflow.json(
        "ingest", "card", *(["--labels", write_csv("records.csv", records)] if records else [])
    )


def test_a_card_from_the_camera_finds_its_records_in_one_ingest(leafflow):
    files = {
        "IMG_0001.JPG": scan("ABC00101"),
        "IMG_0002.JPG": scan("OLD7731", seed=1),
        "IMG_0003.JPG": scan("https://example.org/id/ABC00103", "XY999999", seed=2),
        "IMG_0004.JPG": scan(seed=3, ruler=False),
        "IMG_0005.JPG": scan("ABC00101", seed=4),
    }
    result = ingested(leafflow, files)
    assert result["sheets"] == {"read": 5, "with_barcode": 4, "with_scale": 4}
    assert (result["labels"]["images_without_row"], result["labels"]["rows_without_image"]) == (1, 0)
    catalogue = leafflow.exported("catalogue")
    assert [row["species"][6:] for row in catalogue] == ["alba", "canina", "odorata", "", "alba"]
    assert catalogue[0]["specimen"] == catalogue[4]["specimen"] == "ABC00101"

    page = Path(result["report"]).read_text()
    assert page.count('class="ruler"') == 4
    assert "OLD7731" in page

    again = leafflow.json("ingest", "card")
    assert (again["labels"]["changed"], again["report"]) == (0, None)
    assert {file.name: file.read_bytes() for file in Path("card").iterdir()} == files
    shutil.rmtree("card")
    assert [(row["barcode"], row["proposed_name"]) for row in leafflow.exported("barcodes")] == [
        ("ABC00101", "ABC00101.JPG"),
        ("OLD7731", "OLD7731.JPG"),
        ("https://example.org/id/ABC00103", "ABC00103.JPG"),
        ("XY999999", "ABC00103.JPG"),
        ("", ""),
        ("ABC00101", "ABC00101_2.JPG"),
    ]


@pytest.mark.parametrize(
    "records",
    [RECORDS, *(pytest.param(some, marks=pytest.mark.thorough) for some in (RECORDS[:1], RECORDS[1:])), None],
    ids=["both", "name", "code", "none"],
)
def test_a_file_named_for_one_number_that_shows_another_is_a_conflict_until_it_is_renamed(leafflow, records):
    result = ingested(
        leafflow, {"ABC00101.jpg": scan("ABC00102"), "ABC00103.jpg": scan("ABC00103", leaves=SHOOT)}, records
    )
    [conflict] = leafflow.exported("conflicts")
    assert (result["in_conflict"], conflict["kind"], conflict["species"]) == (1, "barcode", "")
    assert all(number in conflict["detail"] for number in ("ABC00101", "ABC00102"))
    assert by_name(leafflow.exported("barcodes"), "proposed_name") == {
        "ABC00101.jpg": "ABC00102.jpg",
        "ABC00103.jpg": "ABC00103.jpg",
    }

    Path("card/ABC00101.jpg").rename("card/ABC00102.jpg")
    assert leafflow.json("ingest", "card")["in_conflict"] == 0


def test_another_sheet_under_an_old_name_does_not_inherit_its_record(leafflow):
    ingested(leafflow, {"IMG_0001.JPG": scan("ABC00101")})
    ingested(leafflow, {"IMG_0001.JPG": scan("ABC00103", seed=1)})
    assert leafflow.species() == {"card/IMG_0001.JPG": "Viola odorata"}


def test_sheets_that_were_described_without_being_read_are_read_by_the_next_ingest(leafflow):
    ingested(leafflow, {"IMG_0001.JPG": scan("ABC00101")}, records=None)
    shutil.rmtree("leafflow-workspace/sheets")
    assert "ingest it again" in leafflow.exported("barcodes")[0]["reason"]
    result = ingested(leafflow, {})
    assert (result["processed"], result["sheets"]["read"]) == (0, 1)
    assert leafflow.species() == {"card/IMG_0001.JPG": "Viola alba"}


def test_a_code_stays_text(leafflow):
    text = "=<b>../1+1"
    result = ingested(leafflow, {"IMG_0001.JPG": scan(text)}, records=None)
    assert text not in Path(result["report"]).read_text()
    [row] = leafflow.exported("barcodes")
    assert (row["barcode"], row["proposed_name"]) == (f"'{text}", "'=_b_.._1+1.JPG")
