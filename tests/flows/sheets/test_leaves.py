import zipfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.support.herbarium import write_csv
from tests.support.leaves import A, leaf, put
from tests.support.plants import SHOOT, scan

pytestmark = pytest.mark.weights

RECORDS = [
    {"catalogNumber": "ABC00101", "scientificName": "Viola alba"},
    {"catalogNumber": "ABC00102", "scientificName": "Viola canina"},
]


@pytest.fixture
def card(leafflow):
    put("card/IMG_0001.JPG", scan("ABC00101"))
    put("card/IMG_0002.JPG", scan("ABC00101", seed=1, leaves=SHOOT[2:3]))
    put("card/IMG_0003.JPG", scan("ABC00102", seed=2, leaves=SHOOT[1::2], ruler=False))
    put("card/IMG_0004.JPG", scan(seed=3, leaves=()))
    leafflow("ingest", "card", "--labels", write_csv("records.csv", RECORDS)).succeeded()
    return Path("card")


def cutouts():
    return sorted(f"{file.parent.name}/{file.name[:8]}{file.stem[-2:]}" for file in Path("cut").glob("*/*"))


def test_leaves_are_found_once_and_every_form_then_comes_from_the_store(leafflow, card):
    first = leafflow.json("export", "leaves", "leaves.csv")
    assert first["rows"] == 5
    assert Path(first["report"]).read_text().count("2 whole leaves") == 2
    card.rename("elsewhere")

    rows = leafflow.exported("leaves")
    assert [(row["leaf"], row["scale_source"]) for row in rows[:5]] == [
        *(("1", "ruler"), ("2", "ruler"), ("1", "ruler")),
        *(("1", ""), ("2", "")),
    ]
    assert [float(row["area_mm2"]) for row in rows[:3]] == pytest.approx(
        [it.area for it in SHOOT[:3]], rel=0.03
    )
    assert (rows[3]["area_mm2"], rows[3]["outline"][:10]) == ("", "POLYGON ((")
    assert (rows[5]["leaf"], bool(rows[5]["reason"]), rows[0]["reason"]) == ("", True, "")

    given = leafflow.exported("leaves", "--pixels-per-mm", "8")
    assert {row["scale_source"] for row in given} == {"given"}
    assert float(given[0]["area_mm2"]) == pytest.approx(SHOOT[0].area / 4, rel=0.03)

    summary = leafflow.exported("leaves", "--format", "summary")
    assert [(row["images"], row["leaves"], row["leaves_with_scale"]) for row in summary] == [
        *(("2", "3", "3"), ("1", "2", "0"), ("1", "0", "0"))
    ]
    assert float(summary[0]["length_mm_median"]) == pytest.approx(SHOOT[1].length, rel=0.03)

    leafflow("export", "leaves", "leaves.zip", "--format", "dwc").succeeded()
    with zipfile.ZipFile("leaves.zip") as archive:
        [facts] = [archive.read(name).decode() for name in archive.namelist() if "easurement" in name]
    assert "petiole_length" in facts
    assert "read from the ruler in the image" in facts

    leafflow("compact").succeeded()
    assert leafflow.json("export", "leaves", "leaves.csv", "--images", "cut")["pictures"] == 5
    check_that_cutouts_ingest_as_leaves_of_their_specimen_and_follow_a_correction(leafflow)


def check_that_cutouts_ingest_as_leaves_of_their_specimen_and_follow_a_correction(leafflow):
    assert cutouts() == [
        *(f"Viola alba/ABC00101_{suffix}" for suffix in "abc"),
        *(f"Viola canina/ABC00102_{suffix}" for suffix in "ab"),
    ]
    leafflow("ingest", "cut", "--recipe", "leaf").succeeded()
    catalogue = leafflow.exported("catalogue", "--collection", "cut")
    assert len({(row["species"], row["specimen"]) for row in catalogue}) == 2
    assert all(row["specimen"] and not row["reason"] for row in catalogue)

    Path("elsewhere").rename("card")
    leafflow.correct({"card/IMG_0003.JPG": "indet."}).succeeded()
    leafflow("export", "leaves", "leaves.csv", "--images", "cut").succeeded()
    assert cutouts()[3:] == ["undetermined/ABC00102_a", "undetermined/ABC00102_b"]


def test_cutouts_never_go_among_other_files(leafflow):
    put("card/IMG_0001.JPG", scan("ABC00101"))
    put("mine/notes.txt", b"notes")
    leafflow("ingest", "card").succeeded()
    for folder, cause in (("card/cut", "is in the collection"), ("mine", "holds other things")):
        leafflow("export", "leaves", "leaves.csv", "--images", folder).refused(2, cause)


def test_a_night_finds_them_if_its_collection_says_so_and_forget_erases_them(leafflow):
    put("card/IMG_0001.JPG", scan("ABC00101"))
    report = Path(leafflow.night("card", leaves=True)["ingest"]["report"])
    assert "2 whole leaves" in report.read_text()
    assert leafflow.json("export", "leaves", "leaves.csv")["report"] is None

    leafflow("forget", "card/IMG_0001.JPG").succeeded()
    assert "ABC00101" not in report.read_text()
    stored = Path("leafflow-workspace/sheets").glob("*/*.parquet")
    assert sum(pq.read_metadata(file).num_rows for file in stored) == 0


def test_traits_use_the_stored_ruler_unless_a_scale_is_given(leafflow, card):
    rows = leafflow.exported("traits")
    assert float(rows[0]["pixels_per_mm"]) == pytest.approx(4, rel=0.005)
    scales = write_csv("scales.csv", [{"file": "IMG_0002.JPG", "pixels_per_mm": 5}])
    sources = {
        Path(row["source"]).stem: row["scale_source"]
        for row in leafflow.exported("traits", "--scales", scales)
    }
    assert list(sources.values())[:3] == ["ruler", "table", ""]


def test_images_of_single_leaves_have_none(leafflow):
    put("leaves/one.jpg", leaf(A, 0))
    leafflow("ingest", "leaves", "--recipe", "leaf", "--leaves").refused(2, "--recipe sheet")
    leafflow("ingest", "leaves", "--recipe", "leaf").succeeded()
    for table in ("leaves", "barcodes"):
        leafflow("export", table, "table.csv").refused(2, "no collection holds herbarium sheets")
