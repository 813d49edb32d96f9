import csv
from collections import Counter

import pytest

from leafcore.taxa import folder_class
from leafflow_tasks.reproduction import PAPERS, find_publication
from leafflow_tasks.reproduction.datasets import Dataset, official_species, published_table, recognise

FLAVIA = [
    f"Leaves/{number}.jpg"
    for row in published_table("flavia_files")
    for number in range(int(row["first"]), int(row["last"]) + 1)
]
SWEDISH = [f"leaf{kind}/l{kind}nr{number:03}.tif" for kind in range(1, 16) for number in range(1, 76)]


def recognised(paths, size):
    return recognise(paths, sorted(set(official_species(paths)[1])), size)


def test_the_flavia_numbers_give_each_species_as_many_leaves_as_the_paper_counts():
    counted = [row for row in published_table("diruberto2014") if row["table"] == "species"]
    expected = {folder_class(row["row"]): int(row["images"]) for row in counted}
    assert Counter(official_species(FLAVIA)[1]) == expected
    assert (len(expected), len(FLAVIA)) == (32, 1907)


def test_the_whole_downloads_are_the_papers_data():
    assert recognised(FLAVIA, (1600, 1200)) == Dataset("Flavia", original=True)
    assert recognised(SWEDISH, (1457, 2482)) == Dataset("Swedish", original=True)


def test_a_reduced_or_partial_copy_is_told_from_the_original():
    assert recognised(FLAVIA, (340, 256)) == recognised(FLAVIA[:200], (1600, 1200)) == Dataset("Flavia")
    assert recognised([path.replace(".tif", ".jpg") for path in SWEDISH], (400, 700)) == Dataset("Swedish")


def test_other_plants_numbered_like_flavia_are_not_flavia():
    assert recognise(FLAVIA[:200], ["Viola odorata", "Viola canina"], (1600, 1200)) == Dataset(None)


@pytest.mark.parametrize("stranger", ["1700.jpg", "l16nr001.tif", "l1nr001.tif", "oak.jpg"])
def test_one_file_with_another_name_rules_a_download_out(stranger):
    assert official_species([*FLAVIA, stranger]) is None


@pytest.mark.parametrize("name", PAPERS)
def test_every_cell_of_every_table_has_its_published_figure_and_its_columns(name):
    paper = find_publication(name)
    figures = {
        (row["table"], row["row"], row["classifier"])
        for row in published_table(name)
        if row["dataset"] == paper.dataset and row["table"] not in ("species", "others")
    }
    cells = {
        (t.key, row, named.label) for t in paper.experiments for row in t.rows for named in t.classifiers
    }
    assert cells == figures
    for start in {
        start for table in paper.experiments for setup in table.rows.values() for start in setup.columns
    }:
        assert any(column.startswith(start) for column in paper.recipe().columns), start


@pytest.mark.parametrize(("name", "count"), list(zip(PAPERS, (138, 1448, 62), strict=True)))
def test_the_main_result_uses_the_published_number_of_features(name, count):
    paper = find_publication(name)
    assert sum(column.startswith(paper.best[0].columns) for column in paper.recipe().columns) == count


@pytest.mark.real_data
@pytest.mark.parametrize("folder", ["swedish", "flavia-grey"])
def test_official_file_names_give_the_species_of_the_research_copies(real_data, folder):
    paths = sorted((real_data / folder).glob("*/*"))
    assert official_species(list(map(str, paths)))[1] == [folder_class(path.parent.name) for path in paths]


@pytest.mark.real_data
def test_the_flavia_ranges_are_the_publishers(real_data):
    with (real_data / "flavia-species.csv").open(encoding="utf-8") as stream:
        theirs = {(row["first_file"], row["last_file"]) for row in csv.DictReader(stream)}
    assert {(row["first"], row["last"]) for row in published_table("flavia_files")} == theirs
