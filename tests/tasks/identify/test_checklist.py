import pytest

from leafcore.model.checklist import listed_classes
from leafflow_tasks.identify.checklist import read_checklist

CLASSES = ["Acer rubrum", "Acer negundo", "Poa annua", "Viola alba", "V01"]


@pytest.mark.parametrize(
    "text",
    [
        "Acer rubrum\nViola alba\n",
        "Plants of the county\n\nAcer rubrum L.\nViola alba Besser, 1809\n",
        "scientificName,notes\nacer rubrum,not Poa annua\nViola alba subsp. dehnhardtii,\n",
        "Checklist 2027\n\nFamily;Genus;Species\nSapindaceae;Acer;rubrum\nViolaceae;Viola;alba\n",
        "genus\tspecies\nAcer\tAcer rubrum\nViola\tViola alba\n",
    ],
)
def test_a_checklist_may_be_a_bare_list_or_a_table(text, tmp_path):
    (file := tmp_path / "list.csv").write_text(text)
    assert listed_classes(CLASSES, read_checklist(file)) == {"Acer rubrum", "Viola alba"}


def test_codes_and_genera_can_be_listed():
    assert listed_classes(CLASSES, ["v01"]) == {"V01"}
    assert listed_classes(["Acer", "Poa"], ["Acer rubrum"]) == {"Acer"}
