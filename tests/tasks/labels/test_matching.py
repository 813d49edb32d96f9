import json

import pytest

from leafcore.errors import InputError
from leafflow_tasks.labels.gatherings import gathering
from leafflow_tasks.labels.matching import match_labels
from leafflow_tasks.tables import delimited


@pytest.fixture
def match(tmp_path):
    def match(text, images, pattern=None):
        (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
        return match_labels(tmp_path / "labels.csv", images, pattern)

    return match


def column(found, name):
    return dict(zip(found.rows["image"].to_pylist(), found.rows[name].to_pylist(), strict=True))


def test_a_row_brings_all_that_it_says(match):
    found = match(
        "Barcode,Taxon,Family,Herbarium,Collector,Collector no,License,occurrenceID,Scale,Notes\n"
        "007,Quercus robur L. ssp. robur,FAGACEAE,ABC,Alpha,12,CC0,urn:7,11.8,\n"
        "008,Salix alba,,,,,,,,\n",
        ["007.jpg", "009.jpg"],
    )
    (row,) = found.rows.to_pylist()
    extra = json.loads(row.pop("extra"))
    assert (extra["Scale"], extra["Collector"], "Notes" in extra) == ("11.8", "Alpha", False)
    assert row == {
        "image": "007.jpg",
        "verbatim": "Quercus robur L. ssp. robur",
        "name": "Quercus robur subsp. robur",
        "species": "Quercus robur",
        "genus": "Quercus",
        "family": "Fagaceae",
        "certain": True,
        "specimen": "ABC:007",
        "gathering": "alpha 12",
        "occurrence_id": "urn:7",
        "record_id": None,
        "catalog_number": "007",
        "institution": "ABC",
        "licence": "CC0",
        "rival": None,
        "determined": None,
    }
    assert found.images_without_row == ["009.jpg"]
    assert found.rows_without_image.slice(0, 99).to_pylist() == [{"line": 3, "key": "008"}]
    assert found.absent == {"record_id"}
    assert (found.problems, found.missing_links) == ([], {})


@pytest.mark.parametrize(
    "reference",
    [
        *("a/é 1.jpg", "./a/é 1.jpg", "A/É 1.JPG", "a/e\u0301 1.jpg", "a/é 1", "a/é 1.tif"),
        *(r"D:\scans\a\é 1.jpg", "s3://bucket/a/é 1.jpg", "file:///scans/a/%C3%A9%201.jpg"),
        "https://example.org/a/%C3%A9%201.jpg?size=full",
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_path_finds_its_image_among_namesakes(match, reference, order):
    found = match(f"file,species\n{reference},V01\n", ["b/é 1.jpg", "é 1.jpg", "a/é 1.jpg"][::order])
    assert column(found, "name") == {"a/é 1.jpg": "V01"}


def test_a_path_in_another_folder_is_not_matched(match):
    assert match("file,species\nAcer/1.jpg,Acer\n", ["Salix/1.jpg"]).rows.num_rows == 0


def test_a_name_in_two_folders_is_reported_and_the_rest_kept(match):
    found = match("file,species\n1.jpg,V01\n2.jpg,V02\n", ["a/1.jpg", "b/1.jpg", "b/2.jpg"])
    assert column(found, "name") == {"b/2.jpg": "V02"}
    assert [problem[:46] for problem in found.problems] == ["labels.csv, line 2: the file name is ambiguous"]


@pytest.mark.parametrize(
    ("number", "image"),
    [
        ("ABC0012", "x/abc0012.TIF"),
        ("12", "000012.jpg"),
        ("12.0", "12.jpg"),
        ("1.240.000", "1240000.jpg"),
        ("\uff11\uff12", "12.jpg"),
        ("L 0059", "L__0059.jpg"),
        ("12", "ABC000012_lg.jpg"),
        ("ABC12", "ABC12 (2).jpg"),
        ("L.1234", "L.1234.jpg"),
        ("ABC12", "ABC12_1593012345_lg.jpg"),
    ],
)
def test_a_catalogue_number_finds_its_image(match, number, image):
    found = match(f"catalogNumber,institutionCode,species\n{number},ABC,V01\n", [image, "1-2.jpg", "120.jpg"])
    assert column(found, "name") == {image: "V01"}


def test_the_exact_number_beats_a_respelt_one(match):
    found = match("barcode,species\n007,V01\n7,V02\n07,V03\n", ["7.jpg", "007.jpg"])
    assert column(found, "name") == {"007.jpg": "V01", "7.jpg": "V02"}
    assert found.rows_without_image.slice(0, 99).to_pylist() == [{"line": 4, "key": "07"}]


@pytest.mark.parametrize("table", ["barcode,species\nABC1,V01\n", "file,species\nABC1.jpg,V01\n"])
def test_views_share_a_specimen(match, table):
    found = match(table, ["ABC1.jpg", "ABC1_a.jpg", "ABC1_2.jpg", "ABC12.jpg"])
    assert found.images_without_row == ["ABC12.jpg"]
    assert len(set(found.rows["specimen"].to_pylist())) == 1


def test_catalogue_numbers_that_look_like_views_stay_apart(match):
    images = ["ABC_1.jpg", "ABC_2.jpg", "ABC_2_a.jpg", "ABC_3.jpg"]
    found = match("barcode,species\nABC,V00\nABC_1,V01\nABC_2,V02\n", images)
    assert column(found, "specimen") == {"ABC_1.jpg": "ABC_1", "ABC_2.jpg": "ABC_2", "ABC_2_a.jpg": "ABC_2"}


def test_a_bare_id_finds_padded_names_and_views(match):
    found = match("id,species\n7,V01\nABC8,V02\n", ["007.jpg", "ABC8_a.jpg", "ABC8_b.jpg"])
    assert column(found, "specimen") == {"007.jpg": "007", "ABC8_a.jpg": "abc8", "ABC8_b.jpg": "abc8"}


def test_images_of_a_record_with_no_number_are_one_specimen(match):
    found = match("associatedMedia,species\nback.jpg|front.jpg,V01\n", ["front.jpg", "back.jpg"])
    assert found.rows["specimen"].to_pylist() == ["back", "back"]


def test_a_trees_number_does_not_label_an_image_of_that_name(match):
    found = match("file,tree id,species\n1.jpg,7,V01\n2.jpg,7,V01\n", ["1.jpg", "2.jpg", "7.jpg"])
    assert column(found, "specimen") == {"1.jpg": "7", "2.jpg": "7"}


def test_numbered_leaves_are_not_views(match):
    images = ["Acer.jpg", "Acer_2.jpg", "77_a.jpg", "77_2.jpg"]
    found = match("file,species\n" + "".join(f"{image},Acer\n" for image in images), images)
    assert found.rows["specimen"].to_pylist() == ["acer", "acer_2", "77", "77"]


def test_a_pattern_takes_the_number_from_the_name(match):
    images = ["NY_19_Fagaceae.jpg", "2020/NY_19_back.jpg", "19.jpg"]
    found = match("catalogNumber,species\n19,V01\n", images, r"^NY_(\d+)")
    assert found.images_without_row == ["19.jpg"]


@pytest.mark.parametrize(
    ("pattern", "message"), [("(", "not a regular expression"), (r"\d+", "needs brackets")]
)
def test_a_useless_pattern_is_refused(match, pattern, message):
    with pytest.raises(InputError, match=message):
        match("barcode,species\n", [], pattern)


def test_one_number_in_two_herbaria_needs_the_institution(match):
    table = "catalogNumber,institutionCode,species\n5,ABC,V01\n5,XYZ,V01\n"
    found = match(table, ["5.jpg", "XYZ/5.jpg", "ABC5.jpg"])
    assert column(found, "specimen") == {"XYZ/5.jpg": "XYZ:5", "ABC5.jpg": "ABC:5"}
    assert found.problems == [
        "labels.csv, lines 2, 3: 5.jpg is ambiguous, as it could be 'ABC:5' or 'XYZ:5'; none of them is used"
    ]


def test_rows_that_disagree_label_nothing_and_rows_that_agree_count_once(match, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_ROWS", 2)
    table = "file,species\n1.jpg,Acer\n2.jpg,\n2.jpg,Salix alba\n1.jpg,Tilia\n2.jpg,salix alba L.\n"
    found = match(table, ["1.jpg", "2.jpg"])
    assert found.rows["name"].to_pylist() == ["Salix alba"]
    assert found.images_without_row == ["1.jpg"]
    assert found.problems == [
        "labels.csv, lines 2, 5: the rows disagree about 1.jpg ('Acer' against 'Tilia'); none of them is used"
    ]


@pytest.mark.parametrize("later", ["4,V04", '4,"V04"', '4",V04'])
def test_a_damaged_row_costs_no_other(match, later):
    found = match(f'file,species\n1,V01,x\n5,V05\n2,"V02\n3,V03\n{later}\n', ["1.jpg", "2.jpg", "3.jpg"])
    assert found.images_without_row == ["1.jpg", "2.jpg"]
    assert list(found.rows_without_image.values("line")) == [3, 6]
    assert [problem.split(":")[0] for problem in found.problems] == [
        "labels.csv, line 2",
        "labels.csv, line 4",
    ]


def test_a_number_that_a_spreadsheet_rounded_is_reported(match):
    (problem,) = match("barcode,species\n1.23457E+11,V01\n", ["123456789012.jpg"]).problems
    assert "line 2: a spreadsheet has rounded" in problem


@pytest.mark.parametrize("number", ["1.23457E+11", '"2,02701E+12"', "1E+05", "8.8e+23"])
def test_so_is_a_collectors_number_which_then_joins_no_gathering(match, number):
    found = match(f"file,species,collector,recordNumber\n1.jpg,V01,Alpha,{number}\n", ["1.jpg"])
    assert (column(found, "name"), column(found, "gathering")) == ({"1.jpg": "V01"}, {"1.jpg": None})
    assert "line 2: a spreadsheet has rounded the collector's number" in found.rounded[0]


@pytest.mark.parametrize(
    ("header", "cells", "name", "certain"),
    [
        ("genus,species", "Quercus,robur", "Quercus robur", True),
        ("genus,species", "Quercus,Robur L.", "Quercus robur", True),
        ("genus,species", "Quercus,Quercus robur", "Quercus robur", True),
        ("genus,species", "Quercus,Q. robur", "Quercus robur", True),
        ("genus,species", "Quercus,cf. robur", "Quercus robur", False),
        ("genus,species", "Quercus,?", "Quercus", False),
        ("genus,species", "Quercus,NA", "Quercus", True),
        (
            "genus,specificEpithet,taxonRank,infraspecificEpithet",
            "Poa,annua,VARIETY,alba",
            "Poa annua var. alba",
            True,
        ),
        ("scientificName,identificationQualifier", "Quercus robur,aff.", "Quercus robur", False),
        ("scientificName,taxonRank", "Toona Roemer,GENUS", "Toona", True),
        ("scientificName,scientificNameAuthorship", "Toona Roemer,Roemer", "Toona", True),
        ("scientificName,class", ",Magnoliopsida", None, False),
        ("species", "#REF!", None, False),
        ("class", "3", "3", True),
        ("label,family", "oak,Fagaceae", "Oak", True),
    ],
)
def test_the_name_comes_from_whichever_columns_hold_it(match, header, cells, name, certain):
    (row,) = match(f"id,{header}\n1,{cells}\n", ["1.jpg"]).rows.to_pylist()
    assert (row["name"], row["certain"]) == (name, certain)


@pytest.mark.parametrize(
    ("header", "message"),
    [("foo,species", r"no column that names the image \(it has foo, species\)"), ("file,foo", "plant names")],
)
def test_a_missing_column_is_named(match, header, message):
    with pytest.raises(InputError, match=message):
        match(f"{header}\n1,2\n", ["1.jpg"])


def test_duplicates_share_a_gathering_however_they_are_written():
    collectors = ["A. B. Älpha", "Alpha, A.B.", "ALPHA AB", "A.Alpha & C. Beta", "A. Alpha Jr.; Beta"]
    numbers = ["88-22", "088/22", "Alpha 88-22", "No. 88-22"]
    assert {gathering(who, number) for who in collectors for number in numbers} == {"alpha 88-22"}
    assert {gathering("Alpha", n) for n in ("1204", "1,204", "1\u202f204", "\uff11204", "1204.0")} == {
        "alpha 1204"
    }
    assert gathering("Collector A", "1") not in (None, gathering("Collector A", "2"))
    assert gathering("Collector A", "1") != gathering("Collector B", "1")


@pytest.mark.parametrize(
    ("collector", "number"),
    [("Alpha", "s.n."), ("Alpha", "s.n. 1920"), ("Alpha", ""), ("", "5"), ("unknown", "5")],
)
def test_no_gathering_without_collector_and_number(collector, number):
    assert gathering(collector, number) is None
