"""What is exported of a model's answers: at which rank, and within which checklist."""

from pathlib import Path

import pytest

from tests.support.herbarium import write_csv
from tests.support.leaves import A, B, D, leaf, put

SURE, TWINS = "Betula pendula", ("Acer rubrum", "Acer saccharum")


@pytest.fixture
def night(leafflow):
    """The twins are drawn alike, so no model can tell them apart."""

    def prepare(twins=TWINS):
        rows = []
        for seed in range(60):
            name = twins[seed % 2] if seed < 40 else SURE
            put(f"images/{seed}.jpg", leaf(A if seed < 40 else B, seed))
            family = "Betulaceae" if name == SURE else "Sapindaceae"
            rows.append({"file": f"{seed}.jpg", "species": name, "family": family})
        for name, species in (("twin", A), ("sure", B), ("stranger", D)):
            put(f"images/{name}.jpg", leaf(species, 103))
        return leafflow.night("images", labels=str(write_csv("labels.csv", rows)))

    return prepare


def names(leafflow, *options):
    rows = leafflow.exported("identifications", *options)
    return {Path(row["associatedMedia"]).stem: (row["scientificName"], row["taxonRank"]) for row in rows}


def test_a_toss_up_goes_out_as_its_genus_and_a_stranger_not_at_all(leafflow, night):
    trained = night()["train"]
    assert names(leafflow) == {"sure": (SURE, "species"), "twin": ("Acer", "genus")}
    said = leafflow("export", "identifications", "out.csv").out
    assert "95% of the time: 1 to species, 1 to genus, 0 to family" in said
    assert "0 not sure enough, 1 unknown" in said
    assert names(leafflow, "--min-precision", 0)["twin"][0] in TWINS
    plain = leafflow.exported("identifications", "--format", "plain")
    assert {Path(row["source"]).stem: row["determination"] for row in plain} == {
        "stranger": "",
        "sure": SURE,
        "twin": "Acer",
    }
    assert b"Precision against the share answered" in Path(trained["report"]).read_bytes()
    assert "%" not in leafflow("identify", "images/stranger.jpg").out


def test_a_toss_up_between_genera_goes_out_as_their_family(leafflow, night):
    night(("Acer rubrum", "Aesculus glabra"))
    assert names(leafflow)["twin"] == ("Sapindaceae", "family")


def test_a_checklist_settles_a_toss_up_for_as_long_as_it_is_in_force(leafflow, night, monkeypatch):
    night()
    Path("county.txt").write_text("Acer saccharum Marshall\nPoa annua L.\n")
    assert names(leafflow, "--checklist", "county.txt") == {"twin": (TWINS[1], "species")}
    [answer] = leafflow.json("identify", "images/twin.jpg", "--checklist", "county.txt", "--top", 1)
    assert (answer["species"], len(answer["top"])) == (TWINS[1], 1)

    monkeypatch.setenv("LEAFFLOW_CHECKLIST", "county.txt")
    assert [leafflow.night("images")["identified"] for _ in range(2)] == [2, 0]
    Path("county.txt").write_text("\n".join([*TWINS, SURE]))
    assert leafflow.night("images")["identified"] == 3
    assert names(leafflow) == {"sure": (SURE, "species"), "twin": ("Acer", "genus")}

    Path("county.txt").write_text("Poa annua\n")
    refused = leafflow("identify", "images/twin.jpg")
    assert (refused.code, "county.txt lists none of the classes of quick@1" in refused.err) == (2, True)
