import csv
import re
from pathlib import Path

import pytest

from leafflow_tasks.reproduction import find_publication
from leafflow_tasks.storage.uris import locate
from tests.support.leaves import A, B, C, put
from tests.support.shapes import scan


def collection(counts, paper=255):
    for name, (species, count) in counts.items():
        for seed in range(count):
            put(f"leaves/{name}/{seed}.jpg", scan(species, seed, paper=paper))
    return "leaves"


def page_of(result):
    return Path(result["report"]).read_text(encoding="utf-8")


def records_of(result, table=None):
    with open(result["csv"], encoding="utf-8-sig") as stream:
        return [row for row in csv.DictReader(stream) if table in (None, row["table"])]


@pytest.mark.parametrize("name", ["diruberto2014", "ariyapadath2021", "sandalwood"])
def test_all_of_a_papers_tables_and_figures_come_from_a_small_collection(leafflow, name):
    source = collection({A: (A, 7), B: (B, 7), C: (C, 7)})
    result = leafflow("reproduce", name, source, "--runs", 1, "--json").json
    paper, page, records = find_publication(name), page_of(result), records_of(result)
    assert (result["images"], result["failed"], result["notes"]) == (21, [], [])
    for table in paper.experiments:
        cells = [row for row in records if row["table"] == table.key]
        assert len(cells) == len(table.rows) * len(table.classifiers)
        assert all(row["accuracy"] and row["published_accuracy"] for row in cells)
        assert {row["same_data"] for row in cells} == {"false"}
        assert table.title in page
    assert max(row["accuracy"] for row in result["results"]) > 66
    assert page.count('alt="Box plot') == len(paper.experiments)
    for part in ("Preprocessing", 'aria-label="Confusion matrix"', 'alt="ROC curves"', "† The data differ"):
        assert part in page
    assert ('alt="Loss curves"' in page) == (name == "ariyapadath2021")
    assert {link[:5] for link in re.findall(r'(?:src|href)="([^"]*)"', page)} == {"data:"}


def test_the_flat_flavia_download_is_labelled_by_its_numbers_and_quick_runs_one_table(leafflow):
    for first, species in ((1001, A), (1268, B), (2424, C)):
        for seed in range(5):
            put(f"Leaves/{first + seed}.jpg", scan(species, seed))
    put("Leaves/all.csv", b"id,y\n")
    result = leafflow("reproduce", "diruberto2014", "Leaves", "--quick", "--runs", 2, "--json").json
    assert [
        (row["row"], row["images"], row["published_accuracy"]) for row in records_of(result, "species")
    ] == [
        ("Acer palmatum", "5", "100"),
        ("Ginkgo biloba", "5", "100"),
        ("Phyllostachys edulis", "5", "98.2"),
    ]
    assert {row["table"] for row in records_of(result)} == {"shares", "species", "others"}
    assert [row["row"] for row in result["results"]] == ["20%"] * 3
    assert "partial copy of Flavia" in page_of(result)
    assert "Flavia download" in result["notes"][0]


@pytest.mark.parametrize("folder", ["leaf{}/", ""])
def test_the_swedish_download_is_labelled_by_its_file_names(leafflow, folder):
    for kind, species in ((2, A), (13, B)):
        for seed in range(4):
            put(f"swedish/{folder.format(kind)}l{kind}nr00{seed + 1}.tif", scan(species, seed, ".tif"))
    result = leafflow("reproduce", "sandalwood", "swedish", "--runs", 2, "--json").json
    assert [row["row"] for row in records_of(result, "species")] == ["Acer", "Tilia"]


def test_two_leaves_a_species_do_and_what_cannot_be_used_is_listed_as_text(leafflow):
    source = collection({"=1+1 <b>": (A, 2), B: (B, 2), C: (C, 1)})
    put(f"leaves/{B}/<i>.jpg", b"not an image")
    put("leaves/loose.jpg", scan(C, 5))
    result = leafflow("reproduce", "ariyapadath2021", source, "--quick", "--runs", 1, "--json").json
    page = " ".join(page_of(result).split())
    assert result["images"] == 4
    assert [Path(row["source"]).name for row in result["failed"]] == ["<i>.jpg"]
    assert "images with no species (1)" in page
    assert "species with a single specimen (1)" in page
    assert "&lt;i&gt;.jpg" in page
    assert "1 <b>" not in page
    assert records_of(result, "species")[0]["row"] == "'=1+1 <b>"


def test_a_background_that_defeats_the_papers_threshold_is_segmented_our_way_and_said_so(leafflow):
    source = collection({A: (A, 4), B: (B, 4)}, paper=(210, 170, 190))
    done = leafflow("reproduce", "diruberto2014", source, "--quick", "--runs", 1)
    assert done.code == 0, done.err
    assert "(8 images, 0 failed)" in done.out
    assert "finds no leaf in 8 of 8 images" in done.out
    assert "finds no leaf in 8 of 8 images" in Path(re.search("Report: (.*)", done.out)[1]).read_text("utf-8")


def test_a_table_gives_the_species_and_keeps_a_specimens_leaves_together(leafflow):
    lines = ["file,scientificName,catalogNumber"]
    for index, (species, seed) in enumerate((species, seed) for species in (A, B, C) for seed in range(4)):
        put(f"flat/{index}.jpg", scan(species, seed))
        name = {A: "Viola odorata", B: "Viola canina", C: "Viola hirta"}[species]
        lines.append(f"{index}.jpg,{name},{'H' if species == C else f'V{index // 2}'}")
    put("labels.csv", "\n".join(lines).encode())
    result = leafflow("reproduce", "sandalwood", "flat", "--labels", "labels.csv", "--runs", 1, "--json").json
    assert [row["row"] for row in records_of(result, "species")] == ["Viola canina", "Viola odorata"]


def test_a_source_and_a_workspace_on_s3(leafflow, s3):
    for species in (A, B):
        for seed in range(3):
            put(f"{s3}/leaves/{species}/{seed}.jpg", scan(species, seed))
    words = "reproduce", "sandalwood", f"{s3}/leaves", "--runs", 1, "--workspace", f"{s3}/work", "--json"
    assert b"Polar Fourier" in locate(leafflow(*words).json["report"]).read()


def test_wrong_turns_get_one_line(leafflow):
    source = collection({A: (A, 2)})
    assert "did you mean 'sandalwood'" in leafflow("reproduce", "sandlewood", source).err
    assert "nowhere" in leafflow("reproduce", "sandalwood", "nowhere").err
    assert "fewer than two labelled species" in leafflow("reproduce", "sandalwood", source).err
    for name in "abc":
        put(f"leaves/{B}/{name}.jpg", name.encode())
    assert "fails on 3 of 5 images" in leafflow("reproduce", "sandalwood", source).err
