import pytest

from leafflow_tasks.labels.folder_levels import choose_levels
from leafflow_tasks.labels.folders import Folders
from leafflow_tasks.store.catalogue import snapshot
from leafflow_tasks.store.workspace import Workspace

OAK, WILLOW = "Quercus robur", "Salix alba"


def classes(*folders, setting="auto"):
    levels = choose_levels(dict.fromkeys(folders, 5), setting)
    return [levels.classes.get(folder, "?" if folder in levels.unclear else None) for folder in folders]


@pytest.mark.parametrize(
    "folder",
    [
        *("2027-01-05", "2027_01_05", "05.01.2027", "20270105", "270105", "5 Jan 2027", "January", "2027-01"),
        *(
            "2027",
            "2027/01",
            "2027/01/05",
            "2027-01/05",
            "2027-01-05T0930",
            "2027-01-05 field trip",
            "Chile 2019",
        ),
        *("DCIM", "DCIM/100CANON", "101_PANA", "100_0105", "100ND750", "Camera Roll", "IMG_0001"),
        *("box 7", "Box_A", "box12b", "Kiste 3", "batch_03", "Batch 3 rescans", "Smith batch 4", "0001-0500"),
        *("2027-01-05/Canon EOS", "iPhone", "Nikon D850", "GoPro", "cam1", "SD card", "DCIM/100", "trainset"),
        *("box/12", "boxes/B", "batch/1", "BoxA", "Box III", "batch_alpha"),
        *("images", "Images", "train", "test", "val", "train/images", "raw_scans", "JPEGImages", "600dpi"),
        *("incoming", "unsorted", "to do", "New folder (2)", "unknown", "indet", "_"),
    ],
)
@pytest.mark.parametrize("setting", ["auto", 1, 2])
def test_housekeeping_is_never_a_class(folder, setting):
    assert classes(folder, setting=setting) == [None]


@pytest.mark.parametrize(
    "name",
    [
        "V01",
        "leaf1",
        "class 2",
        "species_3",
        "7",
        "QURU",
        "AS01",
        "Acer",
        "Box elder",
        "Fagaceae",
        "银杏",
        "1355868",
    ],
)
def test_codes_and_names_of_any_rank_are(name):
    assert classes(name, f"train/{name}", f"{name}/images", f"box 2/{name}/healthy") == [name] * 4


def test_a_number_among_other_numbers_is_no_year():
    numbers = [str(number) for number in range(1, 2500, 7)]
    assert classes(*numbers) == numbers


@pytest.mark.parametrize(
    "layout",
    [
        *("{}/healthy", "{}/images", "{}/tree 7", "{}/Kew", "{}/2027-01-05", "{} 2027-01-05"),
        *("Chile/{}", "Fagaceae/Quercus/{}", "Costa Rica/{}/dried leaves"),
    ],
)
def test_a_species_is_found_at_any_level(layout):
    assert classes(layout.format(OAK), layout.format(WILLOW)) == [OAK, WILLOW]


def test_codes_are_found_below_one_folder_or_a_family_and_above_the_odd_subfolder():
    assert classes("violets/V01", "violets/V02", "violets") == ["V01", "V02", None]
    assert classes("Fagaceae/Quercus", "Salicaceae/Salix") == ["Quercus", "Salix"]
    assert choose_levels({"V01": 9, "V01/hairy": 2, "V02": 9}, "auto").classes["V01/hairy"] == "V01"


def test_a_depth_settles_what_is_unclear_and_can_make_classes_of_descriptions():
    folders = "north/V01", "south/V02", f"{OAK}/{WILLOW}", "V03/healthy"
    assert classes(*folders) == ["?", "?", "?", "V03"]
    assert classes(*folders, setting=2) == ["V01", "V02", WILLOW, "healthy"]


def test_a_doubtful_folder_is_a_doubtful_label(tmp_path):
    paths = ["Salix cf alba/1.jpg", "Salix alba or caprea/1.jpg"]
    with snapshot(Workspace.create(str(tmp_path))) as current:
        [rows] = Folders(paths, "auto", {}).rows(current, paths, None)
    assert (rows["name"].to_pylist(), rows["certain"].to_pylist()) == ([WILLOW] * 2, [False] * 2)


@pytest.mark.parametrize(
    ("folder", "table", "counts"),
    [
        (OAK, {WILLOW: 8}, True),
        ("Quercus", {"Quercus": 6, "Salix": 2}, True),
        ("Quercus", {OAK: 8}, False),
        ("Costa Rica", {WILLOW: 8}, False),
        ("A1", {WILLOW: 4}, False),
        ("V01", {WILLOW: 2}, True),
        ("V01", {"V02": 5}, True),
    ],
)
def test_beside_a_table_folders_must_be_names_like_its_own(folder, table, counts):
    folders = Folders([f"{folder}/{number}.jpg" for number in range(10)], "auto", table)
    assert bool(folders.classes) == counts == (not any("--folder-labels" in text for text in folders.remarks))
