import pytest

from leafcore.errors import InputError
from leafflow_tasks.labels.species_info import read_species_info
from leafflow_tasks.labels.synonyms import read_synonyms


@pytest.fixture
def table(tmp_path):
    def table(text):
        (tmp_path / "names.csv").write_text(text, encoding="utf-8")
        return tmp_path / "names.csv"

    return table


@pytest.mark.parametrize("header", ["Synonym,Accepted name", "scientificName,acceptedNameUsage"])
def test_synonyms_are_canonical_and_chains_are_resolved(table, header):
    rows = "fagus_silvatica,Fagus alba L.\nFagus alba,Fagus sylvatica\nAcer L.,Acer\nTilia,\n"
    assert read_synonyms(table(f"{header}\n{rows}")) == {
        "Fagus silvatica": "Fagus sylvatica",
        "Fagus alba": "Fagus sylvatica",
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "synonym,accepted\nV1,V2\nV2,V3\nV3,V2\n",
            r"line 4: the synonyms form a cycle \(V1 → V2 → V3 → V2\)",
        ),
        ("synonym,accepted\nV1,V2\nV1,V3\n", "lines 2 and 3: V1 is a synonym of both V2 and V3"),
        ("a,b\nV1,V2\n", "needs the columns 'synonym' and 'accepted'"),
    ],
)
def test_contradictory_synonyms_are_refused(table, text, message):
    with pytest.raises(InputError, match=message):
        read_synonyms(table(text))


def test_species_info_is_keyed_by_canonical_name(table):
    path = table(
        "Species,Common name,Uses\nSalix alba L.,white willow,\nsalix alba,saule blanc,baskets\n,x,y\n"
    )
    assert read_species_info(path) == {
        "Salix alba": {"Common name": "white willow; saule blanc", "Uses": "baskets"}
    }


def test_species_info_needs_names(table):
    with pytest.raises(InputError, match="no column of plant names"):
        read_species_info(table("a,b\n1,2\n"))
