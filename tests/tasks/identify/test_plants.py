import pytest

from leafcore.errors import InputError
from leafcore.model.answers import Identification, Ranked
from leafflow_tasks.identify.plants import per_plant, plants_of, with_species_info
from leafflow_tasks.store.answers import as_rows

SANDAL, TEAK = "Santalum album", "Tectona grandis"
SOURCES = ["/plot/east/T1_a.jpg", "/plot/east/T1_b.jpg", "/plot/west/T2_a.jpg", "/plot/west/sign.jpg"]


def leaf(source, sandal, familiarity=0.5):
    top = sorted([Ranked(SANDAL, sandal), Ranked(TEAK, 1 - sandal)], key=lambda ranked: -ranked.probability)
    status, species = ("identified", top[0].species) if familiarity else ("unknown", None)
    return Identification(source, status, species, top[0].probability, familiarity, top)


def trees(**leaves):
    each = [answer for answers in leaves.values() for answer in answers]
    plants = [name for name, answers in leaves.items() for _ in answers]
    return {row["source"]: row for row in per_plant(as_rows(each), plants, 5, 0.95).to_pylist()}


def test_plants_by_folder_pattern_and_column(tmp_path):
    assert plants_of(SOURCES, "folder", None, None) == ["/plot/east"] * 2 + ["/plot/west"] * 2
    assert plants_of(SOURCES, "pattern", r"^(T\d+)_", None) == ["T1", "T1", "T2", None]
    table = tmp_path / "trees.csv"
    table.write_text("file;Tree no\nT1_a.jpg;007\nwest/T2_a.jpg;007\nT1_b.jpg;7\n")
    assert plants_of(SOURCES, "tree no", None, str(table)) == ["007", "7", "007", None]


@pytest.mark.parametrize(
    ("group_by", "pattern", "message"),
    [
        ("tree", None, "takes `folder`"),
        ("pattern", None, "with --pattern"),
        ("pattern", r"(\d{9})", "fits none"),
        ("pattern", "T1", "needs brackets"),
    ],
)
def test_a_grouping_that_cannot_work_says_why(group_by, pattern, message):
    with pytest.raises(InputError, match=message):
        plants_of(SOURCES, group_by, pattern, None)


def test_a_trees_leaves_outvote_a_mistake_and_trees_are_counted_by_species():
    found = trees(
        one=[leaf("a", 0.9), leaf("b", 0.2), leaf("c", 1.0)], two=[leaf("d", 0.8)], three=[leaf("e", 0.1)]
    )
    assert found["one"]["confidence"] == pytest.approx(0.7)
    assert found["one"]["images"] == ["a", "b", "c"]
    assert [(row["species"], row["agreeing"], row["plants_of_species"]) for row in found.values()] == [
        (SANDAL, 2, 2),
        (SANDAL, 1, 2),
        (TEAK, 1, 1),
    ]


def test_failed_and_strange_leaves_have_no_say_and_are_not_counted_as_trees():
    torn = Identification("torn", "failed", reason="truncated")
    found = trees(
        mixed=[torn, leaf("a", 0.6), leaf("b", 0.6), leaf("label", 0.0, familiarity=0)],
        lost=[torn],
        strange=[leaf("c", 1.0, familiarity=0), leaf("d", 1.0, familiarity=0), leaf("e", 1.0)],
    )
    assert [(row["status"], row["plants_of_species"]) for row in found.values()] == [
        ("identified", 1),
        ("failed", None),
        ("unknown", None),
    ]
    assert (found["mixed"]["species"], found["mixed"]["flags"]) == (SANDAL, ["some_images_failed"])
    assert found["lost"]["reason"] == "truncated"


def test_an_image_of_no_plant_stands_alone_and_is_flagged():
    rows = per_plant(as_rows([leaf("a", 0.9), leaf("b", 0.9)]), ["T1", None], 1, 0.95).to_pylist()
    assert [(row["source"], row["flags"], len(row["top"])) for row in rows] == [
        ("T1", [], 1),
        ("b", ["ungrouped"], 1),
    ]


def test_facts_are_found_under_a_name_with_its_author(tmp_path):
    (table := tmp_path / "info.csv").write_text("species,Status,Use\nSantalum album L.,Vulnerable,\n")
    answers = as_rows([leaf("a", 0.9), leaf("b", 0.1), leaf("c", 0.9, familiarity=0)])
    facts = with_species_info(answers, str(table))["info"].to_pylist()
    assert (facts[0]["Status"], facts[1:]) == ("Vulnerable", [None, None])
    table.write_text("species\nSantalum album\n")
    with pytest.raises(InputError, match="no column besides"):
        with_species_info(answers, str(table))
